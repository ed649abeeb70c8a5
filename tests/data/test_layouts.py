"""Which folders are splits, and which names are one class."""

import unicodedata

import pytest

from automl_gym.data import list_images, load_data
from automl_gym.runs import save_json

CLEAN = ([(0, "cat"), (1, "dog")], [(2, "cat"), (3, "dog")])


def files(*patterns):
    return [f"{pattern.format(name)}/a.png" for pattern in patterns for name in ("cat", "dog")]


@pytest.mark.parametrize(
    ("train", "test"),
    [
        ("training_set/{}", "test_set/{}"),
        ("seg_train/seg_train/{}", "seg_test/seg_test/{}"),
        ("TrainImages/{}", "ValImages/{}"),
        ("train/{}", "exam/{}"),
        ("images/{}", "test/{}"),
        ("{}", "test/{}"),
        ("{}", "exam/{}"),
        ("{}/train", "{}/test"),
    ],
)
def test_splits_are_found_by_their_structure(write_marked, listing, train, test):
    splits = load_data(write_marked(*files(train, test)))
    assert (listing(splits.train), listing(splits.test)) == CLEAN


@pytest.mark.parametrize(
    ("names", "classes"),
    [
        ([*files("learn/{}", "exam/{}"), "misc/a.png"], ("exam", "learn", "misc")),
        (files(*(f"{site}/{{}}" for site in "abcde")), tuple("abcde")),
        ([*files("{}", "{}/more"), "test/a.png", "test/b.png"], ("cat", "dog", "test")),
    ],
)
def test_what_could_be_splits_or_classes_is_refused_until_the_layout_is_named(write_marked, names, classes):
    folder = write_marked(*names)
    with pytest.raises(ValueError, match="--layout plain"):
        load_data(folder)
    assert load_data(folder, layout="plain").train.classes == classes


@pytest.mark.parametrize(
    "classes",
    [
        {"bus": "ab", "car": "cd", "train": "ef"},
        {"cat": "ab", "dog": "cd"},
        {"cat": ["images"] * 2, "dog": ["images"] * 2},
        {"cat": ["", "new", "old"], "dog": ["", "new", "old"]},
        {"invalid": ["", "."], "valid": ["", "."]},
        {"test_tube": ["", "."], "train_station": ["", "."]},
    ],
)
def test_classes_may_have_subfolders_and_names_like_splits(write_marked, classes):
    names = [f"{name}/{part}/{number}.png" for name in classes for number, part in enumerate(classes[name])]
    assert load_data(write_marked(*names)).train.classes == tuple(classes)


@pytest.mark.parametrize(
    ("trained", "tested"),
    [("cat", "Cat"), ("cat", "cat "), ("café", unicodedata.normalize("NFD", "café")), ("a_b", "a b"), ("007", "7")],
)
def test_a_class_is_known_however_its_name_is_typed(write_marked, listing, trained, tested):
    splits = load_data(write_marked(f"train/{trained}/a.png", "train/z/a.png", f"test/{tested}/a.png", "test/z/a.png"))
    assert splits.train.classes == (trained, "z")
    assert listing(splits.test) == [(2, trained), (3, "z")]


def test_capital_and_small_letters_stay_apart(write_marked, listing):
    folder = write_marked("train/A/x.png", "train/a/y.png", "test/a/z.png")
    if len(list((folder / "train").iterdir())) == 1:
        pytest.skip("this file system ignores case")
    assert listing(load_data(folder).test) == [(2, "a")]


def test_a_misspelt_class_is_refused(write_marked):
    with pytest.raises(ValueError, match=r"'cats'.*'cat'"):
        load_data(write_marked(*files("train/{}"), "test/cats/a.png", "test/dog/a.png"))


def test_a_runs_own_pictures_are_no_data_wherever_they_are(write_marked):
    folder = write_marked(*files("{}", "{}/more"), "runs/a/samples.png", "cat/mine/last-step.png", "dog/x/b.png")
    for run in ("runs/a", "cat/mine"):
        save_json(folder / run / "settings.json", {}, kind="settings")
    (folder / "dog" / "x" / "settings.json").write_text('{"camera": 1}')
    assert load_data(folder).train.classes == ("cat", "dog")
    assert len(list_images(folder)) == 5
