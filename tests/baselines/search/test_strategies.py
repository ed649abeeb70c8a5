"""One contract for every strategy."""

import math
import random
import sys

import numpy as np
import pytest
import torch

from automl_gym.agents.search import StrategySettings
from automl_gym.baselines.search import STRATEGIES, find_strategy
from automl_gym.envs.sr_search import SRSearchEnv

SETTINGS = StrategySettings(population=6)


def patchy(architecture):
    return math.nan if architecture.parameters % 5 == 0 else 25 + math.log(architecture.parameters)


def search(name, seed=0, settings=SETTINGS, **options):
    env = SRSearchEnv(**{"evaluator": patchy, "cells": 4, "budget": 27, **options})
    find_strategy(name)(env, settings, seed)
    return env


def global_random_state():
    return torch.get_rng_state().tolist(), np.random.get_state()[1].tolist(), random.getstate()  # noqa: NPY002


@pytest.mark.parametrize("name", STRATEGIES)
def test_it_spends_the_budget_within_the_limits_and_follows_its_seed(name, monkeypatch):
    search(name, budget=13)  # some libraries draw a number as they are imported
    statuses, conclude = set(), SRSearchEnv._conclude

    def watched(env):
        reward, info = conclude(env)
        statuses.add(info["status"])
        return reward, info

    monkeypatch.setattr(SRSearchEnv, "_conclude", watched)
    before = global_random_state()
    envs = [search(name, seed, max_mult_adds=4e9, min_psnr=34.2) for seed in (0, 0, 1)]
    first, again, other = (list(env.scoreboard.results) for env in envs)
    assert first == again != other
    assert (len(first), global_random_state()) == (27, before)
    assert "too costly" not in statuses
    assert any(candidate.error for env in envs for candidate in env.scoreboard.results.values())
    assert min(candidate.psnr for candidate in envs[0].front()) >= 34.2


@pytest.mark.parametrize("name", STRATEGIES)
@pytest.mark.parametrize("evaluator", [patchy, lambda architecture: 30, lambda architecture: math.nan])
def test_it_ends_when_the_space_is_exhausted(name, evaluator, caplog):
    env = search(name, evaluator=evaluator, cells=2, choices=[f"conv-f{f}-k3-b1" for f in (16, 32, 48, 64)])
    assert env.evaluations == 16
    assert "only 16 architectures" in caplog.text


@pytest.mark.parametrize("name", ["reinforce", "sb3-ppo", "tianshou-ppo"])
def test_a_controller_learns(name):
    def wide_kernels(architecture):
        return 30 + sum(cell.kernel == 3 for cell in architecture.cells) / 4

    choices = [f"{kind}-f16-k{kernel}-b2" for kind in ("conv", "inv", "group2", "group4") for kernel in (1, 3)]
    env = search(name, settings=StrategySettings(), evaluator=wide_kernels, cells=5, choices=choices, budget=96)
    shares = [(candidate.psnr - 30) * 4 / 5 for candidate in env.scoreboard.results.values()]
    assert np.mean(shares[:24]) < 0.65 < np.mean(shares[-24:])


def test_unknown_names_and_missing_extras_are_explained(monkeypatch):
    with pytest.raises(ValueError, match="moremnas, nsga2"):
        find_strategy("nsga")
    monkeypatch.delitem(sys.modules, "automl_gym.baselines.search.sb3", raising=False)
    monkeypatch.setitem(sys.modules, "stable_baselines3", None)
    with pytest.raises(ModuleNotFoundError, match=r"pip install .*\[sb3\]"):
        find_strategy("sb3-ppo")
