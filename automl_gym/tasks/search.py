"""Architecture search as a task: a table of trained networks, a budget, and what known strategies reach."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from automl_gym.envs.sr_search import SRSearchEnv


@dataclass(frozen=True, kw_only=True)
class SearchTask:
    """Changing the table, the latency model or the budget makes a new version."""

    table: str
    budget: int
    references: dict[str, float]
    """Shares of the true front's hypervolume, as means over seeds. `oracle` knows the table."""

    def make(self, **options: Any) -> SRSearchEnv:
        """`options` are those of `SRSearchEnv` that leave the task as it is, such as `reward` and `observe_front`."""
        from automl_gym.envs.sr_search import SRSearchEnv

        if fixed := sorted(options.keys() - {"reward", "observe_front", "vector_reward", "render_mode", "seed"}):
            raise TypeError(f"a task fixes its table, space and budget, so it does not take {fixed[0]}")
        return SRSearchEnv(evaluator=self.table, budget=self.budget, **{"reward": "hypervolume", **options})

    def score(self, hypervolume: float) -> float:
        """0 is random search and 1 is the true front."""
        return (hypervolume - self.references["random"]) / (self.references["oracle"] - self.references["random"])


SEARCH_TASKS = {"sr-table-v0": SearchTask(table="table", budget=200, references={"random": 0.978, "oracle": 1.0})}
