"""The options of `report`."""

from dataclasses import dataclass
from pathlib import Path

import tyro


@dataclass(frozen=True, kw_only=True)
class ReportSettings:
    runs: tyro.conf.Positional[tuple[Path, ...]]
    """A run's folder, finished or not. Several runs of `augment` are set side by side."""
    out: Path | None = None
    """The page to write. By default the run's report.html or, for several runs, side-by-side.html here."""
