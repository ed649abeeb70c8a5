"""Tiny envs that step in a millisecond."""

import numpy as np
import torch
from torch import nn

from automl_gym import PatchAugEnv
from automl_gym.runs import seeded


def tiny_data(count=24, height=8, width=8, channels=3, seed=0):
    images = np.random.default_rng(seed).integers(256, size=(count, height, width, channels), dtype=np.uint8)
    return images, np.arange(count) % 3


def tiny_model(channels=3):
    with seeded(0):
        layers = [nn.Conv2d(channels, 6, 3, padding=1), nn.BatchNorm2d(6), nn.ReLU(), nn.Dropout(0.3)]
        return nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(6, 3))


def tiny_env(**options):
    defaults = {"data": tiny_data(), "test_data": tiny_data(seed=1), "model": tiny_model(), "batch_size": 4}
    return PatchAugEnv(**defaults | {"epochs": 4} | options)


def some_actions(env):
    core = env.batched
    return core.actions.sample((core.batch_size, core.team_size), np.random.default_rng([core.steps, core.round]))


def take_steps(env, steps):
    return torch.stack([env.batched.step(some_actions(env)).rewards for _ in range(steps)])


def weights(module):
    """Parameters and buffers, flat."""
    return torch.cat([tensor.flatten().float().cpu() for tensor in module.state_dict().values()])
