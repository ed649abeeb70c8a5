from dataclasses import replace

import numpy as np
import pytest
import torch

from automl_gym import PatchAugEnv, tasks
from automl_gym.agents.patch import Auto, PatchAugment, auto, shortcuts
from automl_gym.agents.patch.evidence import held_out_accuracy
from automl_gym.agents.patch.safe_policy import SAFE_OPERATIONS
from automl_gym.augment import OPS
from automl_gym.baselines.patch.fixed import NoAugmentation
from automl_gym.data import load_data
from automl_gym.runs import load_state, save_state, seeded
from automl_gym.tasks.puzzles import HUES
from automl_gym.tasks.task import tiny_network
from tests.patch_envs import tiny_data, tiny_env, weights


def env_on(data, **options):
    with seeded(0):
        settings = {"model": tiny_network(), "batch_size": 64, "epochs": 16, "pad": 0, "flip": False}
        return PatchAugEnv(data, **Auto.game | settings | options)


def env_of(task, **options):
    """A task's pictures, in auto's own game."""
    return env_on(tasks.TASKS[task].puzzle().data, **options)


@pytest.fixture(scope="module")
def on_tags():
    return Auto(env_of("tag-v0", grid=3), trials=0.12).learn()


def test_it_finds_a_shortcut_and_covers_it(on_tags):
    plain = NoAugmentation(env_of("tag-v0")).learn()
    assert on_tags.env.evaluate()["accuracy"] > plain.env.evaluate()["accuracy"] + 0.3
    has_tag = tasks.TASKS["tag-v0"].puzzle().answers[on_tags.env.rows, 0] > 0
    covered = on_tags.predict()[:, :9] > 0
    assert covered[has_tag].float().mean() > 2 * covered[~has_tag].float().mean()


def test_what_it_found_is_in_its_file(on_tags, tmp_path):
    on_tags.save(tmp_path / "policy")
    loaded = Auto.load(tmp_path / "policy", on_tags.env)
    assert torch.equal(loaded.predict(deterministic=True), on_tags.predict(deterministic=True))
    assert loaded.metrics()["covers"] == 1
    transform = PatchAugment.load(tmp_path / "policy")
    seen = on_tags.env.observe()
    assert torch.equal(transform.policy.predict(seen), on_tags.predict(deterministic=True))
    assert torch.equal(transform(*on_tags.env.batch[:2])[1], on_tags.env.batch.labels)


def misleading_colours(labels, honest):
    draws = np.random.default_rng(len(labels))
    hues = np.where(draws.random(len(labels)) < honest, labels, draws.integers(10, size=len(labels)))
    return (255 * HUES[hues])[:, None, None]


def striped(images, labels, honest):
    images[:, 15:17] = misleading_colours(labels, honest)
    return images, labels


def tinted(images, labels, honest):
    return (0.7 * images + 0.3 * misleading_colours(labels, honest)).astype(np.uint8), labels


def digits_with(shortcut, **options):
    digits = tasks.TASKS["negative-v0"].puzzle().data.train
    images, labels = digits.take(range(len(digits))).permute(0, 2, 3, 1).numpy().copy(), digits.labels.numpy()
    parts = ((slice(700), 0.95), (slice(700, 850), 0), (slice(850, None), 0))
    train, held_out, test = (shortcut(images[rows], labels[rows], honest) for rows, honest in parts)
    return load_data(train, test, held_out=held_out, **options)


@pytest.mark.parametrize(("shortcut", "cure"), [(striped, "swap"), (tinted, "recolour")])
def test_it_undoes_a_shortcut_that_spans_several_patches(shortcut, cure):
    data = digits_with(shortcut)
    agent, plain = Auto(env_on(data, grid=3), trials=0.12).learn(), NoAugmentation(env_on(data)).learn()
    assert agent.env.evaluate()["accuracy"] > plain.env.evaluate()["accuracy"] + 0.45
    assert (agent.env.actions.operations(agent.predict()) == agent.env.ops.index(cure)).any(1).float().mean() > 0.9


def test_held_out_pictures_are_trained_on_uncovered():
    agent = Auto(env_on(digits_with(striped, train_on_held_out=True), grid=3), trials=0.12).learn(60)
    held_out = agent.env.rows >= 700
    covered = (agent.learn(1).env.last.actions[:, :9] > 0).any(1)
    assert held_out.any()
    assert not covered[held_out].any()
    assert covered[~held_out].float().mean() > 0.9


