"""The adapters under the libraries' own algorithms, collectors and checkers. Each test imports what it needs."""

import pickle
import subprocess
import sys

import numpy as np
import pytest
import torch

from automl_gym import PatchAugEnv
from automl_gym.baselines.patch.teams import PatchTeamEnv
from automl_gym.baselines.patch.view import View
from automl_gym.envs.patch_aug import one_right_operation, right_share

ACTIONS = np.random.default_rng(0).integers(15, size=(8, 4))


def make_env(**options):
    images = np.random.default_rng(0).integers(256, size=(32, 8, 8, 3), dtype=np.uint8)
    return PatchAugEnv((images, np.arange(32) % 2), batch_size=8, precision="float32", **{"device": "cpu"} | options)


def weights(env):
    return torch.cat([tensor.flatten().float() for tensor in env.model.state_dict().values()])


def sb3_step(env):
    from automl_gym.baselines.patch.sb3 import PatchVecEnv

    adapter = PatchVecEnv(env)
    adapter.seed(5)
    adapter.reset()
    return lambda actions: adapter.step(actions.flatten(0, 1).numpy())[:3]


def tianshou_step(env):
    from automl_gym.baselines.patch.tianshou import PatchVectorEnv

    adapter = PatchVectorEnv(env)
    adapter.seed(5)
    adapter.reset()
    return lambda actions: adapter.step(actions.flatten(0, 1).numpy())[:3]


def torchrl_step(env):
    from automl_gym.baselines.patch.torchrl import PatchTorchEnv

    adapter = PatchTorchEnv(env)
    adapter.set_seed(5)

    def step(actions):
        chosen = adapter.reset()
        for group, columns in zip(adapter.group_map, actions.split(4, 1), strict=True):
            chosen[group, "action"] = columns
        out = adapter.step(chosen)["next"].cpu()
        team = torch.cat([out[group] for group in adapter.group_map], 1)
        return team["observation"].flatten(0, 1), team["reward"].flatten(), out["terminated"]

    return step


def team_step(env):
    adapter = PatchTeamEnv(env)

    def step(actions):
        adapter.reset(seed=5)
        out = adapter.step(dict(zip(adapter.agents, actions.unbind(1), strict=True)))
        return [torch.tensor(np.stack(list(each.values()), 1)).flatten(0, 1) for each in out[:3]]

    return step


GAMES = [
    {"episode_length": 2, "credit": "patch"},
    {"actions": "graded", "whole_image": True, "rounds": 2, "observe": ["confidence"]},
    {"actions": "continuous", "whole_image": True, "rounds": 2},
]


@pytest.mark.parametrize("game", GAMES)
@pytest.mark.parametrize("adapt", [sb3_step, tianshou_step, torchrl_step, team_step])
def test_an_adapter_gives_what_the_core_gives(adapt, game, device, monkeypatch):
    monkeypatch.setattr(torch.backends.cudnn, "deterministic", True)  # or two equal trainings may drift apart
    env, twin = (make_env(**game, device=device) for _ in range(2))
    step, tolerance = adapt(env), 0 if device == "cpu" else 1e-2
    actions = env.batched.actions.sample((8, env.batched.team_size), np.random.default_rng(0))
    for ends in (False, True, False):
        observations, rewards, terminated = step(actions)
        expected = twin.batched.step(actions).patch_rewards.flatten().cpu()
        assert np.allclose(rewards, expected, rtol=0, atol=tolerance)
        assert np.allclose(observations, twin.batched.observe().flat().cpu(), rtol=0, atol=tolerance)
        assert set(terminated.flatten().tolist()) == {ends}
    assert torch.allclose(weights(env), weights(twin), rtol=0, atol=tolerance)


def test_a_team_has_one_agent_for_each_place_and_one_state():
    env = make_env(whole_image=True)
    team = PatchTeamEnv(env)
    observations, _ = team.reset()
    assert team.group_map == {"agents": ["patch_0", "patch_1", "patch_2", "patch_3"], "image": ["image"]}
    assert all(len(rows) == 8 and rows[0] in team.observation_space(agent) for agent, rows in observations.items())
    assert np.array_equal(team.state(), env.state())
    with pytest.raises(ValueError, match=r"actions\['patch_0'\] must be \[8\]"):
        team.step(dict.fromkeys(team.agents, 0))
    with pytest.raises(ValueError, match="one entry for each of patch_0"):
        team.step({"image": ACTIONS[:, 0]})
    team.step(dict.fromkeys(team.agents, ACTIONS[:, 0]))
    with pytest.raises(RuntimeError, match="call reset"):
        team.step({})


