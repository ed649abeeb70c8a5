"""How pictures become pixels: their size, and the scale of deep ones."""

import json

import imagecodecs
import numpy as np
import pytest
import tifffile
from PIL import Image

from automl_gym.data import Preparation, load_data, prepare_files, read_image

RAMP = np.linspace(0, 1, 64).reshape(8, 8)


def load(folder, *pictures, **options):
    paths = [folder / f"{number}.png" for number in range(len(pictures))]
    for path, picture in zip(paths, pictures, strict=True):
        Image.fromarray(picture).save(path)
    return load_data((paths, np.arange(len(paths)) % 2), **options)


def pixels(images):
    return images.take(range(len(images))).permute(0, 2, 3, 1).numpy()


def strip(height, width):
    """Grey, with a white end."""
    picture = np.full((height, width), 100, np.uint8)
    picture[:, : width // 10] = 255
    return picture


@pytest.mark.parametrize(
    ("sizes", "options", "shape", "resize"),
    [
        ([(64, 640)] * 2, {}, (64, 640), "squash"),
        ([(64, 640), (60, 620)], {"image_size": 32}, (32, 32), "squash"),
        ([(64, 640)] * 2, {"image_size": (8, 40), "resize": "pad"}, (8, 40), "pad"),
        ([(600, 800)] * 2, {}, (192, 256), "squash"),
        ([(40, 160), (160, 40)], {}, (80, 80), "pad"),
    ],
)
def test_the_whole_picture_is_kept(tmp_path, sizes, options, shape, resize):
    train = load(tmp_path, *(strip(*size) for size in sizes), **options).train
    assert train.preparation == Preparation((3, *shape), resize)
    assert pixels(train).max(axis=(1, 2, 3)).min() > 200
    assert (pixels(train).min() == 0) == (resize == "pad")


def test_test_pictures_can_be_cut_to_their_centre(tmp_path):
    ramps = np.tile(np.arange(0, 160, 10, dtype=np.uint8), (2, 16, 1))
    splits = load_data((ramps, [0, 1]), (ramps + 1, [0, 1]), test_crop=0.5)
    assert pixels(splits.train)[0, 0, [0, -1], 0].tolist() == [0, 150]
    assert pixels(splits.test)[0, 0, [0, -1], 0].tolist() == [41, 111]
    assert np.array_equal(splits.preparation.prepare(ramps[0] + 1), pixels(splits.test)[0])
    assert load_data(splits, per_class=1).test.fingerprint == splits.test.fingerprint


def write_deep(path, samples):
    if path.suffix == ".png":
        path.write_bytes(imagecodecs.png_encode(samples))
    else:
        tifffile.imwrite(path, samples, photometric="rgb" if samples.ndim == 3 else "minisblack")


@pytest.mark.parametrize(
    ("suffix", "dtype", "channels", "black", "white"),
    [
        (".png", np.uint16, 1, 0, 1023),
        (".png", np.uint16, 3, 0, 4095),
        (".tif", np.uint16, 3, 0, 1023),
        (".tif", np.int32, 1, 0, 255),
        (".tif", np.float32, 1, 0, 4095),
        (".tif", np.int16, 1, -1000, 3000),
        (".png", np.uint16, 1, 29000, 30000),
    ],
)
def test_a_deep_set_has_one_scale_that_new_pictures_get_too(tmp_path, suffix, dtype, channels, black, white):
    paths, shares = [tmp_path / f"{name}{suffix}" for name in ("dim", "bright")], np.stack([RAMP / 8, RAMP.round(1)])
    for path, share in zip(paths, shares, strict=True):
        samples = np.rint(black + (white - black) * share).astype(dtype)
        write_deep(path, samples if channels == 1 else np.dstack([samples] * 3))
    train = load_data((paths, [0, 1])).train
    np.testing.assert_allclose(pixels(train)[..., 1], 255 * shares, atol=1.5)
    stored = Preparation.from_json(json.loads(json.dumps(train.preparation.to_json())))
    assert stored == train.preparation
    with Image.open(paths[0]) as image:
        assert np.array_equal(stored.prepare(image), pixels(train)[0])


def test_a_hot_pixel_does_not_set_the_scale_and_a_given_white_does(tmp_path):
    samples = np.rint(RAMP * 1023).astype(np.uint16)
    samples[2, 2] = 65535
    assert load(tmp_path, samples, samples.T).train.preparation.levels == (0, 1023)
    assert pixels(load(tmp_path, samples, samples.T, white_level=2046).train)[0, -1, -1, 0] == 128


def test_a_lone_32_bit_file_is_scaled_by_its_own_range(tmp_path):
    write_deep(tmp_path / "a.tif", levels := np.rint(RAMP * 255).astype(np.int32))
    assert np.array_equal(read_image(tmp_path / "a.tif")[..., 0], levels)


def test_new_files_are_prepared_in_order_and_bad_ones_are_named(tmp_path):
    train = load(tmp_path, strip(30, 50), strip(50, 90)).train
    first, missing, second = prepare_files([train.files[0], tmp_path / "gone.png", train.files[1]], train.preparation)
    assert np.array_equal([first, second], pixels(train))
    assert "gone.png" in missing
