"""Running an evaluator on many architectures, wherever the executor puts the work, and surviving its failures."""

import math
import timeit
from collections.abc import Iterator, Sequence
from functools import cached_property, partial
from typing import Any, NamedTuple

import torch

from automl_gym.runs import Executor, Shared, resolve_device
from automl_gym.sr.architecture import Architecture
from automl_gym.sr.evaluator import Evaluation, Evaluator

TIMED_OUTPUT = (360, 640)


class Job(NamedTuple):
    architecture: Architecture
    state: Any = None


class JobResult(NamedTuple):
    """It has either an `evaluation` or an `error`."""

    architecture: Architecture
    evaluation: Evaluation | None
    latency: float | None = None
    error: str | None = None
    seconds: float = 0.0


class EvaluationQueue:
    def __init__(self, evaluator: Evaluator, executor: Executor, scale: int, latency_device: str | None) -> None:
        self._evaluator, self._executor, self._scale, self._device = evaluator, executor, scale, latency_device

    def run(self, jobs: Sequence[Job], fidelity: float, lanes: int | None = None) -> Iterator[JobResult]:
        """One result each, in the order in which they finish."""
        work = partial(_work, fidelity=fidelity, scale=self._scale, device=self._device if fidelity == 1 else None)
        if self._evaluator.tabulated or not jobs:
            yield from work(jobs, self._evaluator) if jobs else ()
            return
        lanes = lanes or self._lanes
        queue = sorted(jobs, key=_effort, reverse=True)  # so that no worker starts a long one last
        groups = [queue[start : start + lanes] for start in range(0, len(queue), lanes)]
        suspects = []
        for outcome in self._executor.map(work, groups, self._shared):
            group = groups[outcome.index]
            if outcome.error is None:
                yield from (result._replace(seconds=outcome.seconds / len(group)) for result in outcome.value)
            elif len(group) > 1:
                suspects += group
            else:
                yield JobResult(group[0].architecture, None, error=outcome.error, seconds=outcome.seconds)
        yield from self.run(suspects, fidelity, lanes=1)  # one failure must not condemn those that trained beside it

    @cached_property
    def _shared(self) -> Shared:
        return self._executor.share(self._evaluator)

    @cached_property
    def _lanes(self) -> int:
        return self._evaluator.lanes_on(self._executor.device_type)


def _work(
    jobs: Sequence[Job], evaluator: Evaluator, fidelity: float, scale: int, device: str | None
) -> list[JobResult]:
    architectures, states = zip(*jobs, strict=True)
    results = []
    for architecture, evaluation in zip(
        architectures, evaluator.evaluate(architectures, fidelity, states), strict=True
    ):
        if not math.isfinite(evaluation.psnr):
            raise FloatingPointError(f"the evaluator gave {evaluation.psnr}")
        results.append(JobResult(architecture, evaluation, _time(architecture, scale, device) if device else None))
    return results


@torch.no_grad()
def _time(architecture: Architecture, scale: int, device: str) -> float:
    """The seconds that the quickest of three passes takes torch to make 640×360 pixels of luma."""
    resolved = resolve_device(device)
    network = architecture.build(scale=scale).to(resolved).to(memory_format=torch.channels_last)
    luma = torch.full((1, 1, *(side // scale for side in TIMED_OUTPUT)), 0.5, device=resolved)
    return min(timeit.repeat(lambda: network(luma)[0, 0, 0, 0].item(), number=1, repeat=4))


def _effort(job: Job) -> int:
    """Roughly the time to train it: each layer pays for its sums and for moving its channels."""
    return sum(layer.weights + 40 * (layer.inputs + layer.outputs) for layer in job.architecture.layers())
