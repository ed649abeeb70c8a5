import json
import shutil
import sys
from dataclasses import replace
from pathlib import Path

import pytest
from PIL import Image
from skimage.data import astronaut

from automl_gym.experiments import fit, search
from automl_gym.experiments.fitting import read_fit_photos
from automl_gym.experiments.options import make_settings
from automl_gym.experiments.search_settings import FitSettings, search_in
from automl_gym.experiments.searching import bench_search
from automl_gym.runs import open_executor, read_run
from automl_gym.sr import RECIPES, Upscaler, read_photos
from automl_gym.sr.photos import fingerprint

VERSION_1 = Path(__file__).with_name("search_version_1")
TINY = {"steps": 16, "batch_size": 2, "crop": 8, "device": "cpu"}


@pytest.fixture(scope="module", autouse=True)
def in_this_process():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("automl_gym.experiments.searching.open_workers", lambda *_, **__: open_executor())
        yield


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    folder = tmp_path_factory.mktemp("photos")
    for number in range(8):
        Image.fromarray(astronaut()[30 * number : 30 * number + 70, 150:231]).save(folder / f"{number}.png")
    return folder


@pytest.fixture(scope="module")
def found(photos, tmp_path_factory):
    options = {"space": "plain", "max_latency": 0.03, "cells": 1, "budget": 8, "population": 4, "jpeg_quality": 80}
    return search(**TINY, **options, data=photos, scale=3, out=tmp_path_factory.mktemp("search"))


def course(folder):
    return [
        (line["evaluation"], line["architecture"], line["psnr"], line.get("fidelity", 1))
        for line in read_run(folder).log
    ]


def test_a_plain_search_stops_some_early_and_leaves_its_front_trained(found):
    assert found["stopped_early"] > 0
    assert found["full_trainings"] < found["evaluations"] == 8
    for entry in found["front"]:
        assert entry["latency"] <= 0.03
        assert str(Upscaler.load(found.folder / entry["model"]).architecture) == entry["architecture"]


def test_fit_follows_the_search_but_is_tested_on_other_pictures(found, photos, tmp_path):
    records = []
    fitted = fit(**TINY, architecture=found.folder, out=tmp_path, callback=records.append)
    settings = make_settings(FitSettings, {"architecture": found.folder})
    assert (Upscaler.load(fitted.folder).scale, settings.degradation.jpeg_quality) == (3, (80,))
    assert [record["step"] for record in records] == [16]
    chosen_on = {pair.high.tobytes() for pair in read_photos(photos, 3).held_out}
    _, test = read_fit_photos(settings, search_in(found.folder))
    assert len(test) == 2
    assert chosen_on.isdisjoint(pair.high.tobytes() for pair in test)
    assert json.loads((tmp_path / "settings.json").read_text())["data"]["test"] == fingerprint(test)


def test_the_searchs_own_pictures_are_refused_as_a_test_at_any_scale(found, photos, tmp_path):
    with pytest.raises(ValueError, match="chose its network on 2 of the pictures"):
        fit(**TINY, architecture=found.folder, data="built-in", test=photos, scale=2, out=tmp_path)


def test_fit_can_start_from_a_trained_model(photos, tmp_path):
    recipe = replace(RECIPES["detail"], rate=0.0, muon_rate=0.0)
    fitted = fit(**TINY, start_from="fast", data=photos, recipe=recipe, out=tmp_path)
    assert fitted["psnr"] == pytest.approx(
        Upscaler.load("fast").quality(read_photos(photos).held_out)["psnr"], abs=0.01
    )


def test_a_loss_that_explodes_but_stays_finite_is_a_failure(photos, tmp_path):
    recipe = replace(RECIPES["fast"], rate=20.0)
    with pytest.raises(FloatingPointError, match=r"diverged: the loss was \d"):
        fit(**TINY, architecture="conv-f16-k1-b1", data=photos, recipe=recipe, out=tmp_path)
    assert read_run(tmp_path).result is None


@pytest.mark.parametrize("strategy", ["screened", "reinforce"])
def test_a_larger_budget_ends_as_if_it_had_been_given_at_first(strategy, tmp_path):
    options, new = {"evaluator": "table", "strategy": strategy, "early_stopping": "on"}, []
    search(**options, budget=17, out=tmp_path / "grown")
    grown = search(budget=30, out=tmp_path / "grown", resume=True, callback=new.append)
    whole = search(**options, budget=30, out=tmp_path / "whole")
    assert (course(grown.folder), grown["front"], len(new)) == (course(whole.folder), whole["front"], 13)
    with pytest.raises(ValueError, match="budget"):
        search(budget=20, out=tmp_path / "grown", resume=True)


def test_an_edited_evaluator_cannot_be_resumed(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    Path("edited.py").write_text("def score(architecture):\n    return 30\n")
    search(evaluator="edited:score", cells=1, budget=2, out="run")
    del sys.modules["edited"]
    Path("edited.py").write_text("def score(architecture):\n    return 31.5\n")
    with pytest.raises(ValueError, match="code of evaluator was edited"):
        search(budget=4, out="run", resume=True)
    del sys.modules["edited"]


@pytest.mark.parametrize(
    ("options", "unused"),
    [
        ({"data": "/no/such"}, "data"),
        ({"crop": 9, "noise": 2.0}, "crop and noise"),
        ({"workers": 2}, "workers"),
        ({"strategy": "random", "reward": "hypervolume"}, "reward"),
        ({"strategy": "nsga2", "roulette": 1.0}, "roulette"),
    ],
)
def test_an_option_without_effect_is_refused(options, unused, tmp_path):
    with pytest.raises(ValueError, match=f"no use for {unused}"):
        search(evaluator="table", **options, out=tmp_path / "run")
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(("name", "command"), [("table", search), ("live", search), ("fit", fit)])
def test_runs_of_version_1_resume_to_their_own_result(name, command, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(VERSION_1, tmp_path / "runs"))
    before = read_run(name)
    Path(name, "result.json").unlink()
    result = command(out=name, resume=True)
    assert read_run(name).log == before.log
    figure = "psnr" if name == "fit" else "hypervolume"
    assert result[figure] == pytest.approx(before.result[figure], abs=1e-3)


def test_bench_scores_a_strategy_between_chance_and_the_true_front():
    cell = bench_search("sr-table-v0", "nsga2", 0)
    assert 0 < cell["score"] == cell["curve"][-1][1] <= 1
