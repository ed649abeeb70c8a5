import csv
import dataclasses
import json

import pytest
import torch

from automl_gym.baselines.patch.fixed import RandomPatches
from automl_gym.cli import main
from automl_gym.experiments import bench
from automl_gym.runs import read_run
from automl_gym.tasks import TASKS


class Picky(RandomPatches):
    game = {"grid": 1, "rounds": 3, "actions": "continuous"}  # noqa: RUF012


class Ruinous(RandomPatches):
    def learn(self, steps):
        super().learn(steps)
        next(self.env.model.parameters()).data.fill_(torch.nan)


@pytest.fixture(scope="module", autouse=True)
def short_task():
    task = TASKS["tag-v0"]
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(TASKS, "tag-v0", dataclasses.replace(task, options={**task.options, "epochs": 1}))
        yield


@pytest.fixture(scope="module")
def result(tmp_path_factory):
    out = tmp_path_factory.mktemp("bench")
    return bench(tasks="tag-v0", methods=["oracle", "blind"], seeds=2, workers=1, out=out)


def test_a_row_is_the_mean_of_its_seeds_on_the_tasks_scale(result):
    assert [(row["task"], row["method"]) for row in result["rows"]] == [("tag-v0", "oracle"), ("tag-v0", "blind")]
    for row, aggregate in zip(result["rows"], result["aggregate"], strict=True):
        runs = [read_run(result.folder / run["folder"]) for run in result["runs"] if run["method"] == row["method"]]
        assert [run.settings["seed"] for run in runs] == [0, 1]
        assert row["accuracy"] == pytest.approx(sum(run.result["test_accuracy"] for run in runs) / 2)
        assert row["mean_reward"] == pytest.approx(sum(run.result["mean_reward"] for run in runs) / 2)
        assert row["score"] == pytest.approx(TASKS["tag-v0"].score(row["accuracy"])) == aggregate["iqm"]
    assert "blind=True" in runs[0].result["agent_settings"]


def test_a_fixed_policy_scores_the_same_without_its_reward(result, tmp_path):
    [run] = bench(tasks="tag-v0", methods=["oracle"], seeds=1, workers=1, log_reward=False, out=tmp_path)["runs"]
    assert run["mean_reward"] is None
    assert (run["method"], run["accuracy"]) == (result["runs"][0]["method"], result["runs"][0]["accuracy"])


def test_other_tools_get_the_same_figures(result):
    last = result["runs"][-1]
    with (result.folder / "results.csv").open(encoding="utf-8") as file:
        assert [float(row["score"]) for row in csv.DictReader(file)] == [run["score"] for run in result["runs"]]
    layout = json.loads((result.folder / "marl-eval.json").read_text())
    steps = layout["automl_gym"]["tag-v0"]["blind"]["seed_1"]
    assert list(steps) == [*(f"step_{number}" for number in range(1, 11)), "absolute_metrics"]
    assert steps["step_10"]["step_count"] == read_run(result.folder / last["folder"]).result["steps"]
    assert steps["step_10"]["score"] == steps["absolute_metrics"]["score"] == [last["score"]]
    assert steps["absolute_metrics"]["return"] == [last["mean_reward"]]


def test_the_command_resumes_it_and_reports(result, capsys):
    assert main(["bench", "--out", str(result.folder), "--resume"]) == 0
    assert "Interquartile mean" in capsys.readouterr().out
    assert read_run(result.folder).result == result
    assert "What blind found on tag-v0" in (result.folder / "report.html").read_text()
    assert main(["report", str(result.folder / result["runs"][0]["folder"])]) == 0


def test_the_task_keeps_its_game_and_to_diverge_counts_as_guessing(tmp_path):
    result = bench(tasks="tag-v0", methods=[Picky, Ruinous], seeds=1, workers=1, out=tmp_path)
    game = read_run(tmp_path / result["runs"][0]["folder"]).result["game"]
    assert (game["actions"], game["rounds"], game["grid"] != [1, 1]) == ("continuous", 1, True)
    assert (result["rows"][1]["accuracy"], result["rows"][1]["diverged"]) == (0.1, 1)


def test_a_search_task_takes_strategies(tmp_path):
    (row,) = (result := bench(tasks="sr-table-v0", methods="random", seeds=2, workers=1, out=tmp_path))["rows"]
    assert abs(row["score"]) < 1
    assert [run["curve"][-1]["score"] for run in result["runs"]] == [run["score"] for run in result["runs"]]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--tasks", "tag"], "tasks must be among"),
        (["--tasks", "tag-v0", "sr-table-v0"], "its own bench"),
        (["--tasks", "signs-v0"], "needs data"),
        (["--tasks", "signs-v0", "--methods", "oracle"], "no oracle"),
        (["--data", "photos"], "brings its own"),
        (["--methods", "mappo --seed 3"], "sets seed"),
        (["--tasks", "tag-v0", "--methods", "mappo --agent-options hiden=1"], "hiden"),
    ],
)
def test_a_mistake_is_refused_before_any_training(tmp_path, capsys, words, message):
    assert main(["bench", *words, "--out", str(tmp_path / "run")]) == 1
    assert message in capsys.readouterr().err
    assert not (tmp_path / "run").exists()
