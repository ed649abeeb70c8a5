import dataclasses
import math
import random
import sys
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
import torch
from torch import nn

from automl_gym import PatchAugEnv
from automl_gym.agents.patch import PatchAugment
from automl_gym.augment import Blend, Source, Warp
from automl_gym.baselines.extras import EXTRAS
from automl_gym.baselines.patch.table import AGENTS, find_agent
from automl_gym.envs.patch_aug import one_right_operation, right_share
from automl_gym.runs import load_state, save_state

OFF_POLICY = ["sb3-dqn", "tianshou-dqn", "vdn", "qmix", "facmac"]
PRESETS = [name for name, path in AGENTS.items() if any(f".{extra}:" in path for extra in EXTRAS.values())]
RELEASED = Path(__file__).parent / "version_1"
IMAGES = np.random.default_rng(0).integers(256, size=(32, 8, 8, 3), dtype=np.uint8)
every_preset = pytest.mark.parametrize("name", PRESETS)


def make_model():
    with torch.random.fork_rng([]):
        torch.manual_seed(0)
        layers = nn.Conv2d(3, 4, 3, padding=1), nn.BatchNorm2d(4), nn.ReLU(), nn.Flatten(), nn.Dropout()
        return nn.Sequential(*layers, nn.Linear(256, 2))


def make(name, seed=0, model=None, settings=None, **options):
    options = getattr(find_agent(name), "game", {}) | {"batch_size": 8, "epochs": 4, "flip": True} | options
    env = PatchAugEnv((IMAGES, np.arange(32) % 2), model=model or make_model(), **options)
    replay = {"replay": 4, "target_interval": 2, "sample": 16} if name in OFF_POLICY else {}
    return env, find_agent(name)(env, seed=seed, hidden=16, **replay | (settings or {}))


def weights(*modules):
    return torch.cat([tensor.flatten().float() for module in modules for tensor in module.state_dict().values()])


def global_state():
    return random.getstate(), np.random.get_state()[1].tolist(), torch.get_rng_state().tolist()  # noqa: NPY002


@pytest.mark.parametrize("name", [name for name in PRESETS if name != "facmac"])
def test_learns_the_toy_task(name, device):
    env = one_right_operation(steps=152, device=device)
    agent = find_agent(name)(env, seed=0)
    assert agent.metrics()["entropy"] == pytest.approx(math.log(15), abs=1e-4)
    agent.learn()
    assert right_share(env, lambda seen: agent.predict(seen, deterministic=True)) > 0.9
    assert agent.metrics()["entropy"] < 2


@pytest.mark.parametrize("name", ["sb3-ppo", "tianshou-ppo", "ippo", "facmac"])
def test_learns_an_operation_and_its_magnitude(name):
    def nearly_black(feedback):
        return -(feedback.augmented_images.float().mean((1, 2, 3)) - 32).abs()

    operations = {"mirror": lambda draws: Warp(xx=-1), "darken": lambda d: Blend(Source.BLACK, keep=1 - d.magnitude)}
    game = {"actions": "continuous", "grid": 1, "features": "none", "observe": ["progress"], "pad": 0, "flip": False}
    env = PatchAugEnv(
        (IMAGES, np.arange(32) % 2),
        model=make_model(),
        operations=operations,
        reward=nearly_black,
        epochs=50,
        **game,
        batch_size=32,
    )
    agent = find_agent(name)(env, seed=0, learning_rate=0.02, entropy_weight=0.1, hidden=16)
    actions = agent.learn().predict(deterministic=True)
    assert (env.batched.actions.operations(actions) == 1).all()
    assert actions[..., -1].mean() == pytest.approx(0.75, abs=0.12)


@every_preset
def test_plays_every_part_of_the_game_and_calls_back_after_each_step(name):
    game = {"whole_image": True, "rounds": 2, "observe": ["confidence"], "credit": "patch"}
    env, agent = make(name, **game | ({} if name == "facmac" else {"actions": "graded"}), settings={"blind": True})
    records = []
    agent.learn(5, callback=lambda record: records.append(record) or len(records) < 3)
    assert [record["step"] for record in records] == [1, 2, 3]
    assert {"loss", "reward", "entropy"} <= records[-1].keys()
    assert agent.predict().shape[:2] == (8, 5)
    assert not agent.view.observe()[0].any()
    assert agent.transform()(env.batched.batch.images).shape == (8, 3, 8, 8)


