import math

import numpy as np
import pytest
import torch
from torch import nn

from automl_gym import PatchAugEnv
from automl_gym.envs.patch_aug import REWARDS, Feedback, one_right_operation
from tests.patch_envs import some_actions, take_steps, tiny_env


@pytest.mark.parametrize("mode", ["train", "eval"])
@pytest.mark.parametrize(("reward", "sign"), [("paper", 1), ("adversarial", -1)])
def test_a_reward_worked_out_by_hand(reward, sign, mode):
    # A black and a white image standardise to -1 and 1. The logits are (-m, m) for an image whose mean is m, so a
    # clean image has the loss ln(1 + e^-2). Inverting one patch of four halves m, which makes it ln(1 + e^-1).
    images = np.array([0, 255], np.uint8).reshape(2, 1, 1, 1) * np.ones((1, 4, 4, 1), np.uint8)
    model = nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(1, 2, bias=False))
    model[2].weight.data = torch.tensor([[-1.0], [1.0]])
    env = PatchAugEnv((images, [0, 1]), model=model, reward=reward, reward_mode=mode, probability=1, pad=0)
    step = env.batched.step([[env.ops.index("invert"), -1, -1, -1], [-1, -1, -1, -1]])
    expected = sign * (math.log(1 + math.exp(-2)) - math.log(1 + math.exp(-1)))
    assert step.rewards.tolist() == pytest.approx([expected, 0], abs=1e-5)


def test_both_passes_share_their_dropout_draws():
    env = tiny_env(reward="paper", magnitude=0, probability=1)
    assert env.batched.step(torch.full((4, 4), env.ops.index("rotate"))).rewards.abs().max() < 1e-6


@pytest.mark.parametrize(("mode", "leaks"), [("train", True), ("eval", False)])
def test_an_untouched_image_gets_nothing_and_in_eval_mode_nothing_leaks(mode, leaks):
    seen = []
    env = tiny_env(reward=lambda feedback: seen.append(feedback) or torch.ones(4), reward_mode=mode, probability=1)
    rewards = env.batched.step([[3] * 4] * 3 + [[-1] * 4]).rewards
    assert rewards.tolist() == [1, 1, 1, 0]
    assert (seen[0].clean_loss[3] != seen[0].augmented_loss[3]) == leaks


def test_a_frozen_step_pays_what_a_training_step_does():
    env = tiny_env(credit="patch")
    with env.frozen():
        frozen = env.batched.step(some_actions(env))
    trained = env.batched.step(some_actions(env))
    torch.testing.assert_close(frozen.patch_rewards, trained.patch_rewards)
    torch.testing.assert_close(frozen.rewards, trained.rewards)


def test_credit_goes_to_the_patches_that_earned_it_and_adds_up_where_the_loss_is_linear():
    env = one_right_operation(4, credit="patch")
    right = env.batched.batch.images.flatten(1).long() // 8
    earned = torch.arange(16) < 5
    step = env.batched.step(torch.where(earned, right, (right + 1) % 15))
    assert ((step.patch_rewards > 0) == earned).all()
    torch.testing.assert_close(step.patch_rewards.sum(1), step.rewards)


def test_credit_leaves_the_training_and_the_team_reward_as_they_are():
    assert torch.equal(take_steps(tiny_env(credit="patch"), 4), take_steps(tiny_env(), 4))


def test_a_reward_of_the_wrong_shape_is_named():
    with pytest.raises(ValueError, match="reward must give one value per image"):
        take_steps(tiny_env(reward=lambda feedback: feedback.clean_loss.mean()), 1)


def test_the_rewards_that_discount_mixed_labels():
    # Learnt and made half sure; half sure and made hopeless; learnt, and as right as a mixed label allows.
    clean, augmented = torch.tensor([[1, 0.5, 1], [0.5, 1e-9, 0.5]]).log().neg()
    labels = torch.tensor([[1.0, 0], [1, 0], [0.5, 0.5]])
    feedback = Feedback(clean, augmented, None, None, None, labels, None)
    assert REWARDS["learnable"](feedback).tolist() == pytest.approx([0.25, -0.25, 0], abs=1e-6)
    assert REWARDS["excess"](feedback)[[0, 2]].tolist() == pytest.approx([math.log(2), 0], abs=1e-6)
