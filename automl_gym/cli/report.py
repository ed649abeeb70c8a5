"""`automl-gym report`."""

import pkgutil
from pathlib import Path

from automl_gym.cli.report_settings import ReportSettings
from automl_gym.report.page import Page, is_report
from automl_gym.runs import RunRecord, read_run
from automl_gym.runs.folder import REPORT

BUILDERS = {
    "augment": "augment:augment_report",
    "compare": "compare:compare_report",
    "search": "search:search_report",
    "tabulate": "search:search_report",
    "fit": "fit:fit_report",
}
SIDE_BY_SIDE = Path("side-by-side.html")

Settings = ReportSettings


def run(settings: ReportSettings) -> Path:
    """Returns the page's path."""
    records = {str(folder): read_run(folder) for folder in settings.runs}
    if not records:
        raise ValueError("name the folder of a run: automl-gym report FOLDER")
    out = settings.out or (settings.runs[0] / REPORT if len(records) == 1 else SIDE_BY_SIDE)
    if out.exists() and not is_report(out):
        raise FileExistsError(f"{out} exists and is not a report, so it is left alone. Choose another --out")
    page = own_report(*records.values()) if len(records) == 1 else joint_report(records)
    print(f"See {page.save(out)}")
    return out


def own_report(record: RunRecord) -> Page:
    if record.command not in BUILDERS:
        raise ValueError(f"{record.folder} holds a run of `{record.command}`, which has no report")
    return pkgutil.resolve_name(f"automl_gym.report.{BUILDERS[record.command]}")(record)


def joint_report(records: dict[str, RunRecord]) -> Page:
    from automl_gym.report.compare import side_by_side_report

    for name, record in records.items():
        if record.command != "augment":
            raise ValueError(f"only runs of `augment` can be set side by side, and {name} is of `{record.command}`")
    by_name = {record.folder.resolve().name: record for record in records.values()}
    return side_by_side_report(by_name if len(by_name) == len(records) else records)
