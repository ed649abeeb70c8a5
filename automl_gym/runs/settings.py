"""The settings that every command shares."""

from dataclasses import dataclass, fields, is_dataclass
from pathlib import Path
from typing import Any, ClassVar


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

    def __post_init__(self) -> None:
        if not 0 <= self.seed < 2**63:
            raise ValueError(f"seed must be from 0 to 2**63 - 1, got {self.seed}")
        if not self.checkpoint_seconds >= 0:
            raise ValueError(f"checkpoint_seconds must be 0 or more, got {self.checkpoint_seconds}")
        if self.resume and self.out is None:
            raise ValueError("--resume needs --out, the folder of the run to continue")


def options_of(settings: Any) -> dict[str, Any]:
    """Every option by name. A field that is made by a dataclass, such as `env`, is a group of further options."""
    options = {}
    for field in fields(settings):
        value = getattr(settings, field.name)
        options |= options_of(value) if is_dataclass(field.default_factory) else {field.name: value}
    return options
