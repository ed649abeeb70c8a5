"""A whole training step through each interface, beside bare PyTorch training and the paper's recipe taken literally."""

import argparse
import multiprocessing
import time
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import psutil
import torch
from torch import nn

from automl_gym import PatchAugEnv
from automl_gym.agents.patch import A2C, MAPPO, Auto, PatchAugment
from automl_gym.augment import Augmented
from automl_gym.baselines.patch.fixed import NoAugmentation, RandomPatches
from automl_gym.data import load_data
from automl_gym.envs.patch_aug.game import Game, Move
from automl_gym.models import build_model
from automl_gym.runs import gains_from_bfloat16
from benchmarks.grouped_kornia import grouped_kornia
from benchmarks.kernel import photo_batch
from benchmarks.timing import print_table, race


class GroupedKorniaGame(Game):
    def play(self, pictures, actions, *when):
        ops = actions.view(-1, *self.grid)
        return [
            Move(slice(None), pictures, Augmented(*grouped_kornia(pictures.images, ops, pictures.labels), ops), None)
        ]


class Setting:
    def __init__(self, model, side, batch, grid, device):
        self.model, self.side, self.batch, self.grid, self.device = model, side, batch, grid, torch.device(device)
        self.images = photo_batch(8 * batch, 3, side, side, "last", "cpu")
        self.labels = torch.arange(8 * batch) % 10
        self.data = load_data((self.images.permute(0, 2, 3, 1).numpy(), self.labels.numpy()))

    def env(self, **options):
        sizes = {"grid": self.grid, "batch_size": self.batch, "epochs": 10**5}
        like_bare = {"optimizer": "sgd", "flip": True}
        return PatchAugEnv(self.data, model=self.model, device=self.device, **sizes | like_bare | options)

    def agent(self, kind, **options):
        agent = kind(self.env(**options))
        return lambda: agent.learn(1)

    def bare(self, transform=lambda *batch: batch):
        """The floor: the same network, precision and layout, on shuffled batches with no crop and no flip."""
        network = build_model(self.model, classes=10, image_size=self.side)
        network.to(self.device, memory_format=torch.channels_last)
        optimizer = torch.optim.SGD(network.parameters(), 1e-3, 0.9, weight_decay=5e-4, nesterov=True, foreach=True)
        images, labels = self.images.permute(0, 2, 3, 1).to(self.device), self.labels.to(self.device)
        bfloat16 = gains_from_bfloat16(self.device)

        def step():
            rows = torch.randint(len(images), (self.batch,), device=self.device)
            inputs, targets = transform(images.index_select(0, rows).permute(0, 3, 1, 2), labels[rows])
            with torch.autocast(self.device.type, torch.bfloat16, enabled=bfloat16):
                loss = nn.functional.cross_entropy(network(inputs.float().div_(64).sub_(2)), targets)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()

        return step

    def literal(self, bfloat16):
        """Our env and A2C, but with ResNet-18 on the image and on each patch, and Kornia's groups."""
        backbone = build_model("resnet18", classes=0)  # untrained weights cost the same
        env = self.env(reward="paper", features=backbone.to(memory_format=torch.channels_last))
        core = env.batched
        core.observer.encoder.autocasts, core.observer.encoder.channels_last = bfloat16, True

        core.game = GroupedKorniaGame(grid=core.grid)
        agent = A2C(env)
        return lambda: agent.learn(1)

    def views(self):
        core, env = self.env().batched, self.env()
        actions = np.random.default_rng(0).integers(15, size=(self.batch, self.grid**2))
        by_agent = dict(zip(env.possible_agents, actions.ravel().tolist(), strict=True))
        return {
            "batched core": lambda: (core.observe(), core.step(actions)),
            "PettingZoo view": lambda: (env.reset(), env.step(by_agent)),
        }

    def contenders(self):
        return {
            "bare": self.bare(),
            "none": self.agent(NoAugmentation),
            "none, with Muon": self.agent(NoAugmentation, optimizer="muon"),
            "random": self.agent(RandomPatches),
            "own loop with PatchAugment": self.bare(PatchAugment(grid=self.grid, classes=10)),
            **self.views(),
            "A2C, Eq. 1": self.agent(A2C, reward="paper"),
            "MAPPO": self.agent(MAPPO),
            "the paper's recipe": self.literal(False),
            "the paper's recipe, ResNet in bfloat16": self.literal(gains_from_bfloat16(self.device)),
        }


def whole_runs(data, epochs, device):
    """Seconds for a run of `none` and one of `auto`, which take turns step by step."""
    data, shared = load_data(data), {"epochs": epochs, "device": device}
    agents = NoAugmentation(PatchAugEnv(data, **shared)), Auto(PatchAugEnv(data, **shared, **Auto.game))
    Auto(PatchAugEnv(data, **shared, **Auto.game)).learn(2)  # loads the kernel
    seconds = [0.0, 0.0]
    while not agents[0].env.finished:
        for number, agent in enumerate(agents):
            start = time.perf_counter()
            agent.learn(1, callback=lambda record: None)  # reading the loss waits for a GPU
            seconds[number] += time.perf_counter() - start
    return seconds


def memory_over_a_run(name, steps=400):
    """Resident MB after a quarter of the steps and after all of them. Runs in a process of its own."""
    setting = Setting("small", 32, 128, 2, "cpu")
    step, sizes = setting.bare() if name == "bare" else setting.agent(A2C), []
    for _ in range(steps):
        step()
        sizes.append(psutil.Process().memory_info().rss / 2**20)
    return max(sizes[: steps // 4]), max(sizes)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--seconds", type=float, default=1.5, help="for each contender and setting")
    parser.add_argument("--settings", nargs="*", default=["small,32,128,2", "small,32,128,4", "small,97,40,3"],
                        help="each as model,side,batch,grid")  # fmt: skip
    parser.add_argument("--no-memory", action="store_true")
    parser.add_argument("--runs", nargs="*", default=["digits,40"], help="whole runs of auto, each as data,epochs")
    arguments = parser.parse_args()
    columns = []
    for text in arguments.settings:
        model, *numbers = text.split(",")
        contenders = Setting(model, *map(int, numbers), arguments.device).contenders()
        columns.append(race(contenders, arguments.seconds, rounds=9))
    rows = (
        [[name, *(f"{times[name] / times['bare']:.2f}×" for times in columns)] for name in [*columns[0]][1:]]
        if columns
        else []
    )
    print_table(["Step", *arguments.settings], [["bare, ms", *(f"{1e3 * t['bare']:.1f}" for t in columns)], *rows])
    runs = {
        text: whole_runs(text.rpartition(",")[0], int(text.rpartition(",")[2]), arguments.device)
        for text in arguments.runs
    }
    print_table(
        ["Whole run", "none, s", "auto"],
        [[text, f"{none:.1f}", f"{auto / none:.2f}×"] for text, (none, auto) in runs.items()],
    )
    if not arguments.no_memory:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as pool:
            sizes = {name: pool.submit(memory_over_a_run, name).result() for name in ("bare", "A2C")}
        rows = [
            [name, f"{early:.0f}", f"{late:.0f}", f"{late / sizes['bare'][1]:.2f}×"]
            for name, (early, late) in sizes.items()
        ]
        print_table(["Peak memory", "100 steps, MB", "400 steps, MB", "of bare"], rows)


if __name__ == "__main__":
    main()
