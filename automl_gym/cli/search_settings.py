"""The options of `search` and `tabulate`."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, ClassVar

import tyro

from automl_gym.agents.search.settings import StrategySettings
from automl_gym.baselines.search.strategies import DEFAULT_STRATEGY
from automl_gym.cli.fit_settings import SRTrainingSettings
from automl_gym.envs.sr_search.budget import DEFAULT_BUDGET

MULTIPLES = {"K": "e3", "M": "e6", "G": "e9"}


def parse_amount(text: str) -> float:
    """5.5G, 25K or 5.5e9."""
    return float(text[:-1] + MULTIPLES.get(text[-1:].upper(), text[-1:]))


Amount = Annotated[
    float,
    tyro.constructors.PrimitiveConstructorSpec(
        nargs=1,
        metavar="AMOUNT",
        instance_from_str=lambda words: parse_amount(words[0]),
        is_instance=lambda value: isinstance(value, float),
        str_from_instance=lambda value: [str(value)],
    ),
]


@dataclass(frozen=True, kw_only=True)
class CandidateSettings(SRTrainingSettings):
    """What the commands that train many networks take."""

    workers: int | None = None
    """Processes that train, each on one core. By default all the cores, or one for a GPU or your own evaluator."""
    scheduler: str | None = None
    """The address of a Dask scheduler, whose workers then do the training."""
    cache: Path | None = None
    """A folder of scores to share between runs, keyed on architecture, recipe, data and seed."""

    may_differ: ClassVar[frozenset[str]] = SRTrainingSettings.may_differ | {"cache"}


@dataclass(frozen=True, kw_only=True)
class SearchSettings(CandidateSettings):
    strategy: str = DEFAULT_STRATEGY
    """screened, moremnas, nsga2, reinforce, random, sb3-ppo, tianshou-ppo, or your own as module:function."""
    evaluator: str = "live"
    """live to train each candidate, table or a table's .json file to look it up, or your own as module:function."""
    budget: int = DEFAULT_BUDGET
    """How many distinct architectures to evaluate."""
    cells: int | None = None
    """Cells per network: 7, unless a table has another number."""
    max_mult_adds: Amount | None = None
    """The most that a network may cost for a 1280×720 output, such as 5.5G."""
    max_parameters: Amount | None = None
    """The most parameters that a network may have, such as 25K."""
    min_psnr: float | None = None
    """Keep networks that score less off the front."""
    latency: bool = False
    """Measure each network's speed on --device, as a fourth objective."""
    evolution: StrategySettings = field(default_factory=StrategySettings)


@dataclass(frozen=True, kw_only=True)
class TabulateSettings(CandidateSettings):
    cells: int = 5
    """Cells per network."""
    choices: tuple[str, ...] = ("group4-f16-k1-b1", "conv-f16-k3-b1", "inv-f16-k1-b1", "group2-f32-k3-b1")
    """The cells that each position may hold."""
