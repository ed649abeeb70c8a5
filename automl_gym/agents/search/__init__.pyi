from .controller import Controller as Controller
from .evolution import moremnas as moremnas
from .evolution import nsga2 as nsga2
from .evolution import screened as screened
from .sampling import Strategy as Strategy
from .sampling import random_search as random_search
from .sampling import reinforce as reinforce
from .settings import StrategySettings as StrategySettings
