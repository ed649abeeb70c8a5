"""`automl-gym compare`."""

from automl_gym.experiments.augment_settings import CompareSettings
from automl_gym.runs.folder import REPORT, Result, read_run

Settings = CompareSettings


def run(settings: CompareSettings) -> None:
    from automl_gym.experiments.comparing import run_compare

    show(run_compare(settings))


def show(result: Result) -> None:
    from automl_gym.report.compare import summary_table
    from automl_gym.report.tables import as_markdown

    table = summary_table(result["rows"], read_run(result.folder).settings)
    print(as_markdown(*table), f"See {result.folder / REPORT}", sep="\n")