def test_a_frozen_view_follows_the_classifier_and_leaves_the_training_as_it_was():
    env, twin = (make_env(rounds=2) for _ in range(2))
    view, undisturbed = View(env, normalise=True), View(twin, normalise=True)
    frozen = view.frozen()
    for _ in range(5):
        seen = view.observe_slots()
        if env.batched.round == 0:
            assert np.array_equal(frozen.observe_slots(), seen)
        evaluated = [frozen.step_slots(ACTIONS) for _ in range(4)]
        assert [ended[0] for *_, ended in evaluated] == [False, True, False, True]
        assert not np.array_equal(evaluated[1][0], evaluated[3][0])
        assert np.array_equal(undisturbed.observe_slots(), seen)
        assert np.array_equal(view.step_slots(ACTIONS)[1], undisturbed.step_slots(ACTIONS)[1])
    assert torch.equal(weights(env), weights(twin))
    with pytest.raises(TypeError, match="changes nothing"):
        frozen.env.restart()
    with pytest.raises(ValueError, match="on the training adapter"):
        View(frozen.env, normalise=True)


def test_sb3_logs_the_mean_return_and_evaluates_on_a_frozen_view():
    from stable_baselines3 import A2C
    from stable_baselines3.common.evaluation import evaluate_policy
    from stable_baselines3.common.logger import KVWriter, Logger

    from automl_gym.baselines.patch.sb3 import PatchVecEnv

    class Kept(KVWriter, dict):
        def write(self, values, *_):
            self.update(values)

    env, logged = make_env(episode_length=2), Kept()
    adapter = PatchVecEnv(env, normalise=True)
    with torch.random.fork_rng([]):
        agent = A2C("MlpPolicy", adapter, n_steps=2, device="cpu")
        agent.set_logger(Logger(None, [logged]))
        agent.learn(64, log_interval=1)
        evaluate_policy(agent, adapter.frozen_view(), n_eval_episodes=32, warn=False)
    assert logged["rollout/ep_rew_mean"] == pytest.approx(2 * env.batched.tally.take()["reward"], rel=1e-4)
    assert (logged["rollout/ep_len_mean"], env.batched.position) == (2, 2)


def test_alone_an_agent_sees_only_its_crop():
    env = make_env()
    crops = env.batched.observe(alone=True).patches.flatten(0, 1)
    assert np.array_equal(View(env, alone=True).observe_slots(), crops)


def test_scales_take_in_each_batch_once_and_none_while_frozen():
    env = make_env()
    view = View(env, normalise=True)
    first = view.observe_slots()
    assert np.allclose(first.mean(0), 0, atol=1e-3)
    with env.frozen():
        view.step_slots(ACTIONS)
    assert np.array_equal(view.observe_slots(), first)
    assert [scale.updates.item() for scale in view.scales.values()] == [1, 1, 0]
    rewards = view.step_slots(ACTIONS)[1]
    assert (rewards.mean(), rewards.std()) == pytest.approx((0, 1), abs=1e-3)


def test_bad_input_is_refused_and_trains_nothing():
    env = make_env()
    with pytest.raises(TypeError, match="takes a PatchAugEnv"):
        View(env.batched)
    with pytest.raises(ValueError, match="each of the 32 agents, got 4"):
        View(env).step_slots(ACTIONS[0])
    with pytest.raises(ValueError, match="to 14; got"):
        View(env).step_slots(ACTIONS + 15)
    assert env.batched.steps == 0


