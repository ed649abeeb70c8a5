"""`automl-gym tabulate`."""

from automl_gym.cli.search import print_front
from automl_gym.experiments.search_settings import TabulateSettings

Settings = TabulateSettings


def run(settings: TabulateSettings) -> None:
    from automl_gym.experiments.tabulating import TABLE_FILE, run_tabulate

    print_front(result := run_tabulate(settings))
    print(f"Search it with --evaluator {result.folder / TABLE_FILE}")
