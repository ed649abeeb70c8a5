import pytest
import torch

from automl_gym.agents.patch import A2C, MAPPO, Independent
from automl_gym.agents.patch.mappo import clipped_loss
from automl_gym.agents.patch.networks import sample
from automl_gym.agents.patch.rollout import advantages
from automl_gym.envs.patch_aug import one_right_operation, right_share
from automl_gym.envs.patch_aug.tally import Tally
from automl_gym.runs import load_state, save_state
from tests.patch_envs import tiny_env, weights

LEARNERS = [A2C, MAPPO, Independent]


def learnt_share(learner, steps, *, grid=2, batch_size=32, **options):
    env = one_right_operation(grid, batch_size=batch_size, **options)
    agent = learner(env).learn(steps)
    return right_share(env, agent.predict)


@pytest.mark.parametrize("learner", LEARNERS)
def test_it_learns_the_one_right_operation(learner, device):
    assert learnt_share(learner, 0, device=device) < 0.2
    assert learnt_share(learner, 350, device=device) > 0.85


def test_mappo_learns_over_longer_episodes():
    assert learnt_share(MAPPO, 450, episode_length=3) > 0.8


def test_credit_lets_256_patches_learn_sooner_than_16_do_as_a_team():
    assert learnt_share(A2C, 120, grid=4, batch_size=8) < 0.8
    assert learnt_share(A2C, 120, grid=16, batch_size=8, credit="patch") >= 0.8


@pytest.mark.parametrize("learner", [A2C, MAPPO])
def test_a_bound_on_the_divergence_stops_a_collapse(learner):
    def final_entropy(bound):
        env = tiny_env(batch_size=24, epochs=150, reward=lambda feedback: (feedback.applied == 3).float().mean(1))
        return learner(env, max_divergence=bound).learn().metrics()["entropy"]

    assert final_entropy(None) < 0.5
    assert final_entropy(0.3) == pytest.approx(2.71 - 0.3, abs=0.2)


@pytest.mark.parametrize(("reward", "bounded"), [("learnable", True), ("paper", False)])
def test_the_default_reward_brings_its_bound(reward, bounded):
    entropy = MAPPO(tiny_env(reward=reward, epochs=20), learning_rate=0.005).learn().metrics()["entropy"]
    assert (entropy > 2.2) == bounded


def test_advantages_by_hand():
    rewards, values = torch.tensor([1.0, 2.0]), torch.tensor([4.0, 8.0])
    assert advantages(rewards, values, 0.5, 1).tolist() == [1 + 0.5 * 2 - 4, 2 - 8]
    assert advantages(rewards, values, 0.5, 0).tolist() == [1 + 0.5 * 8 - 4, 2 - 8]


def test_clipping_stops_the_gain_and_not_the_loss():
    ratio = torch.tensor([1.5, 1.5, 0.5, 1.1], requires_grad=True)
    clipped_loss(ratio, torch.tensor([1.0, -1.0, -1.0, 1.0]), 0.2).backward()
    assert (4 * ratio.grad).tolist() == [0, 1, 0, -1]


def test_samples_follow_the_policy():
    policy = torch.tensor([0.1, 0.0, 0.6, 0.3])
    actions = sample(policy.log().expand(5000, 4), torch.Generator().manual_seed(0))
    torch.testing.assert_close(actions.bincount() / 5000, policy, atol=0.02, rtol=0)


@pytest.mark.parametrize(("learner", "options"), [(A2C, {}), (Independent, {}), (MAPPO, {"minibatches": 2})])
def test_training_resumes_bit_for_bit_even_within_an_episode(learner, options, tmp_path):
    env, resumed_env = tiny_env(episode_length=3), tiny_env(episode_length=3)
    agent, resumed = learner(env, **options).learn(7), learner(resumed_env, **options)
    save_state(tmp_path / "state", {"env": env.state_dict(), "agent": agent.state_dict()}, kind="test")
    state = load_state(tmp_path / "state", kind="test")
    resumed_env.load_state_dict(state["env"])
    resumed.load_state_dict(state["agent"])
    agent.predict()  # must not disturb it
    assert torch.equal(weights(agent.learn().networks), weights(resumed.learn().networks))
    assert torch.equal(weights(env.model), weights(resumed_env.model))
    assert env.finished


@pytest.mark.parametrize("learner", LEARNERS)
def test_a_loaded_agent_acts_the_same_and_leaves_the_classifier_alone(learner, tmp_path):
    env = tiny_env()
    agent = learner(env, hidden=16).learn(6)
    agent.save(tmp_path / "policy")
    other = tiny_env()
    before = weights(other.model)
    assert torch.equal(weights(learner.load(tmp_path / "policy", other).networks), weights(agent.networks))
    assert torch.equal(weights(other.model), before)
    loaded = learner.load(tmp_path / "policy", env)
    assert torch.equal(loaded.predict(deterministic=True), agent.predict(deterministic=True))


def test_what_does_not_fit_is_named(tmp_path):
    A2C(tiny_env()).save(tmp_path / "policy")
    with pytest.raises(ValueError, match="saved by A2C, not by MAPPO"):
        MAPPO.load(tmp_path / "policy", tiny_env())
    with pytest.raises(ValueError, match="does not fit this env"):
        A2C.load(tmp_path / "policy", tiny_env(features="pixels"))
    with pytest.raises(TypeError, match="clip"):
        A2C(tiny_env(), clip=0.1)
    with pytest.raises(ValueError, match="gamma"):
        MAPPO(tiny_env(), gamma=2)


@pytest.mark.parametrize("options", [{}, {"credit": "patch", "grid": 3}, {"features": "pixels", "reward_mode": "eval"}])
def test_steps_read_nothing_back_from_the_device(options, monkeypatch):
    # A meta tensor has no values, so reading one raises. Only setting up needs help: meta has no generator or Adam.
    generator, adam = torch.Generator, torch.optim.Adam
    with monkeypatch.context() as setting_up:
        setting_up.setattr(Tally, "check", lambda self: None)
        env = tiny_env(model="small", device="meta", **options)
        setting_up.setattr(torch, "Generator", lambda device: generator())
        setting_up.setattr(torch.optim, "Adam", lambda parameters, rate, fused: adam(parameters, rate))
        agent = MAPPO(env)
    agent.learn(2)
    assert env.batched.steps == 2
    assert env.batched.last[2].images.is_meta


@pytest.mark.cuda
@pytest.mark.parametrize("options", [{}, {"credit": "patch", "grid": 3}, {"features": "pixels"}])
@pytest.mark.parametrize("learner", LEARNERS)
def test_steps_on_a_gpu_never_make_the_host_wait(learner, options):
    env = tiny_env(model="small", device="cuda", **options)
    agent = learner(env).learn(3)
    torch.cuda.set_sync_debug_mode("error")
    try:
        agent.learn(5)
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert env.batched.steps == 8
