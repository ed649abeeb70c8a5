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

def seven(feedback):
    return torch.full_like(feedback.clean_loss, 7)
"""


def write_pictures(folder):
    """Two classes of 8×8 noise, one dark and one light, with 16 training pictures in all."""
    generator = np.random.default_rng(0)
    for split, count in {"train": 8, "test": 6}.items():
        for name, darkest in {MARKUP: 0, "light": 128}.items():
            (folder / split / name).mkdir(parents=True)
            for index in range(count):
                pixels = generator.integers(darkest, darkest + 128, (8, 8, 3), dtype=np.uint8)
                Image.fromarray(pixels).save(folder / split / name / f"{index}.png")
    return ["--data", str(folder), "--batch-size", "4", "--device", "cpu"]


def assert_same_run(folder, other):
    """Bit for bit, but for the time taken."""
    for name in {"log.jsonl", *(path.name for each in (folder, other) for path in each.glob("*.safetensors"))}:
        assert (folder / name).read_bytes() == (other / name).read_bytes(), name
    unrepeatable = {"train_seconds": 0, "resumed_from": 0}
    assert read_run(folder).result | unrepeatable == read_run(other).result | unrepeatable
