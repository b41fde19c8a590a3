import numpy as np
import pytest

from plantwatch.errors import InputError
from plantwatch.evaluation.backtest import Backtest
from plantwatch.evaluation.metrics import labelled_spans, measure, read_truth
from plantwatch.ingest.history import Labels


def backtest(scores):
    scores = np.append(np.full(100, np.nan), scores)
    return Backtest(1000 * np.arange(-100, len(scores) - 100), scores, scores > 1, [])


def test_figures_are_point_wise_with_no_adjustment():
    figures = measure(backtest([0, 0.5, 3, 2, 0, 0.2, 0, 1.5, 0, 0]), [(-9000, -8000), (1000, 2000), (5000, 5000)])
    assert (figures.precision, figures.recall, figures.f1) == pytest.approx((1 / 3, 1 / 3, 1 / 3))
    assert (figures.events, figures.caught, figures.delay_seconds, figures.false_alarms) == (2, 1, 1, 1)
    assert (figures.false_time, figures.false_alarms_per_10k) == pytest.approx((2 / 7, 10_000 / 7))
    assert (figures.roc, figures.ap) == pytest.approx(((7 + 5 + 5) / 21, (1 + 2 / 4 + 3 / 5) / 3))


def test_random_scores_against_one_long_fault_are_near_chance():
    figures = measure(backtest(np.random.default_rng(0).uniform(0, 1.02, 5000)), [(1_000_000, 3_000_000)])
    assert figures.roc == pytest.approx(0.5, abs=0.03)
    assert figures.f1 < 0.06
    assert figures.false_alarms > 30


def test_labels_with_no_fault_still_give_the_false_alarms():
    figures = measure(backtest([0, 2, 0, 0]), [])
    assert (figures.roc, figures.f1, figures.false_alarms, figures.false_time) == (None, None, 1, 0.25)


def test_a_time_is_anomalous_if_any_of_its_rows_is():
    labels = Labels(np.array([1, 1, 2, 2, 3, 4]), np.array([0, 1, 1, 0, 0, 1], bool))
    assert labelled_spans(labels) == [(1, 2), (4, 4)]


def test_a_truth_file_without_times_is_refused(tmp_path):
    (tmp_path / "faults.jsonl").write_text('{"kind": "spike"}\n')
    with pytest.raises(InputError, match="not a truth file"):
        read_truth(tmp_path / "faults.jsonl")
