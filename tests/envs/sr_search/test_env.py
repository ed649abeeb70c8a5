import math
import shutil
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import automl_gym
from automl_gym.envs.sr_search import Candidate, SRSearchEnv, mse_reward, pareto_front
from automl_gym.envs.sr_search.front import Hypervolume
from automl_gym.sr import CELLS, Architecture, Recipe, ScoreTable, Space, TrainingEvaluator, read_photos

VERSION_1 = Path(__file__).parent / "version_1"


class Counting:
    identity = "counting"

    def __init__(self):
        self.calls = []

    def __call__(self, architecture):
        self.calls.append(str(architecture))
        return 25 + math.log(architecture.parameters)


def episode(env, actions):
    env.reset()
    return [env.step(action) for action in actions][-1]


@pytest.mark.parametrize("options", [{"evaluator": "table"}, {"evaluator": Counting(), "cells": 1}])
def test_gymnasiums_checker(options):
    env = gymnasium.make("automl_gym/SRSearch-v0", budget=20, **options).unwrapped
    assert isinstance(env, automl_gym.SRSearchEnv)
    check_env(env)


def test_whole_episodes_under_masks():
    env = SRSearchEnv(evaluator=Counting(), max_mult_adds=5.5e9, budget=30)
    env.action_space.seed(0)
    while not env.finished:
        observation, info = env.reset()
        seen = [observation]
        for position in range(7):
            observation, reward, terminated, truncated, info = env.step(env.action_space.sample(info["action_mask"]))
            assert observation in env.observation_space
            assert (terminated, truncated, info["evaluated"], reward > 0) == (
                (last := position == 6),
                False,
                last,
                last,
            )
            seen.append(observation)
        architecture = Architecture.parse(info["architecture"])
        assert (info["mult_adds"], info["parameters"]) == architecture.cost()
        assert info["mult_adds"] <= 5.5e9
        assert reward == mse_reward(info["psnr"])
        assert [each[:8].argmax() for each in seen] == list(range(8))
        assert observation[8:].reshape(7, -1).tolist() == [cell.features for cell in architecture.cells]
    with pytest.raises(gymnasium.error.ResetNeeded):
        env.step(0)


def test_the_budget_counts_distinct_networks_and_is_hard():
    env = SRSearchEnv(evaluator=(evaluator := Counting()), cells=2, budget=2, max_parameters=50_000)
    first = episode(env, [0, 2])
    assert episode(env, [1, 2])[1] == first[1]  # the other spelling of the same network
    _, reward, _, _, info = episode(env, [191, 191])
    assert (reward, info["status"], env.evaluations) == (0, "too costly", 1)
    episode(env, [2, 2])
    _, reward, _, _, info = episode(env, [3, 3])
    assert (reward > 0, info["status"], info["evaluated"], env.finished) == (True, "budget spent", False, True)
    assert episode(env, [0, 2])[1] == first[1]
    assert len(evaluator.calls) == 2


@pytest.mark.parametrize("failure", [math.nan, math.inf, MemoryError("out of memory")])
def test_a_failure_is_recorded_once_and_kept_off_the_front(failure, tmp_path):
    def evaluator(architecture):
        calls.append(architecture)
        if architecture.cells[0] != CELLS[0]:
            return 30
        if isinstance(failure, Exception):
            raise failure
        return failure

    calls, evaluator.identity = [], "failing"
    env = SRSearchEnv(evaluator=evaluator, cells=1, budget=5, cache=tmp_path)
    outcomes = [episode(env, [action]) for action in (0, 0, 4)]
    assert [(step[1], step[4]["status"]) for step in outcomes] == [(0, "failed"), (0, "failed"), (1, "scored")]
    assert [candidate.architecture for candidate in env.front()] == [str(CELLS[4])]
    assert (len(calls), len(list(tmp_path.rglob("*.json")))) == (2, 1)


def test_one_failure_spares_those_evaluated_beside_it():
    def evaluator(architecture):
        return math.nan if architecture.cells[0] == CELLS[2] else 30

    evaluator.lanes = 4
    scores = SRSearchEnv(evaluator=evaluator, cells=1, budget=5).scoreboard.score([[0], [2], [4]])
    assert [candidate.psnr for candidate in scores] == [30, None, 30]


