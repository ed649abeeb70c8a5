"""The processes that torchrun starts for one run. The first of them alone writes the run's folder."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import torch
from torch import distributed
from torch.utils._pytree import tree_map_only

from .device import resolve_device


@dataclass(frozen=True)
class Ranks:
    """This process's place among them. With a `count` of 1, every exchange returns at once."""

    device: torch.device
    index: int = 0
    count: int = 1
    group: Any = None  # on the CPU, so that an exchange never waits for a GPU

    def any(self, *flags: bool) -> list[bool]:
        """For each flag, whether any process raised it."""
        if self.count == 1:
            return list(flags)
        votes = torch.tensor(flags, dtype=torch.int32)
        with naming_a_lost_process():
            distributed.all_reduce(votes, group=self.group)
        return votes.bool().tolist()

    def gather(self, state: Any) -> list[Any]:
        """In the first process, every process's state."""
        if self.count == 1:
            return [state]
        states: list[Any] = [None] * self.count
        with naming_a_lost_process():
            state = tree_map_only(torch.Tensor, torch.Tensor.cpu, state)
            distributed.gather_object(state, states if self.index == 0 else None, dst=0, group=self.group)
        return [sharing_tensors(states[0], state) for state in states]

    def scatter(self, values: list[Any] | None) -> Any:
        """This process's entry of the first process's `values`."""
        received = (values or [None])[:1]
        if self.count > 1:
            with naming_a_lost_process():
                distributed.scatter_object_list(received, values, src=0, group=self.group)
        return received[0]


def launched_processes() -> int:
    return int(os.environ.get("WORLD_SIZE", "1"))


@contextmanager
def join_ranks(device: str) -> Iterator[Ranks]:
    """Under torchrun, joins its process group and takes this process's GPU. Otherwise this process is the only one."""
    resolved = resolve_device(device)
    if launched_processes() == 1:
        yield Ranks(resolved)
        return
    if resolved.type == "cuda":
        if device not in ("auto", "cuda"):
            raise ValueError(f"under torchrun each process takes a GPU of its own: use --device cuda, not {device}")
        resolved = resolve_device(f"cuda:{os.environ['LOCAL_RANK']}")
        torch.cuda.set_device(resolved)
    distributed.init_process_group("nccl" if resolved.type == "cuda" else "gloo")
    try:
        yield Ranks(
            resolved, distributed.get_rank(), distributed.get_world_size(), distributed.new_group(backend="gloo")
        )
    finally:
        distributed.destroy_process_group()


@contextmanager
def naming_a_lost_process() -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        raise ConnectionError("another process of this run has stopped: see its own message") from error


def sharing_tensors(first: Any, state: Any) -> Any:
    """`state`, with `first`'s own tensors wherever they are equal, so that a checkpoint holds the weights once."""
    if isinstance(state, dict) and isinstance(first, dict):
        for name in state.keys() & first.keys():
            state[name] = sharing_tensors(first[name], state[name])
    elif isinstance(state, torch.Tensor) and isinstance(first, torch.Tensor) and torch.equal(first, state):
        return first
    return state
