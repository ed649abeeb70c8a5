from .candidate import Candidate as Candidate
from .env import SRSearchEnv as SRSearchEnv
from .env import score_together as score_together
from .front import pareto_front as pareto_front
from .rewards import mse_reward as mse_reward
from .scoreboard import Scoreboard as Scoreboard
from .viewer import draw_architecture as draw_architecture
