"""PatchAugEnv for TorchRL: an adapter for any algorithm, and a MAPPO preset."""

import multiprocessing

from automl_gym.baselines.extras import advising_on_extras

_start_method = multiprocessing.get_start_method(allow_none=True)
with advising_on_extras():
    from .env import PatchTorchEnv
    from .presets import MAPPO
multiprocessing.set_start_method(_start_method, force=True)  # importing TorchRL sets it for the whole process

__all__ = ["MAPPO", "PatchTorchEnv"]
