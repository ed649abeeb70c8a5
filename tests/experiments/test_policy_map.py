import numpy as np
import torch

from automl_gym import PatchAugEnv
from automl_gym.agents.patch import MAPPO
from automl_gym.experiments.policy_map import map_policy


class TopRight(MAPPO):
    def predict(self, seen):
        actions = torch.zeros(seen.patches.shape[:2], dtype=torch.int64)
        actions[:, 1] = self.env.actions.encode("invert", 2)
        return actions


class Random(MAPPO):
    def predict(self, seen):
        return self.env.actions.sample(seen.patches.shape[:2], np.random.default_rng(1))


def mapped(agent):
    images = np.random.default_rng(0).integers(0, 40, (8, 8, 8, 3), np.uint8)
    images[:, :4, :4] *= 6  # a vivid patch, which every operation changes more
    env = PatchAugEnv((images, [0, 1] * 4), actions="graded", whole_image=True, pad=0, flip=False, features="pixels")
    return map_policy(agent(env))


def test_the_attacked_patch_stands_out_and_is_named():
    tensors, about = mapped(TopRight)
    assert (tensors["ratios"][:, 0, 1] > 3).all()
    assert (tensors["ratios"].flatten(1)[:, [0, 2, 3]] < 0.5).all()
    assert tensors["usual"][0].tolist() == [-1, about["ops"].index("invert"), -1, -1, -1]


def test_random_choices_single_out_no_patch():
    torch.testing.assert_close(mapped(Random)[0]["ratios"].mean(0).cpu(), torch.ones(2, 2), rtol=0, atol=0.2)
