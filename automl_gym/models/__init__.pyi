from .table import MODELS as MODELS
from .table import build_model as build_model
