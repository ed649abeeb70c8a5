"""`automl-gym predict`."""

import csv
import sys
from dataclasses import dataclass
from pathlib import Path

import tyro

from automl_gym.cli.outputs import refuse_existing
from automl_gym.runs.settings import RunSettings


@dataclass(frozen=True, kw_only=True)
class Settings:
    pictures: tyro.conf.Positional[tuple[Path, ...]]
    """Pictures, and folders whose pictures are labelled at any depth."""
    model: Path
    """The folder of an `augment` run, or its classifier.safetensors."""
    out: Path | None = None
    """A .csv file for the columns file, label and confidence. By default they are printed."""
    overwrite: bool = False
    """Replace --out if it exists."""
    network: str | None = None
    """For a network of your own: the module:name that `augment` was given as its --model."""
    device: str = RunSettings.device
    """cpu, cuda, cuda:1, mps, or auto for a CUDA GPU where there is one."""


def check(settings: Settings) -> None:
    if not settings.pictures:
        raise ValueError("name at least one picture or folder to label")
    if settings.out is not None:
        if settings.out.suffix.lower() != ".csv":
            raise ValueError(f"--out must end in .csv, which {settings.out} does not")
        refuse_existing(settings.out, settings.overwrite)


def run(settings: Settings) -> None:
    """A picture that cannot be read costs the others nothing: it is reported once they are written."""
    from automl_gym.data.reading import refuse_broken
    from automl_gym.experiments.predicting import COLUMNS, label_rows, open_classifier
    from automl_gym.runs.spreadsheets import as_cell, save_csv

    check(settings)
    problems: list[str] = []
    classifier = open_classifier(settings.model, settings.network)
    rows = label_rows(classifier, settings.pictures, settings.device, problems, show=settings.out is not None)
    if settings.out is None:
        writer = csv.writer(sys.stdout, lineterminator="\n")
        writer.writerow(COLUMNS)
        writer.writerows(map(as_cell, row.values()) for row in rows)
    else:
        save_csv(settings.out, COLUMNS, rows)
        print(f"Wrote {settings.out}")
    refuse_broken(problems)
