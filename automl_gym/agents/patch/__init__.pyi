from .a2c import A2C as A2C
from .a2c import Independent as Independent
from .mappo import MAPPO as MAPPO
from .protocol import Agent as Agent
from .settings import LearnerSettings as LearnerSettings
from .settings import MAPPOSettings as MAPPOSettings
from .transform import PatchAugment as PatchAugment
