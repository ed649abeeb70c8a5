"""The budget, and every score that it has bought."""

import logging
import math
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from pathlib import Path

import numpy as np

from automl_gym.envs.sr_search.cache import ScoreCache
from automl_gym.envs.sr_search.candidate import MAX_BUDGET, Candidate
from automl_gym.envs.sr_search.early_stopping import Rung
from automl_gym.envs.sr_search.evaluating import EvaluationQueue
from automl_gym.envs.sr_search.front import Hypervolume, pareto_front
from automl_gym.envs.sr_search.measurements import Measurements
from automl_gym.runs import Executor, open_executor
from automl_gym.sr.evaluator import Evaluator
from automl_gym.sr.space import Genome, Space

logger = logging.getLogger(__name__)


class Scoreboard:
    """Each distinct architecture uses one unit of budget, even if it fails, stops early or is in a cache.

    So a search takes the same course whatever is cached. To resume one, have `measurements` recall what it had,
    and run it again.
    """

    def __init__(
        self,
        space: Space,
        evaluator: Evaluator,
        *,
        budget: int,
        min_psnr: float | None = None,
        early_stopping: bool = False,
        latency_device: str | None = None,
        cache: str | Path | None = None,
        executor: Executor | None = None,
    ) -> None:
        if not 1 <= budget <= MAX_BUDGET:
            raise ValueError(f"budget must be from 1 to {MAX_BUDGET:,}, not {budget}")
        if min_psnr is not None and not math.isfinite(min_psnr):
            raise ValueError(f"min_psnr must be a finite number of dB, not {min_psnr}")
        if latency_device is not None and space.plain:
            raise ValueError("latency is the plain space's cost already: leave that option out, or set max_latency")
        if early_stopping and len(evaluator.fidelities) < 2:
            raise ValueError("early stopping needs an evaluator with lower fidelities, and this one has none")
        if early_stopping and latency_device is not None:
            raise ValueError("early stopping needs every cost beforehand, so it cannot go with a measured latency")
        self.space, self.evaluator, self.budget = space, evaluator, space.size(at_most=budget)
        if self.budget < budget:
            logger.warning(
                "The space holds only %d architectures, so the search ends once it has them all", self.budget
            )
        self.min_psnr = -math.inf if min_psnr is None else min_psnr
        self.costs = space.objectives + ("latency",) * (latency_device is not None)  # what the front trades off
        self.results: dict[Genome, Candidate] = {}  # in the order asked for, whichever finished first
        self.on_results: Callable[[list[Candidate]], None] = lambda candidates: None
        executor, scores = executor or open_executor(), None
        if cache is not None:
            timed_on = latency_device and executor.device_type(latency_device)
            scores = ScoreCache(cache, evaluator.identity, space.scale, timed_on)
        queue = EvaluationQueue(evaluator, executor, space.scale, latency_device)
        self.measurements = Measurements(space, queue, scores)
        self._rungs = [Rung(len(space.objectives)) for _ in evaluator.fidelities[:-1] if early_stopping]
        self._names = [str(cell) for cell in space.choices]
        if evaluator.tabulated and min_psnr is not None and not self._truth:
            raise ValueError(f"no architecture of the table reaches min_psnr={min_psnr} within the cost limits")

    @property
    def remaining(self) -> int:
        return self.budget - len(self.results)

    @property
    def work(self) -> float:
        """The training done so far, counted in full evaluations."""
        return sum(candidate.fidelity for candidate in self.results.values())

    def score(self, genomes: Iterable[Sequence[int]]) -> list[Candidate | None]:
        """Evaluates the new ones together. None is for one that costs too much, or that the budget did not reach."""
        asked = [self.space.first_spelling(genome) for genome in genomes]
        new = [genome for genome in dict.fromkeys(asked) if genome not in self.results and self.space.allows(genome)]
        if new := new[: self.remaining]:
            self.results.update(zip(new, candidates := self._evaluate(new), strict=True))
            self.on_results(candidates)
        return [self.results.get(genome) for genome in asked]

    def name(self, genome: Sequence[int]) -> str:
        return " ".join([self._names[choice] for choice in genome])

    def unscored(self, genome: Sequence[int]) -> Candidate:
        """What is known of an architecture before any evaluation."""
        return Candidate(self.name(genome), *self.space.cost(genome), latency=self.space.latency(genome))

    def feasible(self, candidates: Iterable[Candidate]) -> list[Candidate]:
        """Those that were scored at full fidelity and meet `min_psnr`."""
        return [c for c in candidates if c.psnr is not None and c.fidelity == 1 and c.psnr >= self.min_psnr]

    def front(self) -> list[Candidate]:
        return pareto_front(self.feasible(self.results.values()), self.costs)

    def hypervolume(self, candidates: Iterable[Candidate] | None = None) -> float:
        """Of the results so far, or of `candidates`. With a table it is a share of the true front's."""
        return self.volume(self.feasible(self.results.values() if candidates is None else candidates)) / self.whole

    def true_front(self) -> list[Candidate]:
        """The front of the whole table, within the limits."""
        if not self.evaluator.tabulated:
            raise ValueError("only a table's true front is known")
        return pareto_front(self._truth, self.space.objectives)

    @cached_property
    def volume(self) -> Hypervolume:
        return Hypervolume(self.space, self.evaluator.floor)

    @cached_property
    def whole(self) -> float:
        """What `hypervolume` is a share of."""
        return (self.volume(self._truth) or 1.0) if self.evaluator.tabulated else 1.0

    @cached_property
    def _truth(self) -> list[Candidate]:
        genomes = list(self.space.genomes())
        scores = self.evaluator.evaluate([self.space.decode(genome) for genome in genomes])
        return self.feasible(self.unscored(g)._replace(psnr=s.psnr) for g, s in zip(genomes, scores, strict=True))

    def _evaluate(self, genomes: list[Genome]) -> list[Candidate]:
        """Takes them through the fidelities together, leaving behind those that a rung does not admit."""
        names, known = {genome: self.name(genome) for genome in genomes}, self.measurements.known
        running, stops = dict(names), {}
        for index, rung in enumerate(self._rungs):
            self.measurements.reach(running, index, self.evaluator.fidelities[index])
            for genome, name in list(running.items()):
                scores = known[name].early_psnr[index:]  # empty if it has failed
                if scores and not rung.admits(self.space.costs(np.array([genome]))[0], scores[0]):
                    stops[genome] = index
                    del running[genome]
        self.measurements.reach(running, len(self._rungs), 1.0)
        self.measurements.forget_trainings()
        return [self._conclude(genome, known[name], stops.get(genome)) for genome, name in names.items()]

    def _conclude(self, genome: Genome, measured: Candidate, stopped_at: int | None) -> Candidate:
        """What the search is told. It is no more for the cache's having more, so that a cache changes no course."""
        rungs = self._rungs if stopped_at is None else self._rungs[: stopped_at + 1]
        early = measured.early_psnr[: len(rungs)]
        candidate = measured._replace(latency=measured.latency or self.space.latency(genome), early_psnr=early)
        if stopped_at is not None:
            estimate = early[-1] + rungs[-1].expected_gain()
            return candidate._replace(psnr=estimate, error=None, fidelity=self.evaluator.fidelities[stopped_at])
        for rung, score in zip(rungs, early, strict=False):
            if candidate.psnr is not None:
                rung.note_gain(candidate.psnr - score)
        return candidate