def test_a_presets_episode_ends_with_its_image():
    _, agent = make("sb3-ppo", episode_length=4, rounds=2, settings={"rollout": 2})
    assert agent.learn(2).algorithm.rollout_buffer.episode_starts[:, 0].tolist() == [1, 0, 1, 0]


@pytest.mark.parametrize(("name", "actions"), [("vdn", "continuous"), ("sb3-dqn", "continuous"), ("facmac", "paper")])
def test_an_agent_refuses_actions_that_it_cannot_take(name, actions):
    with pytest.raises(ValueError, match=f"the env has {actions}"):
        make(name, actions=actions)


@pytest.mark.parametrize("name", sorted(path.stem for path in RELEASED.glob("*.safetensors")))
def test_files_of_version_1_open_and_learn_on(name):
    images, old = IMAGES[:8, ..., :1], load_state(RELEASED / "agents.pt", kind="test")[name]
    env = PatchAugEnv((images, np.arange(8) % 2), batch_size=2, features="pixels", flip=True, device="cpu")
    loaded = find_agent(name).load(RELEASED / f"{name}.safetensors", env)
    resumed = find_agent(name)(env, **dataclasses.asdict(loaded.settings))
    resumed.load_state_dict(old["agent"])
    torch.testing.assert_close(resumed.policy.network(old["rows"]), old["outputs"])
    assert torch.equal(weights(loaded.networks), weights(resumed.networks))
    moments = [state["optimizer"]["state"].values() for state in (old["agent"], resumed.state_dict())]
    before, after = (torch.cat([each["exp_avg"].flatten() for each in state]).sort().values for state in moments)
    assert torch.equal(before, after)
    assert [each["exp_avg"].shape for each in moments[1]] == [p.shape for p in resumed.networks.parameters()][
        : len(moments[1])
    ]
    transform = PatchAugment.load(RELEASED / f"{name}.safetensors")
    assert torch.equal(
        transform.policy.predict(env.batched.observe(alone=loaded.alone)), loaded.predict(deterministic=True)
    )
    assert not torch.equal(weights(resumed.learn(1).networks), weights(loaded.networks))


@pytest.mark.parametrize("name", ["sb3-ppo", "tianshou-dqn", "torchrl-mappo"])
def test_learns_from_rewards_that_are_tiny_and_from_credit_per_patch(name):
    def tiny(feedback):
        return (feedback.clean_loss - feedback.augmented_loss) / 1e4

    env = one_right_operation(steps=64, reward=tiny, credit="patch")
    agent = find_agent(name)(env, seed=0).learn()
    assert right_share(env, lambda seen: agent.predict(seen, deterministic=True)) > 0.9


@pytest.mark.parametrize("name", ["sb3-a2c", "tianshou-ppo", "torchrl-mappo"])
def test_a_bound_on_the_divergence_holds_against_a_clear_reward(name):
    env = one_right_operation(steps=64, credit="patch")
    agent = find_agent(name)(env, seed=0, max_divergence=0.3).learn()
    assert 0.15 < math.log(15) - agent.metrics()["entropy"] < 0.45
    assert right_share(env, lambda seen: agent.predict(seen, deterministic=True)) > 0.6


@every_preset
def test_a_seed_holds_and_is_the_agents_own(name):
    find_agent(name)  # a first import may draw
    before, trained = global_state(), []
    for seed, chunks in [(1, [4]), (1, [1, 3]), (2, [4])]:
        env, agent = make(name, seed)
        for steps in chunks:
            agent.learn(steps).metrics()
            agent.predict()
        trained.append(weights(env.model, agent.networks))
    assert torch.equal(trained[0], trained[1])
    assert not torch.equal(trained[0], trained[2])
    assert global_state() == before


@every_preset
def test_trains_the_callers_model_for_a_budget_in_its_steps(name, device):
    model = make_model().to(device)
    before = weights(model)
    env, agent = make(name, model=model)
    assert agent.learn(3).env.steps == model[1].num_batches_tracked == 3
    assert not torch.equal(weights(model), before)
    assert agent.learn(1000).env.position == 16
    assert env.finished


@every_preset
def test_resumes_bit_for_bit(name, tmp_path):
    options = {
        "episode_length": 3,
        "rounds": 1 + (name in OFF_POLICY),
        "settings": {"rollout": 2} | ({} if name in OFF_POLICY else {"max_divergence": 0.01}),
    }
    (env, agent), (twin_env, twin) = make(name, **options), make(name, **options)
    state = {"agent": agent.learn(10).state_dict(), "env": env.state_dict()}
    agent.learn()
    save_state(tmp_path / "state.pt", state, kind="test")
    state = load_state(tmp_path / "state.pt", kind="test")
    twin_env.load_state_dict(state["env"])
    twin.load_state_dict(state["agent"])
    twin.learn()
    assert torch.equal(weights(env.model, agent.networks), weights(twin_env.model, twin.networks))


