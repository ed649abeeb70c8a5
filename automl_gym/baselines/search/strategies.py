"""Every search strategy by name. A library is imported only when its strategy is asked for."""

from typing import TYPE_CHECKING

from automl_gym.agents.search.settings import StrategySettings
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
LONE_CONTROLLERS = ("reinforce", "sb3-ppo", "tianshou-ppo")
# What each reads besides the population. A strategy that is not listed reads everything.
OPTIONS_READ = {
    "nsga2": {"crossover_points", "mutation_rate"},
    "reinforce": {"controller_rate", "reward"},
    "random": set(),
    "sb3-ppo": {"reward"},
    "tianshou-ppo": {"reward"},
}


def find_strategy(name: str) -> Strategy:
    if name not in STRATEGIES:
        raise ValueError(f"strategy must be one of {', '.join(STRATEGIES)}, or module:function, not {name!r}")
    return resolve(STRATEGIES[name])


def usual_reward(strategy: object) -> str:
    """Within an evolution the sorting weighs costs. A lone controller knows of them only through its reward."""
    return "hypervolume" if strategy in LONE_CONTROLLERS else "psnr"


def refuse_unread(strategy: object, settings: StrategySettings, reward: object) -> None:
    if isinstance(strategy, str) and strategy in OPTIONS_READ:
        changed = {name for name, value in vars(settings).items() if value != getattr(StrategySettings, name)}
        if unread := (changed | {"reward"} if reward != "auto" else changed) - OPTIONS_READ[strategy] - {"population"}:
            raise ValueError(f"the strategy {strategy} has no use for {' and '.join(sorted(unread))}")
