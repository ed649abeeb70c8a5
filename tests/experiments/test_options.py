import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import ClassVar

import pytest

from automl_gym.cli.parsing import parse_settings
from automl_gym.experiments.options import make_settings
from automl_gym.runs import Run, RunSettings, read_run


@dataclass(frozen=True)
class Recipe:
    epochs: int = 10
    optimizer: str = "auto"
    mirror: bool = False


@dataclass(frozen=True, kw_only=True)
class Settings(RunSettings):
    data: str = "digits"
    budget: int = 5
    grids: tuple[int, ...] = ()
    preset: tuple[str, ...] = ()
    recipe: Recipe = field(default_factory=Recipe)

    presets: ClassVar[dict] = {"long": {"epochs": 99, "mirror": True}, "wide": {"grids": (1, 2)}}
    may_differ: ClassVar[frozenset] = RunSettings.may_differ | {"preset"}
    may_grow: ClassVar[frozenset] = frozenset({"budget"})

    @classmethod
    def from_version_1(cls, options):
        return options | {"mirror": True} | ({"optimizer": "sgd"} if options["optimizer"] == "auto" else {})


def finish(**options):
    with Run.open("job", settings := make_settings(Settings, options)) as run:
        run.finish({"budget": settings.budget})
    return settings


def edit_stored(folder, version, **recipe):
    stored = json.loads((folder / "settings.json").read_text())
    stored["settings"]["recipe"], stored["format_version"] = recipe, version
    (folder / "settings.json").write_text(json.dumps(stored))


def test_keywords_reach_their_groups_in_the_declared_form():
    settings = make_settings(Settings, {"epochs": 3, "out": "here", "data": Path("photos"), "grids": [1, 2]})
    assert settings == Settings(recipe=Recipe(epochs=3), out=Path("here"), data="photos", grids=(1, 2))


def test_an_unknown_keyword_is_refused_with_a_guess():
    with pytest.raises(TypeError, match=r"'epoch'.*epochs"):
        make_settings(Settings, {"epoch": 3})


def test_flags_override_presets_even_with_the_default_value():
    words = ["--preset", "long", "wide", "--epochs=10", "--no-mirror"]
    settings = parse_settings(Settings, words, program="job", description="")
    assert (settings.recipe, settings.grids) == (Recipe(), (1, 2))
    assert make_settings(Settings, {"preset": "long"}).recipe == Recipe(99, mirror=True)


def test_a_run_keeps_its_settings_when_defaults_and_presets_change(tmp_path):
    finish(out=tmp_path, preset="long")
    edit_stored(tmp_path, 2, epochs=7, optimizer="adam")
    assert finish(out=tmp_path, preset="long", resume=True).recipe == Recipe(7, "adam")
    with pytest.raises(ValueError, match=r"epochs.* was 7 and is now 10"):
        finish(out=tmp_path, resume=True, epochs=10)


def test_a_run_of_version_1_keeps_what_its_options_meant(tmp_path):
    finish(out=tmp_path)
    edit_stored(tmp_path, 1, epochs=10, optimizer="auto")
    assert finish(out=tmp_path, resume=True, optimizer="auto").recipe == Recipe(10, "sgd", mirror=True)


def test_a_budget_may_grow_but_not_shrink(tmp_path):
    finish(out=tmp_path)
    finish(out=tmp_path, resume=True, budget=8)
    assert read_run(tmp_path).result["budget"] == read_run(tmp_path).settings["budget"] == 8
    with pytest.raises(ValueError, match=r"budget.* was 8 and is now 5"):
        finish(out=tmp_path, resume=True, budget=5)


def test_an_object_must_be_passed_again(tmp_path):
    finish(out=tmp_path, data=(pictures := object()))
    assert finish(out=tmp_path, resume=True, data=pictures).data is pictures
    with pytest.raises(ValueError, match=r"data.* was 'Python object"):
        finish(out=tmp_path, resume=True)