def test_sb3s_own_ppo_learns_and_its_saving_loading_and_evaluating_leave_the_training_alone(tmp_path):
    from stable_baselines3 import PPO
    from stable_baselines3.common.evaluation import evaluate_policy
    from stable_baselines3.common.logger import Logger
    from stable_baselines3.common.vec_env import VecMonitor

    from automl_gym.baselines.extras import borrowed_generators
    from automl_gym.baselines.patch.sb3 import PatchVecEnv

    env = one_right_operation()
    adapter = VecMonitor(PatchVecEnv(env))
    with borrowed_generators(0):
        agent = PPO("MlpPolicy", adapter, n_steps=1, batch_size=256, n_epochs=4, learning_rate=3e-3, device="cpu")
        agent.set_logger(Logger(None, []))
        agent.learn(40 * adapter.num_envs).save(tmp_path / "ppo")
        before = weights(env)
        agent = PPO.load(tmp_path / "ppo", env=adapter, device="cpu")
        with env.frozen():
            reward, _ = evaluate_policy(agent, adapter, n_eval_episodes=adapter.num_envs)
    assert right_share(env, lambda seen: agent.predict(seen.flat().numpy(), deterministic=True)[0]) > 0.9
    assert reward > 0
    assert env.batched.position == 40
    assert torch.equal(weights(env), before)
    with pytest.raises(TypeError, match="cannot be pickled"):
        pickle.dumps(adapter.venv)


def test_tianshous_own_trainer_and_collector_drive_the_env():
    from tianshou.data import Collector, VectorReplayBuffer
    from tianshou.trainer import OnPolicyTrainerParams

    from automl_gym.baselines.extras import borrowed_generators
    from automl_gym.baselines.patch.tianshou import PPO, PatchVectorEnv

    env = one_right_operation(grid=1, batch_size=64)
    preset, adapter = PPO(env, learning_rate=1e-2), PatchVectorEnv(env)
    collector = Collector(preset.algorithm, adapter, VectorReplayBuffer(64, 64))
    schedule = {"max_epochs": 1, "epoch_num_steps": 40 * 64, "collection_step_num_env_steps": 64}
    quiet = {"verbose": False, "show_progress": False}
    with borrowed_generators(0):
        preset.algorithm.run_training(
            OnPolicyTrainerParams(training_collector=collector, update_step_num_repetitions=4, **schedule, **quiet)
        )
    assert env.batched.steps == 40
    assert right_share(env, lambda seen: preset.algorithm.policy.actor(seen.flat())[0].argmax(1)) > 0.5
    with pytest.raises(ValueError, match="a multiple of 64"), pytest.warns(UserWarning, match="n_episode=3"):
        collector.collect(n_episode=3)
    assert collector.collect(n_episode=128, random=True).n_collected_episodes == 128
    assert env.batched.steps == 42


def test_collect_keeps_each_slots_steps_together_and_cuts_them_off():
    from automl_gym.baselines.patch.tianshou import A2C, PatchVectorEnv, collect

    env = make_env(episode_length=2)
    buffer = collect(A2C(env).algorithm.policy, PatchVectorEnv(env), 3)
    assert buffer.terminated.reshape(32, 3).tolist() == [[False, True, False]] * 32
    assert buffer.truncated.reshape(32, 3).tolist() == [[False, False, True]] * 32
    assert np.array_equal(buffer.obs[1::3], buffer.obs_next[::3])
    assert np.array_equal(buffer.act[2::3], env.batched.last[1].flatten())


def test_importing_the_torchrl_adapter_leaves_the_start_method_unset():
    code = "import automl_gym.baselines.patch.torchrl, multiprocessing as m; assert m.get_start_method(True) is None"
    subprocess.run([sys.executable, "-c", code], check=True, timeout=600)


@pytest.mark.parametrize("game", GAMES)
def test_torchrls_checker_passes(game, device):
    from automl_gym.baselines.patch.torchrl import PatchTorchEnv

    env = make_env(**game, device=device)
    adapter = PatchTorchEnv(env)
    with env.frozen(), torch.random.fork_rng([]):
        adapter.check_env_specs()
        rollout = adapter.rollout(3, break_when_any_done=False)
    assert rollout["next", "agents", "reward"].shape == (8, 3, 4, 1)
    assert rollout["next", "terminated"][0].flatten().tolist() in ([False, True, False], [True, False, True])
    assert env.batched.position == 0