def test_covering_spares_the_object(monkeypatch):
    env = NoAugmentation(env_on(digits_with(lambda images, labels, honest: (images, labels)), grid=3)).learn(60).env

    def covered_share():
        policy = shortcuts.learn_to_cover(env, Auto(env).policy, env.actions.encode("swap", 2), seed=0)
        return (policy.predict(env.observe())[:, :9] > 0).float().mean() if policy else None

    assert covered_share() < 0.02
    monkeypatch.setattr(shortcuts, "CAUTIONS", (0.0,))
    assert covered_share() is None


def test_colours_that_are_real_evidence_are_kept_whatever_the_reward_says(monkeypatch):
    monkeypatch.setattr(auto, "proves_itself", lambda *_: True)
    data = digits_with(lambda images, labels, honest: tinted(images, labels, 1))
    agent = Auto(env_on(data, grid=3), trials=0.12).learn(60)
    assert agent.env.ops.index("recolour") not in agent.env.actions.operations(agent.predict())


@pytest.mark.parametrize(("held_out", "looks"), [(None, 0), (tiny_data(12), 2)])
def test_it_looks_for_a_shortcut_only_with_pictures_from_elsewhere(held_out, looks, monkeypatch):
    made = []
    for look in ("learn_to_cover", "best_harmless"):
        monkeypatch.setattr(auto, look, lambda *arguments: made.append(arguments))
    Auto(tiny_env(held_out=held_out, allow_overlap=True, **Auto.game | {"reward": paying_nothing})).learn()
    assert len(made) == looks


def paid_for(operation, amount):
    def reward(feedback):
        noise = np.random.default_rng(feedback.seed).normal(size=len(feedback.images))
        return torch.from_numpy(noise) + amount * (feedback.applied[:, -1] == operation)

    env = tiny_env(data=tiny_data(96), batch_size=96, epochs=40, **Auto.game | {"reward": reward})
    chances = Auto(env, trials=0.3, search=0.5).learn(21).policy.prior.exp()
    assert chances[:-1, 0].min() > 0.999  # patches are left alone
    return dict(zip(env.ops, chances[-1, 1:].view(-1, 3).sum(1).tolist(), strict=True))


def test_it_moves_only_on_evidence():
    safe = {op: 0.75 / 4 * (op in SAFE_OPERATIONS) for op in Auto.game["operations"]}
    assert paid_for(3, 0) == pytest.approx(safe, abs=1e-4)
    assert paid_for(3, 1) == pytest.approx({op: share / 2 for op, share in safe.items()} | {"invert": 0.5}, abs=1e-4)
    assert paid_for(9, -2) == pytest.approx(safe | {"brightness": 0}, abs=1e-4)
    assert paid_for(15, 1) == pytest.approx(safe, abs=1e-4)  # swapping whole images would only make labels wrong


def test_tones_are_left_alone_where_they_are_the_evidence():
    images, labels = tiny_data()
    dimmed_by_class = images // (1 + labels[:, None, None, None]).astype(np.uint8)
    assert Auto(tiny_env(data=(dimmed_by_class, labels), **Auto.game)).policy.prior.exp()[:, 0].min() > 0.999


@pytest.mark.parametrize("stop", [4, 6, 9])
def test_it_resumes_bit_for_bit(stop, tmp_path):
    envs = [tiny_env(**Auto.game) for _ in range(2)]
    agent, resumed = (Auto(env, trials=0.2) for env in envs)
    agent.learn(stop)
    save_state(tmp_path / "state", {"env": envs[0].state_dict(), "agent": agent.state_dict()}, kind="test")
    state = load_state(tmp_path / "state", kind="test")
    envs[1].load_state_dict(state["env"])
    resumed.load_state_dict(state["agent"])
    assert agent.learn().metrics() == resumed.learn().metrics()
    assert torch.equal(*(weights(env.model) for env in envs))


def test_it_says_which_game_it_needs():
    with pytest.raises(ValueError, match=r"PatchAugEnv\(data, \*\*Auto.game\)"):
        Auto(tiny_env())


