"""The settings that every command shares."""

from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar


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

    def __post_init__(self) -> None:
        if not 0 <= self.seed < 2**63:
            raise ValueError(f"seed must be from 0 to 2**63 - 1, got {self.seed}")
        if not self.checkpoint_seconds >= 0:
            raise ValueError(f"checkpoint_seconds must be 0 or more, got {self.checkpoint_seconds}")
        if self.resume and self.out is None:
            raise ValueError("--resume needs --out, the folder of the run to continue")