@every_preset
def test_saving_and_loading_keep_the_policy_and_leave_the_training_alone(name, tmp_path, device):
    env, agent = make(name, device=device)
    agent.learn(4).save(tmp_path / "policy.safetensors")
    before = weights(env.model)
    loaded = type(agent).load(tmp_path / "policy.safetensors", env)
    assert torch.equal(weights(loaded.networks), weights(agent.networks))
    chosen = agent.predict(deterministic=True)
    assert torch.equal(loaded.predict(deterministic=True), chosen)
    assert torch.equal(weights(env.model), before)
    assert env.batched.position == 4

    # The transform's policy is the one that the library trained, with no library needed.
    policy = PatchAugment.load(tmp_path / "policy.safetensors", module=make_model()).to(device).policy
    assert torch.equal(policy.predict(env.batched.observe(alone=agent.alone)), chosen)
    if name not in ("vdn", "qmix", "facmac"):  # which call the policy's network themselves
        assert torch.equal(library_choice(name, agent), chosen)


def library_choice(name, agent):
    if name in ("torchrl-mappo", "ippo"):
        return agent.actor(agent.adapter.reset())["agents", "logits"].argmax(2)
    if name.startswith("sb3"):
        actions = agent.algorithm.predict(agent.adapter.reset(), deterministic=True)[0]
    else:
        from tianshou.data import Batch

        actions = agent.algorithm.policy(Batch(obs=agent.adapter.reset()[0], info=Batch())).logits.argmax(1)
    return torch.as_tensor(actions, device=agent.env.device).view(8, 4)


def test_a_policy_is_refused_by_another_agent_or_env(tmp_path):
    env, agent = make("sb3-ppo")
    agent.save(tmp_path / "policy")
    with pytest.raises(ValueError, match="was saved by"):
        find_agent("tianshou-ppo").load(tmp_path / "policy", env)
    with pytest.raises(ValueError, match="does not fit"):
        type(agent).load(tmp_path / "policy", one_right_operation())


@pytest.mark.parametrize("name", ["sb3-dqn", "tianshou-dqn", "vdn"])
def test_each_patch_explores_on_its_own(name):
    env = one_right_operation(steps=8)
    agent = find_agent(name)(env, seed=0, learning_rate=0, exploration=0, final_epsilon=0.5).learn(1)
    for _ in range(4):
        agent.learn(1)
        assert 0.35 < (env.batched.last[1] != 0).float().mean() < 0.6  # the untrained network's best is the first


@pytest.mark.parametrize(
    ("name", "option"), [("sb3-ppo", "rollout"), ("tianshou-dqn", "replay"), ("torchrl-mappo", "rollout")]
)
def test_an_oversized_rollout_is_refused_before_it_is_allocated(name, option):
    env, build = one_right_operation(), find_agent(name)
    tracemalloc.start()
    try:
        with pytest.raises(MemoryError, match="of 256 agents takes about"):
            build(env, **{option: 10**9})
        assert tracemalloc.get_traced_memory()[1] < 2**24
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    "settings",
    [{"rollout": 0}, {"rollout": 1.5}, {"gamma": 2}, {"clip": math.nan}, {"clip": "a"}, {"max_divergence": 0}],
)
def test_bad_settings_are_named(settings):
    with pytest.raises(ValueError, match=next(iter(settings))):
        make("sb3-ppo", settings=settings)
    with pytest.raises(TypeError, match="n_steps"):
        make("sb3-ppo", settings={"n_steps": 2})


@pytest.mark.parametrize(("extra", "library"), [("sb3", "stable_baselines3"), ("tianshou",) * 2, ("torchrl",) * 2])
def test_a_missing_library_gets_its_install_command(extra, library, monkeypatch):
    for module in list(sys.modules):
        if module.startswith(f"automl_gym.baselines.patch.{extra}"):
            monkeypatch.delitem(sys.modules, module)
        elif module.startswith(f"{library}."):
            monkeypatch.setitem(sys.modules, module, None)
    monkeypatch.setitem(sys.modules, library, None)
    with pytest.raises(ModuleNotFoundError, match=rf'pip install "\.\[{extra}\]"'):
        find_agent(next(name for name in PRESETS if name.startswith(extra)))
