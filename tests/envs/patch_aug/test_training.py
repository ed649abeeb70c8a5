import copy
import inspect
import subprocess
import sys

import numpy as np
import pytest
import torch
from torch import nn

from automl_gym import PatchAugEnv
from automl_gym.augment import Augmented
from automl_gym.data import load_data
from automl_gym.envs.patch_aug import Classifier, EnvSettings
from automl_gym.envs.patch_aug.batches import crop_and_flip
from automl_gym.models.muon import Muon
from automl_gym.runs import load_state, save_state
from tests.patch_envs import some_actions, take_steps, tiny_data, tiny_env, tiny_model, weights

POOLED = (nn.AdaptiveAvgPool2d(1), nn.Flatten())


def trained_model():
    model = tiny_model()
    model(torch.ones(2, 3, 8, 8))
    return model


def test_a_step_is_one_step_of_the_callers_optimiser_on_the_callers_model():
    model = tiny_model()
    model[3].p = 0
    twin = copy.deepcopy(model)
    env = tiny_env(model=model, optimizer=torch.optim.SGD(model.parameters(), 0.5))
    train, augmented = env.batched.data.train, env.batched.augment(some_actions(env))
    inputs = (augmented.images / 255 - train.mean[:, None, None]) / train.std[:, None, None]
    nn.functional.cross_entropy(twin(inputs), augmented.labels).backward()
    torch.optim.SGD(twin.parameters(), 0.5).step()
    env.batched.observe()
    take_steps(env, 1)
    assert env.model is model
    torch.testing.assert_close(weights(model), weights(twin))  # BatchNorm's statistics included
    assert not any(layer._forward_hooks for layer in model.modules())


def test_the_callers_schedule_and_loss_are_used():
    env = tiny_env(
        optimizer=lambda parameters: torch.optim.Adam(parameters, 1.0),
        scheduler=lambda optimizer, steps: torch.optim.lr_scheduler.LinearLR(optimizer, 1, 0, steps),
        loss=lambda logits, labels: 0 * logits.sum(1) + 7,
    )
    take_steps(env, 6)
    assert env.batched.target.optimizer.param_groups[0]["lr"] == pytest.approx(1 - 6 / 24)
    assert env.evaluate()["loss"] == 7


@pytest.mark.parametrize(
    ("options", "kind", "rate"),
    [
        ({}, Muon, 0.24),
        ({"data": tiny_data(16), "batch_size": 16, "epochs": 4096}, Muon, 0.12),
        ({"model": trained_model()}, torch.optim.SGD, 0.1),
        ({"model": nn.Sequential(nn.Conv2d(3, 4, 1), *POOLED)}, torch.optim.SGD, 0.1),
        ({"pretrained": True}, torch.optim.AdamW, 1e-3),
        ({"pretrained": True, "model": nn.Sequential(nn.Conv2d(3, 4, 1), *POOLED)}, torch.optim.AdamW, 1e-4),
        ({"pretrained": True, "optimizer": "sgd", "learning_rate": 0.02}, torch.optim.SGD, 0.02),
    ],
)
def test_the_optimiser_and_its_rate_suit_the_model(options, kind, rate, device):
    env = tiny_env(device=device, **options)
    before = env.model[0].weight.clone()
    take_steps(env, 2)
    optimizer = env.batched.target.optimizer
    assert (type(optimizer), optimizer.defaults["lr"]) == (kind, rate)
    assert not torch.equal(env.model[0].weight, before)


def test_every_image_is_seen_once_an_epoch_though_the_batch_does_not_divide_them():
    images = np.arange(10, dtype=np.uint8).reshape(10, 1, 1, 1) * np.ones((1, 4, 4, 3), np.uint8)
    env, seen = tiny_env(data=(images, np.arange(10) % 3), test_data=None, pad=0, epochs=6, balance=False), []
    while not env.finished:
        seen += env.batched.batch.images[:, 0, 0, 0].tolist()
        take_steps(env, 1)
    epochs = np.reshape(seen, (6, 10))
    assert (np.sort(epochs) == np.arange(10)).all()
    assert len(np.unique(epochs, axis=0)) == 6


@pytest.mark.parametrize("mode", ["constant", "reflect"])
def test_crops_are_windows_of_the_padded_or_mirrored_image(mode):
    images = torch.from_numpy(tiny_data(2, 5, 7)[0]).permute(0, 3, 1, 2)
    crops = crop_and_flip(images, 2, *torch.tensor([[0, 3], [4, 1], [0, 1]]), reflect=mode == "reflect")
    padded = nn.functional.pad(images, (2, 2, 2, 2), mode)
    assert torch.equal(crops, torch.stack([padded[0, :, :5, 4:], padded[1].flip(2)[:, 3:8, 1:8]]))


