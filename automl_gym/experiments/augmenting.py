"""`augment`: one classifier trains while an agent chooses how each patch is augmented."""

import sys
from typing import Any

from automl_gym.data import Splits, load_data
from automl_gym.experiments.augment_settings import AugmentSettings, ClassifierSettings
from automl_gym.experiments.jobs import AugmentJob
from automl_gym.experiments.options import make_settings
from automl_gym.experiments.recording import Callback, train_alongside, train_and_record
from automl_gym.experiments.training import Training
from automl_gym.report.augment import augment_report
from automl_gym.runs import Result, read_run
from automl_gym.runs.folder import REPORT
from automl_gym.runs.ranks import join_ranks

CLASSES_SHOWN = 100


def augment(*, callback: Callback | None = None, **options: Any) -> Result | None:
    """Trains a classifier, writes the run's folder, and returns what its result.json holds.

    Args:
        callback: Called with each record of the log, as a dict.
        options: Those of `automl-gym augment`, such as `data="photos"` and `batch_size=64`. Data, the model, the
            agent's class, the reward, observations and operations may be objects. A module is trained in place.

    Under torchrun only the first process gets a result. The others get None.
    """
    return run_augment(make_settings(AugmentSettings, options), callback)


def run_augment(settings: AugmentSettings, callback: Callback | None = None) -> Result | None:
    job = AugmentJob(settings)
    with join_ranks(settings.device) as ranks:
        training = Training(job, load_splits(settings), ranks)
        if ranks.index > 0:
            train_alongside(training)
            return None
        introduce(training.env.data)
        result = train_and_record(training, callback, show=True)
    augment_report(read_run(result.folder)).save(result.folder / REPORT)
    return result


def load_splits(settings: ClassifierSettings) -> Splits:
    data = load_data(settings.data, settings.test, held_out=settings.held_out, **settings.env.data_options())
    if data.test is None:
        raise ValueError("there is nothing to score on: with arrays or a Dataset as data, pass test too")
    return data


def introduce(data: Splits) -> None:
    """Says what was found and decided, so that a folder that was misread shows before the training."""
    assert data.test is not None
    classes = data.train.classes
    names = ", ".join(classes[:CLASSES_SHOWN]) + (", …" if len(classes) > CLASSES_SHOWN else "")
    sizes = f"{len(data.train):,} images to train on and {len(data.test):,} to score on"
    print(f"{sizes}, in {len(classes):,} classes: {names}", *data.notes, sep="\n", file=sys.stderr)
