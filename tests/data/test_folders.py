import pickle
from collections import Counter

import numpy as np
import pytest
import torch
from PIL import Image

from automl_gym.data import load_data, parallel
from automl_gym.data.image_set import StreamedImageSet


@pytest.fixture
def pets(tmp_path, write_flat):
    """Ten cats of levels 0 to 9 and five dogs of 100 to 104 to train on; one dog of 200 to test."""
    for level in [*range(10), *range(100, 105)]:
        write_flat(tmp_path / "train" / ("cat" if level < 100 else "dog") / f"{level}.png", level)
    write_flat(tmp_path / "Val" / "dog" / "a.png", 200)
    return tmp_path


def test_classes_are_matched_by_name(pets, write_flat, listing):
    write_flat(pets / "Val" / '<b>&"' / "a.png", 201)
    write_flat(pets / "train" / ".ipynb_checkpoints" / "a.png", 0)
    write_flat(pets / "train" / "loose.png", 0)
    write_flat(pets / "test" / "unlabelled.png", 0)
    train, test, notes = load_data(pets)
    assert train.classes == test.classes == ("cat", "dog", '<b>&"')
    assert listing(test) == [(201, '<b>&"'), (200, "dog")]
    assert len(train) == 15
    assert ["no class folder" in note for note in notes] == [True, True, False]
    assert 'no training pictures: <b>&"' in notes[2]


def test_a_missing_test_split_is_seeded_and_stratified(pets, listing):
    train, test, notes = load_data(pets / "train")
    assert Counter(name for _, name in listing(test)) == {"cat": 2, "dog": 1}
    assert sorted(listing(train) + listing(test)) == listing(load_data(pets).train)
    assert listing(load_data(pets / "train").test) == listing(test) != listing(load_data(pets / "train", seed=1).test)
    assert "no test split" in notes[0]


def test_a_class_may_be_called_train(tmp_path, write_flat):
    for name in ("bus/a.png", "bus/b.png", "train/a.png", "train/b.png"):
        write_flat(tmp_path / name, 0)
    assert load_data(tmp_path).train.classes == ("bus", "train")


def test_per_class_reads_only_the_first_files(pets, listing):
    (pets / "train" / "cat" / "9.png").write_text("never opened")
    assert listing(load_data(pets, per_class=2).train) == [(0, "cat"), (1, "cat"), (100, "dog"), (101, "dog")]


@pytest.mark.parametrize(("per_class", "trained", "held"), [(4, 8, 7), (5, 9, 3), (None, 12, 3)])
def test_validation_pictures_are_neither_trained_nor_test_ones(pets, listing, per_class, trained, held):
    train, validation, _ = load_data(pets, per_class=per_class, validation=True)
    assert (len(train), len(validation)) == (trained, held)
    assert set(listing(validation)) <= set(listing(load_data(pets).train)) - set(listing(train))
    assert validation.labels.unique().tolist() == [0, 1]


@pytest.mark.parametrize("memory", [None, 0])
def test_broken_pictures_of_both_splits_are_named_at_the_start(pets, memory):
    (pets / "train" / "cat" / "0.png").write_bytes(b"")
    (pets / "Val" / "dog" / "b.jpg").write_text("<html>")
    with pytest.raises(ValueError, match=r"(?s)2 pictures.*0\.png.*b\.jpg"):
        load_data(pets, memory=memory)


@pytest.mark.parametrize(
    ("sizes", "image_size", "shape"),
    [
        ([(20, 30)] * 2, None, (3, 20, 30)),
        ([(20, 30)] * 2, 12, (3, 12, 12)),
        ([(50, 70), (90, 60)], None, (3, 48, 48)),
        ([(600, 800)] * 2, None, (3, 224, 224)),
    ],
)
def test_the_shape_is_kept_or_chosen(tmp_path, write_flat, sizes, image_size, shape):
    for name, size in zip("ab", sizes, strict=True):
        write_flat(tmp_path / name / "a.png", 7, size)
    train, _, notes = load_data(tmp_path, tmp_path, image_size=image_size, resize="crop", allow_overlap=True)
    assert train.shape == shape == train.take([0]).shape[1:]
    assert any("scaled" in note for note in notes) == (shape[1:] != sizes[0])


