import numpy as np
import pytest
import torch
from PIL import Image
from torch.utils.data import Dataset, Subset, TensorDataset

from automl_gym.data import load_data

IMAGES = np.random.default_rng(0).integers(256, size=(6, 5, 7, 3), dtype=np.uint8)
LABELS = np.array([0, 2, 0, 2, 1, 0])
EXPECTED = torch.from_numpy(IMAGES).permute(0, 3, 1, 2)


class Pictures(Dataset):
    def __init__(self, convert=Image.fromarray, classes=("a", "b", "c")):
        self.convert, self.classes = convert, classes

    def __len__(self):
        return len(IMAGES)

    def __getitem__(self, index):
        return self.convert(IMAGES[index]), LABELS[index]


@pytest.mark.parametrize("memory", [None, 0])
@pytest.mark.parametrize(
    "data",
    [
        (IMAGES, LABELS),
        (EXPECTED.contiguous().permute(0, 2, 3, 1), LABELS.tolist()),
        Pictures(),
        Pictures(np.array),
        TensorDataset(EXPECTED, torch.from_numpy(LABELS)),
    ],
)
def test_every_form_gives_the_same_images(data, memory):
    train, test, _ = load_data(data, memory=memory)
    assert test is None
    assert torch.equal(train.take(range(6)), EXPECTED)
    assert (train.labels.tolist(), len(train.classes)) == (LABELS.tolist(), 3)
    torch.testing.assert_close(train.mean, (EXPECTED / 255).mean(dim=(0, 2, 3)))
    torch.testing.assert_close(train.std, (EXPECTED / 255).std(dim=(0, 2, 3), correction=0))


@pytest.mark.parametrize("data", [(IMAGES[..., 0], LABELS), Pictures(lambda pixels: Image.fromarray(pixels[..., 0]))])
def test_grey_images_keep_one_channel(data):
    assert torch.equal(load_data(data).train.take(range(6)), EXPECTED[:, :1])
    assert load_data(data, (255 - IMAGES, LABELS), image_size=4).test.take([0]).shape == (1, 1, 4, 4)


def test_a_constant_channel_can_be_standardised():
    assert load_data((np.zeros_like(IMAGES), LABELS)).train.std.tolist() == [1, 1, 1]


def test_the_classes_of_two_datasets_are_matched_by_name():
    train, test, _ = load_data(Pictures(), Subset(Pictures(classes=("c", "a", "b")), [0, 1]))
    assert [train.classes[label] for label in test.labels] == ["c", "b"]


def test_a_random_transform_is_drawn_anew_for_each_batch():
    generator = np.random.default_rng(0)
    train, _, notes = load_data(Pictures(lambda pixels: pixels ^ generator.integers(256, size=3, dtype=np.uint8)))
    assert not torch.equal(train.take([0]), train.take([0]))
    assert "random transform" in notes[0]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ((IMAGES / 255, LABELS), "data's images must be uint8.*float64"),
        (Pictures(lambda pixels: torch.tensor(pixels) / 255), r"data\[0\]'s image must be uint8.*Normalize"),
        ((EXPECTED, LABELS), "channels last"),
        ((IMAGES[:0], LABELS[:0]), "n > 0"),
        ((IMAGES, LABELS[:5]), "labels must be 6 integers"),
        ((IMAGES, LABELS / 2), "labels must be 6 integers"),
        ((IMAGES, LABELS - 1), "labels must be from 0"),
        (TensorDataset(EXPECTED), "pair"),
        (IMAGES, "got ndarray"),
    ],
)
def test_mistakes_are_named(data, message):
    with pytest.raises(ValueError, match=message):
        load_data(data)


def test_the_built_in_set_is_fixed_balanced_and_has_a_test_split():
    splits = load_data()
    assert (len(splits.train), len(splits.test), splits.train.shape) == (1000, 797, (3, 32, 32))
    assert splits.train.labels.bincount().min() > 90
    assert load_data("digits", seed=5).fingerprint == splits.fingerprint


def test_images_of_the_right_scale_are_only_cropped():
    cropped = load_data((IMAGES[:, :, :6], LABELS), image_size=5, resize="crop").train
    assert torch.equal(cropped.take(range(6)), EXPECTED[..., :5])


def test_paths_with_text_labels(write_marked, listing):
    folder = write_marked("0.png", "1.png", "2.png")
    splits = load_data(([folder / "0.png", str(folder / "1.png")], ["dog", "cat"]), (folder.glob("2.*"), ["Dog"]))
    assert (listing(splits.train), listing(splits.test)) == ([(0, "dog"), (1, "cat")], [(2, "dog")])
    with pytest.raises(ValueError, match="label 1 is no name"):
        load_data((splits.train.files, ["dog", float("nan")]))


def test_folders_named_by_number_match_integer_labels(write_marked):
    assert load_data((IMAGES, LABELS), write_marked("2/a.png", "10/a.png")).test.labels.tolist() == [10, 2]


def test_a_hugging_face_dataset(write_marked):
    datasets = pytest.importorskip("datasets")
    features = datasets.Features({"img": datasets.Image(), "kind": datasets.ClassLabel(names=["a", "b", "c"])})

    def split(pictures, labels):
        return datasets.Dataset.from_dict({"img": pictures, "kind": labels}, features)

    train, path = split([*map(Image.fromarray, IMAGES)], LABELS), str(write_marked("0.png") / "0.png")
    splits = load_data(datasets.DatasetDict(train=train, validation=split([path], [1]), test=split([path], [-1])))
    assert torch.equal(splits.train.take(range(6)), EXPECTED)
    assert (splits.train.classes, splits.test.labels.tolist(), splits.held_out) == (("a", "b", "c"), [1], None)
    assert load_data(train.select([4, 1]).with_format("torch")).train.labels.tolist() == [1, 2]
    with pytest.raises(ValueError, match="has a transform"):
        load_data(train.with_transform(lambda batch: batch))
