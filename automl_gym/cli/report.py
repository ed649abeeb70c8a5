"""`automl-gym report`."""

import pkgutil
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import tyro

from automl_gym.runs.folder import REPORT, RunRecord, read_run

if TYPE_CHECKING:
    from automl_gym.report.page import Page

BUILDERS = {
    "augment": "augment:augment_report",
    "compare": "compare:compare_report",
    "bench": "bench:bench_report",
    "task": "augment:augment_report",
    "search": "search:search_report",
    "tabulate": "search:search_report",
    "fit": "fit:fit_report",
}
SIDE_BY_SIDE = Path("side-by-side.html")


@dataclass(frozen=True, kw_only=True)
class Settings:
    runs: tyro.conf.Positional[tuple[Path, ...]]
    """A run's folder, finished or not. Several trainings of a classifier are set side by side."""
    out: Path | None = None
    """The page to write. By default the run's report.html or, for several runs, side-by-side.html here."""


def run(settings: Settings) -> None:
    from automl_gym.report.page import is_report

    records = {str(folder): read_run(folder) for folder in settings.runs}
    if not records:
        raise ValueError("name the folder of a run: automl-gym report FOLDER")
    out = settings.out or (settings.runs[0] / REPORT if len(records) == 1 else SIDE_BY_SIDE)
    if out.exists() and not is_report(out):
        raise FileExistsError(f"{out} exists and is not a report, so it is left alone. Choose another --out")
    page = own_report(*records.values()) if len(records) == 1 else joint_report(records)
    print(f"See {page.save(out)}")


def own_report(record: RunRecord) -> Page:
    if record.command not in BUILDERS:
        raise ValueError(f"{record.folder} holds a run of `{record.command}`, which has no report")
    return pkgutil.resolve_name(f"automl_gym.report.{BUILDERS[record.command]}")(record)


def joint_report(records: dict[str, RunRecord]) -> Page:
    from automl_gym.report.compare import side_by_side_report

    for name, record in records.items():
        if record.command not in ("augment", "task"):
            raise ValueError(f"only runs of `augment` can be set side by side, and {name} is of `{record.command}`")
    by_name = {record.folder.resolve().name: record for record in records.values()}
    return side_by_side_report(by_name if len(by_name) == len(records) else records)
