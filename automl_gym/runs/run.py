"""A run: one locked folder with its settings, log, checkpoint and result."""

import json
import os
import sys
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self

import filelock

from .admission import admit
from .folder import CHECKPOINT, LOCK, LOG, RESULT, Result, make_fresh_folder, read_result
from .settings import RunSettings
from .stopping import Interrupted, StopRequest
from .storage import PARTIAL_SUFFIX, jsonable, save_json, stamp
from .tensor_storage import load_state, save_state

# Long enough for the workers of a run that was just killed to notice and let go.
LOCK_WAIT_SECONDS = 1.0


class Run:
    """Keeps a loop's work safe from crashes, signals and other runs.

        with Run.open("fit", settings, data=fingerprint) as run:
            if run.result is None:
                if (state := run.load_checkpoint()) is not None:
                    trainer.load_state_dict(state)
                while not trainer.finished:
                    run.log(trainer.step())
                    if run.checkpoint_due():
                        run.save_checkpoint(trainer.state_dict(), at=trainer.steps)
                run.finish({"psnr": trainer.score()})

    `result` is set from the start when a finished run is resumed; its log, checkpoint and result then never change.
    So write the run's other outputs before `finish`.
    """

    def __init__(self, folder: Path, checkpoint_seconds: float, stop: StopRequest) -> None:
        self.folder = folder
        self.result = read_result(folder)
        self.resumed_from = 0
        self._checkpoint_seconds = checkpoint_seconds
        self.stop = stop
        if self.result is None:
            self._rewind()
        self._last_checkpoint = time.monotonic()

    @classmethod
    @contextmanager
    def open(
        cls,
        command: str,
        settings: RunSettings,
        *,
        data: Any = None,
        code: Mapping[str, str] | None = None,
        show: bool = True,
    ) -> Iterator[Self]:
        """Starts or resumes the run, which must then have the settings, data and code that it started with.

        `data` is a fingerprint of its inputs, or a dict of named ones. `code` has the `fingerprint_code` of each
        plug-in, by option. A run inside another passes `show=False`, and leaves it to that one to say how to go on.
        """
        folder = make_fresh_folder(command) if settings.out is None else Path(settings.out)
        if folder.is_file():
            raise NotADirectoryError(f"--out must be a folder, but {folder} is a file")
        folder.mkdir(parents=True, exist_ok=True)
        with locked(folder), StopRequest(show=show) as stop:
            admit(folder, command, settings, data, code or {})
            try:
                yield cls(folder, settings.checkpoint_seconds, stop)
            except Interrupted:
                if show:
                    print(f"Stopped. To continue, repeat the command with --out {folder} --resume", file=sys.stderr)
                raise

    def load_checkpoint(self) -> dict[str, Any] | None:
        """The state last given to `save_checkpoint`, with its tensors on the CPU, or None if there is none yet."""
        checkpoint = self._read_checkpoint()
        return None if checkpoint is None else checkpoint["state"]

    def checkpoint_due(self) -> bool:
        """Whether `checkpoint_seconds` have passed since the last checkpoint, or a signal has asked to stop."""
        return self.stop.requested or time.monotonic() - self._last_checkpoint >= self._checkpoint_seconds

    def save_checkpoint(self, state: Mapping[str, Any], *, at: int) -> None:
        """Stores the state after step `at`. Then, if a signal has asked to stop, raises `Interrupted`."""
        self.write_checkpoint(state, at=at)
        self.stop.raise_if_requested()

    def write_checkpoint(self, state: Mapping[str, Any], *, at: int) -> None:
        """Only stores, for a loop that must agree with other processes on when to stop."""
        if self.result is None:
            with (self.folder / LOG).open("ab") as log:
                os.fsync(log.fileno())  # the checkpoint must not outlive the records that it counts on
                checkpoint = {"state": dict(state), "at": int(at), "log_bytes": log.tell()}
            save_state(self.folder / CHECKPOINT, checkpoint, kind="checkpoint")
        self._last_checkpoint = time.monotonic()

    def log(self, record: Mapping[str, Any]) -> None:
        """Appends one line to the log."""
        if self.result is None:
            with (self.folder / LOG).open("a", encoding="utf-8") as log:
                log.write(json.dumps(stamp(jsonable(record), "log", 1)) + "\n")

    def finish(self, result: Mapping[str, Any]) -> Result:
        """Writes result.json, which marks the run as finished, and returns what it holds."""
        if self.result is None:
            finished = jsonable({**result, "resumed_from": self.resumed_from})
            save_json(self.folder / RESULT, finished, kind="result")
            self.result = Result(finished, self.folder)
        return self.result

    def _read_checkpoint(self) -> dict[str, Any] | None:
        path = self.folder / CHECKPOINT
        return load_state(path, kind="checkpoint") if path.exists() else None

    def _rewind(self) -> None:
        """Drops what was written after the last checkpoint, since those steps are about to be taken again."""
        checkpoint = self._read_checkpoint() or {"at": 0, "log_bytes": 0}
        self.resumed_from = checkpoint["at"]
        with (self.folder / LOG).open("ab") as log:
            log.truncate(min(checkpoint["log_bytes"], log.tell()))
        for leftover in self.folder.glob(f".{'[0-9a-f]' * 32}{PARTIAL_SUFFIX}"):
            leftover.unlink()


def locked(folder: Path) -> filelock.AcquireReturnProxy:
    """The folder's lock. The operating system releases it when its process ends, however that happens."""
    try:
        return filelock.FileLock(folder / LOCK).acquire(timeout=LOCK_WAIT_SECONDS)
    except filelock.Timeout:
        raise FileExistsError(f"another process is writing the run in {folder}") from None
