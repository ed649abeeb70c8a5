import dataclasses

import pettingzoo
import pytest
import torch
from pettingzoo.test import parallel_api_test

from automl_gym import tasks
from automl_gym.agents.patch import MAPPO
from automl_gym.augment import Augmented


@pytest.mark.parametrize("name", tasks.BUILT_IN)
def test_the_oracle_reaches_its_reference(name):
    task, env = tasks.TASKS[name], tasks.make(name, seed=0)
    task.oracle(env).learn()
    assert task.score(env.evaluate()["accuracy"]) == pytest.approx(1, abs=0.2)


def test_mappo_finds_the_needle():
    env = tasks.make("needle-v0", seed=0)
    MAPPO(env).learn()
    assert tasks.TASKS["needle-v0"].score(env.evaluate()["accuracy"]) > 0.4


@pytest.mark.parametrize("name", tasks.BUILT_IN)
def test_it_is_a_pettingzoo_env(name):
    parallel_api_test(pettingzoo.make("parallel", f"automl_gym/{name}", seed=1), num_cycles=2)


@pytest.mark.parametrize("name", sorted(tasks.TASKS.keys() - set(tasks.BUILT_IN)))
def test_a_real_task_is_registered_and_asks_for_its_data(name):
    with pytest.raises(ValueError, match="this task needs data"):
        pettingzoo.make("parallel", f"automl_gym/{name}")


def test_a_real_task_is_cut_from_the_folder(real_data):
    data = tasks.make("signs-v0", data=real_data("signs")).batched.data
    assert (len(data.train), len(data.held_out), len(data.test), data.train.shape) == (1290, 215, 1440, (3, 32, 32))


@pytest.mark.parametrize(("moves", "painted"), [(("prime", "paint"), True), (("paint", "prime"), False)])
def test_paint_sticks_only_after_the_primer(moves, painted):
    env = tasks.make("primer-v0").batched
    for move in moves:
        env.step(torch.full((64, 4), env.actions.encode(move, 0)), reward=False)
    flat = env.last.augmented.images[..., :9, :9].float().std((2, 3)).amax(1) == 0
    assert flat.float().mean().round() == painted


def test_some_lookouts_see_nothing_and_hear_the_rest():
    env = tasks.make("lookout-v0").batched
    env.train_on(Augmented(*env.batch[:2]))
    seen = env.observe()
    asleep = ~seen.patches.any(2)
    assert asleep.float().mean().item() == pytest.approx(0.2, abs=0.05)
    assert torch.equal(seen.image[:, :-1], seen.patches[..., :-1].amax(1))


def test_a_task_is_fixed():
    with pytest.raises(TypeError, match="a task fixes epochs"):
        tasks.make("tag-v0", epochs=1)
    with pytest.raises(ValueError, match="task must be one of tag-v0"):
        tasks.make("tag")
    task = tasks.TASKS["tag-v0"]
    assert [task.score(task.references[name]) for name in ("random", "oracle")] == [0, 1]


@pytest.mark.parametrize("lead", [-0.02, 0, 0.003])
def test_a_reference_that_is_level_with_random_does_not_inflate_scores(lead):
    task = dataclasses.replace(tasks.TASKS["clothing-v0"], references={"random": 0.8, "none": 0.8 + lead})
    assert task.score(0.81) == pytest.approx(0.2)
