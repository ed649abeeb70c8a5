"""Running an evaluator on many architectures, wherever the executor puts the work, and surviving its failures."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from automl_gym.envs.sr_search.candidate import Candidate
from automl_gym.runs import Executor, Shared
from automl_gym.sr.architecture import Architecture
from automl_gym.sr.evaluator import TrainingEvaluator, measure_latency
from automl_gym.sr.upscaler import Upscaler

Evaluator = Callable[[Architecture], float]
"""Gives an architecture's PSNR in dB."""


class Verdict(NamedTuple):
    candidate: Candidate
    upscaler: Upscaler | None = None


@dataclass(frozen=True)
class Examiner:
    """What travels to each worker."""

    evaluator: Evaluator
    scale: int
    latency_device: str | None

    def examine(self, architectures: Sequence[Architecture]) -> list[Verdict]:
        results: Sequence[tuple[float, Upscaler | None]]
        if isinstance(self.evaluator, TrainingEvaluator):
            results = self.evaluator.train(architectures)
        else:
            results = [(float(self.evaluator(architecture)), None) for architecture in architectures]
        verdicts = []
        for architecture, (psnr, upscaler) in zip(architectures, results, strict=True):
            if not math.isfinite(psnr):
                raise FloatingPointError(f"the evaluator gave {psnr}")
            latency = measure_latency(architecture, self.scale, self.latency_device) if self.latency_device else None
            verdicts.append(Verdict(self.unscored(architecture)._replace(psnr=psnr, latency=latency), upscaler))
        return verdicts

    def unscored(self, architecture: Architecture) -> Candidate:
        return Candidate(str(architecture), *architecture.cost(self.scale))


class Judge:
    def __init__(self, examiner: Examiner, executor: Executor) -> None:
        self._examiner, self._executor = examiner, executor
        self._shared: Shared | None = None

    def verdicts(self, architectures: Sequence[Architecture], lanes: int | None = None) -> Iterator[Verdict]:
        """One verdict each, in the order in which they finish."""
        self._shared = self._shared or self._executor.share(self._examiner)
        lanes = lanes or int(getattr(self._examiner.evaluator, "lanes", 1))
        queue = sorted(architectures, key=_effort, reverse=True)  # so that no worker starts a long one last
        groups = [queue[start : start + lanes] for start in range(0, len(queue), lanes)]
        suspects = []
        for outcome in self._executor.map(_examine, groups, self._shared):
            group = groups[outcome.index]
            if outcome.error is None:
                for candidate, upscaler in outcome.value:
                    yield Verdict(candidate._replace(seconds=outcome.seconds / len(group)), upscaler)
            elif len(group) > 1:
                suspects += group
            else:
                yield Verdict(self._examiner.unscored(group[0])._replace(error=outcome.error, seconds=outcome.seconds))
        if suspects:  # one failure must not condemn those that trained beside it
            yield from self.verdicts(suspects, lanes=1)


def _examine(architectures: Sequence[Architecture], examiner: Examiner) -> list[Verdict]:
    return examiner.examine(architectures)


def _effort(architecture: Architecture) -> int:
    """Roughly the time to train it: each layer pays for its sums and for moving its channels."""
    layers = (layer for layers in architecture.cell_layers() for layer in layers)
    return sum(layer.weights + 40 * (layer.inputs + layer.outputs) for layer in layers)
