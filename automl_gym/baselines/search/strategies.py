"""Every search strategy by name. A library is imported only when its strategy is asked for."""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from automl_gym.agents.search import Strategy

DEFAULT_STRATEGY = "screened"
STRATEGIES = {
    "screened": "agents.search.evolution:screened",
    "moremnas": "agents.search.evolution:moremnas",
    "nsga2": "agents.search.evolution:nsga2",
    "reinforce": "agents.search.sampling:reinforce",
    "random": "agents.search.sampling:random_search",
    "sb3-ppo": "baselines.search.sb3:ppo",
    "tianshou-ppo": "baselines.search.tianshou:ppo",
}


def find_strategy(name: str) -> "Strategy":
    if name not in STRATEGIES:
        raise ValueError(f"strategy must be one of {', '.join(STRATEGIES)}, or module:function, not {name!r}")
    module, function = STRATEGIES[name].split(":")
    try:
        return getattr(importlib.import_module(f"automl_gym.{module}"), function)
    except ModuleNotFoundError as error:
        if not module.startswith("baselines"):
            raise
        extra = name.split("-")[0]
        raise ModuleNotFoundError(f"{name} needs {error.name}: pip install 'automl-gym[{extra}]'") from error
