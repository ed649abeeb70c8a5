"""What is known of an architecture once it has been evaluated, and how many a search may evaluate."""

import hashlib
from typing import NamedTuple

DEFAULT_BUDGET = 200
MAX_BUDGET = 1_000_000


class Candidate(NamedTuple):
    """A failed candidate has an `error` and no `psnr`. `latency` and `seconds`, the evaluation's own, are seconds.

    One that was stopped early has a `fidelity` under 1, and its `psnr` is an estimate of what it would have reached.
    `early_psnr` are the scores that it was measured at on the way.
    """

    architecture: str
    mult_adds: int
    parameters: int
    psnr: float | None = None
    latency: float | None = None
    error: str | None = None
    seconds: float = 0.0
    fidelity: float = 1.0
    early_psnr: tuple[float, ...] = ()


def file_stem(architecture: str) -> str:
    """A short name for an architecture's files."""
    return hashlib.sha256(architecture.encode()).hexdigest()[:20]


def model_file(architecture: str) -> str:
    return f"{file_stem(architecture)}.safetensors"
