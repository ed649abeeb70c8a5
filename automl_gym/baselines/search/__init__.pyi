from .strategies import STRATEGIES as STRATEGIES
from .strategies import find_strategy as find_strategy
