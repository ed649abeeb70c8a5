import shutil
from pathlib import Path

import numpy as np
import pytest
import torch

from automl_gym import runs

VERSION_1 = Path(__file__).parent / "version_1"
FORMATS = {
    "json": (lambda path, **format: runs.save_json(path, {"a": [1] * 500}, **format), runs.load_json),
    "tensors": (lambda path, **format: runs.save_tensors(path, {"a": torch.ones(999)}, **format), runs.load_tensors),
    "state": (lambda path, **format: runs.save_state(path, {"a": torch.ones(999)}, **format), runs.load_state),
}


@pytest.mark.parametrize(("save", "load"), FORMATS.values(), ids=FORMATS)
def test_newer_foreign_damaged_and_missing_files_are_refused(tmp_path, save, load):
    path = tmp_path / "file"
    with pytest.raises(FileNotFoundError):
        load(path, kind="policy")
    save(path, kind="policy", version=2)
    load(path, kind="policy", version=3)
    with pytest.raises(ValueError, match="newer automl-gym"):
        load(path, kind="policy")
    with pytest.raises(ValueError, match="'policy', but 'table'"):
        load(path, kind="table", version=2)
    for content in (path.read_bytes()[:-20], b""):
        path.write_bytes(content)
        with pytest.raises(ValueError, match="damaged"):
            load(path, kind="policy", version=2)


def test_json_holds_plain_values(tmp_path):
    content = {"a": np.float32(0.5), "b": torch.arange(2), "c": (Path("猫"), float("nan")), "d": np.int64(2**62)}
    runs.save_json(tmp_path / "file", content, kind="x")
    assert runs.load_json(tmp_path / "file", kind="x") == {"a": 0.5, "b": [0, 1], "c": ["猫", None], "d": 2**62}


def test_tied_and_channels_last_tensors_come_back(tmp_path):
    weight = torch.arange(48.0).view(2, 2, 3, 4).to(memory_format=torch.channels_last)
    runs.save_tensors(tmp_path / "file", {"a": weight, "b": weight}, {"grid": 2}, kind="x")
    tensors, metadata = runs.load_tensors(tmp_path / "file", kind="x")
    torch.testing.assert_close(tensors, {"a": weight, "b": weight})
    assert metadata == {"grid": 2}


def test_state_that_could_not_be_loaded_is_refused_when_saved(tmp_path):
    random = np.random.default_rng(0).bit_generator.state
    runs.save_state(tmp_path / "file", {"random": random}, kind="x")
    with pytest.raises(TypeError, match="numpy"):
        runs.save_state(tmp_path / "file", {"loss": np.float64(1)}, kind="x")
    assert runs.load_state(tmp_path / "file", kind="x") == {"random": random}


def test_a_changed_byte_in_a_state_is_noticed(tmp_path):
    path = tmp_path / "file"
    runs.save_state(path, {"a": torch.full((99,), 7, dtype=torch.uint8)}, kind="x")
    path.write_bytes(path.read_bytes().replace(b"\7" * 99, b"\7" * 98 + b"\6"))
    with pytest.raises(ValueError, match="damaged"):
        runs.load_state(path, kind="x")


def test_loading_runs_no_code(tmp_path):
    class MakesAFile:
        def __reduce__(self):
            return open, (str(tmp_path / "ran"), "w")

    torch.save({"format": "x", "format_version": 1, "state": MakesAFile()}, tmp_path / "file")
    with pytest.raises(ValueError, match="other than tensors"):
        runs.load_state(tmp_path / "file", kind="x")
    assert not (tmp_path / "ran").exists()


def test_files_of_version_1_still_load(tmp_path):
    record = runs.read_run(VERSION_1)
    assert (record.command, record.log, record.result) == ("job", [{"step": 1}], {"score": 0.5, "resumed_from": 0})
    tensors, metadata = runs.load_tensors(VERSION_1 / "weights.safetensors", kind="weights")
    assert (tensors["bias"].tolist(), metadata) == ([1, 2], {"name": "small"})
    folder = shutil.copytree(VERSION_1, tmp_path / "run", ignore=shutil.ignore_patterns("result.json"))
    with runs.Run.open("job", runs.RunSettings(out=folder, resume=True), data="abc") as run:
        assert (run.resumed_from, run.load_checkpoint()["bias"].tolist()) == (1, [1, 2])


def test_a_replaced_file_keeps_its_permissions_and_its_links(tmp_path):
    (private := tmp_path / "private").touch(0o600)
    (link := tmp_path / "link").symlink_to(private)
    runs.write_atomically(link, b"new")
    assert (private.read_bytes(), private.stat().st_mode & 0o777, link.is_symlink()) == (b"new", 0o600, True)
