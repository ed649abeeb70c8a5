import pytest
import torch

from automl_gym.models import build_model
from automl_gym.models.pyramidnet import PyramidNet, ShakeDrop
from automl_gym.models.shake_shake import ShakeBlock, ShakeShake
from automl_gym.runs import seeded

# Name: classes, and millions of parameters as they are usually quoted.
PUBLISHED = {
    "wrn-40-2": (10, 2.2),
    "wrn-28-10": (10, 36.5),
    "shake-26-2x32d": (10, 2.9),
    "shake-26-2x96d": (10, 26.2),
    "shake-26-2x112d": (10, 35.6),  # the 2x96d figure times (112 / 96) ** 2
    "pyramidnet-110": (10, 28.5),
    "pyramidnet-272": (10, 26.2),
    "resnet50": (1000, 25.6),
    "resnet101": (1000, 44.5),
    "resnet200": (1000, 64.7),
}


@pytest.mark.parametrize("name", PUBLISHED)
def test_a_network_has_its_published_size_and_takes_a_training_step(name):
    classes, millions = PUBLISHED[name]
    model = build_model(name, classes=classes)
    assert round(sum(weight.numel() for weight in model.parameters()) / 1e6, 1) == millions
    with seeded(0):
        images, labels = torch.randn(2, 3, 9, 9), torch.tensor([0, 1])

    def loss():
        with seeded(0):
            return torch.nn.functional.cross_entropy(model(images), labels)

    before = loss()
    before.backward()
    assert all(weight.grad is not None for weight in model.parameters())
    torch.optim.SGD(list(model.parameters())[-2:], lr=1e-3).step()  # shaken gradients need not point downhill
    with torch.no_grad():
        assert loss() < before


@pytest.mark.parametrize("name", ["small", "wrn-40-2", "resnet18", "test_vit"])
def test_the_seed_alone_decides_the_weights(name):
    state = torch.get_rng_state()
    models = [build_model(name, classes=4, channels=1, image_size=48, seed=seed).eval() for seed in (1, 1, 2)]
    first, again, other = (model(torch.ones(1, 1, 48, 48)) for model in models)
    assert first.shape == (1, 4)
    assert torch.equal(first, again)
    assert not torch.equal(first, other)
    assert torch.equal(torch.get_rng_state(), state)


@pytest.mark.parametrize("build", [lambda: ShakeShake(classes=3, depth=8), lambda: PyramidNet(classes=3, depth=29)])
def test_shake_draws_replay_without_gradients_and_never_reach_the_host(build):
    with seeded(0):
        model, images = build(), torch.randn(4, 3, 8, 8)
    with seeded(1):
        trained = model(images)
    with seeded(1), torch.no_grad():
        assert torch.equal(model(images), trained)
        assert not all(torch.equal(model(images), trained) for _ in range(5))
    model.to("meta")(images.to("meta")).sum().backward()  # a meta tensor has no value to read


def test_shake_shake_mixes_each_image_anew_in_each_pass():
    block = ShakeBlock(1, 1, stride=1)
    block.first, block.second = torch.nn.Identity(), torch.nn.Threshold(9, 0)
    ones = torch.ones(500, 1, 1, 1, requires_grad=True)
    with seeded(0):
        forward = block(ones) - ones
    forward.sum().backward()
    for shares in (forward, ones.grad):
        assert -1e-6 <= shares.min() < 0.05 < 0.95 < shares.max() <= 1 + 1e-6
    assert not torch.allclose(forward, ones.grad, atol=0.5)
    assert (block.eval()(ones) - ones).unique().tolist() == [0.5]


def test_shakedrop_evaluates_at_its_mean_in_training():
    drop, ones = ShakeDrop(0.3), torch.ones(16, 1, 1, 1)
    with seeded(0):
        scales = torch.stack([drop(ones) for _ in range(1000)])
    assert scales.min() < -0.99
    assert scales.mean().item() == pytest.approx(0.7, abs=0.04)
    torch.testing.assert_close(drop.eval()(ones), 0.7 * ones)


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("WRN-28-1O", {}, "Did you mean 'wrn-28-10'"),
        ("resnet18.nothing", {}, "resnet18.nothing"),
        ("wrn-40-2", {"pretrained": True}, "no pretrained weights"),
        ("resnet200", {"pretrained": True}, "no pretrained weights"),
        ("small", {"classes": 0}, "classes"),
    ],
)
def test_mistakes_are_named(name, options, message):
    with pytest.raises(ValueError, match=message):
        build_model(name, **{"classes": 2, **options})
