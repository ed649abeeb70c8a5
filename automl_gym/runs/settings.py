"""The settings that every command shares."""

import functools
from collections.abc import Mapping
from dataclasses import dataclass, fields, is_dataclass
from pathlib import Path
from typing import Any, ClassVar

from .storage import jsonable

OBJECT = "Python object: "
LONGEST_LIST = 1000  # a longer one is data, such as labels


@dataclass(frozen=True, kw_only=True)
class RunSettings:
    """Each command's settings extend these."""

    seed: int = 0
    """Decides every random draw of the run."""
    out: Path | None = None
    """The run's folder. By default a new one under runs/."""
    resume: bool = False
    """Continue the run in --out from its last checkpoint."""
    checkpoint_seconds: float = 30.0
    """Time between checkpoints."""
    device: str = "auto"
    """cpu, cuda, cuda:1, mps, or auto for a CUDA GPU where there is one."""

    # The command whose settings these are. Those of another command's run are not taken over on resuming.
    command: ClassVar[str | None] = None
    # These say where and how a run is carried out, not what it computes, so a resumed run may change them.
    may_differ: ClassVar[frozenset[str]] = frozenset(
        {"out", "resume", "checkpoint_seconds", "device", "workers", "scheduler"}
    )
    # A higher value continues the run, even a finished one, from its last checkpoint.
    may_grow: ClassVar[frozenset[str]] = frozenset()
    # Named sets of options, for a command that has the option `preset`.
    presets: ClassVar[dict[str, dict[str, Any]]] = {}

    @classmethod
    def from_version_1(cls, options: dict[str, Any]) -> dict[str, Any]:
        """Today's options for what a run stored in format version 1 did. One that is left out takes its default."""
        return options

    @classmethod
    def implied_by(cls, options: Mapping[str, Any]) -> dict[str, Any]:
        """Options that follow from these, and that any of these override."""
        return {}

    def __post_init__(self) -> None:
        if not 0 <= self.seed < 2**63:
            raise ValueError(f"seed must be from 0 to 2**63 - 1, got {self.seed}")
        if not self.checkpoint_seconds >= 0:
            raise ValueError(f"checkpoint_seconds must be 0 or more, got {self.checkpoint_seconds}")
        if self.resume and self.out is None:
            raise ValueError("--resume needs --out, the folder of the run to continue")


def options_of(settings: Any) -> dict[str, Any]:
    """Every option by name. A field that is made by a dataclass, such as `env`, is a group of further options."""
    options: dict[str, Any] = {}
    for field in fields(settings):
        value = getattr(settings, field.name)
        options |= options_of(value) if is_dataclass(field.default_factory) else {field.name: value}
    return options


def storable_settings(settings: Any) -> dict[str, Any]:
    return {
        field.name: (storable_settings if is_dataclass(field.default_factory) else storable)(
            getattr(settings, field.name)
        )
        for field in fields(settings)
    }


def storable(value: Any) -> Any:
    """An option as JSON. Of a network, an array or any other object, only the name of its kind is kept."""
    if value is None or isinstance(value, str | int | float | Path) or getattr(value, "shape", None) == ():
        return jsonable(value)
    if isinstance(value, Mapping):
        return {str(name): storable(item) for name, item in value.items()}
    if isinstance(value, list | tuple) and len(value) <= LONGEST_LIST:
        return [storable(item) for item in value]
    if is_dataclass(value) and not isinstance(value, type) and vars(type(value)).get("__hash__"):  # frozen
        return {OBJECT + type(value).__name__: storable(vars(value))}
    return OBJECT + name_of(value)


def name_of(value: Any) -> str:
    """A name as it is; of a function or a class, its own; of any other object, that of its class."""
    value = value.func if isinstance(value, functools.partial) else value
    return value if isinstance(value, str) else getattr(value, "__name__", type(value).__name__)
