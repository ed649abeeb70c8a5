import copy
import math
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from torch import nn

from automl_gym import PatchAugEnv
from automl_gym.envs.patch_aug import REWARDS, one_right_operation
from automl_gym.runs import load_state, save_state, seeded
from tests.patch_envs import some_actions, take_steps, tiny_data, tiny_env, tiny_model, weights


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
def test_an_untouched_image_keeps_the_users_reward_and_in_eval_mode_nothing_leaks(mode, leaks):
    env = tiny_env(reward=lambda each: 1 + each.clean_loss - each.augmented_loss, reward_mode=mode, probability=1)
    reward = env.batched.step([[3] * 4] * 3 + [[-1] * 4]).rewards[3].item()
    assert reward == pytest.approx(1, abs=0.5)
    assert (reward != pytest.approx(1, abs=1e-6)) == leaks


@pytest.mark.parametrize("reward", REWARDS)
def test_a_built_in_difference_is_0_for_an_untouched_image(reward):
    env = tiny_env(reward=reward, probability=1, held_out=tiny_data(seed=2))
    assert (env.batched.step([[3] * 4] * 3 + [[-1] * 4]).rewards != 0).tolist() == [True, True, True, False]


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
    assert ((step.patch_rewards > 1e-5) == earned).all()
    torch.testing.assert_close(step.patch_rewards.sum(1), step.rewards)


def test_credit_leaves_the_training_and_the_team_reward_as_they_are():
    torch.testing.assert_close(take_steps(tiny_env(credit="patch"), 4), take_steps(tiny_env(), 4))


def test_a_reward_of_the_wrong_shape_is_named():
    with pytest.raises(ValueError, match="reward must give one value per image"):
        take_steps(tiny_env(reward=lambda feedback: feedback.clean_loss.mean()), 1)


def test_the_rewards_that_discount_mixed_labels():
    # Learnt and made half sure; half sure and made hopeless; learnt, and as right as a mixed label allows.
    clean, augmented = torch.tensor([[1, 0.5, 1], [0.5, 1e-9, 0.5]]).log().neg()
    labels = torch.tensor([[1.0, 0], [1, 0], [0.5, 0.5]])
    feedback = SimpleNamespace(clean_loss=clean, augmented_loss=augmented, augmented_labels=labels)
    feedback.labels, feedback.touched = labels[[0, 0, 0]], torch.tensor(True)
    feedback.label_entropy = tiny_env(label_smoothing=0).batched.target.label_entropy
    assert REWARDS["learnable"](feedback).tolist() == pytest.approx([0.25, -0.25, 0], abs=1e-6)
    assert REWARDS["excess"](feedback)[[0, 2]].tolist() == pytest.approx([math.log(2), 0], abs=1e-6)


class Counting:
    """Pays the number of its calls, and of the classifier's steps, so far."""

    def setup(self, env):
        self.env, self.counts = env, {"calls": 0, "steps": 0}

    def __call__(self, feedback):
        self.counts["calls"] += 1
        return torch.full((4,), 10.0 * self.counts["calls"] + self.counts["steps"])

    def after_step(self):
        self.counts["steps"] += 1

    def state_dict(self):
        return self.counts

    def load_state_dict(self, state):
        self.counts = state


@pytest.mark.parametrize("options", [{}, {"credit": "patch"}, {"credit": "patch", "reward_mode": "eval"}])
def test_a_reward_is_called_once_a_step_and_its_state_follows_the_env(options, tmp_path):
    env, loaded = tiny_env(reward=Counting, **options), tiny_env(reward=Counting(), **options)
    assert take_steps(env, 2)[:, 0].tolist() == [10, 21]
    with env.frozen():
        assert take_steps(env, 2)[:, 0].tolist() == [32, 42]
    save_state(tmp_path / "state", env.state_dict(), kind="test")
    loaded.load_state_dict(load_state(tmp_path / "state", kind="test"))
    fork = env.fork()
    assert [take_steps(each, 1)[0, 0] for each in (env, loaded, fork)] == [32] * 3
    assert fork.batched.reward.env is fork.batched
    env.restart()
    assert take_steps(env, 1)[0, 0] == 10


def test_nothing_that_a_reward_does_with_the_model_changes_the_training():
    def meddling(feedback):
        with torch.enable_grad():
            meddled.model(torch.rand(5, 3, 8, 8)).sum().backward()
        meddled.model.eval()
        return feedback.classify(feedback.images, mode="train")[:, 0]

    meddled, plain = tiny_env(reward=meddling), tiny_env()
    for env in (meddled, plain):
        take_steps(env, 3)
    assert torch.equal(weights(meddled.model), weights(plain.model))


