"""`automl-gym augment`."""

import dataclasses
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from automl_gym.cli.augment_settings import AugmentSettings, ClassifierSettings
from automl_gym.cli.monitor import Monitor, collapse_warning
from automl_gym.cli.training import Job, Training
from automl_gym.data import Splits, load_data
from automl_gym.report.augment import augment_report
from automl_gym.runs import Interrupted, Progress, Run, StopRequest, read_run
from automl_gym.runs.folder import REPORT, read_log
from automl_gym.runs.ranks import Ranks, join_ranks

CLASSIFIER_FILE, POLICY_FILE = "classifier.safetensors", "policy.safetensors"
SHOWN_FIGURES = ("loss", "entropy", "subset_accuracy")

Settings = AugmentSettings


def run(settings: AugmentSettings) -> dict[str, Any] | None:
    """Returns what result.json holds. Under torchrun only the first process does."""
    job = Job.of(settings)
    with join_ranks(settings.device) as ranks:
        training = Training(job, load_splits(settings, show=ranks.index == 0), ranks)
        if ranks.index > 0:
            follow(training, ranks)
            return None
        record = read_run(lead(training, ranks, show=True).folder)
    report = augment_report(record).save(record.folder / REPORT)
    result = record.result or {}
    if result["warning"]:
        print(f"Warning. {result['warning']}", file=sys.stderr)
    scored_on = "Validation" if settings.env.validation else "Test"
    print(f"{scored_on} accuracy {result['test_accuracy']:.2%} after {result['train_seconds']:,.0f} s. See {report}")
    return result


def load_splits(settings: ClassifierSettings, *, show: bool = True) -> Splits:
    chosen = {name: getattr(settings.env, name) for name in ("image_size", "per_class", "validation")}
    data = load_data(settings.data, settings.test, **chosen)
    if show:
        assert data.test is not None
        sizes = f"{len(data.train):,} images to train on and {len(data.test):,} to score on"
        print(f"{sizes}, in {len(data.train.classes):,} classes.", *data.notes, sep="\n", file=sys.stderr)
    return data


def lead(training: Training, ranks: Ranks, *, show: bool) -> Run:
    """Starts or resumes the run, and writes everything in its folder but the report."""
    with Run.open("augment", training.settings, data=training.fingerprint, show=show) as run:
        if any(ranks.any(run.result is not None)):
            return run
        if show and not training.resumable:
            print("This agent has no state_dict(), so a stopped run would start from the beginning.", file=sys.stderr)
        checkpoint = run.load_checkpoint() or {"ranks": [None] * ranks.count, "logged": 0}
        restore(training, ranks.scatter(checkpoint["ranks"]))
        monitor = Monitor(training.env)
        with Progress("Training", training.env.total_steps, done=training.env.steps, show=show) as bar:
            train(training, ranks, run, monitor, bar, checkpoint["logged"])
        run.finish(conclude(training, monitor, run))
    return run


def follow(training: Training, ranks: Ranks) -> None:
    """What the other processes do while the first one is in `lead`: the same steps and exchanges, and no files."""
    with StopRequest(show=False) as stop:
        if any(ranks.any(False)):  # the run had finished already
            return
        restore(training, ranks.scatter(None))
        while not training.env.finished:
            training.advance()
            with pausing(training, ranks, stop, checkpoint_due=False):
                pass


def restore(training: Training, state: dict[str, Any] | None) -> None:
    if state is not None:
        training.load_state_dict(state)
    training.warm_up()


def train(training: Training, ranks: Ranks, run: Run, monitor: Monitor, bar: Progress, logged: int) -> None:
    """`logged` is the step of the log's last record."""
    env = training.env
    while not env.finished:
        training.advance()
        figures = {}
        if monitor.due(logged):
            training.wait_for_device()
            record = training.metrics() | monitor.record(logged)
            run.log(record)
            logged, figures = env.steps, {name: record[name] for name in SHOWN_FIGURES if name in record}
        bar.update(env.steps, **figures)
        with pausing(training, ranks, run.stop, checkpoint_due=run.checkpoint_due()) as states:
            if states is not None:
                run.write_checkpoint({"ranks": states, "logged": logged}, at=env.steps)


@contextmanager
def pausing(training: Training, ranks: Ranks, stop: StopRequest, *, checkpoint_due: bool) -> Iterator[Any]:
    """Yields all processes' states if they are to be saved now, else None. Then all stop if one had a signal."""
    states, stopping = None, False
    if training.between_episodes and not training.env.finished:
        checkpoint_due, stopping = ranks.any(checkpoint_due, stop.requested)
        if training.resumable and (checkpoint_due or stopping):
            training.wait_for_device()
            states = ranks.gather(training.state_dict())
    yield states
    if stopping:
        raise Interrupted(stop.signal_number or signal.SIGTERM)


def conclude(training: Training, monitor: Monitor, run: Run) -> dict[str, Any]:
    env, agent = training.env, training.agent
    training.refuse_divergence()
    score = env.evaluate()
    env.classifier.save(run.folder / CLASSIFIER_FILE)
    if hasattr(agent, "save"):
        agent.save(run.folder / POLICY_FILE)
    monitor.save_pictures(run.folder)
    agent_settings = getattr(agent, "settings", None)
    return {
        "test_accuracy": score["accuracy"],
        "test_loss": score["loss"],
        "train_seconds": training.seconds,
        "steps": env.steps,
        "op_share": env.tally.late_shares(),
        "entropy": training.metrics().get("entropy"),
        "warning": collapse_warning(read_log(run.folder)),
        "notes": env.data.notes,
        "device": str(env.device),
        "agent_settings": repr(agent_settings) if dataclasses.is_dataclass(agent_settings) else None,
    }
