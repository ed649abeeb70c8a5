"""An action of your own: any function on a batch of patches.

From this folder:  automl-gym augment --operations rotate cutout blur_action:blur
"""

import torch
from kornia.filters import gaussian_blur2d

from automl_gym import PatchAugEnv
from automl_gym.agents.patch import MAPPO


def blur(patches, magnitude):
    """uint8 [P, C, h, w] in and out. `magnitude` [P] runs from 0 to 1, and may be left out of the signature."""
    sigma = (0.1 + 2 * magnitude)[:, None].expand(-1, 2)
    return gaussian_blur2d(patches.float(), 5, sigma, border_type="replicate").round().to(torch.uint8)


if __name__ == "__main__":
    env = PatchAugEnv(operations=["rotate", "cutout", blur], actions="graded", per_class=10, batch_size=25, epochs=2)
    MAPPO(env).learn()
    print(", ".join(f"{name} {share:.0%}" for name, share in env.batched.tally.late_shares().items()))
