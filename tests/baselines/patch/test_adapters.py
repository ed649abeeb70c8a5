"""The adapters under the libraries' own algorithms, collectors and checkers. Each test imports what it needs."""

import pickle
import subprocess
import sys

import numpy as np
import pytest
import torch

from automl_gym import PatchAugEnv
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
    return lambda: adapter.step(ACTIONS.flatten())[:3]


def tianshou_step(env):
    from automl_gym.baselines.patch.tianshou import PatchVectorEnv

    adapter = PatchVectorEnv(env)
    adapter.seed(5)
    adapter.reset()
    return lambda: adapter.step(ACTIONS.flatten())[:3]


def torchrl_step(env):
    from automl_gym.baselines.patch.torchrl import PatchTorchEnv

    adapter = PatchTorchEnv(env)
    adapter.set_seed(5)

    def step():
        out = adapter.step(adapter.reset().set(("agents", "action"), torch.tensor(ACTIONS)))["next"].cpu()
        return out["agents", "observation"].flatten(0, 1), out["agents", "reward"].flatten(), out["terminated"]

    return step


@pytest.mark.parametrize("adapt", [sb3_step, tianshou_step, torchrl_step])
def test_an_adapter_gives_what_the_core_gives(adapt, device):
    env, twin = (make_env(episode_length=2, credit="patch", device=device) for _ in range(2))
    step, tolerance = adapt(env), 0 if device == "cpu" else 1e-2
    for ends in (False, True, False):
        observations, rewards, terminated = step()
        expected = twin.batched.step(ACTIONS).patch_rewards.flatten().cpu()
        assert np.allclose(rewards, expected, rtol=0, atol=tolerance)
        assert np.allclose(observations, twin.batched.observe().flat().cpu(), rtol=0, atol=tolerance)
        assert set(terminated.flatten().tolist()) == {ends}
    assert torch.allclose(weights(env), weights(twin), rtol=0, atol=tolerance)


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
    with pytest.raises(ValueError, match="each of the 32 patches, got 4"):
        View(env).step_slots(ACTIONS[0])
    with pytest.raises(ValueError, match="from 0 to 14"):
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


def test_torchrls_checker_passes(device):
    from automl_gym.baselines.patch.torchrl import PatchTorchEnv

    env = make_env(episode_length=2, device=device)
    adapter = PatchTorchEnv(env)
    with env.frozen(), torch.random.fork_rng([]):
        adapter.check_env_specs()
        rollout = adapter.rollout(3, break_when_any_done=False)
    assert rollout["next", "agents", "reward"].shape == (8, 3, 4, 1)
    assert rollout["next", "terminated"][0].flatten().tolist() in ([False, True, False], [True, False, True])
    assert env.batched.position == 0
