"""Which pictures are trained on, scored on and held out, and that none has two of those roles."""

import shutil

import numpy as np
import pytest
import torch

from automl_gym.data import load_data

IMAGES = np.random.default_rng(0).integers(256, size=(12, 4, 4, 3), dtype=np.uint8)
IMAGES[:, 0, 0, 0] = range(12)
LABELS = np.arange(12) % 2


def part(start, stop):
    return IMAGES[start:stop].copy(), LABELS[start:stop]


def marks(splits):
    """The first pixels of the training, test and held-out pictures."""
    sets = (splits.train, splits.test, splits.held_out)
    return [images and images.take(range(len(images)))[:, 0, 0, 0].tolist() for images in sets]


@pytest.fixture
def three(write_marked):
    """0 to 3 in train/, 4 and 5 in val/, 6 and 7 in test/."""
    trained = ["train/a/0.png", "train/a/1.png", "train/b/0.png", "train/b/1.png"]
    return write_marked(*trained, "val/a/0.png", "val/b/0.png", "test/a/0.png", "test/b/0.png")


@pytest.mark.parametrize("memory", [None, 0])
@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, [[0, 1, 2, 3], [6, 7], [4, 5]]),
        ({"train_on_held_out": True, "per_class": 1}, [[0, 2, 4, 5], [6, 7], [4, 5]]),
        ({"validation": True}, [[0, 1, 2, 3], [4, 5], None]),
    ],
)
def test_val_is_held_out_or_scored_on_also_when_asked_of_loaded_splits(three, options, expected, memory):
    splits = load_data(three, memory=memory, **options)
    assert marks(splits) == expected
    assert load_data(load_data(three, memory=memory), **options).fingerprint == splits.fingerprint
    assert load_data(splits, **options) is load_data(splits) is splits


def test_val_may_be_named_as_the_test_set_or_left_unread(three):
    assert marks(load_data(three, three / "val")) == [[0, 1, 2, 3], [4, 5], None]
    assert marks(load_data(three, layout="plain")) == [[0, 1, 2, 3], [6, 7], None]


def test_loaded_splits_take_new_sets_and_refuse_what_comes_too_late():
    splits = load_data(part(0, 6))
    again = load_data(splits, part(6, 8), held_out=part(8, 10), train_on_held_out=True, image_size=4)
    assert marks(again) == [[0, 1, 2, 3, 4, 5, 8, 9], [6, 7], [8, 9]]
    assert marks(load_data(again, per_class=1))[0] == [0, 1, 8, 9]
    for name, value in {"image_size": 8, "resize": "pad", "train_on_held_out": True}.items():
        with pytest.raises(ValueError, match=name):
            load_data(splits, **{name: value})


def test_a_test_folder_inside_the_data_is_not_trained_on(write_marked):
    folder = write_marked("a/0.png", "b/0.png", "b/more/exam/a/0.png", "b/more/exam/b/0.png")
    assert marks(load_data(folder, folder / "b/../b/more/exam")) == [[0, 1], [2, 3], None]


def test_a_class_that_was_only_the_test_folder_goes(write_marked):
    folder = write_marked("a/0.png", "b/0.png", "more/exam/a/0.png")
    assert load_data(folder, folder / "more/exam").train.classes == ("a", "b")


@pytest.mark.parametrize("test_crop", [1, 0.5])
def test_copies_of_test_pictures_are_not_trained_on(three, test_crop):
    shutil.copy(three / "test/a/0.png", three / "train/a/copy.png")
    shutil.copy(three / "test/b/0.png", three / "val/b/copy.png")
    splits = load_data(three, test_crop=test_crop)
    assert marks(splits)[::2] == [[0, 1, 2, 3], [4, 5]]
    assert "Left out 1 training pictures that are also test pictures." in splits.notes
    assert marks(load_data(three, validation=True))[:2] == [[0, 1, 2, 3], [4, 5]]


def test_overlapping_arrays_are_kept_apart():
    assert marks(load_data(part(0, 8), part(6, 12), held_out=part(4, 7))) == [[0, 1, 2, 3], [*range(6, 12)], [4, 5]]
    train, validation, _ = marks(load_data(part(0, 12), part(0, 1), validation=True))
    assert sorted(train + validation) == [*range(1, 12)]


def test_the_same_pictures_in_two_roles_are_refused(three):
    shutil.copytree(three / "train", three / ".copy")
    for data, test, held_out in [
        (three / "train", three / "train", None),
        (three / "train", three / ".copy", None),
        (three, None, three / "test"),
        (part(0, 6), part(0, 6), None),
        (part(0, 6), None, part(0, 6)),
    ]:
        with pytest.raises(ValueError, match=r"all the \S+ pictures are also"):
            load_data(data, test, held_out=held_out)
    assert len(load_data(part(0, 6), part(0, 6), allow_overlap=True).train) == 6


@pytest.mark.parametrize("memory", [None, 0])
def test_a_subset_has_those_images_and_the_wholes_statistics(three, memory):
    whole = load_data(three, memory=memory).train
    subset = whole.subset([3, 0])
    assert torch.equal(subset.in_memory().take([0, 1]), whole.take([3, 0]))
    assert (subset.labels.tolist(), subset.files) == ([1, 0], [whole.files[3], whole.files[0]])
    assert torch.equal(subset.mean, whole.mean)
    assert len({whole.fingerprint, subset.fingerprint, whole.subset([0, 3]).fingerprint}) == 3
    assert whole.subset(whole.labels == 1).take([0, 1])[:, 0, 0, 0].tolist() == [2, 3]
