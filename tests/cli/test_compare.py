import signal

import pytest

from automl_gym.cli import main
from automl_gym.experiments.augment_settings import CompareSettings
from automl_gym.experiments.comparing import plan_trials
from automl_gym.runs import read_run
from tests.cli.classifiers import MARKUP, assert_same_run
from tests.processes import fill_the_disk


@pytest.fixture(scope="module")
def arguments(tiny):
    methods = ["none", f"{MARKUP}=a2c --probability 1 --agent-options hidden=8"]
    return ["compare", *tiny, "--epochs", "5", "--seeds", "2", "--methods", *methods]


@pytest.fixture(scope="module")
def unbroken(arguments, tmp_path_factory):
    out = tmp_path_factory.mktemp("compare")
    assert main([*arguments, "--workers", "1", "--out", str(out)]) == 0
    return read_run(out)


def assert_same_runs(folder, unbroken):
    assert len(read_run(folder).log) == len(unbroken.log)
    for run in unbroken.result["runs"]:
        assert_same_run(folder / run["folder"], unbroken.folder / run["folder"])


def test_a_row_sums_up_runs_that_have_their_methods_overrides(unbroken):
    runs = [read_run(unbroken.folder / run["folder"]) for run in unbroken.result["runs"] if run["method"] == MARKUP]
    assert [(run.settings["seed"], run.settings["env"]["probability"]) for run in runs] == [(0, 1), (1, 1)]
    assert "hidden=8" in runs[0].result["agent_settings"]
    plain, learned = unbroken.result["rows"]
    assert learned["test_accuracy"] == pytest.approx(sum(run.result["test_accuracy"] for run in runs) / 2)
    assert learned["difference"]["mean"] == pytest.approx(learned["test_accuracy"] - plain["test_accuracy"])
    assert MARKUP not in (unbroken.folder / "report.html").read_text()


def test_runs_stand_side_by_side(unbroken, tmp_path):
    folders = [str(unbroken.folder / run["folder"]) for run in unbroken.result["runs"][:2]]
    assert main(["report", *folders, "--out", str(tmp_path / "both.html")]) == 0
    assert (tmp_path / "both.html").read_text().partition("Grad-CAM")[2].count("<tr>") == 3  # images, two models


def test_killed_twice_it_ends_bit_for_bit_the_same(arguments, unbroken, kill_and_resume, tmp_path):
    words = [*arguments, "--workers", "1"]
    kill_and_resume(words, tmp_path, signal.SIGKILL, signal.SIGTERM, checkpoint="runs/*/checkpoint.pt")
    assert_same_runs(tmp_path, unbroken)


def test_a_full_disk_leaves_the_comparison_open(arguments, unbroken, tmp_path):
    words = [*arguments, "--workers", "1", "--out", str(tmp_path)]
    assert "which is left as it was" in fill_the_disk(words, room=100_000)
    assert main([*words, "--resume"]) == 0
    assert_same_runs(tmp_path, unbroken)


def test_local_workers_change_nothing(arguments, unbroken, tmp_path):
    assert main([*arguments, "--workers", "2", "--out", str(tmp_path)]) == 0
    assert_same_runs(tmp_path, unbroken)


@pytest.mark.usefixtures("own_code")
def test_a_cluster_that_has_neither_the_folder_nor_the_code_changes_nothing(
    arguments, unbroken, dask_cluster, tmp_path
):
    assert main([*arguments, "mine:Favourite", "--scheduler", dask_cluster.address, "--out", "remote"]) == 0
    for run in unbroken.result["runs"]:
        assert_same_run(tmp_path / "remote" / run["folder"], unbroken.folder / run["folder"])
    assert read_run("remote").result["rows"][2]["seeds"] == 2


@pytest.mark.usefixtures("own_code")
def test_divergence_is_a_result_and_another_failure_leaves_the_comparison_open(tiny, capsys):
    words = ["compare", *tiny, "--epochs", "2", "--seeds", "1", "--workers", "1", "--out", "run", "--methods"]
    assert main([*words, "mine:Ruinous", "mine:Idle"]) == 1
    assert "1 of 2 runs failed" in capsys.readouterr().err
    record = read_run("run")
    assert record.result is None
    assert ["diverged" in run["error"] for run in record.log] == [True]
    assert main(["report", "run"]) == 0


@pytest.mark.parametrize(
    ("method", "message"),
    [("a2c --epochs 9", "--epochs"), ("none=a2c", "label 'none'"), ("a2c --agent-options hiden=1", "hiden")],
)
def test_a_wrong_method_is_refused_before_any_training(tiny, tmp_path, capsys, method, message):
    assert main(["compare", *tiny, "--out", str(tmp_path / "run"), "--methods", "none", method]) == 1
    assert message in capsys.readouterr().err
    assert not (tmp_path / "run").exists()


def test_a_method_with_its_own_grid_runs_once():
    trials = plan_trials(CompareSettings(methods=("plain=none --grid 1", "a2c"), grids=(2, 4), seeds=1, seed=5))
    assert [trial.folder for trial in trials] == [
        f"runs/{row}-seed5" for row in ("1-plain-1x1", "2-a2c-2x2", "3-a2c-4x4")
    ]


@pytest.mark.cuda
def test_workers_share_a_gpu(arguments, tmp_path):
    assert main([*arguments, "--device", "cuda", "--workers", "2", "--out", str(tmp_path)]) == 0
    runs = read_run(tmp_path).result["runs"]
    assert [read_run(tmp_path / run["folder"]).result["device"] for run in runs] == ["cuda:0"] * 4
