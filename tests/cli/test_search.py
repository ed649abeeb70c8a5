import json
import signal
import sys
import threading

import pytest

from automl_gym.cli import main
from automl_gym.runs import read_run
from automl_gym.sr import Architecture, ScoreTable, Upscaler
from tests.processes import fill_the_disk

OPTIONS = "--budget 9 --population 3 --cells 2 --steps 12 --batch-size 2 --max-mult-adds 4G --device cpu"
LIVE = ["search", *OPTIONS.split()]
OWN_CODE = """
import math, os

def score(architecture):
    kind = architecture.cells[0].kind
    if kind == "inv" and architecture.cells[0].kernel == 3:
        os._exit(1)
    if kind == "group2":
        raise MemoryError("<b>out of memory")
    return math.nan if kind == "group4" else math.log(architecture.parameters)

def in_order(env, settings, seed):
    env.scoreboard.score([[0], [48], [96], [191], [2], [144]])
"""


def run(*arguments):
    assert main(list(map(str, arguments))) == 0
    return read_run(arguments[arguments.index("--out") + 1])


def outcome(record):
    """Everything but times."""
    log = [(line["evaluation"], line["architecture"], line["psnr"]) for line in record.log]
    models = {path.name: path.read_bytes() for path in record.folder.rglob("*.safetensors")}
    return log, models, record.result["front"], record.result["hypervolume_curve"]


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    return run(*LIVE, "--workers", 1, "--out", tmp_path_factory.mktemp("search"))


def test_a_search_leaves_a_front_of_trained_networks(unbroken, tmp_path):
    result = unbroken.result
    assert (result["evaluations"], len(unbroken.log), result["resumed_from"]) == (9, 9, 0)
    assert result["hypervolume"] == result["hypervolume_curve"][-1][1] > 0
    for entry in result["front"]:
        architecture = Upscaler.load(unbroken.folder / entry["model"]).architecture
        assert (str(architecture), architecture.mult_adds) == (entry["architecture"], entry["mult_adds"])
        assert entry["architecture"] in (unbroken.folder / "report.html").read_text()
    assert len(list((unbroken.folder / "models").iterdir())) == len(result["front"])
    fitted = run("fit", "--architecture", unbroken.folder, "--steps", 2, "--out", tmp_path)
    assert Architecture.parse(fitted.result["architecture"]) == Upscaler.load(unbroken.folder).architecture


def test_killed_twice_on_two_workers_it_ends_bit_for_bit_the_same(unbroken, kill_and_resume, tmp_path):
    result = kill_and_resume([*LIVE, "--workers", 2], tmp_path, signal.SIGKILL, signal.SIGTERM)
    assert result["resumed_from"] >= 2
    assert outcome(read_run(tmp_path)) == outcome(unbroken)


def test_a_full_disk_fails_no_candidate_and_the_search_resumes(unbroken, tmp_path):
    words = [*LIVE, "--workers", 1, "--out", tmp_path]
    assert "safetensors, which is left as it was" in fill_the_disk(words, room=20_000)
    assert outcome(run(*words, "--resume")) == outcome(unbroken)


def test_a_cluster_that_loses_a_worker_gives_the_same_front(unbroken, dask_cluster, tmp_path):
    killer = threading.Thread(target=dask_cluster.kill_busy_worker)
    killer.start()
    record = run(*LIVE, "--scheduler", dask_cluster.address, "--out", tmp_path)
    killer.join()
    assert outcome(record) == outcome(unbroken)


def test_a_third_party_controller_resumes_exactly_after_ctrl_c(kill_and_resume, tmp_path):
    arguments = ["search", "--evaluator", "table", "--strategy", "sb3-ppo", "--budget", 150]
    assert kill_and_resume(arguments, tmp_path / "broken", signal.SIGINT)["resumed_from"] > 0
    assert outcome(read_run(tmp_path / "broken")) == outcome(run(*arguments, "--out", tmp_path / "whole"))


def test_ones_own_code_may_fail_in_every_way(tmp_path, monkeypatch):
    (tmp_path / "own_search.py").write_text(OWN_CODE)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    own = ["--evaluator", "own_search:score", "--strategy", "own_search:in_order"]
    record = run("search", *own, "--cells", 1, "--budget", 6, "--out", "run")
    assert [line["error"] is None for line in record.log] == [True, False, False, False, True, True]
    assert "worker died" in record.log[3]["error"]
    assert (record.result["failures"], len(record.result["front"])) == (3, 3)
    assert "&lt;b&gt;out of memory" in (tmp_path / "run/report.html").read_text()


def test_tabulate_makes_a_table_that_search_reads(tmp_path):
    choices = ["--choices", "conv-f16-k3-b1", "inv-f16-k1-b1"]
    made = run("tabulate", "--cells", 2, *choices, "--steps", 3, "--workers", 1, "--out", tmp_path / "made")
    table = ScoreTable.load(made.folder / "table.json")
    assert [table(Architecture.parse(line["architecture"])) for line in made.log] == [
        round(line["psnr"], 4) for line in made.log
    ]
    searched = run("search", "--evaluator", made.folder / "table.json", "--out", tmp_path / "searched")
    assert (searched.result["evaluations"], searched.result["hypervolume"]) == (4, pytest.approx(1))


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        (["--max-parameters", "1K"], "the cheapest has"),
        (["--strategy", "best"], "strategy must be one of"),
        (["--strategy", "no_such_module:f"], "no_such_module"),
        (["--data", "/no/such/folder"], "no folder"),
        (["--workers", "0"], "workers must be"),
    ],
)
def test_mistakes_are_explained_before_a_run_is_made(options, complaint, tmp_path, capsys):
    assert main(["search", *options, "--out", str(tmp_path / "run")]) == 1
    assert complaint in capsys.readouterr().err
    assert not (tmp_path / "run").exists()


def test_resuming_with_other_settings_names_them(unbroken, capsys):
    before = json.dumps(unbroken.result)
    assert main([*LIVE, "--population", "4", "--out", str(unbroken.folder), "--resume"]) == 1
    assert "--population" in capsys.readouterr().err
    assert json.dumps(run(*LIVE, "--out", unbroken.folder, "--resume").result) == before
