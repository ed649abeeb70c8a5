"""What is known of an architecture once it has been evaluated."""

import hashlib
from typing import NamedTuple


class Candidate(NamedTuple):
    """A failed candidate has an `error` and no `psnr`. `latency` and `seconds`, the evaluation's own, are seconds."""

    architecture: str
    mult_adds: int
    parameters: int
    psnr: float | None = None
    latency: float | None = None
    error: str | None = None
    seconds: float = 0.0


def file_stem(architecture: str) -> str:
    """A short name for an architecture's files."""
    return hashlib.sha256(architecture.encode()).hexdigest()[:20]


def model_file(architecture: str) -> str:
    return f"{file_stem(architecture)}.safetensors"
