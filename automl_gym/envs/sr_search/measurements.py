"""Every score that has been measured, at whatever fidelity, and the one way to get more."""

import logging
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

from automl_gym.envs.sr_search.cache import ScoreCache
from automl_gym.envs.sr_search.candidate import Candidate, model_file
from automl_gym.envs.sr_search.evaluating import EvaluationQueue, Job, JobResult
from automl_gym.runs import write_atomically
from automl_gym.sr.space import Genome, Space

logger = logging.getLogger(__name__)


class Measurements:
    """Takes a score from memory, else from the cache, else from the evaluator, whose trainings it continues.

    `known` holds measured figures alone: a candidate that has not reached full fidelity has no `psnr` there.
    """

    def __init__(self, space: Space, queue: EvaluationQueue, cache: ScoreCache | None) -> None:
        self.known: dict[str, Candidate] = {}
        self.models: Path | None = None  # a folder to keep trained networks in
        self.on_arrival: Callable[[Candidate], None] = lambda candidate: None
        self._space, self._queue, self._cache = space, queue, cache
        self._states: dict[str, Any] = {}

    def recall(self, candidates: Iterable[Candidate]) -> None:
        """Takes earlier measurements, to be handed out in place of evaluating those architectures again."""
        self.known.update((candidate.architecture, candidate) for candidate in candidates)

    def reach(self, names: Mapping[Genome, str], rung: int, fidelity: float) -> None:
        """Gets each one its score at the `fidelity` that is the evaluator's `rung`-th, unless it has failed."""

        def lacks(name: str) -> bool:
            if (known := self.known.get(name)) is None:
                return True
            return known.error is None and (known.psnr is None if fidelity == 1 else len(known.early_psnr) <= rung)

        for name in filter(lacks, names.values()) if self._cache else ():
            self._read_cache(name)
        missing = {self._space.decode(genome): genome for genome, name in names.items() if lacks(name)}
        jobs = [Job(architecture, self._states.get(names[genome])) for architecture, genome in missing.items()]
        for result in self._queue.run(jobs, fidelity):
            genome = missing[result.architecture]
            self._record(genome, names[genome], result, fidelity)

    def forget_trainings(self) -> None:
        """Frees the states of those that will not be continued."""
        self._states.clear()

    def _read_cache(self, name: str) -> None:
        if self._cache is not None and name not in self.known and (candidate := self._cache.get(name)) is not None:
            if self.models is not None and (stored := self._cache.folder / model_file(name)).exists():
                write_atomically(self.models / stored.name, stored.read_bytes())
            self._arrive(candidate)

    def _record(self, genome: Genome, name: str, result: JobResult, fidelity: float) -> None:
        before = self.known.get(name) or Candidate(name, *self._space.cost(genome), fidelity=fidelity)
        candidate = before._replace(seconds=before.seconds + result.seconds, fidelity=max(before.fidelity, fidelity))
        if (evaluation := result.evaluation) is None:
            logger.warning("%s failed: %s", name, result.error)
            candidate = candidate._replace(psnr=None, error=result.error)
        elif fidelity < 1:
            self._states[name] = evaluation.state
            candidate = candidate._replace(early_psnr=(*candidate.early_psnr, evaluation.psnr))
        else:
            candidate = candidate._replace(psnr=evaluation.psnr, latency=result.latency)
            for folder in (self.models, self._cache.folder if self._cache else None):
                if folder is not None and evaluation.upscaler is not None:
                    evaluation.upscaler.save(folder / model_file(name))
        if self._cache is not None:
            self._cache.put(candidate)
        self._arrive(candidate)

    def _arrive(self, candidate: Candidate) -> None:
        self.known[candidate.architecture] = candidate
        self.on_arrival(candidate)
