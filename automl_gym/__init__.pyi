from .envs.patch_aug import PatchAugEnv as PatchAugEnv
from .envs.sr_search import SRSearchEnv as SRSearchEnv
