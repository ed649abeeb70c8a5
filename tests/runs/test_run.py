import errno
import os
import signal
import sys
from dataclasses import dataclass, field, replace

import pytest
import torch

from automl_gym.runs import Interrupted, Run, RunSettings, read_run
from tests.runs import random_walk


@dataclass(frozen=True)
class Recipe:
    batch_size: int = 8


@dataclass(frozen=True, kw_only=True)
class Settings(RunSettings):
    recipe: Recipe = field(default_factory=Recipe)
    grid: tuple[int, int] = (2, 2)
    workers: int = 1


@pytest.fixture
def stopped(tmp_path):
    """The settings that resume a run which logged two steps and checkpointed the first."""
    with Run.open("job", Settings(out=tmp_path), data={"train": "abc"}) as run:
        run.log({"step": 1})
        run.save_checkpoint({"weights": torch.ones(2)}, at=1)
        run.log({"step": 2})
    return Settings(out=tmp_path, resume=True)


def resume(settings):
    return Run.open("job", settings, data={"train": "abc"})


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.name != ".lock"}


def test_killed_processes_end_where_an_unbroken_run_does(tmp_path, kill_and_resume):
    unbroken = random_walk.walk(RunSettings(out=tmp_path / "unbroken"))
    program = [sys.executable, random_walk.__file__]
    result = kill_and_resume([], tmp_path / "killed", signal.SIGKILL, signal.SIGTERM, program=program)
    assert result["place"] == unbroken["place"]
    assert result["resumed_from"] > 1
    assert unbroken["resumed_from"] == 0
    assert read_run(tmp_path / "killed").log == read_run(tmp_path / "unbroken").log


def test_resuming_cuts_the_log_back_to_the_checkpoint(stopped):
    with (stopped.out / "log.jsonl").open("a") as log:
        log.write('{"step": 3, "lo')
    (leftover := stopped.out / f".{'a' * 32}.partial").write_text("half a checkpoint")
    assert read_run(stopped.out).log == [{"step": 1}, {"step": 2}]
    with resume(stopped) as run:
        assert run.load_checkpoint()["weights"].tolist() == [1, 1]
        assert run.finish({"score": 3}) == {"score": 3, "resumed_from": 1}
    assert read_run(stopped.out).log == [{"step": 1}]
    assert not leftover.exists()


def test_resuming_with_no_checkpoint_starts_over(tmp_path):
    for _ in range(2):
        with resume(Settings(out=tmp_path / "new", resume=True)) as run:
            assert run.load_checkpoint() is None
            run.log({"step": 1})
    assert read_run(tmp_path / "new").log == [{"step": 1}]


def test_resuming_a_finished_run_changes_nothing(stopped):
    with resume(stopped) as run:
        run.log({"step": 2})
        result = run.finish({"score": 3})
    before = contents(stopped.out)
    with resume(stopped) as run:
        assert run.result == result
        run.log({"step": 9})
        run.save_checkpoint({}, at=9)
        assert run.finish({"score": 0}) == result
    assert contents(stopped.out) == before


@pytest.mark.parametrize(
    ("command", "changes", "data", "message"),
    [
        ("job", {"resume": False}, "abc", "already holds a run"),
        ("job", {"seed": 4}, "abc", "seed.* was 0 and is now 4"),
        ("job", {"recipe": Recipe(16), "grid": (1, 1)}, "abc", r"(?s)--batch-size\) was 8 and is now 16.*--grid"),
        ("job", {}, "xyz", r"data \(train\) changed"),
        ("other", {}, "abc", "holds a run of `job`"),
    ],
)
def test_a_different_run_is_refused_and_the_folder_kept(stopped, command, changes, data, message):
    before = contents(stopped.out)
    opening = Run.open(command, replace(stopped, **changes), data={"train": data})
    with pytest.raises((ValueError, FileExistsError), match=message), opening:
        pass
    assert contents(stopped.out) == before


def test_how_a_run_is_carried_out_may_change(stopped):
    with resume(replace(stopped, workers=4, checkpoint_seconds=1, device="cpu")) as run:
        assert run.resumed_from == 1


@pytest.mark.parametrize("name", ["report.html", "samples.png", "cat.JPG", "results.csv", "models"])
def test_a_users_files_are_not_written_over(tmp_path, name):
    (tmp_path / name).write_text("mine")
    with pytest.raises(FileExistsError, match=name), Run.open("job", Settings(out=tmp_path)):
        pass


def test_a_run_has_one_writer(stopped):
    with resume(stopped), pytest.raises(FileExistsError, match="another process"), resume(stopped):
        pass


def test_each_run_without_a_folder_gets_a_new_one(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for _ in range(3):
        with Run.open("job", Settings()):
            pass
    assert len(list(tmp_path.glob("runs/job-*/settings.json"))) == 3


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_stops_the_run_after_a_checkpoint(stopped, number, capsys):
    handler = signal.getsignal(number)
    with pytest.raises(Interrupted) as stop, resume(stopped) as run:
        assert not run.checkpoint_due()
        signal.raise_signal(number)
        assert run.checkpoint_due()
        run.save_checkpoint({}, at=7)
    assert stop.value.code == 128 + number
    assert "--resume" in capsys.readouterr().err
    assert signal.getsignal(number) is handler
    with resume(stopped) as run:
        assert run.resumed_from == 7


def test_a_second_ctrl_c_stops_at_once(stopped):
    with resume(stopped):
        signal.raise_signal(signal.SIGINT)
        with pytest.raises(Interrupted):
            signal.raise_signal(signal.SIGINT)


def test_a_signal_that_an_inner_run_leaves_unanswered_reaches_the_outer(stopped):
    with resume(stopped) as outer:
        with Run.open("inner", Settings(out=stopped.out / "inner")):
            signal.raise_signal(signal.SIGTERM)
        assert outer.checkpoint_due()


def test_a_full_disk_keeps_the_last_checkpoint(stopped, monkeypatch):
    def full_once_there_is_a_new_file(descriptor):
        if list(stopped.out.glob(".*.partial")):
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with resume(stopped) as run:
        before = contents(stopped.out)
        monkeypatch.setattr(os, "fsync", full_once_there_is_a_new_file)
        with pytest.raises(OSError, match=r"checkpoint\.pt.*No space left"):
            run.save_checkpoint({"weights": torch.zeros(2)}, at=2)
    assert contents(stopped.out) == before


@pytest.mark.parametrize("wrong", [{"seed": -1}, {"checkpoint_seconds": float("nan")}, {"resume": True}])
def test_wrong_settings_are_named(wrong):
    with pytest.raises(ValueError, match=next(iter(wrong))):
        RunSettings(**wrong)
