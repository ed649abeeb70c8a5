import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from pathlib import Path

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from automl_gym.augment import OPS, augment_patches, mixed_shares, numba_backend, patch_edges
from automl_gym.augment.vectors import HAS_BYTE_VECTORS


def random_batch(batch=8, channels=3, height=16, width=16, rows=2, columns=2, seed=0):
    generator = torch.Generator().manual_seed(seed)
    images = torch.randint(256, (batch, channels, height, width), dtype=torch.uint8, generator=generator)
    return images, torch.randint(-1, len(OPS), (batch, rows, columns), generator=generator), torch.eye(batch)


@st.composite
def batches(draw):
    height, width = draw(st.integers(1, 40)), draw(st.integers(1, 40))
    grid = draw(st.integers(1, min(height, 6))), draw(st.integers(1, min(width, 6)))
    size, channels = draw(st.integers(1, 12)), draw(st.sampled_from([1, 3]))
    images, ops, labels = random_batch(size, channels, height, width, *grid, seed=draw(st.integers(0, 99)))
    layouts = [images, images.contiguous(memory_format=torch.channels_last), images.mT.contiguous().mT]
    layouts += [torch.cat([each, each], 3)[..., 1 : 1 + width] for each in layouts[:2]]
    layouts += [images[:1, :1].expand_as(images), images[:, :, :1].expand_as(images)]
    return draw(st.sampled_from(layouts)), ops, labels


@pytest.fixture
def two_threads():
    torch.set_num_threads(2)
    yield
    torch.set_num_threads(1)


def assert_same(first, second):
    assert torch.equal(first.images.cpu(), second.images.cpu())
    assert torch.equal(first.applied.cpu(), second.applied.cpu())
    torch.testing.assert_close(first.labels.cpu(), second.labels.cpu())


@given(batches(), st.integers(), st.sampled_from([None, 1]))
def test_back_ends_agree_to_the_pixel_and_change_nothing_in_place(batch, seed, probability):
    before = [part.clone() for part in batch]
    out = augment_patches(*batch, probability=probability, seed=seed, backend="numba")
    assert_same(out, augment_patches(*batch, probability=probability, seed=seed, backend="kornia"))
    assert all(map(torch.equal, batch, before, strict=True))
    assert out.labels.min() >= 0
    torch.testing.assert_close(out.labels.sum(1), torch.ones(len(out.labels)))


