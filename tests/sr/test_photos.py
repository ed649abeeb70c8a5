import numpy as np
import pytest
from PIL import Image
from skimage.data import astronaut

from automl_gym.sr import Architecture, Recipe, TrainingEvaluator, downscale, read_pairs, read_photos
from automl_gym.sr.photos import WHITE

PHOTO = astronaut()


def folder_of(tmp_path, **pictures):
    for name, picture in pictures.items():
        Image.fromarray(picture).save(tmp_path / f"{name}.png")
    return tmp_path


def test_no_held_out_picture_is_trained_on(tmp_path):
    photos = read_photos(folder_of(tmp_path, **{f"p{i}": np.full((30, 30), 5 * i, np.uint8) for i in range(30)}))
    trained = {round(pair.high[0, 0] / WHITE * 255) for pair in photos.train}
    held_out = {pair.high[0, 0, 0] for pair in photos.held_out}
    assert (len(trained), len(held_out), len(trained | held_out)) == (27, 3, 30)


def test_a_lone_picture_gives_up_a_strip(tmp_path):
    photos = read_photos(folder_of(tmp_path, ramp=np.arange(200, dtype=np.uint8)[:, None].repeat(60, 1)))
    assert photos.train[0].high.max() / WHITE * 255 < photos.held_out[0].high.min()


@pytest.mark.parametrize("scale", [2, 3, 4])
def test_tiny_odd_grey_and_flat_pictures_all_train(tmp_path, scale):
    pictures = {"a": PHOTO[:1, :1], "b": np.full((9, 50), 90, np.uint8), "c": PHOTO[:37, :41, 0], "d": PHOTO[:3, :99]}
    recipe = Recipe(steps=3, batch_size=2)
    evaluator = TrainingEvaluator(data=folder_of(tmp_path, **pictures), recipe=recipe, scale=scale, device="cpu")
    assert evaluator.baseline - 1 < evaluator(Architecture.parse("conv-f16-k3-b1")) <= 100


def test_pairs_are_read_as_given(tmp_path):
    low = 255 - downscale(PHOTO[:41, :41], 2)
    [pair] = read_pairs(folder_of(tmp_path, a_HR=PHOTO[:41, :41], a_lr=low))
    assert np.array_equal(pair.low, low)
    assert pair.high.shape == (40, 40, 3)
    with pytest.raises(ValueError, match="is the scale right"):
        read_pairs(tmp_path, 3)
    with pytest.raises(ValueError, match=r"b_LR\.png"):
        read_pairs(folder_of(tmp_path, b_LR=low))


def test_every_broken_picture_is_named(tmp_path):
    with pytest.raises(ValueError, match="no pictures"):
        read_photos(tmp_path)
    for name in ("a.png", "z.jpg"):
        (tmp_path / name).write_text("not a picture")
    with pytest.raises(ValueError, match=r"(?s)a\.png.*z\.jpg"):
        read_photos(folder_of(tmp_path, good=PHOTO[:40, :40]))


def test_large_folders_stay_within_the_pixel_budget(tmp_path):
    photos = read_photos(folder_of(tmp_path, a=PHOTO, b=PHOTO, c=PHOTO[:90]), max_pixels=3 * 200**2, hold_out=False)
    assert 100_000 < sum(pair.high.size for pair in photos.train) <= 3 * 200**2
