"""First contact with a GPU: the CUDA tests, then a timing of each kind of work, in one table. It downloads nothing."""

import argparse
import subprocess
import sys
import tempfile
import time
import traceback
from dataclasses import dataclass
from pathlib import Path

import torch

from automl_gym import PatchAugEnv, tasks
from automl_gym.agents.patch import MAPPO
from automl_gym.augment import OPS, augment_patches
from automl_gym.baselines.patch.fixed import NoAugmentation
from automl_gym.experiments import fit
from automl_gym.runs import resolve_device, write_atomically
from benchmarks.grouped_kornia import grouped_kornia
from benchmarks.kernel import between_steps, photo_batch
from benchmarks.timing import race

TEST_SECONDS = 200


@dataclass(frozen=True)
class Checks:
    """Each method is a row of the table. The defaults are sized for a GPU."""

    device: torch.device
    tests: str = "tests"
    kernel_batches: tuple = ((128, 32, 2), (64, 224, 4))  # images, side and grid
    model: str = "wrn-28-10"
    batch_size: int = 128
    seconds: float = 5.0  # for each contender in a race
    task_seconds: float = 60.0
    upscaler_steps: int = 1000

    def cuda_tests(self):
        command = [sys.executable, "-m", "pytest", "-q", "-m", "cuda", self.tests]
        finished = subprocess.run(command, stdout=subprocess.PIPE, text=True, timeout=TEST_SECONDS)
        if finished.returncode:
            raise RuntimeError(finished.stdout)
        return finished.stdout.splitlines()[-1]

    def kernel(self):
        return "; ".join(self._kernel_on(*batch) for batch in self.kernel_batches)

    def training_step(self):
        images = photo_batch(4 * self.batch_size, 3, 32, 32, "last", "cpu").permute(0, 2, 3, 1).numpy()
        data = (images, [number % 10 for number in range(len(images))])

        def stepper(agent_class):
            sizes = {"batch_size": self.batch_size, "epochs": 10**5}
            agent = agent_class(PatchAugEnv(data, model=self.model, device=self.device, **sizes))
            return lambda: agent.learn(1)

        plain, learned = race({"plain": stepper(NoAugmentation), "learned": stepper(MAPPO)}, self.seconds).values()
        return f"{self.model}: plain {1e3 * plain:.1f} ms, with MAPPO {1e3 * learned:.1f} ms ({learned / plain:.2f}×)"

    def task(self):
        env = tasks.make("tag-v0", device=self.device)
        agent, core, deadline = MAPPO(env), env.batched, time.monotonic() + self.task_seconds
        while not core.finished and time.monotonic() < deadline:
            agent.learn(10)
        score = tasks.TASKS["tag-v0"].score(env.evaluate()["accuracy"])
        return f"MAPPO on tag-v0: score {score:.2f} after {core.steps:,} of {core.total_steps:,} steps"

    def upscaler(self):
        architecture = "plain-f16-k2-b3-relu plain-f16-k3-b2-relu"
        with tempfile.TemporaryDirectory() as folder:
            result = fit(architecture=architecture, steps=self.upscaler_steps, device=str(self.device), out=folder)
        speed = self.upscaler_steps / result["train_seconds"]
        return f"{speed:,.0f} steps a second, to {result['psnr']:.2f} dB (bicubic: {result['bicubic_psnr']:.2f})"

    def _kernel_on(self, batch, side, grid):
        images = photo_batch(batch, 3, side, side, "last", self.device)
        ops = torch.randint(len(OPS), (batch, grid, grid), device=self.device)
        labels = torch.eye(batch, device=self.device)
        contenders = {
            "ours": lambda: augment_patches(images, ops, labels),
            "theirs": lambda: grouped_kornia(images, ops, labels),
        }
        ours, theirs = between_steps(contenders, self.device, rounds=max(1, round(4 * self.seconds))).values()
        return f"{batch}×{side}×{side}: {1e3 * ours:.2f} ms, {theirs / ours:.1f}× as fast as grouped Kornia"


def run_checks(checks):
    """(The table, whether all passed.) A check that fails does not keep the others from running."""
    name = torch.cuda.get_device_name(checks.device) if checks.device.type == "cuda" else checks.device
    lines, passed = [f"| Check on {name}, torch {torch.__version__} | Result | Seconds |", "|---|---|---|"], True
    for check in (checks.cuda_tests, checks.kernel, checks.training_step, checks.task, checks.upscaler):
        started = time.monotonic()
        try:
            result = check()
        except Exception as error:
            traceback.print_exc()
            result, passed = f"FAILED: {(str(error).strip() or repr(error)).splitlines()[-1]}", False
        lines.append(f"| {check.__name__.replace('_', ' ')} | {result} | {time.monotonic() - started:.0f} |")
    return "\n".join(lines), passed


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--out", type=Path, default=Path("runs/gpu-check.md"))
    arguments = parser.parse_args()
    try:
        device = resolve_device(arguments.device)
    except ValueError as error:
        parser.error(str(error))
    table, passed = run_checks(Checks(device))
    write_atomically(arguments.out, f"{table}\n".encode())
    print(f"{table}\n\nWrote {arguments.out}")
    sys.exit(not passed)


if __name__ == "__main__":
    main()
