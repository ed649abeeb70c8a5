"""Progress on standard error: a live bar in a terminal, an occasional line in a log file."""

import time
from typing import Self

import rich.console
import rich.progress

SECONDS_BETWEEN_LINES = 10.0


class Progress:
    """`with Progress("Training", total=steps) as bar:` then `bar.advance(loss=0.3)` after each step.

    `done` is where a resumed run starts. With `show=False` nothing is printed.
    """

    def __init__(self, description: str, total: int, *, done: int = 0, show: bool = True) -> None:
        self.description, self.total, self.done = description, total, done
        self._figures: dict[str, float | str] = {}
        self._console = rich.console.Console(stderr=True, quiet=not show, markup=False, highlight=False)
        self._bar = rich.progress.Progress(
            rich.progress.TextColumn("{task.description}", markup=False),
            rich.progress.BarColumn(),
            rich.progress.MofNCompleteColumn(),
            rich.progress.TimeRemainingColumn(elapsed_when_finished=True),
            rich.progress.TextColumn("{task.fields[figures]}", markup=False),
            console=self._console,
            refresh_per_second=4,
            redirect_stdout=False,
            disable=not (show and self._console.is_interactive),
        )
        self._task = self._bar.add_task(description, total=total, completed=done, figures="")
        self._started = self._last_line = time.monotonic()

    def __enter__(self) -> Self:
        self._bar.start()
        return self

    def __exit__(self, *exception: object) -> None:
        if self._bar.disable:
            self._print_line()
        else:
            self._bar.stop()

    def advance(self, steps: int = 1, **figures: float | str) -> None:
        """Counts more steps as done. Each figure stays on show until it is given again."""
        self.update(self.done + steps, **figures)

    def update(self, done: int, **figures: float | str) -> None:
        """Sets how many steps are done."""
        self.done = done
        self._figures |= figures
        if not self._bar.disable:
            self._bar.update(self._task, completed=done, figures=self._figures_text())
        elif time.monotonic() - self._last_line >= SECONDS_BETWEEN_LINES:
            self._print_line()

    def _figures_text(self) -> str:
        return "  ".join(
            f"{name.replace('_', ' ')} {format(value, '.4g' if isinstance(value, float) else '')}"
            for name, value in self._figures.items()
        )

    def _print_line(self) -> None:
        self._last_line = time.monotonic()
        line = f"{self.description} {self.done}/{self.total}  {self._last_line - self._started:.0f} s"
        self._console.print(f"{line}  {self._figures_text()}".rstrip(), soft_wrap=True, emoji=False)