@pytest.mark.skipif(not HAS_BYTE_VECTORS, reason="this processor has no AVX-512, so every other test shows it")
def test_back_ends_agree_on_a_processor_without_avx512():
    test = f"{__file__}::test_back_ends_agree_to_the_pixel_and_change_nothing_in_place"
    environment = os.environ | {"NUMBA_CPU_NAME": "generic"}
    result = subprocess.run([sys.executable, "-m", "pytest", test], env=environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout


@given(batches(), st.data())
def test_nothing_leaves_or_enters_a_patch(batch, data):
    images, ops, _ = batch
    _, rows, columns = ops.shape
    row, column = data.draw(st.integers(0, rows - 1)), data.draw(st.integers(0, columns - 1))
    ys, xs = patch_edges(images.shape[2], rows), patch_edges(images.shape[3], columns)
    inside = torch.zeros(images.shape[2:], dtype=torch.bool)
    inside[ys[row] : ys[row + 1], xs[column] : xs[column + 1]] = True
    alone = torch.full_like(ops, -1)
    alone[:, row, column] = ops[:, row, column]
    out = augment_patches(images, alone, probability=1, seed=0).images
    among_others = augment_patches(torch.where(inside, images, 255 - images), ops, probability=1, seed=0).images
    assert torch.equal(out[..., ~inside], images[..., ~inside])
    assert torch.equal(out[..., inside], among_others[..., inside])


@given(st.integers(1, 500), st.integers(1, 32))
def test_patches_cover_a_side_and_differ_by_at_most_a_pixel(side, count):
    sizes = [end - start for start, end in pairwise(patch_edges(side, count))]
    assert sum(sizes) == side
    assert max(sizes) - min(sizes) <= 1


def test_one_pixel_patches_take_every_operation():
    batch = random_batch(height=32, width=32, rows=32, columns=32)
    out = augment_patches(*batch, probability=1, seed=0)
    assert_same(out, augment_patches(*batch, probability=1, seed=0, backend="kornia"))
    inverted = (batch[1] == OPS.index("invert"))[:, None].expand(-1, 3, -1, -1)
    assert torch.equal(out.images[inverted], 255 - batch[0][inverted])


@pytest.mark.parametrize("op", ["mixup", "cutmix"])
def test_labels_follow_the_pixels_of_an_untouched_partner(op):
    levels = torch.tensor([0, 80, 160, 240], dtype=torch.uint8)
    images = levels.view(4, 1, 1, 1).expand(4, 3, 31, 29)
    out = augment_patches(images, torch.full((4, 3, 2), OPS.index(op)), torch.eye(4), probability=1, seed=0)
    assert (out.labels.diagonal() < 0.95).all()
    torch.testing.assert_close(out.images.float().mean((1, 2, 3)), out.labels @ levels.float(), atol=1, rtol=0)


@pytest.mark.parametrize(("probability", "share"), [(None, 0.5), (0, 0), (0.2, 0.2), (1, 1)])
def test_each_patch_is_applied_with_the_probability(probability, share):
    images = torch.zeros(16, 1, 16, 16, dtype=torch.uint8)
    out = augment_patches(images, torch.full((16, 16, 16), OPS.index("invert")), probability=probability, seed=0)
    assert torch.equal(out.images[:, 0] == 255, out.applied >= 0)
    assert (out.applied >= 0).float().mean() == pytest.approx(share, abs=0.03)


def test_magnitudes_are_drawn_from_a_range():
    images, ops = torch.zeros(400, 1, 100, 100, dtype=torch.uint8), torch.full((400, 1, 1), OPS.index("cutout"))
    sides = augment_patches(images, ops, None, (0.2, 0.6), 1, 0).images.any(3).sum((1, 2))
    assert (sides.min(), sides.max()) == (20, 60)
    assert sides.float().mean() == pytest.approx(40, abs=1.5)


def test_seeds_decide_and_the_global_generator_does_not():
    batch, state = random_batch(), torch.get_rng_state()
    pictures = [augment_patches(*batch, seed=seed).images.numpy().tobytes() for seed in (0, 0, 1, None, None)]
    assert pictures[0] == pictures[1]
    assert len(set(pictures)) == 4
    assert torch.equal(state, torch.get_rng_state())


@pytest.mark.parametrize("backend", ["numba", "kornia"])
@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last])
def test_the_memory_format_is_kept_and_autocast_changes_nothing(backend, layout):
    images, ops, labels = random_batch(32)
    with torch.autocast("cpu"):
        out = augment_patches(images.contiguous(memory_format=layout), ops, labels, seed=0, backend=backend)
    assert out.images.is_contiguous(memory_format=layout)
    assert_same(out, augment_patches(images, ops, labels, seed=0))


def test_threads_and_forked_workers_give_the_serial_picture(request):
    batch = random_batch(3, 3, 200, 200, 5, 5)  # so that two threads share an image
    serial = augment_patches(*batch, seed=0)
    request.getfixturevalue("two_threads")
    with ThreadPoolExecutor(3) as pool:
        outs = [augment_patches(*batch, seed=0), *pool.map(lambda _: augment_patches(*batch, seed=0), range(9))]
    assert torch.get_num_threads() == 2
    options = {"num_workers": 2, "multiprocessing_context": "fork", "timeout": 200}
    outs += torch.utils.data.DataLoader([0, 1], collate_fn=lambda _: augment_patches(*batch, seed=0), **options)
    for out in outs:
        assert_same(out, serial)


def test_the_device_path_reads_nothing_back():
    images, ops, labels = (part.to("meta") for part in random_batch(height=17))  # meta tensors have no values to read
    out = augment_patches(images, ops, labels)
    assert (out.images.shape, out.labels.device) == (images.shape, images.device)


@pytest.mark.cuda
@pytest.mark.parametrize("shape", [(64, 3, 32, 32, 2, 2), (16, 3, 67, 45, 4, 3), (9, 1, 9, 9, 9, 4)])
def test_cuda_gives_the_cpus_picture_without_waiting(shape):
    for seed in range(4):  # run, recorded, replayed
        batch = random_batch(*shape, seed=seed)
        on_gpu = [part.cuda() for part in batch]
        torch.cuda.set_sync_debug_mode("error")
        try:
            out = augment_patches(*on_gpu, probability=0.9, seed=seed)
        finally:
            torch.cuda.set_sync_debug_mode("default")
        assert_same(out, augment_patches(*batch, probability=0.9, seed=seed))


