"""Carrying out a training as a run: its log, its checkpoints and the files that it ends with."""

import dataclasses
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from automl_gym.agents.patch import Learner
from automl_gym.experiments.monitor import Monitor, collapse_warning
from automl_gym.experiments.policy_map import map_policy
from automl_gym.experiments.training import Training
from automl_gym.report.classes import save_mistakes
from automl_gym.report.logs import open_tensorboard, save_log_csv
from automl_gym.report.policy import save_policy_map
from automl_gym.runs import Interrupted, Progress, Result, Run, StopRequest
from automl_gym.runs.folder import read_log

CLASSIFIER_FILE, POLICY_FILE = "classifier.safetensors", "policy.safetensors"
SHOWN_FIGURES = ("loss", "entropy", "subset_accuracy")

Callback = Callable[[dict[str, Any]], object]


def train_and_record(training: Training, callback: Callback | None = None, *, show: bool) -> Result:
    """Starts or resumes the run, and writes everything in its folder but the report."""
    job, settings, ranks = training.job, training.settings, training.ranks
    with (
        Run.open(settings.command, settings, data=training.fingerprint, code=job.fingerprints(), show=show) as run,
        open_tensorboard(run.folder, enabled=settings.tensorboard) as to_tensorboard,
    ):
        ranks.any(run.result is not None)  # tells the other processes
        if run.result is not None:
            return run.result
        if show and not training.resumable:
            print("This agent has no state_dict(), so a stopped run would start from the beginning.", file=sys.stderr)
        checkpoint = run.load_checkpoint() or {"ranks": [None] * ranks.count, "logged": 0}
        restore(training, ranks.scatter(checkpoint["ranks"]))
        monitor = Monitor(training.env, job.scores)
        with Progress("Training", training.env.total_steps, done=training.env.steps, show=show) as bar:
            for record in train(training, run, monitor, bar, checkpoint["logged"]):
                to_tensorboard(record)
                if callback is not None:
                    callback(record)
        result = conclude(training, monitor, run)
        to_tensorboard({"step": result["steps"], "test_accuracy": result["test_accuracy"]})
        return run.finish(result)


def train_alongside(training: Training) -> None:
    """What torchrun's other processes do while the first one records: the same steps and exchanges, and no files."""
    with StopRequest(show=False) as stop:
        if any(training.ranks.any(False)):  # the run had finished already
            return
        restore(training, training.ranks.scatter(None))
        while not training.env.finished:
            training.advance()
            with pausing(training, stop, checkpoint_due=False):
                pass


def restore(training: Training, state: dict[str, Any] | None) -> None:
    if state is not None:
        training.load_state_dict(state)
    training.warm_up()


def train(training: Training, run: Run, monitor: Monitor, bar: Progress, logged: int) -> Iterator[dict[str, Any]]:
    """Yields each record that it logs. `logged` is the step of the log's last record."""
    env = training.env
    while not env.finished:
        training.advance()
        figures = {}
        if monitor.due(logged):
            training.wait_for_device()
            record = training.metrics() | monitor.record(logged)
            run.log(record)
            logged, figures = env.steps, {name: record[name] for name in SHOWN_FIGURES if name in record}
            yield record
        bar.update(env.steps, **figures)
        with pausing(training, run.stop, checkpoint_due=run.checkpoint_due()) as states:
            if states is not None:
                run.write_checkpoint({"ranks": states, "logged": logged}, at=env.steps)


@contextmanager
def pausing(training: Training, stop: StopRequest, *, checkpoint_due: bool) -> Iterator[Any]:
    """Yields all processes' states if they are to be saved now, else None. Then all stop if one had a signal."""
    states, stopping = None, False
    if training.between_episodes and not training.env.finished:
        checkpoint_due, stopping = training.ranks.any(checkpoint_due, stop.requested)
        if training.resumable and (checkpoint_due or stopping):
            training.wait_for_device()
            states = training.ranks.gather(training.state_dict())
    yield states
    if stopping:
        raise Interrupted(stop.signal_number or signal.SIGTERM)


def conclude(training: Training, monitor: Monitor, run: Run) -> dict[str, Any]:
    env, agent, log = training.env, training.agent, read_log(run.folder)
    training.refuse_divergence()
    score: dict[str, Any] = env.evaluate()
    env.classifier.save(run.folder / CLASSIFIER_FILE)
    if hasattr(agent, "save"):
        agent.save(run.folder / POLICY_FILE)
    monitor.save_pictures(run.folder)
    if isinstance(agent, Learner):
        save_policy_map(run.folder, *map_policy(agent))
    save_mistakes(run.folder, monitor.test, score["mistakes"])
    save_log_csv(run.folder, log)
    agent_settings = getattr(agent, "settings", None)
    return {
        "test_accuracy": score.pop("accuracy"),
        "test_loss": score.pop("loss"),
        **score,
        "mean_reward": mean_reward(log),
        "train_seconds": training.seconds,
        "steps": env.steps,
        "game": {
            **{name: getattr(env.game, name) for name in ("grid", "whole_image", "rounds")},
            "actions": env.actions.kind,
            "choices": env.actions.size if env.actions.discrete else None,
        },
        "op_share": env.tally.late_shares(),
        "entropy": training.metrics().get("entropy"),
        "warning": collapse_warning(log) if training.settings.command == "augment" else None,
        "notes": env.data.notes,
        "device": str(env.device),
        "agent_settings": repr(agent_settings) if dataclasses.is_dataclass(agent_settings) else None,
    }


def mean_reward(log: list[dict[str, Any]], since: int = 0) -> float | None:
    """Over the steps after `since`, so each record counts for as many as it covers."""
    starts = [since, *(record["step"] for record in log)]
    spans = [
        (record["reward"], record["step"] - start)
        for record, start in zip(log, starts, strict=False)
        if record.get("reward") is not None
    ]
    return sum(reward * steps for reward, steps in spans) / sum(steps for _, steps in spans) if spans else None
