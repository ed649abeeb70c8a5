"""Every search strategy by name. A library is imported only when its strategy is asked for."""

from typing import TYPE_CHECKING

from automl_gym.baselines.extras import resolve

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
    return resolve(STRATEGIES[name])
