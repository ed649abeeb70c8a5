"""Image operations applied patch by patch, with no RL in them."""

from automl_gym.augment.checks import Magnitude, check_images, check_strength
from automl_gym.augment.grid import MAX_GRID, as_grid, patch_edges
from automl_gym.augment.operations import OPERATIONS, OPS, Mixup, Operations, find_operations
from automl_gym.augment.patches import Augmented, augment_patches, mixed_shares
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
    "Magnitude",
    "Mixup",
    "Operation",
    "Operations",
    "Source",
    "Warp",
    "as_grid",
    "augment_patches",
    "check_images",
    "check_strength",
    "find_operations",
    "mixed_shares",
    "patch_edges",
]
