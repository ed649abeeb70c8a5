import json

import numpy as np
import pytest
import torch
from PIL import Image, ImageEnhance, ImageOps
from skimage.data import astronaut
from torchvision.transforms import v2

from automl_gym import PatchAugEnv
from automl_gym.baselines.patch.published import NAMES, standard_ranges, wide_ranges
from automl_gym.baselines.patch.sub_policies import Move, SubPolicies
from automl_gym.baselines.patch.table import find_agent

FIXED = ["none", "random", "cutout", "mixup", "cutmix", "trivial", "randaugment", "autoaugment"]
PHOTO = torch.tensor(astronaut()[20:260:5, 100:420:5] // 2 + 40).permute(2, 0, 1)  # 48×64, of narrow contrast


def make_env(images=None, channels=3, batch_size=32, device="cpu", classes=4):
    if images is None:
        images = np.repeat(PHOTO[:channels, :20, :24].permute(1, 2, 0).numpy()[None], batch_size, 0)
    model = torch.nn.Sequential(torch.nn.AdaptiveAvgPool2d(1), torch.nn.Flatten(), torch.nn.Linear(channels, classes))
    data = (images, np.arange(len(images)) % classes)
    return PatchAugEnv(data, model=model, batch_size=batch_size, pad=0, flip=False, device=device)


def one_step(name, env, **options):
    find_agent(name)(env, **options).learn(1)
    return env.batched.last[0], env.batched.last[2]


def write(folder, policy):
    (folder / "policy.json").write_text(json.dumps(policy))
    return f"policy:{folder / 'policy.json'}"


@pytest.mark.parametrize("channels", [1, 3])
@pytest.mark.parametrize("name", FIXED)
def test_trains_from_its_seed_alone(name, channels, device):
    varied = np.random.default_rng(0).integers(40, 200, (32, 20, 24, channels), np.uint8)
    envs = [make_env(varied, channels, device=device) for _ in range(3)]
    before = torch.get_rng_state(), np.random.get_state()[1].copy()  # noqa: NPY002
    (batch, first), (_, again), (_, other) = (one_step(name, e, seed=s) for e, s in zip(envs, (1, 1, 2), strict=True))
    assert torch.equal(before[0], torch.get_rng_state())
    assert (before[1] == np.random.get_state()[1]).all()  # noqa: NPY002
    assert envs[0].batched.steps == 1
    assert torch.equal(batch.images, make_env(varied, channels, device=device).batched.batch.images)
    assert first.images.dtype == torch.uint8
    assert first.images.is_contiguous(memory_format=torch.channels_last)
    assert torch.allclose(first.labels.sum(1).cpu(), torch.ones(32))
    assert torch.equal(first.images, again.images)
    assert torch.equal(first.images, other.images) == (name == "none")


@pytest.mark.parametrize("name", ["cutout", "trivial", "randaugment", "autoaugment"])
def test_each_image_has_its_own_draw(name):
    assert len(one_step(name, make_env())[1].images.flatten(1).unique(dim=0)) > 12


@pytest.mark.parametrize("name", ["mixup", "cutmix"])
def test_labels_follow_the_pixels(name):
    levels = np.arange(32) * 8
    env = make_env(np.broadcast_to(levels[:, None, None, None], (32, 20, 24, 3)).astype(np.uint8), classes=32)
    mixed = one_step(name, env)[1]
    assert torch.allclose(mixed.images.float().mean((1, 2, 3)), mixed.labels @ torch.tensor(levels).float(), atol=1)
    assert len(mixed.labels.amax(1).unique()) > 8


def test_cutout_is_a_square_of_the_mean_colour_that_may_overhang():
    images = np.zeros((64, 20, 24, 3), np.uint8)
    images[::2] = 200
    areas = (one_step("cutout", make_env(images, batch_size=64))[1].images == 100).all(1).sum((1, 2))
    assert areas.max() == 100
    assert 25 <= areas.min() < 100


@pytest.mark.parametrize("channels", [1, 3])
@pytest.mark.parametrize("name", [*NAMES, "Invert"])
def test_operations_are_torchvisions(name, channels):
    image, reference = PHOTO[:channels], v2.TrivialAugmentWide(fill=128)
    for strength in (0.23, 0.9):
        move = wide_ranges(48, 64).move(name, strength)
        for value in {move.value, -move.value if move.signed else move.value}:
            ours = SubPolicies([[Move(name, value)]], 48, 64)(image[None], np.random.default_rng(0))[0]
            magnitude = value / 255 if name == "Solarize" else value
            theirs = reference._apply_image_or_video_transform(
                image, name, magnitude, v2.InterpolationMode.NEAREST, reference._fill
            )
            # torchvision's equalize truncates its step; nearest pixels differ where two are equally near.
            wrong = (ours.int() - theirs).abs() > (8 if name == "Equalize" else 1)
            assert wrong.float().mean() <= (0.02 if name.startswith(("Shear", "Rotate")) else 0)


@pytest.mark.parametrize(
    ("reference", "ranges", "bins"),
    [
        (v2.TrivialAugmentWide, wide_ranges, 31),
        (v2.RandAugment, standard_ranges, 31),
        (v2.AutoAugment, standard_ranges, 10),
    ],
)
def test_ranges_are_torchvisions(reference, ranges, bins):
    assert reference is v2.AutoAugment or set(NAMES) == set(reference._AUGMENTATION_SPACE)
    for name, (values, signed) in reference._AUGMENTATION_SPACE.items():
        moves, theirs = [ranges(48, 64).move(name, level / (bins - 1)) for level in range(bins)], values(bins, 48, 64)
        assert {move.signed for move in moves} == {signed}
        expected = [0] * bins if theirs is None else (theirs * (255 if name == "Solarize" else 1)).tolist()
        assert [move.value for move in moves] == pytest.approx(expected, abs=1e-4)


def test_a_sub_policy_runs_in_order_with_its_chances_and_signs():
    policy = [[Move("Brightness", 0.5, signed=True), Move("Invert", probability=0.25)], []]
    levels = SubPolicies(policy, 2, 2)(torch.full((4000, 1, 2, 2), 100).byte(), np.random.default_rng(0))[:, 0, 0, 0]
    shares = {int(level): float((levels == level).float().mean()) for level in levels.unique()}
    assert shares == pytest.approx({100: 1 / 2, 50: 3 / 16, 150: 3 / 16, 205: 1 / 16, 105: 1 / 16}, abs=0.025)


@pytest.mark.parametrize(
    ("entry", "expected"),
    [
        (["Solarize", 1, 0.5], lambda image: ImageOps.solarize(image, 128)),
        (["Posterize", 1, 0.3], lambda image: ImageOps.posterize(image, 5)),
        (["Posterize2", 1, 0.6], lambda image: ImageOps.posterize(image, 2)),
        (["Brightness", 1, 0.25], lambda image: ImageEnhance.Brightness(image).enhance(0.55)),
        (["AutoContrast", 1, None], ImageOps.autocontrast),
        (["Rotate", 1, 0.5], lambda image: image),
        (["Invert", 0, 0.5], lambda image: image),
    ],
)
def test_a_file_has_fast_autoaugments_levels(tmp_path, entry, expected):
    batch, out = one_step(write(tmp_path, [[entry]]), make_env())
    theirs = np.asarray(expected(Image.fromarray(batch.images[0].permute(1, 2, 0).numpy()))).astype(int)
    assert np.abs(out.images.permute(0, 2, 3, 1).numpy() - theirs).max() <= 1


def test_a_file_shifts_either_way(tmp_path):
    out = one_step(write(tmp_path, [[["TranslateXAbs", 1, 0.3]]]), make_env())[1]
    grey_columns = {tuple(image.nonzero().flatten().tolist()) for image in (out.images == 128).all(1).all(1)}
    assert grey_columns == {(0, 1, 2), (21, 22, 23)}


@pytest.mark.parametrize(
    ("policy", "message"),
    [
        ([], "list of sub-policies"),
        ({"policy": []}, "list of sub-policies"),
        ([["Rotate", 0.5, 0.5]], r"sub-policy 1: an operation must be \[name"),
        ([[], [["Spin", 0.5, 0.5]]], "sub-policy 2: 'Spin' is none"),
        ([[["Rotate", 0.5, 9]]], "level must be a number from 0 to 1, got 9"),
        ([[["Rotate", 0.5, None]]], "level must be"),
        ([[["Rotate", float("nan"), 0]]], "probability must be"),
        ([[["Invert", 1, 0]] * 17], "16 in one"),
    ],
)
def test_a_bad_file_is_refused_before_any_env_is_built(tmp_path, policy, message):
    with pytest.raises(ValueError, match=message):
        find_agent(write(tmp_path, policy))


def test_a_changed_file_is_not_resumed(tmp_path):
    env = make_env()
    state = find_agent(write(tmp_path, [[["Invert", 1, 0]]]))(env).state_dict()
    find_agent(write(tmp_path, [[["Invert", 1, 0]]]))(env).load_state_dict(state)
    with pytest.raises(ValueError, match="has changed"):
        find_agent(write(tmp_path, [[["Invert", 0.5, 0]]]))(env).load_state_dict(state)


@pytest.mark.parametrize(
    ("name", "option", "value"),
    [
        ("cutout", "side", 16),
        ("mixup", "alpha", 0),
        ("cutmix", "probability", 2),
        ("randaugment", "magnitude", 31),
        ("randaugment", "num_ops", 1.5),
        ("autoaugment", "policy", "mnist"),
        ("trivial", "cutout", -1),
    ],
)
def test_bad_options_are_named(name, option, value):
    with pytest.raises(ValueError, match=option):
        find_agent(name)(make_env(), **{option: value})
