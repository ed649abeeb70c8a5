"""What to train: settings together with the code that they name, which a remote worker could not look up."""

from typing import Any

from automl_gym.augment import OPS
from automl_gym.data import Splits
from automl_gym.envs.patch_aug import PatchAugEnv
from automl_gym.experiments.augment_settings import AgentSettings, AugmentSettings
from automl_gym.experiments.plugins import agent_class, look_up, own_network
from automl_gym.runs import fingerprint_code, seeded
from automl_gym.runs.ranks import Ranks
from automl_gym.runs.settings import options_of

PLUGGABLE = ("model", "operations", "reward", "observe", "features")


class Job:
    """An agent, and a way to make its env. `parts` has, by option, what may be a user's own code."""

    scores: int | None = None  # how often to score along the way; by default as often as costs little

    def __init__(self, settings: AgentSettings, agent: Any) -> None:
        self.settings: Any = settings
        self.parts: dict[str, Any] = {"agent": agent}

    def make_env(self, data: Any, ranks: Ranks) -> PatchAugEnv:
        raise NotImplementedError

    def fingerprints(self) -> dict[str, str]:
        return {name: fingerprint_code(part) for name, part in self.parts.items() if not isinstance(part, str)}


class AugmentJob(Job):
    def __init__(self, settings: AugmentSettings) -> None:
        super().__init__(settings, agent_class(settings.agent))
        options = options_of(settings)
        self.parts |= {name: look_up(options[name]) for name in PLUGGABLE}

    def make_env(self, data: Splits, ranks: Ranks) -> PatchAugEnv:
        settings, (channels, height, width) = self.settings, data.train.shape
        options = vars(settings.env) | {name: part for name, part in self.parts.items() if name != "agent"}
        if not isinstance(options["model"], str):
            sizes: dict[str, Any] = {
                "classes": len(data.train.classes),
                "channels": channels,
                "image_size": (height, width),
            }
            with seeded(settings.seed):
                options["model"] = own_network(options["model"], **sizes)
        if isinstance(listed := options["operations"], tuple):
            options["operations"] = [op for each in listed for op in (OPS if each == "paper" else [each])]
        return PatchAugEnv(data, seed=settings.seed, device=ranks.device, distributed=ranks.count > 1, **options)
