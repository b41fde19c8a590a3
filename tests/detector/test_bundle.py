import json

import pytest
import torch

from plantwatch.detector.bundle import Bundle
from plantwatch.detector.detector import Detector
from plantwatch.detector.devices import resolve_device
from plantwatch.errors import InputError


@pytest.fixture
def saved(trained, tmp_path):
    trained().save(tmp_path / "bundle")
    return tmp_path / "bundle"


def test_a_bundle_keeps_its_id_and_grid(plant, trained, saved):
    loaded = Bundle.load(saved)
    assert loaded.id == trained().id != trained(false_alarms_per_day=5.0).id
    assert (loaded.grid.period, loaded.grid.partitions[1]) == (plant.period, ("p1s0", "p1s1", "p1s2"))
    assert loaded.grid.sensor_hold.tolist() == trained().grid.sensor_hold.tolist()


def test_a_missing_bundle_says_how_to_make_one(tmp_path):
    with pytest.raises(InputError, match="plantwatch train"):
        Bundle.load(tmp_path / "none")


@pytest.mark.parametrize("name", ["manifest.json", "weights.safetensors"])
@pytest.mark.parametrize("harm", [lambda data: data[:-40], lambda data: data[:-8].replace(b"p0s1", b"p0s9") + b"1" * 8])
def test_a_damaged_bundle_is_refused(saved, name, harm):
    (saved / name).write_bytes(harm((saved / name).read_bytes()))
    with pytest.raises(InputError, match="damaged"):
        Bundle.load(saved)


def test_a_newer_format_asks_for_an_upgrade(saved):
    (saved / "manifest.json").write_text(json.dumps({"format": 99}))
    with pytest.raises(InputError, match=r"format 99.*upgrade"):
        Bundle.load(saved)


def test_saving_replaces_a_bundle_but_nothing_else(trained, saved):
    other = trained(false_alarms_per_day=5.0)
    other.save(saved)
    assert Bundle.load(saved).id == other.id
    assert list(saved.parent.iterdir()) == [saved]
    (saved / "notes.txt").write_text("mine")
    with pytest.raises(InputError, match="will not be replaced"):
        trained().save(saved)
    assert (saved / "notes.txt").read_text() == "mine"


def test_a_failed_write_leaves_the_old_bundle(trained, saved, monkeypatch):
    def full(_):
        raise OSError("no space")

    monkeypatch.setattr("os.fsync", full)
    with pytest.raises(OSError, match="no space"):
        trained(false_alarms_per_day=5.0).save(saved)
    assert Bundle.load(saved).id == trained().id
    assert list(saved.parent.iterdir()) == [saved]


def test_state_of_another_shape_is_refused(trained):
    with pytest.raises(InputError, match="another bundle"):
        Detector(trained()).restore(Detector(trained(), slice(0, 1)).snapshot())


def test_cuda_without_a_gpu_is_refused(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    assert resolve_device("auto") == "cpu"
    with pytest.raises(InputError, match="no GPU"):
        resolve_device("cuda")
    with pytest.raises(InputError, match="auto, cpu or cuda"):
        resolve_device("tpu")
