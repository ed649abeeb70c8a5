"""`automl-gym bench`."""

from automl_gym.experiments.augment_settings import BenchSettings
from automl_gym.runs.folder import REPORT, Result

Settings = BenchSettings


def run(settings: BenchSettings) -> None:
    from automl_gym.experiments.benching import run_bench

    show(run_bench(settings))


def show(result: Result) -> None:
    from automl_gym.report.bench import leaderboard, task_table
    from automl_gym.report.tables import as_markdown

    tables = as_markdown(*task_table(result["rows"])), as_markdown(*leaderboard(result["aggregate"]))
    print(*tables, f"See {result.folder / REPORT}", sep="\n\n")
