"""The options of `augment`, `compare` and `bench`. From Python, one that names code or data may be the object."""

import ast
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Annotated, Any, ClassVar, Literal

import tyro

from automl_gym.baselines.patch.table import AGENTS
from automl_gym.envs.patch_aug.settings import EnvSettings
from automl_gym.experiments.plugins import agent_class, game_of
from automl_gym.experiments.presets import STUDIES, TRAINING_PRESETS
from automl_gym.experiments.upgrades import upgrade_training
from automl_gym.runs.settings import RunSettings, options_of

DEFAULT_AGENT = "auto"
AGENT_HELP = f"{', '.join(AGENTS)}, policy:FILE.json, or your own as module:Class."
PRESET_HELP = f"The paper's training settings, which your flags override: {', '.join(TRAINING_PRESETS)}."
STUDY_HELP = f"Also its studies: {', '.join(STUDIES)}."
MAX_SEEDS = 1000


@dataclass(frozen=True, kw_only=True)
class LoggedSettings(RunSettings):
    tensorboard: bool = False
    """Also write each training's log for TensorBoard, in its folder."""

    # Presets are turned into the other options, so it is those that make a run what it is.
    may_differ: ClassVar[frozenset[str]] = RunSettings.may_differ | {"tensorboard", "preset"}


@dataclass(frozen=True, kw_only=True)
class AgentSettings(LoggedSettings):
    """Who plays, in one training."""

    agent: Annotated[str, tyro.conf.arg(help=AGENT_HELP)] = DEFAULT_AGENT
    agent_options: tuple[str, ...] = ()
    """The agent's own hyperparameters, each as NAME=VALUE, such as hidden=64 entropy_weight=0.01."""

    def agent_keywords(self) -> dict[str, Any]:
        given: Any = self.agent_options
        return dict(given if isinstance(given, Mapping) else map(parse_option, given))


@dataclass(frozen=True, kw_only=True)
class SweepSettings(LoggedSettings):
    """What the commands that carry out many trainings take."""

    methods: tuple[str, ...] = ()
    seeds: int = 4
    """How many times each method runs, with the seeds from --seed upwards."""
    workers: int | None = None
    """Processes that train, each on one core. By default all the cores, or one for a GPU, which several can share."""
    scheduler: str | None = None
    """The address of a Dask scheduler, whose workers then do the training."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if not (isinstance(self.seeds, int) and 1 <= self.seeds <= MAX_SEEDS):
            raise ValueError(f"seeds must be a count from 1 to {MAX_SEEDS}, got {self.seeds!r}")


@dataclass(frozen=True, kw_only=True)
class ClassifierSettings(LoggedSettings):
    """What is trained, on what, and in which game."""

    data: str = "digits"
    """A folder of class folders, a CSV of files and labels, digits (built in), or NAME:FOLDER, such as cifar10:data."""
    test: str | None = None
    """Pictures to score on. By default the test split of --data, or a fifth of it that is not trained on."""
    held_out: str | None = None
    """Labelled pictures that the reward may look at. By default val/, where --data has a test/ too."""
    model: str = "small"
    """small, wrn-40-2, wrn-28-10, shake-26-2x32d, pyramidnet-272, a timm name (resnet50), or module:function."""
    operations: tuple[str, ...] = ("paper",)
    """What agents choose from: names such as rotate, your own as module:function, and paper for the paper's fifteen."""
    policy_rate: float | None = None
    """The learning rate of mappo, a2c and independent, in place of their own."""
    policy_optimizer: Literal["adam", "sgd"] | None = None
    """Their optimiser, in place of their own."""
    autoaugment_cutout: float | None = None
    """The side of the Cutout square that follows autoaugment, as a share of the image's. By default there is none."""
    env: EnvSettings = field(default_factory=EnvSettings)

    @classmethod
    def from_version_1(cls, options: dict[str, Any]) -> dict[str, Any]:
        return upgrade_training(options)


@dataclass(frozen=True, kw_only=True)
class AugmentSettings(AgentSettings, ClassifierSettings):
    preset: Annotated[tuple[str, ...], tyro.conf.arg(help=PRESET_HELP)] = ()

    command = "augment"
    presets = TRAINING_PRESETS

    @classmethod
    def implied_by(cls, options: Mapping[str, Any]) -> dict[str, Any]:
        return game_of(agent_class(options.get("agent", DEFAULT_AGENT)))


@dataclass(frozen=True, kw_only=True)
class CompareSettings(SweepSettings, ClassifierSettings):
    methods: tuple[str, ...] = ("none", "random", DEFAULT_AGENT)
    """Agents, the first of which the rest are measured against. Each may have a label and flags of `augment`,
    in quotes: "strong=random --probability 1"."""
    grids: tuple[int, ...] = ()
    """Run each method on each of these grids, in place of --grid."""
    preset: Annotated[tuple[str, ...], tyro.conf.arg(help=f"{PRESET_HELP} {STUDY_HELP}")] = ()
    chosen: tyro.conf.Suppress[tuple[str, ...]] = ()
    """The options that were given, and so hold for every method, whichever game its agent asks for."""

    command = "compare"
    presets = TRAINING_PRESETS | STUDIES

    @classmethod
    def implied_by(cls, options: Mapping[str, Any]) -> dict[str, Any]:
        shared = options_of(ClassifierSettings()).keys() - cls.may_differ
        return {"chosen": sorted(options.keys() & shared)}

    @classmethod
    def from_version_1(cls, options: dict[str, Any]) -> dict[str, Any]:
        """No agent had a game of its own then."""
        return (upgraded := super().from_version_1(options)) | cls.implied_by(upgraded)

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.methods:
            raise ValueError("methods must name at least one agent")


@dataclass(frozen=True, kw_only=True)
class TaskSettings(AgentSettings):
    """One training of `bench`."""

    task: str = ""
    data: str | None = None
    log_reward: bool = True

    command = "task"


@dataclass(frozen=True, kw_only=True)
class BenchSettings(SweepSettings):
    tasks: tuple[str, ...] = ()
    """Tasks by name, such as tag-v0. By default the five that need no download."""
    methods: tuple[str, ...] = ()
    """Agents, oracle, blind, or your own as module:Class. Each may have a label and hyperparameters, in quotes:
    "wide=mappo --agent-options hidden=256". By default random and mappo. For a search task, they are strategies."""
    seeds: int = 5
    """How many times each method runs on each task, with the seeds from --seed upwards."""
    data: str | None = None
    """The folder that holds the real tasks' pictures, or that they are downloaded to."""
    log_reward: bool = True
    """Work out the reward on every step. Without that, scores are the same and a fixed policy takes half the time."""

    command = "bench"


def parse_option(option: str) -> tuple[str, Any]:
    """A value that is no Python literal, such as a file's name, stays text."""
    name, equals, text = option.partition("=")
    if not (equals and name):
        raise ValueError(f"--agent-options takes NAME=VALUE, such as hidden=64, got {option!r}")
    try:
        value = ast.literal_eval({"true": "True", "false": "False", "none": "None"}.get(text, text))
    except ValueError, SyntaxError:
        value = text
    return name.replace("-", "_"), value