IMAGES, CHOSEN, LABELS = random_batch()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"images": IMAGES / 255}, "images must be a uint8.*normalise after"),
        ({"images": IMAGES.numpy()}, "images must be a uint8 tensor"),
        ({"images": IMAGES.permute(0, 2, 3, 1)}, "1 or 3 channels"),
        ({"ops": CHOSEN.float()}, "ops must be integers"),
        ({"ops": CHOSEN[:3]}, "B = 8"),
        ({"ops": CHOSEN + 15}, "from -1 to 14"),
        ({"ops": torch.zeros(8, 17, 1).long()}, "17×1 grid"),
        ({"labels": torch.arange(8)}, r"labels must be weights \[B, classes\]"),
        ({"magnitude": 9}, "magnitude"),
        ({"magnitude": torch.ones(8, 4)}, r"magnitudes must be \[8, 2, 2\]"),
        ({"magnitude": torch.full((8, 2, 2), torch.nan)}, "from 0 to 1, got nan"),
        ({"magnitude": torch.full((8, 2, 2), 1.5), "backend": "kornia"}, "from 0 to 1, got 1.5"),
        ({"ops": CHOSEN - 2, "backend": "kornia"}, "from -1 to 14"),
        ({"operations": ["rotate", "blur"]}, "'blur' is none of shear"),
        ({"operations": ["rotate", "rotate"]}, "two called 'rotate'"),
        ({"operations": {"rotate", "invert"}}, "list or a mapping"),
        ({"operations": {"blur": 3}}, "functions or built-in names"),
        ({"operations": []}, "at least one"),
        ({"probability": float("nan")}, "probability"),
        ({"seed": 0.5}, "seed"),
        ({"backend": "opencv"}, "backend"),
    ],
)
def test_bad_arguments_are_named(change, message):
    with pytest.raises((TypeError, ValueError), match=message):
        augment_patches(**{"images": IMAGES, "ops": CHOSEN, "labels": LABELS} | change)


@pytest.mark.parametrize("backend", ["numba", "kornia"])
def test_each_patch_follows_its_own_magnitude(backend):
    images, ops, _ = random_batch(24, height=17, rows=3)
    ops[ops == OPS.index("mixup")] = -1
    strong = torch.rand(ops.shape, generator=torch.Generator().manual_seed(0)) < 0.5
    out = augment_patches(images, ops, None, torch.where(strong, 0.9, 0.2), 1, 0, backend).images
    pixels = strong.repeat_interleave(torch.tensor([5, 6, 6]), 1).repeat_interleave(8, 2)[:, None]
    high, low = (augment_patches(images, ops, None, magnitude, 1, 0).images for magnitude in (0.9, 0.2))
    assert torch.equal(out, torch.where(pixels, high, low))


@pytest.mark.parametrize("backend", ["numba", "kornia"])
def test_mixup_takes_a_given_magnitude_from_the_partner(backend):
    images = torch.tensor([0, 200], dtype=torch.uint8).view(2, 1, 1, 1).expand(2, 1, 1, 3)
    magnitudes = torch.tensor([0, 0.25, 1]).expand(2, 1, 3)
    out = augment_patches(images, torch.full((2, 1, 3), OPS.index("mixup")), torch.eye(2), magnitudes, 1, 0, backend)
    assert out.images.flatten().tolist() == [0, 50, 200, 200, 150, 0]
    assert out.labels[0, 1] == pytest.approx(1.25 / 3)


def test_labels_keep_their_precision_and_their_gradient():
    usual = augment_patches(IMAGES, CHOSEN, LABELS.T, probability=1, seed=0).labels
    precise = augment_patches(IMAGES, CHOSEN, LABELS.double().requires_grad_(), probability=1, seed=0).labels
    assert (precise.dtype, precise.requires_grad) == (torch.float64, True)
    torch.testing.assert_close(usual, precise.float())
    assert not torch.equal(usual, LABELS)


def test_the_disk_cache_is_named_after_every_file_of_the_package(tmp_path, monkeypatch):
    package = shutil.copytree(Path(numba_backend.__file__).parent, tmp_path / "augment")
    monkeypatch.setattr(numba_backend, "__file__", str(package / "numba_backend.py"))
    before = cache_name()
    assert cache_name() == before
    (package / "plan.py").write_text("CERTAIN = 1")
    assert cache_name() != before


def cache_name():
    return numba_backend._cached_on_disk()(lambda: 0)._cache._impl.filename_base


def test_each_patchs_mixed_share_is_what_it_alone_moves_of_the_label():
    ops = torch.tensor([[OPS.index("mixup"), OPS.index("cutmix")], [OPS.index("cutmix"), 0]]).expand(8, 2, 2)
    shares = mixed_shares(IMAGES, ops, None, 1, 0).flatten(1)
    for patch in range(4):
        alone = torch.where(torch.arange(4).view(2, 2) == patch, ops, -1)
        kept = augment_patches(IMAGES, alone, LABELS, None, 1, 0).labels.diagonal()
        torch.testing.assert_close(shares[:, patch], 1 - kept)
    assert shares[:, :3].sum(0).min() > 0
