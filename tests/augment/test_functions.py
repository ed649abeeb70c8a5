import pytest
import torch
from torchvision.transforms import v2

from automl_gym.augment import OPERATIONS, Curve, augment_patches, find_operations

IMAGES = torch.randint(256, (6, 3, 17, 16), dtype=torch.uint8, generator=torch.Generator().manual_seed(0))
OPS = torch.arange(36).view(6, 3, 2) % 3 - 1


def augmented(operation, **options):
    return augment_patches(IMAGES, OPS, operations=["rotate", operation], **{"seed": 0} | options)


@pytest.mark.parametrize("backend", ["numba", "kornia"])
@pytest.mark.parametrize(
    "invert",
    [lambda x: 255 - x, lambda x: 255.2 - x, lambda x, top=255: top - x, torch.bitwise_not, v2.RandomInvert(1)],
)
def test_a_function_of_patches_gives_what_the_same_primitive_does(invert, backend):
    ours, built_in = augmented(invert, backend=backend), augmented("invert")
    assert torch.equal(ours.images, built_in.images)
    assert torch.equal(ours.applied, built_in.applied)


@pytest.mark.parametrize("magnitude", [None, 0.3, (0.2, 0.6), torch.arange(36).view(6, 3, 2) / 40])
def test_a_function_gets_the_magnitudes_that_a_primitive_would(magnitude):
    def fill(patches, strength):
        return (strength * 250).add(0.1).floor().view(-1, 1, 1, 1).expand_as(patches)

    def curve(draws):
        return Curve((draws.magnitude[..., None] * 250 + 0.1).astype(int).repeat(256, -1))

    expected = augment_patches(IMAGES, OPS.clamp(max=0), None, magnitude, seed=0, operations=[curve]).images
    for function in (fill, lambda patches, *, magnitude=None: fill(patches, magnitude)):
        out = augment_patches(IMAGES, OPS.clamp(max=0), None, magnitude, seed=0, operations=[function])
        assert torch.equal(out.images, expected)


def test_a_random_function_follows_the_seed_and_leaves_the_global_generator():
    blur, state = v2.GaussianBlur(3, (0.3, 2)), torch.get_rng_state()
    first = augmented(blur).images
    assert torch.equal(torch.get_rng_state(), state)
    torch.rand(1)
    assert torch.equal(augmented(blur).images, first)


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda patches: patches / 255, "multiply them by 255"),
        (lambda patches: patches[..., 1:], "the patches' shape"),
        (lambda patches: patches / 0, "not finite"),
        (lambda draws: Curve(draws.magnitud), "Given draws it raised AttributeError.*'magnitud'.*Given patches"),
    ],
)
def test_a_faulty_function_is_refused_with_its_cause(function, message):
    with pytest.raises(TypeError, match=message):
        augmented(function, probability=1)


def test_operations_are_found_by_name():
    def blur(patches):
        return patches

    found = find_operations(["invert", blur, OPERATIONS["cutout"], v2.Grayscale(3)])
    assert list(found) == ["invert", "blur", "cutout", "Grayscale"]
    assert find_operations({"turn": "rotate"}) == {"turn": OPERATIONS["rotate"]}
    assert find_operations("rotate") == {"rotate": OPERATIONS["rotate"]}


def test_swap_moves_only_the_patches_that_chose_it_and_no_label():
    ops, labels = torch.arange(24).view(6, 2, 2) % 3 - 1, torch.eye(6)
    images = torch.arange(24, dtype=torch.uint8).view(6, 1, 2, 2)
    options = {"operations": ["posterize", "swap"], "magnitude": 0, "probability": 1, "seed": 0}
    out, chosen = augment_patches(images, ops, labels, **options), ops[:, None] == 1
    assert torch.equal(out.labels, labels)
    assert torch.equal(out.images[~chosen], images[~chosen])
    assert torch.equal(out.images[chosen].sort().values, images[chosen])
    assert not torch.equal(out.images, images)
    assert torch.equal(augment_patches(images, ops, **options).images, out.images)


@pytest.mark.parametrize("channels", [1, 3])
def test_recolour_exchanges_casts_and_keeps_shapes(channels):
    draws = torch.Generator().manual_seed(0)
    shapes = torch.rand(8, 64, generator=draws).argsort(1).view(8, 1, 8, 8) < 32
    grounds, inks = torch.randint(100, (2, 8, channels, 1, 1), generator=draws)
    images, ops = (grounds + shapes * (50 + inks)).byte(), torch.zeros(8, 1, 1, dtype=torch.int64)
    out = augment_patches(images, ops, torch.eye(8), probability=1, seed=0, operations=["recolour"])
    every_colouring = grounds + shapes[:, None] * (50 + inks)
    errors, donors = (out.images[:, None] - every_colouring).abs().flatten(2).amax(2).min(1)
    assert errors.max() <= 3
    assert sorted(donors.tolist()) == list(range(8)) != donors.tolist()
    assert torch.equal(out.labels, torch.eye(8))
