"""Turns Ctrl-C and SIGTERM into a request that a loop answers once its state is safe."""

import os
import signal
import threading
from types import FrameType
from typing import Any, Self


class Interrupted(SystemExit):
    """The work stopped on a signal. Uncaught, it ends the process quietly, with the shell's code for that signal."""

    def __init__(self, signal_number: int) -> None:
        super().__init__(128 + signal_number)


class StopRequest:
    """While entered, records SIGINT and SIGTERM in place of dying of them. A second Ctrl-C stops at once."""

    def __init__(self, *, show: bool = True) -> None:
        self._show = show
        self.signal_number: int | None = None
        self._previous: dict[int, Any] = {}

    def __enter__(self) -> Self:
        if threading.current_thread() is threading.main_thread():  # no other thread receives signals
            self._previous = {number: signal.signal(number, self) for number in (signal.SIGINT, signal.SIGTERM)}
        return self

    def __exit__(self, *exception: object) -> None:
        for number, handler in self._previous.items():
            signal.signal(number, handler)
            if isinstance(handler, StopRequest) and self.requested:  # a run inside a run stops both
                handler.signal_number = self.signal_number

    def __call__(self, signal_number: int, frame: FrameType | None) -> None:
        if self.requested and signal_number == signal.SIGINT:
            raise Interrupted(signal_number)
        self.signal_number = signal_number
        if signal_number == signal.SIGINT and self._show:
            # Unbuffered, as the signal may have arrived in the middle of a print.
            os.write(2, b"\nStopping at the next checkpoint. Press Ctrl-C again to stop at once.\n")

    @property
    def requested(self) -> bool:
        return self.signal_number is not None

    def raise_if_requested(self) -> None:
        if self.signal_number is not None:
            raise Interrupted(self.signal_number)


def raise_if_stop_requested() -> None:
    """For a long wait that has nothing to save: ends it if a surrounding `StopRequest` has had a signal."""
    if isinstance(handler := signal.getsignal(signal.SIGTERM), StopRequest):
        handler.raise_if_requested()
