import pytest
import torch
from torch import nn

from tests.patch_envs import take_steps, tiny_data, tiny_env, tiny_model, weights


def test_features_are_the_last_fine_enough_layer_pooled_over_each_patch():
    model = tiny_model()
    env = tiny_env(model=model, reward_mode="eval")
    seen = env.batched.observe()
    activations = model.eval()[:4](env.batched.classifier.standardise(env.batched.batch.images))
    torch.testing.assert_close(seen.patches[:, 1], activations[:, :, :4, 4:].mean((2, 3)))
    torch.testing.assert_close(seen.image, activations.mean((2, 3)))


def test_observing_takes_one_pass_that_the_reward_reuses_and_moves_no_statistics():
    env, passes = tiny_env(), []
    env.model.register_forward_hook(lambda *_: passes.append(torch.is_grad_enabled()))
    before = weights(env.model)
    env.batched.observe()
    env.reset()
    assert torch.equal(weights(env.model), before)
    take_steps(env, 1)
    assert passes == [False, True]


@pytest.mark.parametrize(("grid", "size"), [(1, 128), (4, 128), (5, 128), (16, 64), (32, 32), ((3, 7), 128)])
@pytest.mark.parametrize("channels", [1, 3])
def test_any_grid_has_features(grid, size, channels):
    env = tiny_env(data=tiny_data(4, 32, 32, channels), test_data=None, model="small", grid=grid, precision="float32")
    assert env.batched.observe().patches.shape == (4, env.batched.patches, size)
    assert take_steps(env, 1).isfinite().all()


def test_a_named_layer_is_used():
    env = tiny_env(feature_layer="0")
    assert env.batched.observe().patches.min() < 0  # it comes before the ReLU


def test_a_model_with_no_spatial_layer_gets_the_cheap_encoder():
    env = tiny_env(model=nn.Sequential(nn.Flatten(), nn.Linear(192, 3)))
    assert torch.equal(env.batched.observe().patches, tiny_env(features="pixels").batched.observe().patches)


@pytest.mark.parametrize("features", ["target", "pixels", tiny_model()[:3]])
def test_a_patch_alone_shows_nothing_of_the_rest_of_its_image(features):
    def observe(corner):
        images, _ = tiny_data()
        images[:, :2, :2] = corner
        env = tiny_env(features=features, grid=3, pad=0, flip=False)
        env.batched.batch.images[:] = torch.from_numpy(images[:4]).permute(0, 3, 1, 2)
        return env.batched.observe(alone=True).patches

    changed = (observe(0) != observe(255)).any(2)
    assert changed.tolist() == [[True] + [False] * 8] * 4


def test_resnet18_sees_each_patch_cropped_alone(monkeypatch):
    import timm

    asked, create = [], timm.create_model

    def without_download(name, pretrained, **options):
        asked.append((name, pretrained))
        return create(name, **options)

    monkeypatch.setattr(timm, "create_model", without_download)
    env = tiny_env(data=tiny_data(4, 16, 16, 1), test_data=None, model=tiny_model(1), features="resnet18")
    seen, backbone = env.batched.observe(), env.batched.observer.encoder.eval()
    assert (asked, seen.patches.shape) == ([("resnet18", True)], (4, 4, 512))
    crop = env.batched.batch.images[:, :, 8:, :8].expand(-1, 3, -1, -1)
    torch.testing.assert_close(seen.patches[:, 2], backbone(crop), atol=1e-4, rtol=1e-4)