def test_looking_changes_nothing(device):
    plain, watched = tiny_env(device=device), tiny_env(device=device)
    global_state = torch.get_rng_state()
    for _ in range(3):
        watched.reset(seed=5)
        watched.evaluate()
        with watched.frozen():
            first = watched.batched.batch.images
            take_steps(watched, 2)
            assert not torch.equal(watched.batched.batch.images, first)
        torch.testing.assert_close(take_steps(watched, 1), take_steps(plain, 1))
    torch.testing.assert_close(weights(watched.model), weights(plain.model))
    assert torch.equal(global_state, torch.get_rng_state())


def test_past_its_budget_the_env_stays_frozen():
    env = tiny_env(epochs=1, episode_length=4)
    ends = [env.batched.step(some_actions(env)).terminated for _ in range(6)]
    assert (ends, env.finished) == ([False, False, False, True, False, True], True)
    before = weights(env.model)
    assert take_steps(env, 3).abs().sum() > 0
    assert torch.equal(weights(env.model), before)


def test_a_saved_state_a_fork_and_a_restart_each_repeat_the_training(tmp_path):
    env = tiny_env()
    beginning = take_steps(env, 5)
    save_state(tmp_path / "state", env.state_dict(), kind="test")
    fork, loaded = env.fork(), tiny_env(seed=9)
    loaded.load_state_dict(load_state(tmp_path / "state", kind="test"))
    rest = take_steps(env, 8)
    for other in (fork, loaded):
        assert torch.equal(take_steps(other, 8), rest)
        assert torch.equal(weights(other.model), weights(env.model))
    assert fork.model is not env.model
    for _ in range(2):
        env.restart()
        assert torch.equal(take_steps(env, 5), beginning)
    env.restart(seed=1)
    assert not torch.equal(take_steps(env, 5), beginning)


def test_a_seed_gives_the_same_run_in_another_process():
    program = (
        "import torch; torch.set_num_threads(1)\n"
        "from automl_gym.agents.patch import MAPPO\n"
        "from tests.patch_envs import tiny_env, weights\n"
        "env = tiny_env(model='small', seed={0}); MAPPO(env, seed={0}).learn(5)\n"
        "result = weights(env.model).double().square().sum().item()\n"
    )
    here, other = {}, {}
    exec(program.format(3), here)
    exec(program.format(4), other)
    there = subprocess.check_output([sys.executable, "-c", program.format(3) + "print(result)"])
    assert float(there) == here["result"] != other["result"]


def test_a_streamed_set_trains_like_one_in_memory():
    dataset = [(torch.from_numpy(image).permute(2, 0, 1), label) for image, label in zip(*tiny_data(), strict=True)]
    held, streamed = (tiny_env(data=load_data(dataset, memory=memory), test_data=None) for memory in (10**6, 0))
    assert type(held.batched.data.train) is not type(streamed.batched.data.train)
    assert torch.equal(take_steps(held, 8), take_steps(streamed, 8))


def test_layers_that_the_caller_froze_stay_frozen():
    env = tiny_env()
    env.model[1].eval()
    env.evaluate()
    take_steps(env, 2)
    assert env.model[1].num_batches_tracked == 0


def test_a_model_that_needs_channels_first_works():
    class Classic(nn.Module):
        def __init__(self):
            super().__init__()
            self.conv, self.out = nn.Conv2d(3, 2, 3), nn.Linear(72, 3)

        def forward(self, images):
            return self.out(self.conv(images).view(len(images), -1))

    assert take_steps(tiny_env(model=Classic()), 2).isfinite().all()


@pytest.mark.parametrize("magnitude", [0.6, (0.6, 0.6), [0.6, 0.6]])
def test_the_linear_schedule_raises_the_magnitude(magnitude):
    seen = []

    def note(patches, magnitude):
        seen.append(magnitude.mean().item())
        return patches

    take_steps(tiny_env(magnitude=magnitude, magnitude_schedule="linear", operations=[note], probability=1), 12)
    assert seen[-1] == pytest.approx(0.3)


def test_a_nan_loss_stops_before_it_reaches_the_weights():
    env = tiny_env(loss=lambda logits, labels: logits.sum(1) * torch.nan)
    before = env.model[0].weight.clone()
    with pytest.raises(FloatingPointError, match="diverged"):
        take_steps(env, 1)
    assert torch.equal(env.model[0].weight, before)


@pytest.mark.parametrize("optimizer", ["muon", "sgd"])
def test_a_loss_that_explodes_and_stays_finite_is_no_success(optimizer):
    env = tiny_env(optimizer=optimizer, learning_rate=20)
    with pytest.raises(FloatingPointError, match="diverged"):
        take_steps(env, 24)


def test_the_statistics_end_as_those_of_the_plain_images():
    env = tiny_env(batch_size=24, epochs=3)
    take_steps(env, 3)
    maps = env.model[0](env.batched.classifier.standardise(env.batched.data.train.take(range(24))))
    torch.testing.assert_close(env.model[1].running_mean, maps.mean((0, 2, 3)))
    assert env.model[1].momentum == 0.1


