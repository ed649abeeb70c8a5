"""Image operations applied patch by patch, with no RL in them."""

from automl_gym.augment.grid import MAX_GRID, as_grid, patch_edges
from automl_gym.augment.operations import OPERATIONS, OPS, Mixup
from automl_gym.augment.patches import Augmented, augment_patches
from automl_gym.augment.primitives import Beta, Blend, Curve, Draws, Equalize, Operation, Source, Warp

__all__ = [
    "MAX_GRID",
    "OPERATIONS",
    "OPS",
    "Augmented",
    "Beta",
    "Blend",
    "Curve",
    "Draws",
    "Equalize",
    "Mixup",
    "Operation",
    "Source",
    "Warp",
    "as_grid",
    "augment_patches",
    "patch_edges",
]
