"""What can be set about a search strategy."""

from dataclasses import dataclass
from typing import Literal

MAX_POPULATION = 4096


@dataclass(frozen=True, kw_only=True)
class StrategySettings:
    population: int = 12
    """Architectures per generation or mini-batch, and so the most workers that can be kept busy."""
    crossover_points: int = 1
    """How many of its cells a child takes from its second parent: 1, 2 or any k. With 0, none."""
    crowding: Literal["improved", "original"] = "improved"
    """The paper's crowding distance, or NSGA-II's."""
    mutation_rate: float = 0.8
    """The chance that a child is mutated, by one of the four mutations in proportion to their weights."""
    reinforced: float = 0.325
    """The weight of a model drawn by the controller."""
    roulette: float = 0.325
    """The weight of a model drawn by roulette on mult-adds or on parameters."""
    natural: float = 0.2
    """The weight of redrawing one cell."""
    prior: float = 0.15
    """The weight of copying one cell to every position."""
    controller_rate: float = 0.02
    """The LSTM controller's learning rate."""

    def __post_init__(self) -> None:
        if not 2 <= self.population <= MAX_POPULATION:
            raise ValueError(f"population must be from 2 to {MAX_POPULATION}, not {self.population}")
        if self.crossover_points < 0:
            raise ValueError(f"crossover_points must be 0 or more, not {self.crossover_points}")
        if self.crowding not in ("improved", "original"):
            raise ValueError(f"crowding must be improved or original, not {self.crowding!r}")
        if not 0 <= self.mutation_rate <= 1 or not 0 < self.controller_rate <= 1:
            raise ValueError("mutation_rate and controller_rate must lie between 0 and 1")
        if not all(0 <= weight < float("inf") for weight in self.weights) or not any(self.weights):
            raise ValueError("the mutations' weights must be 0 or more, and not all 0")

    @property
    def weights(self) -> tuple[float, float, float, float]:
        return self.reinforced, self.roulette, self.natural, self.prior
