"""`automl-gym augment`."""

import sys

from automl_gym.experiments.augment_settings import AugmentSettings
from automl_gym.runs.folder import REPORT

Settings = AugmentSettings


def run(settings: AugmentSettings) -> None:
    from automl_gym.experiments.augmenting import run_augment
    from automl_gym.report.classes import accuracy_sentence

    if (result := run_augment(settings)) is None:  # under torchrun, only the first process speaks
        return
    if result["warning"]:
        print(f"Warning. {result['warning']}", file=sys.stderr)
    accuracy = accuracy_sentence(result, "Validation" if settings.env.validation else "Test")
    print(f"{accuracy} after {result['train_seconds']:,.0f} s. See {result.folder / REPORT}")
