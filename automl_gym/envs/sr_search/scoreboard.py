"""The budget, and every score that it has bought."""

import logging
import math
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from pathlib import Path

import numpy as np

from automl_gym.envs.sr_search.budget import MAX_BUDGET
from automl_gym.envs.sr_search.cache import ScoreCache
from automl_gym.envs.sr_search.candidate import Candidate, model_file
from automl_gym.envs.sr_search.front import Hypervolume, pareto_front
from automl_gym.envs.sr_search.judge import Evaluator, Examiner, Judge
from automl_gym.runs import Executor, open_executor, write_atomically
from automl_gym.sr.space import Genome, Space
from automl_gym.sr.table import Table

logger = logging.getLogger(__name__)


class Scoreboard:
    """Each distinct architecture uses one unit of budget, even if it fails or a cache has its score.

    So a search takes the same course whatever is cached. To resume one, `recall` what it had and run it again.
    """

    def __init__(
        self,
        space: Space,
        evaluator: Evaluator,
        *,
        budget: int,
        min_psnr: float | None = None,
        latency_device: str | None = None,
        cache: str | Path | None = None,
        executor: Executor | None = None,
    ) -> None:
        if not 1 <= budget <= MAX_BUDGET:
            raise ValueError(f"budget must be from 1 to {MAX_BUDGET:,}, not {budget}")
        if min_psnr is not None and not math.isfinite(min_psnr):
            raise ValueError(f"min_psnr must be a finite number of dB, not {min_psnr}")
        self.space, self.evaluator, self.budget = space, evaluator, space.size(at_most=budget)
        if self.budget < budget:
            logger.warning(
                "The space holds only %d architectures, so the search ends once it has them all", self.budget
            )
        self.min_psnr = -math.inf if min_psnr is None else min_psnr
        self.objectives = 3 if latency_device is None else 4
        self.results: dict[Genome, Candidate] = {}  # in the order asked for, whichever finished first
        self.known: dict[str, Candidate] = {}  # those, and any that have arrived or were recalled ahead of their turn
        self.on_arrival: Callable[[Candidate], None] = lambda candidate: None
        self.models: Path | None = None  # a folder to keep trained networks in
        self._table = evaluator if isinstance(evaluator, Table) and latency_device is None else None
        cached = cache is not None and not isinstance(evaluator, Table)
        self._cache = ScoreCache(cache, evaluator, space.scale, latency_device) if cache and cached else None
        self._judge = Judge(Examiner(evaluator, space.scale, latency_device), executor or open_executor())
        self._names = [str(cell) for cell in space.choices]
        if isinstance(evaluator, Table) and not self._truth:
            raise ValueError(f"no architecture of the table reaches min_psnr={min_psnr} within the cost limits")

    @property
    def remaining(self) -> int:
        return self.budget - len(self.results)

    def recall(self, candidates: Iterable[Candidate]) -> None:
        """Takes earlier results, to be handed out in place of evaluating those architectures again."""
        self.known.update((candidate.architecture, candidate) for candidate in candidates)

    def score(self, genomes: Iterable[Sequence[int]]) -> list[Candidate | None]:
        """Evaluates the new ones together. None is for one that costs too much, or that the budget did not reach."""
        canonical = self.space.canonical
        asked = [tuple([canonical[choice] for choice in genome]) for genome in genomes]
        new = [genome for genome in dict.fromkeys(asked) if genome not in self.results]
        if new and self.remaining:
            names = {genome: self.name(genome) for genome in new if self.space.allows(genome)}
            names = dict(list(names.items())[: self.remaining])
            self._evaluate({genome: name for genome, name in names.items() if name not in self.known})
            self.results.update((genome, self.known[name]) for genome, name in names.items())
        return [self.results.get(genome) for genome in asked]

    def name(self, genome: Sequence[int]) -> str:
        return " ".join([self._names[choice] for choice in genome])

    def feasible(self, candidates: Iterable[Candidate]) -> list[Candidate]:
        """Those that were scored and meet `min_psnr`."""
        return [c for c in candidates if c.psnr is not None and c.psnr >= self.min_psnr]

    def front(self) -> list[Candidate]:
        return pareto_front(self.feasible(self.results.values()))

    def hypervolume(self, candidates: Iterable[Candidate] | None = None) -> float:
        """Of the results so far, or of `candidates`. With a table it is a share of the true front's."""
        return self.volume(self.feasible(self.results.values() if candidates is None else candidates)) / self._whole

    def true_front(self) -> list[Candidate]:
        """The front of the whole table, within the limits."""
        if not isinstance(self.evaluator, Table):
            raise ValueError("only a table's true front is known")
        return pareto_front(self._truth)

    @cached_property
    def volume(self) -> Hypervolume:
        """Measures from the table's worst PSNR or the evaluator's `baseline`, or from 0 dB if it has none."""
        evaluator = self.evaluator
        return Hypervolume(
            self.space, min(evaluator.psnr) if isinstance(evaluator, Table) else getattr(evaluator, "baseline", 0.0)
        )

    @cached_property
    def _whole(self) -> float:
        return (self.volume(self._truth) or 1.0) if isinstance(self.evaluator, Table) else 1.0

    @cached_property
    def _truth(self) -> list[Candidate]:
        assert isinstance(self.evaluator, Table)
        genomes = list(self.space.genomes())
        costs = self.space.costs(np.array(genomes)).tolist()
        look_up = self.evaluator.look_up
        return self.feasible(
            Candidate(self.name(g), m, p, look_up(g)) for g, (m, p) in zip(genomes, costs, strict=True)
        )

    def _evaluate(self, names: dict[Genome, str]) -> None:
        untried = []
        for genome, name in names.items():
            if self._table is not None:
                self._arrive(Candidate(name, *self.space.cost(genome), self._table.look_up(genome)))
            elif self._cache is not None and (candidate := self._cache.get(name)) is not None:
                if self.models is not None and (stored := self._cache.folder / model_file(name)).exists():
                    write_atomically(self.models / stored.name, stored.read_bytes())
                self._arrive(candidate)
            else:
                untried.append(self.space.decode(genome))
        for candidate, upscaler in self._judge.verdicts(untried) if untried else ():
            for folder in (self.models, self._cache.folder if self._cache else None):
                if folder is not None and upscaler is not None:
                    upscaler.save(folder / model_file(candidate.architecture))
            if self._cache is not None:
                self._cache.put(candidate)
            if candidate.error is not None:
                logger.warning("%s failed: %s", candidate.architecture, candidate.error)
            self._arrive(candidate)

    def _arrive(self, candidate: Candidate) -> None:
        self.known[candidate.architecture] = candidate
        self.on_arrival(candidate)
