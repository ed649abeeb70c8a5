import pytest
import torch

from automl_gym.agents.patch import A2C, MAPPO, Independent
from automl_gym.agents.patch.distributions import Choice, ChoiceWithMagnitude
from automl_gym.agents.patch.mappo import advantages, normalised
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
    entropy = MAPPO(tiny_env(reward=reward, epochs=40), learning_rate=0.01).learn().metrics()["entropy"]
    assert (entropy > 2.2) == bounded


def test_advantages_by_hand():
    reward, values = torch.tensor(2.0), torch.tensor([4.0, 8.0])
    assert advantages(reward, values, 0.5, 1).tolist() == [0.5 * 2 - 4, 2 - 8]
    assert advantages(reward, values, 0.5, 0).tolist() == [0.5 * 8 - 4, 2 - 8]


def first_update(env, steps=1):
    """The experience and the advantages that MAPPO is about to learn from."""
    agent, given = MAPPO(env), []
    agent._update = lambda *arguments: given.append(arguments)
    agent.learn(steps)
    return given[-1]


def test_no_return_runs_on_into_another_image():
    env = tiny_env(episode_length=2, reward=lambda feedback: torch.arange(4.0) * feedback.step)
    _, advantage = first_update(env, 2)
    assert advantage[:4].std() == 0 < advantage[4:].std()


def test_a_reward_that_the_batch_shares_is_not_centred_away():
    _, advantage = first_update(tiny_env(reward=lambda feedback: torch.full((4,), float(feedback.step))), 2)
    assert (normalised(advantage) > 0.5).all()


def test_choices_that_were_never_applied_teach_nothing():
    env = tiny_env(probability=0, reward=lambda feedback: feedback.actions.float().mean(1))
    assert not MAPPO(env, entropy_weight=0, barrier_weight=0).learn(5).policy.network.head[-1].weight.any()


def test_a_reward_for_the_first_round_reaches_it_through_the_last():
    def inverted_once(feedback):
        return (feedback.augmented_images == 255 - feedback.images).float().mean((1, 2, 3))

    options = {"grid": 1, "rounds": 2, "actions": "graded", "operations": ["invert", "cutout"], "features": "pixels"}
    agent, log = MAPPO(tiny_env(reward=inverted_once, batch_size=24, epochs=150, **options), learning_rate=0.01), []
    agent.learn(callback=log.append)
    assert log[0]["reward"] < 0.6 < 0.85 < log[-1]["reward"]


def test_it_learns_a_continuous_magnitude():
    options = {"grid": 1, "actions": "continuous", "operations": ["rotate"], "features": "pixels", "batch_size": 24}
    env = tiny_env(reward=lambda each: each.actions[..., 1] - (each.actions[..., 2] - 0.8).abs(), epochs=80, **options)
    actions = MAPPO(env, learning_rate=0.01).learn().predict(deterministic=True)
    assert actions[..., 2].mean().item() == pytest.approx(0.8, abs=0.1)


def test_a_magnitudes_density_is_kumaraswamys():
    spec = tiny_env(actions="continuous", operations=["rotate"]).batched.actions
    choice = ChoiceWithMagnitude(torch.tensor([[-99.0, 0, 0, 2, 0, -1]]), spec)
    expected = torch.distributions.Kumaraswamy(*(each[:, 1] for each in choice.shapes))
    actions = choice.sample(torch.Generator().manual_seed(0))
    torch.testing.assert_close(choice.log_probability(actions), expected.log_prob(actions[:, 2]))


def test_a_callback_gets_the_losses_and_can_stop_the_training():
    env, log = tiny_env(), []
    MAPPO(env, learning_rate=0.1).learn(callback=lambda record: log.append(record) or record["step"] < 3)
    assert [record["step"] for record in log] == [1, 2, 3]
    assert {"loss", "reward", "entropy", "actor_loss", "critic_loss", "explained_variance"} < log[-1].keys()
    assert log[-1]["approx_kl"] > 0
    assert 0 < log[-1]["clip_fraction"] <= 1


def test_a_callers_autocast_changes_nothing():
    plain, inside = MAPPO(tiny_env()).learn(4), MAPPO(tiny_env())
    with torch.autocast("cpu"):
        inside.learn(4)
    assert torch.equal(weights(inside.networks), weights(plain.networks))
    assert torch.equal(weights(inside.env.model), weights(plain.env.model))


def test_a_blind_agent_acts_alike_on_every_patch():
    agent = MAPPO(tiny_env(), blind=True).learn(8)
    assert len(agent.predict(deterministic=True).unique()) == 1


def test_clipping_stops_the_gain_and_not_the_loss():
    ratio = torch.tensor([1.5, 1.5, 0.5, 1.1], requires_grad=True)
    MAPPO(tiny_env()).actor_loss(ratio.log(), torch.tensor([1.0, -1.0, -1.0, 1.0])).sum().backward()
    assert ratio.grad.tolist() == pytest.approx([0, 1, 0, -1])


def test_samples_follow_the_policy():
    policy = torch.tensor([0.1, 0.0, 0.6, 0.3])
    actions = Choice(policy.log().expand(5000, 4)).sample(torch.Generator().manual_seed(0))
    torch.testing.assert_close(actions.bincount() / 5000, policy, atol=0.02, rtol=0)


@pytest.mark.parametrize(
    ("learner", "options"), [(A2C, {}), (Independent, {}), (MAPPO, {"minibatches": 2, "optimizer": "sgd"})]
)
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
    with pytest.raises(ValueError, match="hidden must be a whole number from 1 to 4096"):
        MAPPO(tiny_env(), hidden=1_000_000)


@pytest.mark.parametrize("options", [{}, {"credit": "patch", "grid": 3}, {"features": "pixels", "reward_mode": "eval"}])
def test_steps_read_nothing_back_from_the_device(options, monkeypatch):
    # A meta tensor has no values, so reading one raises. Only setting up needs help: meta has no generator or Adam.
    generator, adam = torch.Generator, torch.optim.Adam
    with monkeypatch.context() as setting_up:
        setting_up.setattr(Tally, "check", lambda self, finished=False: None)
        env = tiny_env(model="small", device="meta", flip=True, **options)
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
