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


def greys(pairs, white=255):
    return {round(pair.high.flat[0] / white * 255) for pair in pairs}


def test_the_pictures_for_testing_are_not_those_for_validation(tmp_path):
    folder_of(tmp_path, ramp=np.arange(200, dtype=np.uint8)[:, None].repeat(60, 1))
    validation, test = (read_photos(tmp_path, hold_out=role) for role in ("validation", "test"))
    assert test.held_out[0].high.max() < min(validation.held_out[0].high.min(), *greys(test.train, WHITE))
    for count in (1, 8):
        folder_of(tmp_path, **{f"p{i}": np.full((30, 30), 5 + i, np.uint8) for i in range(count)})
        validation, test = (read_photos(tmp_path, hold_out=role) for role in ("validation", "test"))
        assert greys(test.held_out).isdisjoint(greys(validation.held_out) | greys(test.train, WHITE))


def test_no_test_picture_or_copy_of_one_is_trained_on(tmp_path):
    (exam := tmp_path / "exam").mkdir()
    one, two, three = (np.full((30, 30), level, np.uint8) for level in (1, 2, 3))
    folder_of(tmp_path, a=one, copy=three)
    folder_of(exam, b=two, c=three)
    assert greys(read_photos(tmp_path, test=exam, hold_out=False).train, WHITE) == {1}
    assert greys(read_photos(tmp_path, test=exam, hold_out=False, allow_overlap=True).train, WHITE) == {1, 2, 3}
    photos = read_photos(folder_of(tmp_path, z=two))
    assert greys(photos.train, WHITE).isdisjoint(greys(photos.held_out))
    with pytest.raises(ValueError, match="those that are scored on"):
        read_photos(exam, test=exam / ".." / "exam")


@pytest.mark.parametrize(
    "layout",
    [
        {"HR/{}": 1, "LR/{}": 2},
        {"sharp/{}": 1, "small/{}": 2, "tiny/{}": 4},
        {"DIV2K_train_HR/{}": 1, "DIV2K_train_LR_bicubic/X2/{}x2": 2, "DIV2K_train_LR_bicubic/X4/{}x4": 4},
        {"GTmod12/{}": 1, "original/{}": 1, "LRbicx2/{}": 2},
        {"2/{}_SRF_2_HR": 1, "2/{}_SRF_2_LR": 2, "2/{}_SRF_2_bicubic": 1, "4/{}_SRF_4_HR": 1, "4/{}_SRF_4_LR": 4},
        {"HIGH/{}_HR": 1, "LOW/{}_LR": 2},
    ],
)
def test_the_layouts_of_published_sets_give_each_pair_once(tmp_path, layout):
    truths = {"a": PHOTO[:48, :48], "b": PHOTO[100:148, 200:248]}
    for pattern, step in layout.items():
        (tmp_path / pattern).parent.mkdir(parents=True, exist_ok=True)
        versions = {name: Image.fromarray(truth).reduce(step) for name, truth in truths.items()}
        folder_of(tmp_path, **{pattern.format(name): np.asarray(version) for name, version in versions.items()})
    expected = [(np.asarray(Image.fromarray(truth).reduce(2)), truth) for truth in truths.values()]
    np.testing.assert_equal([tuple(pair) for pair in read_pairs(tmp_path)], expected)


def test_other_pictures_of_the_same_names_and_our_own_enlargements_are_no_pairs(tmp_path):
    for name in ("cats", "dogs"):
        (tmp_path / name).mkdir()
    folder_of(tmp_path, **{"cats/1": PHOTO[:80, :80], "dogs/1": PHOTO[200:240, :40], "dogs/1-x2": PHOTO[:80, :80]})
    assert [len(pair.high) for pair in read_pairs(tmp_path)] == [80, 40]


def test_small_pictures_can_be_degraded_and_deep_ones_fill_the_scale(tmp_path):
    deep = PHOTO[:60, :60, 0].astype(np.uint16) * 4
    photos = read_photos(folder_of(tmp_path, a=deep, b=deep.T + 3), degrade=np.zeros_like)
    assert not any(pair.low.any() for pair in (*photos.train, *photos.held_out))
    assert abs(photos.held_out[0].high[..., 0] - PHOTO[:60, :60, 0].T.astype(int)).max() <= 1
