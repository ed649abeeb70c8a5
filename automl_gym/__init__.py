"""Reinforcement learning environments in which a real network trains."""

import gymnasium
import lazy_loader
import pettingzoo

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

gymnasium.register("automl_gym/SRSearch-v0", "automl_gym.envs.sr_search:SRSearchEnv")
pettingzoo.register("parallel", "automl_gym/PatchAug-v0", "automl_gym.envs.patch_aug:PatchAugEnv")
pettingzoo.register("aec", "automl_gym/PatchAug-v0", "automl_gym.envs.patch_aug.env:aec_env")
# Named here, since importing their table would import torch.
for _task in ("tag", "negative", "needle", "lookout", "primer", "signs", "eurosat", "cifar4k", "clothing"):
    pettingzoo.register("parallel", f"automl_gym/{_task}-v0", "automl_gym.tasks:make", kwargs={"name": f"{_task}-v0"})
