import numpy as np
import pytest
from PIL import Image, ImageDraw

from automl_gym import PatchAugEnv
from automl_gym.data import load_data
from automl_gym.envs.patch_aug.mirroring import mirroring_is_harmless


def arrows(*directions):
    """A class for each list of directions, which are complex numbers. Places, sizes and colours are drawn."""
    draws, images = np.random.default_rng(0), []
    for number in range(120):
        picture = Image.fromarray(draws.integers(120, size=(32, 32, 3), dtype=np.uint8))
        size = draws.uniform(6, 11)
        centre, direction = complex(*draws.uniform(size, 32 - size, 2)), draws.choice(directions[number % 2])
        outline = centre + size * direction * np.array([1, 0.6j, 0.2j, -1 + 0.2j, -1 - 0.2j, -0.2j, -0.6j])
        colour = tuple(draws.integers(130, 256, 3).tolist())
        ImageDraw.Draw(picture).polygon([(point.real, point.imag) for point in outline], colour)
        images.append(np.asarray(picture))
    return np.stack(images), np.arange(120) % 2


@pytest.mark.parametrize(
    ("directions", "mirrored"), [(([1], [-1]), False), (([1j], [-1j]), True), (([1, -1], [1j, -1j]), True)]
)
def test_images_are_mirrored_unless_that_confuses_their_classes(directions, mirrored):
    env = PatchAugEnv(arrows(*directions)).batched
    assert env.flip == mirrored
    assert any("not mirrored" in note for note in env.data.notes) != mirrored


def test_the_user_has_the_last_word():
    assert PatchAugEnv(arrows([1], [-1]), flip=True).batched.flip


def test_digits_are_not_mirrored_however_they_are_given():
    assert not PatchAugEnv(load_data("digits"), validation=True).batched.flip


def test_photographs_are_mirrored(real_data):
    assert mirroring_is_harmless(load_data(real_data("eurosat"), image_size=32).train)