def test_the_default_transform_hides_nothing_and_mixes_no_labels():
    images, labels = torch.from_numpy(tiny_data()[0]).permute(0, 3, 1, 2), torch.eye(3)[tiny_data()[1]]
    transform = PatchAugment(seed=0)
    changed, same_labels = transform(images, labels)
    assert (transform.game.grid, transform.game.operations) == ((1, 1), SAFE_OPERATIONS)
    assert torch.equal(same_labels, labels)
    assert not torch.equal(changed, images)


def settled_chances(monkeypatch, data, accuracy, epochs, pretrained=False, surviving=1):
    def scripted_accuracy(env, actions=None):
        if actions is None:
            return torch.tensor(accuracy)
        assert {env.ops[op] for op in env.actions.operations(actions[:, -1])} == set(auto.COVERS)
        return torch.tensor(surviving * accuracy)

    env = tiny_env(data=data, batch_size=16, epochs=epochs, **Auto.game | {"reward": paying_nothing}).batched
    env.settings = replace(env.settings, pretrained=pretrained)
    monkeypatch.setattr(auto, "held_out_accuracy", scripted_accuracy)
    chances = Auto(env, trials=0.001, search=0.02).learn(42).policy.prior.exp()
    assert chances[:-1, 0].min() > 0.999
    shares = dict(zip(env.ops, chances[-1, 1:].view(-1, 3).sum(1).tolist(), strict=True))
    return {op: share for op, share in shares.items() if share > 1e-4}


@pytest.mark.parametrize(
    ("epochs", "pretrained", "accuracy", "overfits"),
    [
        *((512, False, 0.6, True), (512, False, 0.85, False), (500, False, 0.6, False)),
        *((10, True, 0.85, True), (10, True, 0.95, False), (9, True, 0.6, False)),
    ],
)
def test_every_operation_is_for_long_runs_that_generalise_badly(epochs, pretrained, accuracy, overfits, monkeypatch):
    expected = dict.fromkeys(OPS, 1 / 15) if overfits else dict.fromkeys(SAFE_OPERATIONS, 0.75 / 4)
    assert settled_chances(monkeypatch, tiny_data(64), accuracy, epochs, pretrained) == pytest.approx(expected)


@pytest.mark.parametrize(("surviving", "operations"), [(0.55, OPS), (0.45, SAFE_OPERATIONS)])
def test_a_long_run_stays_safe_where_covers_hide_the_class(surviving, operations, monkeypatch):
    assert set(settled_chances(monkeypatch, tiny_data(64), 0.6, 512, surviving=surviving)) == set(operations)


def test_an_operation_that_helps_is_preferred_to_every_operation(monkeypatch):
    monkeypatch.setattr(Auto, "_needs_harder_images", lambda self: True)
    assert paid_for(3, 0)["cutmix"] == pytest.approx(1 / 15)
    assert paid_for(3, 1)["cutmix"] < 1e-4


def test_a_long_run_too_keeps_tones_that_are_the_evidence(monkeypatch):
    images, labels = tiny_data(64)
    dimmed_by_class = images // (1 + labels[:, None, None, None]).astype(np.uint8)
    shapes_only = ("shear", "translate", "rotate", "erase", "cutout", "mixup", "cutmix")
    chances = settled_chances(monkeypatch, (dimmed_by_class, labels), 0.6, 512)
    assert chances == pytest.approx(dict.fromkeys(shapes_only, 1 / 7))


def test_held_out_accuracy_does_not_depend_on_running_statistics():
    env = NoAugmentation(env_of("negative-v0", epochs=4)).learn().env
    before = held_out_accuracy(env)
    env.model[1].running_mean += 10
    assert held_out_accuracy(env) == before > 0.3 > env.evaluate(env.held_out)["accuracy"]


def test_held_out_accuracy_is_that_of_the_pictures_after_the_actions():
    env = NoAugmentation(PatchAugEnv("digits", per_class=30, epochs=20, **Auto.game)).learn(20).env
    actions = torch.zeros(env.batch_size, env.team_size, dtype=torch.int64)
    plain = held_out_accuracy(env)
    assert held_out_accuracy(env, actions) == plain
    assert held_out_accuracy(env, actions + env.actions.encode("cutmix", 2)) < plain - 0.2


def paying_nothing(feedback):
    return torch.zeros(len(feedback.images))
