import pickle

import pytest
import torch
from torch.utils.data import DataLoader, default_collate

from automl_gym.agents.patch import A2C, Independent, PatchAugment
from automl_gym.augment import OPERATIONS
from automl_gym.runs import seeded
from tests.patch_envs import tiny_data, tiny_env, tiny_model, weights

IMAGES, LABELS = torch.from_numpy(tiny_data()[0]).permute(0, 3, 1, 2), torch.from_numpy(tiny_data()[1])


def test_random_patches_draw_anew_and_continue_from_a_file(tmp_path):
    transform = PatchAugment(grid=(2, 3), classes=3, seed=0)
    images, labels = transform(IMAGES, LABELS)
    assert (images.shape, labels.shape) == (IMAGES.shape, (24, 3))
    assert torch.equal(labels.argmax(1), LABELS)
    assert (labels.amax(1) < 1).any()
    transform.save(tmp_path / "transform")
    copies = [PatchAugment.load(tmp_path / "transform"), pickle.loads(pickle.dumps(transform))]
    second = transform(IMAGES, LABELS)[0]
    assert not torch.equal(second, images)
    assert all(torch.equal(copy(IMAGES, LABELS)[0], second) for copy in copies)


@pytest.mark.parametrize("seed", [None, 0])
def test_workers_and_epochs_do_not_repeat_their_draws(seed):
    transform = PatchAugment(classes=3, probability=1, seed=seed)
    options = {"num_workers": 2, "multiprocessing_context": "fork", "generator": torch.Generator().manual_seed(0)}
    loader = DataLoader([(IMAGES[0], 0)] * 8, 4, collate_fn=lambda items: transform(*default_collate(items)), **options)
    assert len({images.numpy().tobytes() for _ in range(2) for images, _ in loader}) == 4


@pytest.mark.parametrize(("learner", "model"), [(A2C, "small"), (A2C, "own"), (Independent, "own")])
def test_a_trained_policy_keeps_its_choices_without_the_env(learner, model, tmp_path):
    env = tiny_env(
        model=tiny_model() if model == "own" else model,
        reward=lambda feedback: (feedback.applied == 3).float().mean(1),
        probability=1,
        batch_size=24,
        epochs=80,
    )
    agent = learner(env, learning_rate=0.01).learn()
    agent.save(tmp_path / "policy")
    module = tiny_model() if (learner, model) == (A2C, "own") else None
    if module is not None:
        with pytest.raises(ValueError, match="pass one of its class as `module`"):
            PatchAugment.load(tmp_path / "policy")
    transform = PatchAugment.load(tmp_path / "policy", module=module)
    assert (transform(IMAGES, LABELS)[0] == 255 - IMAGES).float().mean() > 0.9
    assert torch.equal(weights(transform), weights(agent.transform()))
    assert module is None or torch.equal(weights(module), weights(tiny_model()))


def test_own_operations_must_be_given_again(tmp_path):
    operations = {"negative": OPERATIONS["invert"]}
    PatchAugment(classes=3, probability=1, operations=operations).save(tmp_path / "transform")
    with pytest.raises(ValueError, match=r"needs the operations.*negative"):
        PatchAugment.load(tmp_path / "transform")
    assert torch.equal(
        PatchAugment.load(tmp_path / "transform", operations=operations)(IMAGES, LABELS)[0], 255 - IMAGES
    )


def test_bad_batches_are_named():
    with pytest.raises(ValueError, match="classes="):
        PatchAugment()(IMAGES, LABELS)
    with pytest.raises(ValueError, match="labels must be from 0 to 1"):
        PatchAugment(classes=2)(IMAGES, LABELS)
    with pytest.raises(TypeError, match="normalise after"):
        PatchAugment(classes=3)(IMAGES / 255, LABELS)


def test_a_seed_repeats_in_workers_and_without_one_torchs_decides():
    def two_epochs(seed):
        transform = PatchAugment(classes=3, probability=1, seed=seed)
        options = {"num_workers": 2, "multiprocessing_context": "fork"}
        loader = DataLoader(
            [(IMAGES[0], 0)] * 8, 4, collate_fn=lambda items: transform(*default_collate(items)), **options
        )
        return torch.cat([images for _ in range(2) for images, _ in loader])

    assert torch.equal(two_epochs(3), two_epochs(3))
    with seeded(1):
        first = PatchAugment(probability=1)(IMAGES)
    for seed in (1, 2):
        with seeded(seed):
            assert torch.equal(PatchAugment(probability=1)(IMAGES), first) == (seed == 1)


def test_a_policy_works_on_other_classes_or_without_labels(tmp_path):
    A2C(tiny_env(model="small", observe=("saliency", "confidence"))).learn(2).save(tmp_path / "policy")
    transform = PatchAugment.load(tmp_path / "policy", classes=30)
    assert transform(IMAGES, torch.arange(24))[1].shape == (24, 30)
    assert transform(IMAGES).shape == IMAGES.shape


@pytest.mark.parametrize("actions", ["paper", "graded", "continuous"])
def test_every_part_of_the_game_is_saved(actions, tmp_path):
    def brightness(scene):
        return scene.images.float().mean((1, 2, 3))

    def darken(patches):
        return patches // 2

    own = {"observe": ["coin", brightness, "position"], "operations": ["invert", darken]}
    agent = A2C(tiny_env(actions=actions, whole_image=True, rounds=2, features="pixels", **own)).learn(3)
    agent.save(tmp_path / "policy")
    with pytest.raises(ValueError, match="own observations as `observe`, in order: brightness"):
        PatchAugment.load(tmp_path / "policy", operations=own["operations"])
    outputs = []
    for transform in (agent.transform(), PatchAugment.load(tmp_path / "policy", **own)):
        with seeded(0):
            outputs.append(transform(IMAGES, LABELS)[0])
    assert torch.equal(*outputs)
    assert not torch.equal(outputs[0], IMAGES)
