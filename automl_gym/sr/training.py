"""Training one network, a step at a time."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import numpy as np
import torch
from torch import Tensor

from automl_gym.runs import gains_from_bfloat16
from automl_gym.sr.architecture import Architecture
from automl_gym.sr.crops import Crops
from automl_gym.sr.optimiser import FlatOptimiser, adam_correction
from automl_gym.sr.recipes import Recipe
from automl_gym.sr.upscaler import Upscaler

PLANNED_STEPS = 64  # crops and rates reach the device for this many steps at a time


class Trainer:
    """A step depends only on the seed, its number and the weights, so training resumes exactly.

    On a GPU no step waits for the device: each replays one CUDA graph on the trainer's own stream.
    """

    def __init__(
        self, architecture: Architecture, crops: Crops, recipe: Recipe, *, seed: int = 0, cuda_graph: bool = True
    ) -> None:
        self.recipe, self.steps = recipe, 0
        self._crops, self._seed, device = crops, seed, crops.device
        self._network = architecture.build(scale=crops.scale, residual=recipe.residual, seed=seed)
        self._full_rates = recipe.rates(architecture.cost(crops.scale).parameters)
        self._stream = torch.cuda.Stream(device) if device.type == "cuda" else None
        if self._stream is not None:
            self._stream.wait_stream(torch.cuda.current_stream(device))  # the pictures arrive on that one
        dtype = torch.bfloat16 if recipe.bfloat16 and gains_from_bfloat16(device) else torch.float32
        with self._on_stream():
            self._optimiser = FlatOptimiser(
                self._network, muon=recipe.muon_rate is not None, decay=recipe.weight_decay, device=device, dtype=dtype
            )
            self._loss_sum = torch.zeros((), device=device)
            self._plan_from(0)
            self._inputs = [planned[0].clone() for planned in self._plan]
            self._graph = self._capture() if self._stream is not None and cuda_graph else None

    @property
    def finished(self) -> bool:
        return self.steps >= self.recipe.steps

    def step(self) -> None:
        block, index = divmod(self.steps, PLANNED_STEPS)
        with self._on_stream():
            if block != self._block:
                self._plan_from(block)
            for current, planned in zip(self._inputs, self._plan, strict=True):
                current.copy_(planned[index])
            update: Callable[[], None] = self._update if self._graph is None else self._graph.replay
            update()
        self.steps += 1

    def take_loss(self) -> float:
        """The sum of the losses since the last call. It waits for the device."""
        with self._on_stream():
            total = self._loss_sum.item()
            self._loss_sum.zero_()
        return total

    def upscaler(self) -> Upscaler:
        """A float32 copy of the network as it is now, on the same device."""
        weights = self._optimiser.unflatten(self.state_dict()["weights"])
        names = {id(parameter): name for name, parameter in self._network.named_parameters()}
        tensors = {names[id(p)]: weight for p, weight in zip(self._optimiser.parameters, weights, strict=True)}
        network = self._network
        return Upscaler.from_weights(network.architecture, network.scale, network.residual, tensors, self._crops.device)

    def state_dict(self) -> dict[str, Any]:
        """A copy on the CPU. Once training has diverged it raises FloatingPointError, so no checkpoint is spoiled."""
        with self._on_stream():
            state = {name: tensor.to("cpu", copy=True) for name, tensor in self._tensors().items()}
        if not all(tensor.isfinite().all() for tensor in state.values()):
            raise FloatingPointError(f"training diverged: the loss or the weights were NaN by step {self.steps}")
        return {**state, "steps": self.steps}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        with self._on_stream():
            for name, tensor in self._tensors().items():
                tensor.copy_(state[name])
            self._optimiser.publish()
        self.steps = state["steps"]

    def _tensors(self) -> dict[str, Tensor]:
        optimiser = self._optimiser
        return {
            "weights": optimiser.weights,
            "momentum": optimiser.momentum,
            "variance": optimiser.variance,
            "loss_sum": self._loss_sum,
        }

    def _plan_from(self, block: int) -> None:
        places = self._crops.draw(np.random.default_rng([self._seed, block]), (PLANNED_STEPS, self.recipe.batch_size))
        steps = range(block * PLANNED_STEPS, (block + 1) * PLANNED_STEPS)
        shares = np.array([[self.recipe.schedule(s) * adam_correction(s), self.recipe.schedule(s)] for s in steps])
        rates = (shares * self._full_rates).astype(np.float32)
        device, queued = self._crops.device, self._stream is not None
        self._plan = [torch.from_numpy(part).to(device, non_blocking=queued) for part in (places, rates)]
        self._block = block

    def _update(self) -> None:
        places, rates = self._inputs
        low, high = self._crops.cut(places)
        with torch.enable_grad():  # an agent may well step its environment under no_grad
            loss = torch.nn.functional.l1_loss(self._network(low), high)
        self._optimiser.step(torch.autograd.grad(loss, self._optimiser.parameters), rates)
        self._loss_sum += loss.detach()

    def _capture(self) -> torch.cuda.CUDAGraph:
        start = self.state_dict()
        self._update()  # cuDNN and cuBLAS set themselves up on first use, which a graph cannot record
        self.load_state_dict(start)
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph, stream=self._stream):
            self._update()
        return graph

    def _on_stream(self) -> AbstractContextManager:
        return nullcontext() if self._stream is None else torch.cuda.stream(self._stream)


def train_together(trainers: Sequence[Trainer]) -> None:
    """Finishes the trainings in turns. On a GPU they then overlap, where one small network would leave it idle."""
    while unfinished := [trainer for trainer in trainers if not trainer.finished]:
        for trainer in unfinished:
            trainer.step()
