"""Every agent by name. A library is imported only when one of its agents is asked for."""

import pkgutil
from typing import Any

from automl_gym.runs.plugins import load_plugin

AGENTS = {
    "mappo": "agents.patch:MAPPO",
    "a2c": "agents.patch:A2C",
    "independent": "agents.patch:Independent",
    "none": "baselines.patch.fixed:NoAugmentation",
    "random": "baselines.patch.fixed:RandomPatches",
}


def find_agent(name: str) -> Any:
    """What builds the agent as `find_agent(name)(env, seed=seed)`. `my_module:MyAgent` names one of your own."""
    if name in AGENTS:
        return pkgutil.resolve_name(f"automl_gym.{AGENTS[name]}")
    if ":" in name:
        return load_plugin(name)
    raise ValueError(f"agent must be one of {', '.join(AGENTS)} or my_module:MyAgent, got {name!r}")
