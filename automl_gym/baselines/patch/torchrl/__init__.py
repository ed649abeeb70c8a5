"""PatchAugEnv for TorchRL: an adapter for any algorithm, and the field's multi-agent baselines."""

import multiprocessing

from automl_gym.baselines.extras import advising_on_extras

_start_method = multiprocessing.get_start_method(allow_none=True)
with advising_on_extras():
    from .env import PatchTorchEnv
    from .off_policy import FACMAC, QMIX, VDN
    from .on_policy import IPPO, MAPPO
multiprocessing.set_start_method(_start_method, force=True)  # importing TorchRL sets it for the whole process

__all__ = ["FACMAC", "IPPO", "MAPPO", "QMIX", "VDN", "PatchTorchEnv"]
