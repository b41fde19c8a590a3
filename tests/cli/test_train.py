import numpy as np
import polars as pl
import pytest

from plantwatch.cli.train import train
from plantwatch.detector.bundle import Bundle
from plantwatch.errors import InputError
from support import plantwatch


@pytest.fixture
def history(tmp_path):
    a, b = np.random.default_rng(0).normal(size=(2, 400))
    a[50:80], b[200] = np.nan, -9999
    columns = {"time": 1_767_225_600 + 10 * np.arange(400), "a": a, "b": b, "void": np.full(400, np.nan)}
    pl.DataFrame(columns, nan_to_null=True).write_csv(tmp_path / "history.csv")
    return tmp_path / "history.csv"


def test_train_needs_only_out_and_says_what_it_found(history, tmp_path):
    done = plantwatch("train", history, "--out", tmp_path / "bundle", "--steps", 5)
    bundle = Bundle.load(tmp_path / "bundle")
    assert bundle.id in done.stdout
    assert (bundle.manifest.settings.model, bundle.grid.period, bundle.grid.partitions) == (
        "egad",
        10_000,
        (("a", "b"),),
    )
    for fact in ("400 ticks of 10s", "100 ticks, 16.67m", "no value: void", "as missing: b (1)", "a (20)"):
        assert fact in done.stderr


def test_a_flag_wins_over_the_settings_file(history, tmp_path):
    (tmp_path / "settings.toml").write_text('[train]\nmodel = "mlad"\nlags = 3\n')
    train(history, tmp_path / "bundle", model="linear", config=tmp_path / "settings.toml", until="2026-01-01T00:50:00Z")
    manifest = Bundle.load(tmp_path / "bundle").manifest
    assert (manifest.settings.model, manifest.settings.lags, manifest.training.ticks) == ("linear", 3, 300)


@pytest.mark.parametrize("flags", [{"model": "lstm"}, {"steps": 0}, {"false_alarms_per_day": 0}, {"period": "soon"}])
def test_a_wrong_setting_writes_nothing(history, tmp_path, flags):
    with pytest.raises(InputError):
        train(history, tmp_path / "bundle", **flags)
    assert not (tmp_path / "bundle").exists()


def test_a_folder_that_is_not_a_bundle_is_refused_before_training(history, tmp_path):
    assert "will not be replaced" in plantwatch("train", history, "--out", tmp_path, status=2).stderr
    assert history.exists()
