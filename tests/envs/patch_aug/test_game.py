import numpy as np
import pytest
import torch
from pettingzoo.test import parallel_api_test

from automl_gym.envs.patch_aug.parts import PARTS
from tests.patch_envs import some_actions, take_steps, tiny_env, weights


def by_magnitude(patches, magnitude):
    """Paints each patch with its magnitude, in hundredths."""
    return (100 * magnitude).view(-1, 1, 1, 1).expand_as(patches).byte()


def test_a_graded_action_is_none_or_an_operation_in_a_third_of_the_magnitudes():
    env = tiny_env(actions="graded", operations=["invert", by_magnitude], batch_size=24)
    assert (tiny_env(actions="graded").action_space("patch_0").n, env.action_space("patch_0").n) == (46, 7)
    clean, augmented = env.batched.batch.images, env.batched.augment(torch.tensor([[0, 4, 5, 6]] * 24))
    assert torch.equal(augmented.images[..., :4, :4], clean[..., :4, :4])
    assert augmented.applied.tolist() == [[-1, 1, 1, 1]] * 24
    painted = augmented.images[:, 0, ::4, ::4].flatten(1)[:, 1:].float()
    assert ((painted >= torch.tensor([0, 33, 66])) & (painted <= torch.tensor([33, 66, 100]))).all()
    assert (painted.std(0) > 5).all()


def test_a_continuous_action_is_an_operation_at_its_own_place_in_the_range():
    env = tiny_env(actions="continuous", operations=[by_magnitude], magnitude=(0.5, 1)).batched
    actions = env.actions.encode(torch.tensor([[-1, 0, 0, 0]] * 4), torch.tensor([[1, 0, 0.5, 1]] * 4))
    assert env.augment(actions).images[0, 0, ::4, ::4].flatten().tolist() == [env.batch.images[0, 0, 0, 0], 50, 75, 100]
    for wrong in (actions + 1, actions * torch.nan, actions[..., 0]):
        with pytest.raises(ValueError, match="actions must be"):
            env.step(wrong)


def test_the_whole_image_agent_acts_first_and_is_the_last_column():
    env = tiny_env(whole_image=True, operations=["invert", by_magnitude], probability=1, magnitude=0.5)
    assert env.team("image_1") == ["patch_4", "patch_5", "patch_6", "patch_7", "image_1"]
    expected = 255 - env.batched.batch.images
    expected[..., :4, :4] = 50
    assert env.batched.observe().patches[0, :, -1].tolist() == [0, 0, 0, 0, 1]
    assert env.batched.step([[1, -1, -1, -1, 0]] * 4).applied.shape == (4, 5)
    assert torch.equal(env.batched.last.augmented.images, expected)


def test_each_round_sees_the_last_and_the_classifier_steps_once():
    env = tiny_env(rounds=2, probability=1, features="none", observe="pixels", reward="paper").batched
    clean, before, invert = env.batch.images, env.observe().patches, [[env.ops.index("invert")] * 4] * 4
    first = env.step(invert)
    assert (first.terminated, first.last_round, first.rewards.any(), env.steps) == (False, False, False, 0)
    torch.testing.assert_close(env.observe().patches[..., :12], 1 - before[..., :12])
    assert env.observe().patches[0, 0, -2:].tolist() == [0, 1]
    second = env.step(invert)
    assert (second.terminated, second.last_round, env.steps) == (True, True, 1)
    assert torch.equal(env.last.augmented.images, clean)
    assert second.rewards.abs().max() < 1e-6


def test_a_round_in_play_survives_freezing_forking_and_saving():
    env, loaded = (tiny_env(rounds=3, actions="graded") for _ in range(2))
    take_steps(env, 4)
    with env.frozen():
        take_steps(env, 4)
    loaded.load_state_dict(env.state_dict())
    others = [loaded, env.fork()]
    rest = take_steps(env, 5)
    for other in others:
        assert torch.equal(take_steps(other, 5), rest)
        assert torch.equal(weights(other.model), weights(env.model))


@pytest.mark.parametrize("actions", ["paper", "graded", "continuous"])
def test_every_part_passes_pettingzoos_checks_and_is_drawn(actions):
    game = {"whole_image": True, "rounds": 2, "observe": tuple(PARTS), "credit": "patch"}
    env = tiny_env(actions=actions, render_mode="rgb_array", **game)
    parallel_api_test(env, num_cycles=4)
    observations, _ = env.reset()
    assert all(env.observation_space(agent).contains(seen) for agent, seen in observations.items())
    assert env.render().ndim == 3


def test_observing_changes_nothing_and_takes_one_pass():
    plain, env, passes = tiny_env(), tiny_env(observe=tuple(PARTS)), []
    env.model.register_forward_hook(lambda *_: passes.append(None))
    env.batched.observe()
    torch.testing.assert_close(take_steps(env, 1), take_steps(plain, 1))
    assert len(passes) == 2
    assert torch.equal(weights(env.model), weights(plain.model))


def test_the_named_parts_hold_what_they_say():
    env = tiny_env(features="none", observe=("confidence", "label", "progress", "position", "coin"), reward_mode="eval")
    take_steps(env, 6)
    core = env.batched
    confidence, label, progress, position, coin = core.observe().patches.split([1, 3, 1, 4, 1], 2)
    torch.testing.assert_close(confidence[:, 0, 0], core.classifier.eval()(core.batch.images).softmax(1).amax(1))
    assert torch.equal(label[:, 2], core.batch.labels)
    assert (progress == 0.25).all()
    assert position[0].tolist() == [[1, 0, 1, 0], [1, 0, 0, 1], [0, 1, 1, 0], [0, 1, 0, 1]]
    assert (coin.std(1) == 0).all()
    assert coin.std(0).min() > 0


def test_saliency_is_where_the_evidence_is():
    images = np.zeros((4, 8, 8, 1), np.uint8)
    images[:, 4:, :4] = np.arange(200, 204).reshape(4, 1, 1, 1)
    layers = [torch.nn.Conv2d(1, 2, 1), torch.nn.ReLU(), torch.nn.AdaptiveAvgPool2d(1), torch.nn.Flatten()]
    layers[0].weight.data.fill_(1)
    layers[0].bias.data.zero_()
    options = {"features": "none", "observe": "saliency", "pad": 0, "flip": False}
    env = tiny_env(data=(images, [0, 1, 0, 1]), test_data=None, model=torch.nn.Sequential(*layers), **options)
    assert env.batched.observe().patches[..., 0].tolist() == [[0, 0, 1, 0]] * 4


@pytest.mark.parametrize(("shape", "size"), [((), 1), ((4,), 1), ((1, 4), 4), ((4, 2), 2), ((5,), 5)])
def test_a_part_of_ones_own_may_be_by_image_or_by_patch(shape, size):
    env = tiny_env(features="none", observe=[lambda scene: np.ones((len(scene.images), *shape))])
    assert env.batched.observe().patches.shape == (4, 4, size)
    assert env.batched.step(some_actions(env)).last_round
