import numpy as np
import polars as pl
import pytest
import torch
from sklearn.linear_model import Ridge

from plantwatch.detector.settings import TrainSettings
from plantwatch.errors import InputError, PlantwatchError
from plantwatch.evaluation.backtest import run_backtest
from plantwatch.ingest.history import from_frame
from plantwatch.model.stacked import Dense
from plantwatch.partitioner.partitions import Partition
from plantwatch.training.calibration import describe_scores, find_thresholds, recalibrate
from plantwatch.training.outliers import find_absurd
from plantwatch.training.plan import plan_training
from plantwatch.training.ridge import PENALTY, fit_ridge
from plantwatch.training.train import train_bundle


def history(ticks=600, seed=0, **more):
    """`b` follows the size of `a`, which no linear model can forecast."""
    a, noise, c = np.random.default_rng(seed).uniform(-1, 1, (3, ticks))
    columns = {"a": a, "b": np.abs(np.roll(a, 1)) + 0.01 * noise, "c": c, **more}
    return from_frame(pl.DataFrame({"time": 1_767_225_600_000 + 1000 * np.arange(ticks), **columns}))


def train(ticks=600, **settings):
    return train_bundle(plan_training(history(ticks), TrainSettings(**{"window": 13, "device": "cpu"} | settings)))


def test_a_seed_reproduces_the_bundle_and_another_does_not():
    first, again, other = (train(steps=10, seed=seed) for seed in (1, 1, 2))
    assert first.id == again.id
    assert not np.array_equal(
        first.arrays["forecaster.network.embedding"], other.arrays["forecaster.network.embedding"]
    )


def test_a_wide_partition_trains_and_fills_its_gaps_after_the_thread_count_was_set():
    torch.set_num_threads(2)
    wide = {f"s{n}": column for n, column in enumerate(np.random.default_rng(0).normal(size=(200, 600)))}
    partition = Partition("wide", ("a", "b", "c", *wide))
    bundle = train_bundle(plan_training(history(**wide), TrainSettings(model="linear"), [partition]))
    assert np.isfinite(run_backtest(bundle, history(50, 1)).scores[5:]).all()


@pytest.mark.parametrize("model", ["egad", "mlad"])
def test_a_network_catches_a_broken_relation_that_linear_cannot_see(model):
    broken = history(300, 1, b=np.random.default_rng(2).uniform(0, 1, 300))
    assert run_backtest(train(6000, model=model), broken).active[30:].mean() > 0.8
    assert run_backtest(train(6000, model="linear"), broken).active[30:].mean() < 0.1


def test_training_stops_early_when_there_is_nothing_to_learn():
    noise = history(b=np.random.default_rng(3).uniform(size=600))
    bundle = train_bundle(plan_training(noise, TrainSettings(window=13, steps=5000)))
    assert bundle.manifest.training.steps < 1500


def test_a_nan_loss_fails_training(monkeypatch):
    monkeypatch.setattr("plantwatch.training.descent.LEARNING_RATE", 1e30)
    with pytest.raises(PlantwatchError, match="diverged"):
        train(steps=10)


def test_the_linear_path_is_ridge_regression_with_out_of_fold_forecasts():
    x = np.random.default_rng(0).normal(size=(102, 2)).cumsum(0).astype(np.float32)
    inputs, linear = np.hstack([x[:-2], x[1:-1]]), Dense(1, 4, 2)
    forecasts = fit_ridge(linear, torch.tensor(x.T[None]), torch.arange(2, 102), torch.ones(1, 102), 2)[0]
    np.testing.assert_allclose(linear.weight[0].detach().T, Ridge(PENALTY).fit(inputs, x[2:]).coef_, atol=1e-4)
    np.testing.assert_allclose(forecasts[82:], Ridge(PENALTY).fit(inputs[:80], x[2:82]).predict(inputs[80:]), atol=1e-3)


def test_sensors_that_are_left_out_are_named():
    partitions = [Partition("p", ("b", "a", "gone", "void")), Partition("q", ("lost",))]
    plan = plan_training(history(void=np.full(600, np.nan)), TrainSettings(), partitions)
    assert plan.partitions == (Partition("p", ("a", "b")),)
    assert (plan.empty, plan.unassigned) == (("gone", "lost", "void"), ("c",))


def test_too_short_a_history_says_what_it_needs():
    with pytest.raises(InputError, match=r"50 ticks of 1s.*needs 100"):
        plan_training(history(150), TrainSettings())


def test_sentinels_and_lone_far_values_are_absurd_but_rare_states_and_long_tails_are_not():
    rng = np.random.default_rng(0)
    level = np.append(rng.uniform(0, 2000, 500), [-9999] * 30 + [1e30, 999])
    assert level[find_absurd(level)].tolist() == [-9999] * 30 + [1e30]
    assert not find_absurd(np.append(np.zeros(500), 1450)).any()
    assert not find_absurd(rng.pareto(1, 5000)).any()


def test_sensitivity_changes_without_training_again():
    usual, keen = train(model="linear"), train(model="linear", false_alarms_per_day=200.0)
    assert keen.arrays["threshold"] < usual.arrays["threshold"]
    assert recalibrate(usual, 200).id == keen.id
    assert recalibrate(keen, None).id == usual.id
    with pytest.raises(InputError, match="cannot be set to -1"):
        recalibrate(usual, -1)
    with pytest.raises(InputError, match="highest score"):
        recalibrate(train(model="linear", scorer="paper"), 5)


def test_the_false_alarm_budget_is_shared_by_the_whole_plant():
    rng = np.random.default_rng(0)

    def peaks_over_the_threshold(partitions):
        past, future = 5 + rng.normal(size=(2, partitions, 30 * 1440))
        described = describe_scores(past, np.full(partitions, 50), TrainSettings())
        return (future > find_thresholds(described, TrainSettings(), 60_000)[:, None]).sum()

    assert 5 < peaks_over_the_threshold(1) <= 60
    assert peaks_over_the_threshold(100) <= 60
