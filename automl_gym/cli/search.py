"""`automl-gym search`."""

from automl_gym.experiments.search_settings import SearchSettings
from automl_gym.runs.folder import REPORT, Result

Settings = SearchSettings


def run(settings: SearchSettings) -> None:
    from automl_gym.experiments.searching import run_search

    print_front(run_search(settings))


def print_front(result: Result) -> None:
    if not result["front"]:
        print("No architecture reached --min-psnr, so the front is empty.")
    for entry in result["front"]:
        time = f"{entry['latency'] * 1e3:7.1f} ms" if "latency" in entry else ""
        costs = f"{time} {entry['mult_adds'] / 1e9:8.3f}G {entry['parameters']:9,} parameters"
        print(f"{entry['psnr']:6.2f} dB{costs}  {entry['architecture']}")
    print(f"{result['evaluations']} evaluations, hypervolume {result['hypervolume']:.4f}. See {result.folder / REPORT}")
