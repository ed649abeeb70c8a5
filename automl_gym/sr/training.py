"""Training one network, a step at a time."""

import math
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import numpy as np
import torch
from torch import Tensor

from automl_gym.runs import gains_from_bfloat16
from automl_gym.sr.architecture import Architecture
from automl_gym.sr.crops import Crops
from automl_gym.sr.network import Network, assemble
from automl_gym.sr.optimiser import FlatOptimiser, adam_correction
from automl_gym.sr.plain_network import PlainNetwork
from automl_gym.sr.recipes import Recipe
from automl_gym.sr.upscaler import Upscaler

PLANNED_STEPS = 64  # crops and rates reach the device for this many steps at a time


def rmse_loss(output: Tensor, truth: Tensor) -> Tensor:
    """Closer to PSNR than L1 is. The constant keeps a flat crop from pulling as hard as any other."""
    return (output - truth).square().mean((1, 2, 3)).add(1e-5).sqrt().mean()


class Trainer:
    """A step depends only on the seed, its number and the weights, so training resumes exactly.

    On a GPU no step waits for the device: each replays one CUDA graph on the trainer's own stream.
    """

    def __init__(
        self,
        architecture: Architecture,
        crops: Crops,
        recipe: Recipe,
        *,
        seed: int = 0,
        start: Network | None = None,
        cuda_graph: bool = True,
    ) -> None:
        """`start` is a trained network of this architecture, at any scale, whose weights are the first."""
        self.recipe, self.steps = recipe, 0
        self._crops, self._seed, device = crops, seed, crops.device
        self._architecture, self._network = architecture, self._assemble(architecture)
        self._loss = rmse_loss if recipe.for_detail else torch.nn.functional.l1_loss
        self._network.initialise(seed)
        if start is not None:
            self._network.adopt(start)
        self._network.to(device)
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

    def weights(self) -> Tensor:
        """A flat float32 copy of the weights as they are now. It does not wait for the device."""
        with self._on_stream():
            return self._optimiser.weights.clone()

    def upscaler(self, mean_of: Sequence[Tensor] = ()) -> Upscaler:
        """A float32 copy of the network on the same device: as it is now, or with the `mean_of` earlier `weights`."""
        flat = self.state_dict()["weights"]  # waits for the device, and refuses a training that has diverged
        parts = self._optimiser.unflatten(torch.stack(list(mean_of)).mean(dim=0).cpu() if mean_of else flat)
        names = {id(parameter): name for name, parameter in self._network.named_parameters()}
        tensors = {names[id(p)]: part for p, part in zip(self._optimiser.parameters, parts, strict=True)}
        network = self._assemble(self._architecture)
        if isinstance(network, PlainNetwork):
            network.load_state_dict(tensors)
            tensors = network.collapsed_weights()
        return Upscaler.from_weights(self._architecture, network.scale, network.residual, tensors, self._crops.device)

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

    def _assemble(self, architecture: Architecture) -> Network:
        form = {"residual": self.recipe.residual, "colour": self._crops.colour}
        return assemble(architecture, scale=self._crops.scale, collapsible=True, **form)

    def _tensors(self) -> dict[str, Tensor]:
        optimiser = self._optimiser
        return {
            "weights": optimiser.weights,
            "momentum": optimiser.momentum,
            "variance": optimiser.variance,
            "loss_sum": self._loss_sum,
        }

    def _plan_from(self, block: int) -> None:
        draw = self._crops.draw_detailed if self.recipe.for_detail else self._crops.draw
        places = draw(np.random.default_rng([self._seed, block]), (PLANNED_STEPS, self.recipe.batch_size))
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
            loss = self._loss(self._network(low), high)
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


def train_together(trainers: Sequence[Trainer], until: float = math.inf) -> None:
    """Trains in turns, to the end or `until` that step. On a GPU they overlap, where one would leave it idle."""
    while unfinished := [trainer for trainer in trainers if not trainer.finished and trainer.steps < until]:
        for trainer in unfinished:
            trainer.step()
