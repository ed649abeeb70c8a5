from .table import BUILT_IN as BUILT_IN
from .table import TASKS as TASKS
from .table import make as make
from .task import Oracle as Oracle
from .task import Task as Task