def test_muon_moves_filters_by_its_rate_in_every_direction():
    layer = nn.Conv2d(8, 4, 3, bias=False)
    before = layer.weight.detach().clone()
    layer.weight.grad = torch.randn(4, 8, 3, 3, generator=torch.Generator().manual_seed(0))
    layer.weight.grad *= torch.tensor([1, 1, 0.2, 0.2]).view(4, 1, 1, 1)
    Muon(layer, lr=0.1).step()
    lengths = torch.linalg.svdvals((layer.weight - before).flatten(1)) / (0.1 * before.norm() / 2)
    assert ((lengths > 0.6) & (lengths < 1.3)).all()


@pytest.mark.parametrize(("balance", "share"), [(True, 1 / 3), (False, 1 / 13)])
def test_a_rare_class_comes_often_enough_to_be_learnt(balance, share):
    env, seen = (
        tiny_env(data=(tiny_data(130)[0], np.arange(130) >= 120), test_data=None, batch_size=90, balance=balance),
        [],
    )
    for _ in range(26):
        seen.append(env.batched.batch.labels[:, 1].mean())
        env.batched.train_on(Augmented(*env.batched.batch[:2]))
    assert np.mean(seen) == pytest.approx(share)


def test_the_signature_names_every_setting_with_its_default():
    named = {name: each.default for name, each in inspect.signature(PatchAugEnv).parameters.items()}
    assert named.items() >= vars(EnvSettings()).items()


def test_a_saved_classifier_scores_what_the_env_does(tmp_path):
    env = tiny_env(model="small", precision="float32", device="cpu")
    take_steps(env, 6)
    env.batched.classifier.save(tmp_path / "model")
    test = env.batched.data.test
    logits = Classifier.load(tmp_path / "model")(test.take(torch.arange(len(test))))
    assert nn.functional.cross_entropy(logits, test.labels).item() == pytest.approx(env.evaluate()["loss"], rel=1e-4)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"grid": 9}, "grid 9×9 is larger than the 8×8 images"),
        ({"grid": 33}, "grid must be.*1 to 32"),
        ({"gird": 2}, "no option 'gird'. Did you mean 'grid'"),
        ({"data": (tiny_data()[0], np.arange(24)), "test_data": None}, "labels run from 0 to 23"),
        ({"data": (tiny_data()[0], np.arange(24) - 1)}, "label"),
        ({"data": (tiny_data()[0] / 255, tiny_data()[1])}, "uint8"),
        ({"reward": "best"}, "reward must be one of"),
        ({"features": "nothing"}, "features must be"),
        ({"feature_layer": "9"}, "feature_layer"),
        ({"feature_layer": "6"}, "feature_layer '6' gives no"),
        ({"credit": "all"}, "credit must be one of team, patch"),
        ({"batch_size": 0}, "batch_size"),
        ({"magnitude": 2}, "magnitude"),
        ({"seed": -1}, "seed"),
        ({"model": tiny_model(channels=1)}, "model fails on images"),
        ({"loss": nn.CrossEntropyLoss()}, "loss must give one value per image"),
        ({"optimizer": torch.optim.SGD(tiny_model().parameters())}, "none of the model's parameters"),
        ({"optimizer": torch.optim.Adam, "learning_rate": 1}, "set them on your own optimizer"),
        ({"optimizer": "lion"}, "optimizer must be one of auto, muon, sgd, adamw"),
        ({"optimizer": None}, "optimizer must be a name, one torch optimiser"),
        ({"optimizer": [torch.optim.SGD(tiny_model().parameters())]}, "optimizer must be a name, one torch optimiser"),
        ({"scheduler": 0.1}, "scheduler must be"),
        ({"pad": 100_000}, "pad must be less than the images' shorter side, 8"),
        ({"actions": "graded", "probability": 0.5}, "always applied"),
        ({"observe": ["weather"]}, "observe takes"),
        ({"observe": [lambda scene: torch.zeros(7)]}, r"<lambda> \(1\) must give \[B\]"),
        ({"features": "none"}, "nothing to see"),
        ({"reward": "held-out"}, "needs held-out pictures"),
        ({"flip": "no"}, "flip must be True or False"),
        ({"render_mode": "ansi"}, "render_mode"),
    ],
)
def test_bad_arguments_are_named(options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        tiny_env(**options)


@pytest.mark.parametrize("actions", [torch.full((4, 4), 15), torch.zeros(4, 3).long(), torch.zeros(4, 4)])
def test_wrong_batched_actions_leave_the_env_usable(actions, device):
    env = tiny_env(device=device)
    with pytest.raises((TypeError, ValueError), match="actions must be"):
        env.batched.step(actions.to(device))
    torch.testing.assert_close(take_steps(env, 1), take_steps(tiny_env(device=device), 1))


def test_evaluating_needs_test_data():
    with pytest.raises(ValueError, match="test_data"):
        PatchAugEnv(tiny_data(), model=tiny_model()).evaluate()