def test_a_reward_that_fails_leaves_the_training_where_it_was():
    env = tiny_env(reward=lambda feedback: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        take_steps(env, 1)
    assert torch.equal(weights(env.model), weights(tiny_model()))


@pytest.mark.parametrize(("reward", "asked", "passes"), [("paper", True, 2), ("paper", False, 1), (Counting, True, 1)])
def test_there_is_a_clean_pass_only_if_something_reads_it(reward, asked, passes):
    env, seen = tiny_env(reward=reward, features="pixels"), []
    env.model.register_forward_hook(lambda *_: seen.append(None))
    env.batched.observe()
    env.batched.step(some_actions(env), reward=asked)
    assert len(seen) == passes


def test_a_reward_may_pay_each_agent():
    env = tiny_env(reward=lambda feedback: feedback.actions, whole_image=True)
    actions = some_actions(env)
    step = env.batched.step(actions)
    assert torch.equal(step.patch_rewards, actions.float())
    assert torch.equal(step.rewards, actions.float().mean(1))


@pytest.mark.parametrize(
    ("reward", "paid"),
    [
        (
            lambda each: (
                each.augmented_images[..., :4, :4].float().mean((1, 2, 3))
                - each.images[..., :4, :4].float().mean((1, 2, 3))
            ),
            [1, 0, 0, 0],
        ),
        (lambda each: ((each.augmented_labels - each.labels) * each.labels).sum(1), [0, 1, 0, 0]),
        (lambda each: (each.applied >= 0).sum(1), [1, 1, 1, 0]),
        (lambda each: (each.augmented_logits - each.clean_logits)[:, 0], [1, 1, 1, 0]),
    ],
    ids=["pixels", "labels", "operations", "logits"],
)
def test_credit_follows_whatever_the_reward_reads(reward, paid):
    data = tiny_data(3)  # three classes, so that a partner's label always differs
    env = tiny_env(data=data, reward=reward, credit="patch", probability=1, magnitude=1, actions="paper")
    step = env.batched.step([[env.ops.index(op) for op in ("invert", "cutmix", "invert")] + [-1]] * 3)
    assert (step.patch_rewards.abs() > 1e-5).tolist() == [paid] * 3
    torch.testing.assert_close(step.patch_rewards.sum(1), step.rewards)


def test_the_held_out_reward_is_the_product_of_the_two_gradients():
    with seeded(0):
        model = nn.Sequential(nn.Conv2d(3, 4, 3), nn.Tanh(), nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(4, 3))
    env = tiny_env(model=model, reward="held-out", held_out=tiny_data(12, seed=2), probability=1, batch_size=12).batched
    twin, augmented = copy.deepcopy(env.classifier), env.augment(some_actions(env))

    def gradient(images, labels):
        loss = nn.functional.cross_entropy(twin(images), labels)
        return torch.cat([each.flatten() for each in torch.autograd.grad(loss, list(twin.parameters()))])

    def gradients(images, labels):
        return torch.stack([gradient(image[None], label[None]) for image, label in zip(images, labels, strict=True)])

    held_out = gradient(env.held_out.take(range(12)), env.held_out.labels)
    products = (gradients(*augmented[:2]) - gradients(*env.batch[:2])) @ held_out
    rate = 0.02 * nn.utils.get_total_norm(twin.parameters()) / held_out.norm()
    torch.testing.assert_close(env.step(some_actions(env)).rewards, rate * products, rtol=0.05, atol=1e-4)


@pytest.mark.parametrize("given", [True, False])
def test_withheld_pictures_are_trained_on_only_afterwards(given):
    options = {"held_out": tiny_data(6, seed=2), "train_on_held_out": True} if given else {}
    env = tiny_env(reward="held-out", withhold=0.5, pad=0, flip=False, **options).batched
    held_out, met = env.held_out.take(range(len(env.held_out))), []
    while not env.finished:
        met.append((env.batch.images[:, None] == held_out).all((2, 3, 4)).any().item())
        take_steps(env, 1)
    assert not any(met[: len(met) // 2])
    assert any(met[len(met) // 2 :])


def test_held_out_scenes_show_the_held_out_pictures_and_move_nothing():
    env = tiny_env(withhold=0.5, pad=0, flip=False).batched
    before, pictures = env.batch.images, env.held_out.take(range(len(env.held_out)))
    scenes = list(env.held_out_scenes(2))
    same = (scenes[1].images[:, None] == pictures).flatten(2).all(2)
    assert len(scenes) == 2
    assert torch.equal(env.held_out.labels[same.nonzero()[:, 1]], scenes[1].labels.argmax(1))
    assert torch.equal(env.batch.images, before)
    with pytest.raises(ValueError, match="no held-out pictures"):
        next(tiny_env().batched.held_out_scenes(1))
