"""The options of `search`, `tabulate` and `fit`. From Python, one that names code or a recipe may be the object."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, NamedTuple

import tyro

from automl_gym.agents.search.settings import StrategySettings
from automl_gym.baselines.search.strategies import DEFAULT_STRATEGY
from automl_gym.envs.sr_search.candidate import DEFAULT_BUDGET
from automl_gym.runs.admission import stored_options
from automl_gym.runs.folder import read_run
from automl_gym.runs.settings import RunSettings
from automl_gym.sr.degradation import Degradation
from automl_gym.sr.recipes import BUILT_IN, Recipe, RecipeName, choose_recipe, usual_recipe

FIT_STEPS = 10_000
MULTIPLES = {"K": "e3", "M": "e6", "G": "e9"}
LIVE_OPTIONS = ("data", "recipe", "steps", "batch_size", "crop", "jpeg_quality", "noise", "allow_overlap")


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
class SRTrainingSettings(RunSettings):
    """What every command that trains super-resolution networks takes."""

    data: str = BUILT_IN
    """A folder of pictures, or of large and small pairs. built-in is scikit-image's photographs."""
    scale: Literal[2, 3, 4] = 2
    """How many times larger each side becomes."""
    recipe: RecipeName | None = None
    """By default detail for plain networks and fast for the paper's cells. polish finishes a trained network."""
    steps: int | None = None
    """Training steps per network. In our recipes, by default 600 in a search and 10,000 in `fit`."""
    batch_size: int | None = None
    """Crops per step, in place of the recipe's."""
    crop: int | None = None
    """The side of a crop of the small image, in place of the recipe's."""
    degradation: Degradation = field(default_factory=Degradation)
    allow_overlap: bool = False
    """Score on pictures even if they, or copies of them, were trained or chosen on. The score then flatters."""

    @classmethod
    def from_version_1(cls, options: dict[str, Any]) -> dict[str, Any]:
        return options | {"allow_overlap": True}

    def training_recipe(self, plain: bool, usual_steps: int | None = None) -> Recipe:
        """`usual_steps` stands in for the length of our recipes."""
        recipe = self.recipe or usual_recipe(plain)
        steps = usual_steps if self.steps is None and recipe in ("fast", "detail", "polish") else self.steps
        return choose_recipe(recipe, steps=steps, batch_size=self.batch_size, crop=self.crop)


@dataclass(frozen=True, kw_only=True)
class FitSettings(SRTrainingSettings):
    command = "fit"

    architecture: str | None = None
    """Cells such as "plain-f16-k3-b3-relu plain-f16-k2-b2-relu", a name, or a search's folder for its best PSNR.
    That search's --data, --scale, --jpeg-quality and --noise are then the defaults. By default MoreMNAS-C."""
    start_from: str | None = None
    """A trained model to go on training, in place of --architecture: fast, best, a model's file or a run's folder."""
    test: str | None = None
    """A folder to measure the result on. By default, pictures held out from --data."""

    @classmethod
    def implied_by(cls, options: Mapping[str, Any]) -> dict[str, Any]:
        if (search := search_in(options.get("architecture"))) is None:
            return {}
        stored = search.options
        return {name: stored[name] for name in ("data", "scale", "jpeg_quality", "noise") if name in stored}

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.architecture is not None and self.start_from is not None:
            raise ValueError("--start-from brings its own architecture: leave out --architecture")


class FinishedSearch(NamedTuple):
    """Its options, its architecture with the best PSNR, and digests of the pictures that it chose on."""

    options: dict[str, Any]
    best: str
    chosen_on: set[int]


def search_in(architecture: object) -> FinishedSearch | None:
    """The search whose folder is given as an architecture, if one is."""
    # pathlib raises on a text too long to be a file's name
    if not isinstance(architecture, str | os.PathLike) or not os.path.isdir(architecture):  # noqa: PTH112
        return None
    run = read_run(os.fspath(architecture))
    if run.result is None or not run.result.get("front"):
        raise ValueError(f"{architecture} holds no finished search with a front")
    options = stored_options(run.folder, SearchSettings).today
    best = max(run.result["front"], key=lambda entry: entry["psnr"])["architecture"]
    return FinishedSearch(options, best, set(run.result.get("chosen_on", ())))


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
    command = "search"

    space: Literal["paper", "plain"] | None = None
    """The paper's cells, unless a table has others, or plain stacks, which inference engines run far faster."""
    strategy: str = DEFAULT_STRATEGY
    """screened, moremnas, nsga2, reinforce, random, sb3-ppo, tianshou-ppo, or your own as module:function."""
    evaluator: str = "live"
    """live to train each candidate; table, paper-table or a .json file to look it up; or your own as module:name."""
    budget: int = DEFAULT_BUDGET
    """How many distinct architectures to evaluate. With --resume, a larger number continues a finished search."""
    early_stopping: Literal["auto", "on", "off"] = "auto"
    """Stop training candidates that fall behind the front. auto does so in live training without --latency."""
    cells: int | None = None
    """Cells per network. By default 7 in the paper's space and 4 in the plain one, unless a table has its own."""
    max_mult_adds: Amount | None = None
    """The most that a network may cost for a 1280×720 output, such as 5.5G."""
    max_parameters: Amount | None = None
    """The most parameters that a network may have, such as 25K."""
    max_latency: float | None = None
    """The most seconds that a network may take for a 640×360 input, in ONNX Runtime on one thread, as predicted."""
    latency_model: Path | None = None
    """The times of layers on your own machine. By default those of an AMD EPYC with AVX-512."""
    min_psnr: float | None = None
    """Keep networks that score less off the front."""
    latency: bool = False
    """In the paper's space, measure each network's speed in torch on --device, as a fourth objective."""
    reward: Literal["auto", "psnr", "hypervolume"] = "auto"
    """What a controller is paid for. auto is hypervolume for a lone one, and the paper's psnr within an evolution."""
    evolution: StrategySettings = field(default_factory=StrategySettings)

    may_grow: ClassVar[frozenset[str]] = frozenset({"budget"})

    @classmethod
    def from_version_1(cls, options: dict[str, Any]) -> dict[str, Any]:
        options, evaluator = super().from_version_1(options), options.get("evaluator", "live")
        if evaluator != "live":  # these had no effect
            options = {name: value for name, value in options.items() if name not in LIVE_OPTIONS}
        evaluator = "paper-table" if evaluator == "table" else evaluator
        return options | {"evaluator": evaluator, "early_stopping": "off", "reward": "psnr"}


@dataclass(frozen=True, kw_only=True)
class TabulateSettings(CandidateSettings):
    command = "tabulate"

    cells: int = 5
    """Cells per network."""
    choices: tuple[str, ...] = ("group4-f16-k1-b1", "conv-f16-k3-b1", "inv-f16-k1-b1", "group2-f32-k3-b1")
    """The cells that each position may hold, from either space."""