def test_a_large_jpeg_is_cropped_at_its_centre_and_not_squashed(pets):
    wide = np.zeros((400, 1200, 3), np.uint8)
    wide[:200, 320:880] = 255
    Image.fromarray(wide).save(pets / "Val" / "dog" / "0.jpg")
    picture = load_data(pets, resize="crop").test.take([0])[0]
    assert picture[:, :3].min() > 240
    assert picture[:, 5:].max() < 15


def test_the_fingerprint_follows_content_not_place(pets, write_flat):
    first = load_data(pets).fingerprint
    (pets / "Val").rename(pets / "test")
    assert load_data(pets).fingerprint == first
    write_flat(pets / "train" / "cat" / "3.png", 33)
    second = load_data(pets).fingerprint
    assert (second["train"] != first["train"], second["test"] == first["test"]) == (True, True)
    (pets / "train" / "cat" / "9.png").rename(pets / "train" / "dog" / "0.png")
    assert load_data(pets).fingerprint["train"] != second["train"]


def test_a_streamed_set_gives_what_one_in_memory_does(pets, device):
    held, streamed = (load_data(pets, memory=memory).train.to(device) for memory in (None, 0))
    assert isinstance(streamed, StreamedImageSet)
    assert not isinstance(held, StreamedImageSet)
    assert streamed.fingerprint == held.fingerprint
    for hint in ([1], [14, 0, 0], [5]):
        streamed.prefetch(hint)
    for copy in (pickle.loads(pickle.dumps(streamed)), streamed):
        for indices in (torch.tensor([14, 0, 0]), [1]):
            batch = copy.take(indices)
            assert torch.equal(batch, held.take(indices))
            assert batch.device.type == device
            assert batch.is_contiguous(memory_format=torch.channels_last)


def test_a_hinted_batch_is_read_before_it_is_taken(pets):
    streamed = load_data(pets, memory=0).train
    streamed.prefetch([3])
    streamed.take([4])  # queued behind the hint
    (pets / "train" / "cat" / "3.png").unlink()
    assert streamed.take([3]).unique().tolist() == [3]
    with pytest.raises(ValueError, match=r"3\.png"):
        streamed.take([3])


@pytest.mark.parametrize("threshold", ["SECONDS_FOR_THREADS", "SECONDS_FOR_PROCESSES"])
def test_parallel_decoding_keeps_the_order(pets, monkeypatch, threshold):
    alone = load_data(pets).fingerprint
    monkeypatch.setattr(torch, "get_num_threads", lambda: 2)
    monkeypatch.setattr(parallel, "SECONDS_FOR_THREADS", 1)
    monkeypatch.setattr(parallel, threshold, 0)
    splits = load_data(pets, memory=0)
    assert splits.fingerprint == alone
    assert splits.train.take([7, 2, 5])[:, 0, 0, 0].tolist() == [7, 2, 5]


@pytest.mark.parametrize(
    ("place", "options", "message"),
    [
        ("nowhere", {}, "There is no folder"),
        ("train/cat", {}, "no class folders"),
        ("Val", {}, "at least two classes"),
        (".", {"per_class": 0}, "per_class"),
        (".", {"image_size": 10**6}, "image_size"),
    ],
)
def test_mistakes_are_named(pets, place, options, message):
    with pytest.raises((ValueError, FileNotFoundError), match=message):
        load_data(pets / place, **options)


def test_under_torchrun_each_rank_decodes_on_its_share_of_the_cores(monkeypatch):
    monkeypatch.setattr(parallel.loky, "cpu_count", lambda: 16)
    assert parallel.decoding_cores() == 1
    monkeypatch.setenv("LOCAL_WORLD_SIZE", "4")
    assert parallel.decoding_cores() == 4


@pytest.mark.cuda
def test_streamed_batches_for_a_gpu_are_pinned(pets):
    assert load_data(pets, memory=0).train.to("cuda")._gather(torch.tensor([0, 1])).is_pinned()
