"""An observation of your own: a function of the scene, here each patch's sharpness, beside two built-in ones.

From this folder:  automl-gym augment --agent mappo --observe confidence extra_observation:sharpness
"""

from torch.nn.functional import adaptive_avg_pool2d

from automl_gym import PatchAugEnv
from automl_gym.agents.patch import MAPPO, PatchAugment


def sharpness(scene):
    """[B, N]: one number for each patch. [B] would be one for each image."""
    edges = scene.images.float().diff(dim=3).abs().mean(1, keepdim=True)
    return adaptive_avg_pool2d(edges, scene.grid).flatten(1)


if __name__ == "__main__":
    observe = ("confidence", "position", sharpness)
    env = PatchAugEnv(features="none", observe=observe, per_class=10, batch_size=25, epochs=2)
    print("features of a patch:", env.batched.observe().patches[0, 0].tolist())
    MAPPO(env).learn().save("sharpness-policy.safetensors")

    # A file holds no code, so the function is given again.
    transform = PatchAugment.load("sharpness-policy.safetensors", observe=observe)
    print("augmented batch:", list(transform(env.batched.batch.images).shape))
