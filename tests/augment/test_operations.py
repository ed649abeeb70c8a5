import numpy as np
import pytest
import torch
from PIL import Image, ImageEnhance, ImageOps
from scipy import stats
from skimage import data

from automl_gym.augment import OPERATIONS, OPS, Blend, Curve, Mixup, Source, Warp, augment_patches

PHOTO = data.astronaut()[60:188, 160:288]
GREY = (128, 128, 128)


@pytest.fixture(params=["numba", "kornia"])
def apply(request):
    """One operation on the whole of `copies` copies of a picture [H, W, C]."""

    def run(picture, op, magnitude=None, copies=24, **options):
        images = torch.tensor(picture).permute(2, 0, 1).expand(copies, -1, -1, -1)
        ops = torch.full((copies, 1, 1), list(options.get("operations", OPS)).index(op))
        out = augment_patches(images, ops, None, magnitude, 1, 0, request.param, **options)
        return out.images.permute(0, 2, 3, 1).numpy().astype(int)

    return run


def assert_each_is_one_of(outputs, references, close):
    matches = np.array([[close(np.abs(out - np.atleast_3d(ref))) for ref in references] for out in outputs])
    assert matches.any(1).all(), "an output matches no reference"
    assert matches.any(0).all(), "a sign or an axis is never drawn"


@pytest.mark.parametrize("mode", ["RGB", "L"])
@pytest.mark.parametrize("magnitude", [0.137, 0.5, 1])
@pytest.mark.parametrize("op", ["contrast", "color", "brightness", "sharpness"])
def test_enhancements_match_pillow(apply, op, magnitude, mode):
    picture = Image.fromarray(PHOTO).convert(mode)
    references = [getattr(ImageEnhance, op.title())(picture).enhance(1 + s * 0.9 * magnitude) for s in (-1, 1)]
    assert_each_is_one_of(apply(np.atleast_3d(picture), op, magnitude), references, lambda error: error.max() <= 1)


@pytest.mark.parametrize("magnitude", [0, 0.137, 0.6, 1])
def test_tone_curves_equal_pillows(apply, magnitude):
    picture = Image.fromarray(PHOTO)
    references = {
        "invert": ImageOps.invert(picture),
        "solarize": ImageOps.solarize(picture, 256 * (1 - magnitude)),
        "posterize": ImageOps.posterize(picture, 8 - round(5 * magnitude)),
    }
    for op, reference in references.items():
        assert (apply(PHOTO, op, magnitude, copies=2) == np.array(reference)).all(), op


def test_equalize_follows_pillow_and_also_works_on_few_pixels(apply):
    assert np.abs(apply(PHOTO, "equalize") - np.array(ImageOps.equalize(Image.fromarray(PHOTO)))).max() <= 4
    ramp = (100 + np.arange(64, dtype=np.uint8)).reshape(8, 8, 1)
    assert (apply(ramp, "equalize")[0].ravel() == np.floor(np.arange(64) * 255 / 63 + 0.5)).all()
    for side in (4, 20):
        assert (apply(np.full((side, side, 3), 77, np.uint8), "equalize") == 77).all()


def test_geometry_matches_pillow(apply):
    picture = Image.fromarray(PHOTO[:96])

    def affine(*matrix):
        return picture.transform(picture.size, Image.Transform.AFFINE, matrix, fillcolor=GREY)

    amounts = (-0.45 * 0.7, 0.45 * 0.7)
    references = {
        "rotate": [picture.rotate(100 * amount, fillcolor=GREY) for amount in amounts],
        "shear": [affine(*m) for a in amounts for m in [(1, a, -48 * a, 0, 1, 0), (1, 0, 0, a, 1, -64 * a)]],
        "translate": [affine(*m) for a in amounts for m in [(1, 0, 128 * a, 0, 1, 0), (1, 0, 0, 0, 1, 96 * a)]],
    }
    for op, pictures in references.items():
        assert_each_is_one_of(apply(PHOTO[:96], op, 0.7), pictures, lambda error: (error > 0).mean() < 0.02)


@pytest.mark.parametrize("op", [op for op in OPS if op not in ("invert", "equalize", "mixup")])
def test_magnitude_zero_changes_nothing(apply, op):
    assert (apply(PHOTO[:21, :34], op, 0) == PHOTO[:21, :34]).all()


def test_boxes_have_their_size_and_drawn_places(apply):
    black = np.zeros((40, 60, 3), np.uint8)
    cutouts = apply(black, "cutout", 0.5)
    assert ((cutouts == 128).all(3).sum((1, 2)) == 20 * 30).all()
    assert len({cutout.argmax() for cutout in cutouts}) > 15
    erased = apply(black, "erase", 1)
    assert erased.any(3).mean((1, 2)) == pytest.approx(0.6, abs=0.02)
    assert len({tuple(picture.max((0, 1))) for picture in erased}) == 24
    assert len({picture.any((1, 2)).sum() for picture in erased}) > 3


@pytest.mark.parametrize("alpha", [0.3, 1, 4])
def test_mixup_keeps_a_beta_share_whatever_the_magnitude(alpha):
    images, operations = torch.zeros(800, 1, 2, 2, dtype=torch.uint8), {"mixup": Mixup(alpha)}
    out = augment_patches(images, torch.zeros(800, 1, 1).long(), torch.eye(800), 0.1, 1, 0, operations=operations)
    assert stats.kstest(out.labels.diagonal(), stats.beta(alpha, alpha).cdf).statistic < 0.06


def test_a_new_operation_is_one_entry(apply):
    operations = {
        **OPERATIONS,
        "gamma": lambda draws: Curve(255 * np.linspace(0, 1, 256) ** (1 + draws.magnitude[..., None])),
        "mirror": lambda draws: Warp(xx=-1),
    }
    assert (apply(PHOTO, "gamma", 1, operations=operations) == np.round(PHOTO.astype(float) ** 2 / 255)).all()
    assert (apply(PHOTO, "mirror", operations=operations) == PHOTO[:, ::-1]).all()


@pytest.mark.parametrize(
    ("operation", "message"),
    [
        (lambda draws: None, "must return a Warp"),
        (lambda draws: Curve(np.arange(100)), "256 levels"),
        (lambda draws: Warp(xx=np.nan), "finite"),
        (lambda draws: Blend(Source.PARTNER, keep=1.5), "keep from 0 to 1"),
        (Mixup(0), "alpha"),
    ],
)
def test_a_faulty_operation_is_refused(apply, operation, message):
    with pytest.raises((TypeError, ValueError), match=message):
        apply(PHOTO, "own", operations={"own": operation})
