"""An env for evaluation, beside one that trains."""

from typing import Any, NoReturn

from .core import BatchedEnv, Step
from .turn import Turn


class FrozenEnv(BatchedEnv):
    """It sees the classifier of `live` as that trains, and plays on the batches to come without using them up."""

    def __init__(self, live: BatchedEnv) -> None:
        self._live, self._steps_seen = live, live.steps
        self._frozen, self._idle_steps, self._turn, self.last = True, 0, None, None

    def __getattr__(self, name: str) -> Any:
        """All but its place in the stream is the live env's."""
        return getattr(self._live, name)

    @property
    def round(self) -> int:
        return len(self._current().actions)

    def step(self, actions: Any, *, check: bool = True, reward: bool = True) -> Step:
        with self._live.frozen():  # which puts the reward's state back
            return super().step(actions, check=check, reward=reward)

    def load_state_dict(self, state: Any) -> NoReturn:
        raise TypeError("a frozen view changes nothing: restore or restart the env that it was made from")

    def fork(self) -> Any:
        return self._live.fork()

    def _current(self) -> Turn:
        if self._steps_seen != self.steps:  # what it last saw came from older weights
            self._steps_seen, self._idle_steps, self._turn = self.steps, 0, None
        return super()._current()
