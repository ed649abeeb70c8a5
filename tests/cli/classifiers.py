"""A tiny folder of pictures, a user's own code, and a comparison of two runs' folders."""

import numpy as np
from PIL import Image

from automl_gym.runs import read_run

MARKUP = '<b>&"'
OWN_CODE = """
import torch

class Favourite:
    def __init__(self, env, *, seed, op=None):
        self.env, self.op = env.batched, op

    def learn(self, steps):
        for _ in range(steps):
            actions = torch.randint(15, (self.env.batch_size, self.env.patches))
            self.env.step(actions if self.op is None else actions.fill_(self.env.ops.index(self.op)))

class Ruinous(Favourite):
    def learn(self, steps):
        super().learn(steps)
        if self.env.steps == 5:
            next(self.env.model.parameters()).data.fill_(torch.nan)

    def state_dict(self):
        return {}

    def load_state_dict(self, state):
        pass

class Idle(Favourite):
    def learn(self, steps):
        pass

def net(classes):
    return torch.nn.Sequential(torch.nn.Conv2d(3, classes, 1), torch.nn.AdaptiveAvgPool2d(1), torch.nn.Flatten())

def darken(patches):
    return patches // 2

def brightness(scene):
    return scene.images.float().mean((1, 2, 3))[:, None]

class Eight:
    def __call__(self, feedback):
        return torch.full_like(feedback.clean_loss, 8)

def seven(feedback):
    return torch.full_like(feedback.clean_loss, 7)
"""


def write_classes(folder, count, generator):
    """Two classes of 8×8 noise, one dark and one light."""
    for name, darkest in {MARKUP: 0, "light": 128}.items():
        (folder / name).mkdir(parents=True)
        for index in range(count):
            pixels = generator.integers(darkest, darkest + 128, (8, 8, 3), dtype=np.uint8)
            Image.fromarray(pixels).save(folder / name / f"{index}.png")


def write_pictures(folder):
    """Returns the options for a training on 16 pictures."""
    generator = np.random.default_rng(0)
    for split, count in {"train": 8, "test": 6}.items():
        write_classes(folder / split, count, generator)
    return ["--data", str(folder), "--batch-size", "4", "--device", "cpu"]


def assert_same_run(folder, other):
    """Bit for bit, but for the time taken."""
    for name in {"log.jsonl", *(path.name for each in (folder, other) for path in each.glob("*.safetensors"))}:
        assert (folder / name).read_bytes() == (other / name).read_bytes(), name
    unrepeatable = {"train_seconds": 0, "resumed_from": 0}
    assert read_run(folder).result | unrepeatable == read_run(other).result | unrepeatable
