"""Every agent by name. A library is imported only when one of its agents is asked for."""

import functools
from typing import Any

from automl_gym.baselines.extras import resolve
from automl_gym.runs.plugins import load_plugin

AGENTS = {
    "auto": "agents.patch:Auto",
    "mappo": "agents.patch:MAPPO",
    "a2c": "agents.patch:A2C",
    "independent": "agents.patch:Independent",
    "ippo": "baselines.patch.torchrl:IPPO",
    "vdn": "baselines.patch.torchrl:VDN",
    "qmix": "baselines.patch.torchrl:QMIX",
    "facmac": "baselines.patch.torchrl:FACMAC",
    "none": "baselines.patch.fixed:NoAugmentation",
    "random": "baselines.patch.fixed:RandomPatches",
    "cutout": "baselines.patch.regions:Cutout",
    "mixup": "baselines.patch.regions:Mixup",
    "cutmix": "baselines.patch.regions:CutMix",
    "trivial": "baselines.patch.published:TrivialAugment",
    "randaugment": "baselines.patch.published:RandAugment",
    "autoaugment": "baselines.patch.published:AutoAugment",
    "sb3-ppo": "baselines.patch.sb3:PPO",
    "sb3-a2c": "baselines.patch.sb3:A2C",
    "sb3-dqn": "baselines.patch.sb3:DQN",
    "sb3-independent": "baselines.patch.sb3:Independent",
    "tianshou-ppo": "baselines.patch.tianshou:PPO",
    "tianshou-a2c": "baselines.patch.tianshou:A2C",
    "tianshou-dqn": "baselines.patch.tianshou:DQN",
    "tianshou-independent": "baselines.patch.tianshou:Independent",
    "torchrl-mappo": "baselines.patch.torchrl:MAPPO",
}
POLICY_FILE = "policy:"


def find_agent(name: str) -> Any:
    """What builds the agent as `find_agent(name)(env, seed=seed, **options)`.

    Besides the names in `AGENTS`, `policy:FILE.json` is a list of sub-policies and `my_module:MyAgent` is your own.
    """
    if name in AGENTS:
        return resolve(AGENTS[name])
    if name.startswith(POLICY_FILE) and not (path := name.removeprefix(POLICY_FILE)).isidentifier():
        policy = resolve("baselines.patch.policy_list:read_policy_list")(path)
        return functools.partial(resolve("baselines.patch.policy_list:PolicyList"), policy=policy)
    if ":" in name:
        return load_plugin(name)
    raise ValueError(f"agent must be one of {', '.join(AGENTS)}, policy:FILE.json or my_module:MyAgent, got {name!r}")
