"""Ways to make a learned policy beat random patches on CIFAR-4k, scored on training images that are not trained on.

python -m benchmarks.policy_ideas --data CIFAR10_FOLDER [--ideas NAME ...] [--seeds 0 1 2]
"""

import copy
from functools import partial
from pathlib import Path

import numpy as np
import torch
import tyro
from scipy import stats

from automl_gym import PatchAugEnv
from automl_gym.agents.patch import MAPPO
from automl_gym.agents.patch.networks import divergence
from automl_gym.augment import OPS, Augmented
from automl_gym.baselines.patch.fixed import RandomPatches
from automl_gym.data import load_data
from automl_gym.envs.patch_aug import Observation
from automl_gym.envs.patch_aug.rewards import excess, learnable
from benchmarks.timing import print_table


def easier(feedback):
    """Eq. 1 without the entropy of mixed labels."""
    return -excess(feedback)


def target_difficulty(feedback):
    """Highest where the augmentation adds half a nat."""
    return 0.5 - (excess(feedback) - 0.5).abs()


def fade_out(core):
    core.reward = lambda feedback: (learnable if core.steps < 0.75 * core.total_steps else easier)(feedback)


def pay_against_a_teacher(core):
    """For images that are hard for the classifier and yet recognisable to a moving average of it."""
    teachers = []

    @torch.no_grad()
    def reward(feedback):
        if not teachers:
            teachers.append(copy.deepcopy(core.classifier).eval())
        [teacher] = teachers
        torch._foreach_lerp_(list(teacher.parameters()), list(core.classifier.parameters()), 0.02)
        torch._foreach_copy_(list(teacher.buffers()), list(core.classifier.buffers()))
        return feedback.augmented_loss - core.target.loss(teacher(feedback.augmented_images), feedback.augmented_labels)

    core.reward = reward


def show_the_clean_loss(core):
    observe = core.observe

    def with_confidence(alone=False):
        seen, confidence = observe(), core._clean_loss().neg().exp()[:, None]
        extra = torch.cat([confidence, (1 - confidence + 1e-3).log()], 1).repeat(1, 4)
        by_patch = extra[:, None].expand(-1, core.patches, -1)
        return Observation(torch.cat([seen.patches, by_patch], 2), torch.cat([seen.image, extra], 1))

    core.observe, core.feature_size = with_confidence, core.feature_size + 8


class EvenMix(MAPPO):
    """Keeps the batch's mix of operations uniform, so that it learns only which patch gets which."""

    def evaluate(self, experience):
        log_probabilities, values = self.networks(experience.seen)
        self.unevenness = divergence(log_probabilities.exp().mean((0, 1)).log())
        return log_probabilities.gather(2, experience.actions[..., None])[..., 0], values, divergence(log_probabilities)

    def descend(self, actor_loss, critic_loss, divergence):
        super().descend(actor_loss + 5 * self.unevenness, critic_loss, divergence)


def learned(data, seed, *, change=None, agent=MAPPO, bound=0.3, **options):
    env = PatchAugEnv(data, seed=seed, **options)
    if change is not None:
        change(env.batched)
    entropy = agent(env, seed=seed, max_divergence=bound).learn().metrics()["entropy"]
    return env.evaluate()["accuracy"], entropy


def uniform(data, seed, **options):
    env = PatchAugEnv(data, seed=seed, **options)
    RandomPatches(env, seed=seed).learn()
    return env.evaluate()["accuracy"], np.log(len(OPS))


def fixed_mix(data, seed, *, until=1.0, **weights):
    """Random patches with these weights in place of 1, for the first `until` of the steps."""
    core, draws = PatchAugEnv(data, seed=seed).batched, np.random.default_rng(seed)
    shares = np.array([weights.get(name, 1.0) for name in OPS], float)
    shares /= shares.sum()
    while not core.finished:
        actions = torch.from_numpy(draws.choice(len(OPS), (core.batch_size, core.patches), p=shares))
        augments = core.steps <= until * core.total_steps
        core.train_on(core.augment(actions) if augments else Augmented(core.batch.images, core.batch.labels))
    return core.evaluate()["accuracy"], stats.entropy(shares)


IDEAS = {
    "random": uniform,
    "random-often": partial(uniform, probability=0.8),
    "more-mixup": partial(fixed_mix, mixup=14),
    "more-warps": partial(fixed_mix, shear=4, translate=4, rotate=4),
    "more-occlusion": partial(fixed_mix, erase=6, cutout=6),
    "no-tone-changes": partial(fixed_mix, invert=0, equalize=0, solarize=0),
    "clean-ending": partial(fixed_mix, until=0.8),
    "paper": partial(learned, reward="paper", bound=None),
    "adversarial": partial(learned, reward="adversarial", bound=None),
    "easier": partial(learned, reward=easier),
    "excess": partial(learned, reward="excess"),
    "target-difficulty": partial(learned, reward=target_difficulty),
    "teacher": partial(learned, change=pay_against_a_teacher),
    "learnable": learned,
    "often": partial(learned, probability=0.8),
    "fade-out": partial(learned, change=fade_out),
    "sees-loss": partial(learned, change=show_the_clean_loss, bound=0.6),
    "even-mix": partial(learned, change=show_the_clean_loss, agent=EvenMix, bound=1.0),
    "patch-credit": partial(learned, credit="patch"),
}


def main(data: Path, ideas: tuple[str, ...] = tuple(IDEAS), seeds: tuple[int, ...] = (0,)) -> None:
    torch.set_num_threads(1)  # as in `compare`, whose figures these then match
    splits = load_data(data, per_class=400, validation=True)

    def row(name, seed):
        accuracy, entropy = IDEAS[name](splits, seed)
        return [name, seed, f"{100 * accuracy:.2f}", f"{entropy:.2f}"]

    print_table(["Idea", "Seed", "Accuracy (%)", "Last entropy"], (row(name, seed) for seed in seeds for name in ideas))


if __name__ == "__main__":
    tyro.cli(main)
