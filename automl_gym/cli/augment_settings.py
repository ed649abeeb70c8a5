"""The options of `augment` and `compare`."""

import ast
from dataclasses import dataclass, field
from typing import Annotated, Any, ClassVar

import tyro

from automl_gym.baselines.patch.table import AGENTS
from automl_gym.cli.presets import STUDIES, TRAINING_PRESETS
from automl_gym.envs.patch_aug.settings import EnvSettings
from automl_gym.runs.settings import RunSettings

DEFAULT_AGENT = "mappo"
AGENT_HELP = f"{', '.join(AGENTS)}, policy:FILE.json, or your own as module:Class."
PRESET_HELP = f"The paper's training settings, which your flags override: {', '.join(TRAINING_PRESETS)}."
STUDY_HELP = f"Also its studies: {', '.join(STUDIES)}."
MAX_SEEDS = 1000


@dataclass(frozen=True, kw_only=True)
class ClassifierSettings(RunSettings):
    """What every command that trains classifiers takes."""

    data: str = "digits"
    """A folder of class folders, digits (built in), or a published set as NAME:FOLDER, such as cifar10:data."""
    test: str | None = None
    """A folder of class folders to score on. By default the test split of --data, or a fifth held out from it."""
    model: str = "small"
    """small, wrn-40-2, wrn-28-10, shake-26-2x32d, pyramidnet-272, or any timm name, such as resnet50."""
    policy_rate: float | None = None
    """The learning rate of mappo, a2c and independent, in place of their own."""
    env: EnvSettings = field(default_factory=EnvSettings)

    # The parser turns presets into the other fields, so it is those that make a run what it is.
    may_differ: ClassVar[frozenset[str]] = RunSettings.may_differ | {"preset"}


@dataclass(frozen=True, kw_only=True)
class AugmentSettings(ClassifierSettings):
    agent: Annotated[str, tyro.conf.arg(help=AGENT_HELP)] = DEFAULT_AGENT
    agent_options: tuple[str, ...] = ()
    """The agent's own hyperparameters, each as NAME=VALUE, such as hidden=64 entropy_weight=0.01."""
    preset: Annotated[tuple[str, ...], tyro.conf.arg(help=PRESET_HELP)] = ()

    presets: ClassVar[dict[str, str]] = TRAINING_PRESETS

    def agent_keywords(self) -> dict[str, Any]:
        return dict(map(parse_option, self.agent_options))


@dataclass(frozen=True, kw_only=True)
class CompareSettings(ClassifierSettings):
    methods: tuple[str, ...] = ("none", "random", DEFAULT_AGENT)
    """Agents, the first of which the rest are measured against. Each may have a label and flags of `augment`,
    in quotes: "strong=random --probability 1"."""
    seeds: int = 4
    """How many times each method runs, with the seeds from --seed upwards."""
    grids: tuple[int, ...] = ()
    """Run each method on each of these grids, in place of --grid."""
    workers: int | None = None
    """Processes that train, each on one core. By default all the cores, or one for a GPU, which several can share."""
    scheduler: str | None = None
    """The address of a Dask scheduler, whose workers then do the training."""
    preset: Annotated[tuple[str, ...], tyro.conf.arg(help=f"{PRESET_HELP} {STUDY_HELP}")] = ()

    presets: ClassVar[dict[str, str]] = TRAINING_PRESETS | STUDIES

    def __post_init__(self) -> None:
        super().__post_init__()
        if not 1 <= self.seeds <= MAX_SEEDS:
            raise ValueError(f"seeds must be from 1 to {MAX_SEEDS}, got {self.seeds}")
        if not self.methods:
            raise ValueError("methods must name at least one agent")


def parse_option(option: str) -> tuple[str, Any]:
    """A value that is no Python literal, such as a file's name, stays text."""
    name, equals, text = option.partition("=")
    if not (equals and name):
        raise ValueError(f"--agent-options takes NAME=VALUE, such as hidden=64, got {option!r}")
    try:
        value = ast.literal_eval({"true": "True", "false": "False", "none": "None"}.get(text, text))
    except (ValueError, SyntaxError):
        value = text
    return name.replace("-", "_"), value
