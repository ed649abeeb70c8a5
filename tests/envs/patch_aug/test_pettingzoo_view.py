import copy
import pickle

import numpy as np
import pettingzoo
import pytest
import torch
from pettingzoo.test import parallel_api_test, parallel_seed_test, render_test, state_test
from pettingzoo.utils import parallel_to_aec

from automl_gym import PatchAugEnv
from tests.patch_envs import some_actions, tiny_data, tiny_env, weights


@pytest.mark.parametrize("episode_length", [1, 3])
def test_api(episode_length):
    parallel_api_test(tiny_env(episode_length=episode_length), num_cycles=10)


def test_seed():
    parallel_seed_test(tiny_env, num_cycles=5)


@pytest.mark.filterwarnings("ignore:.*state")
def test_state():
    state_test(parallel_to_aec(tiny_env()), tiny_env())


def test_render():
    render_test(lambda render_mode: parallel_to_aec(tiny_env(render_mode=render_mode)))


def test_the_picture_shows_the_operations_applied():
    env = tiny_env(render_mode="rgb_array", probability=1, grid=1)
    env.batched.step(torch.full((4, 1), env.ops.index("invert")))
    clean, inverted, named = (env.render()[6 + 134 * row :][:128, 6:134] for row in range(3))
    assert (inverted == 255 - clean).all()
    assert len(np.unique(named.reshape(-1, 3), axis=0)) > 3  # a colour, a border and lettering


def test_it_is_registered():
    env = pettingzoo.make("parallel", "automl_gym/PatchAug-v0", data=tiny_data(), grid=(1, 3))
    assert isinstance(env, PatchAugEnv)
    assert len(env.reset()[0]) == 24 * 3
    assert pettingzoo.make("aec", "automl_gym/PatchAug-v0", data=tiny_data()).max_num_agents == 24 * 4


def test_it_is_a_view_of_the_batched_core():
    env, twin = tiny_env(probability=1), tiny_env(probability=1)
    observations, infos = env.reset()
    seen, actions = twin.batched.observe(), some_actions(twin)
    assert (observations["patch_6"] == torch.cat([seen.patches[1, 2], seen.image[1]]).numpy()).all()
    assert (env.state() == seen.image.numpy()).all()
    assert (infos["patch_6"]["team"], env.team("patch_6")) == (1, ["patch_4", "patch_5", "patch_6", "patch_7"])
    _, rewards, terminations, truncations, _ = env.step(dict(zip(env.agents, actions.flatten().numpy(), strict=True)))
    assert list(rewards.values()) == twin.batched.step(actions).rewards.repeat_interleave(4).tolist()
    assert (all(terminations.values()), any(truncations.values()), env.agents) == (True, False, [])
    assert torch.equal(weights(env.model), weights(twin.model))


def test_reset_is_free_whatever_its_seed():
    env = tiny_env()
    before, first = weights(env.model), env.reset()[0]["patch_0"]
    for seed in (None, 1, 2):
        assert (env.reset(seed=seed)[0]["patch_0"] == first).all()
    assert torch.equal(weights(env.model), before)


def test_agents_sample_different_actions():
    env = tiny_env()
    env.reset(seed=0)
    assert len({env.action_space(agent).sample() for agent in env.agents}) > 5


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda actions: actions | {"patch_3": 15}, r"actions\['patch_3'\] must be an integer from 0 to 14, got 15"),
        (lambda actions: actions | {"patch_3": -1}, "patch_3"),
        (lambda actions: actions | {"patch_3": 1.5}, "patch_3"),
        (lambda actions: actions | {"patch_99": 1}, "patch_99"),
        (lambda actions: dict(list(actions.items())[1:]), "patch_0 is missing"),
        (lambda actions: list(actions.values()), "must be a dict"),
    ],
)
def test_a_wrong_action_is_named_and_costs_nothing(change, message):
    env, twin = tiny_env(), tiny_env()
    actions = dict.fromkeys(env.reset()[0], 3)
    with pytest.raises((TypeError, ValueError), match=message):
        env.step(change(actions))
    twin.reset()
    assert env.step(actions)[1] == twin.step(actions)[1]


def test_a_step_needs_an_episode():
    with pytest.raises(RuntimeError, match="call reset"):
        tiny_env().step({})


@pytest.mark.parametrize("duplicate", [pickle.dumps, copy.deepcopy])
def test_a_copy_is_refused_with_the_alternatives(duplicate):
    with pytest.raises(TypeError, match=r"native adapters.*fork"):
        duplicate(tiny_env())
