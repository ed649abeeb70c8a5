from .feature_maps import FeatureMap as FeatureMap
from .feature_maps import find_feature_map as find_feature_map
from .input_size import build_for_size as build_for_size
from .scores import class_scores as class_scores
from .table import MODELS as MODELS
from .table import build_model as build_model