def test_the_cache_is_keyed_on_architecture_recipe_data_and_seed(tmp_path):
    def trained(data, seed=0, steps=2):
        evaluator = TrainingEvaluator(data=data, recipe=Recipe(steps=steps, batch_size=2), seed=seed, device="cpu")
        env = SRSearchEnv(evaluator=evaluator, cells=1, budget=1, cache=tmp_path)
        return env.scoreboard.score([[6]])[0]

    photos, others = read_photos(max_pixels=1), read_photos(max_pixels=12 * 200**2)
    first, again = trained(photos), trained(photos)
    assert first.seconds > 0
    assert again == first._replace(seconds=0)
    assert all(each.seconds > 0 for each in (trained(others), trained(photos, seed=1), trained(photos, steps=3)))


def test_stored_files_of_version_1_load_and_newer_ones_are_refused(tmp_path):
    shutil.copytree(VERSION_1, tmp_path, dirs_exist_ok=True)
    options = {"evaluator": Counting(), "cells": 1, "budget": 1, "cache": tmp_path / "cache"}
    assert episode(SRSearchEnv(**options), [0])[4]["psnr"] == 31.5
    assert episode(SRSearchEnv(evaluator=tmp_path / "table.json", budget=4), [1, 0])[4]["psnr"] == 33
    for path in tmp_path.rglob("*.json"):
        path.write_text(path.read_text().replace('"format_version": 1', '"format_version": 2'))
    for load in (lambda: episode(SRSearchEnv(**options), [0]), lambda: ScoreTable.load(tmp_path / "table.json")):
        with pytest.raises(ValueError, match="newer"):
            load()


def test_the_vector_reward_and_latency():
    env = SRSearchEnv(
        evaluator=Counting(), cells=2, vector_reward=True, latency=True, max_parameters=9000, device="cpu"
    )
    env.reset()
    assert env.step(0)[1].tolist() == [0] * env.reward_dim
    _, reward, _, _, info = env.step(0)
    costs = [info["mult_adds"] / 1e9, info["parameters"] / 1e6, info["latency"]]
    assert reward == pytest.approx([mse_reward(info["psnr"]), *(-cost for cost in costs)])
    assert reward in env.reward_space
    assert info["latency"] > 0
    assert np.array_equal(episode(env, [191, 191])[1], env.reward_space.low)


def test_rendering_shows_the_cells_so_far():
    text, picture = (SRSearchEnv(evaluator=Counting(), cells=2, render_mode=mode) for mode in ("ansi", "rgb_array"))
    empty = picture.render()
    text.step(191), picture.step(191)
    assert text.render() == "inv-f64-k3-b4-skip ?"
    changed = (picture.render() != empty).any(axis=(0, 2))
    assert changed[: len(changed) // 2].any()
    assert not changed[len(changed) // 2 :].any()


def test_front_and_hypervolume_by_hand():
    space = Space()
    cheap, dear = Candidate("a", *space.cheapest, 31), Candidate("b", *space.dearest, 33)
    beaten = Candidate("c", *space.dearest, 32)
    assert pareto_front([beaten, dear, cheap]) == [cheap, dear]
    assert Hypervolume(space, floor=30)([cheap, dear, beaten]) == pytest.approx(1 * 1.1**2 + 2 * 0.1**2)


@pytest.mark.parametrize(("name", "size"), [("table", 625), ("paper-table", 1024)])
def test_a_shipped_table_is_complete_and_its_hypervolume_a_share(name, size):
    env = SRSearchEnv(evaluator=name, budget=5000, min_psnr=31.8)
    episode(env, [3] * env.space.cells)
    assert 0 < env.hypervolume() < 1
    env.scoreboard.score(env.space.genomes())
    assert (env.evaluations, env.finished, env.hypervolume()) == (size, True, pytest.approx(1))
    assert env.front() == env.scoreboard.true_front()
    assert all(31.8 <= c.psnr == ScoreTable.load(name)(Architecture.parse(c.architecture)) for c in env.front())


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({"max_mult_adds": 1e6}, "cheapest has"),
        ({"budget": 0}, "budget must be"),
        ({"cells": 65}, "1 to 64 cells"),
        ({"evaluator": "tabel"}, "evaluator must be"),
        ({"evaluator": "table", "cells": 7}, "its own cells"),
        ({"evaluator": "table", "min_psnr": 60}, "reaches min_psnr"),
        ({"evaluator": lambda architecture: 30, "cache": "unused"}, "identity"),
        ({"device": "gpu"}, "device must be"),
    ],
)
def test_bad_options_are_refused_at_once(options, complaint):
    with pytest.raises(ValueError, match=complaint):
        SRSearchEnv(**{"evaluator": Counting(), **options})


@pytest.mark.parametrize("action", [-1, 192, 0.5])
def test_bad_actions_are_refused(action):
    with pytest.raises(ValueError, match="an action is an integer"):
        SRSearchEnv(evaluator=Counting()).step(action)
