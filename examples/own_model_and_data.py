"""Your own network, optimiser and images. The network is trained in place, under a policy that learns beside it."""

import numpy as np
import torch
from skimage.data import brick, grass, gravel
from torch import nn

from automl_gym import PatchAugEnv
from automl_gym.agents.patch import Auto


def tiles(rows):
    """uint8 images [n, 16, 16, 1] and integer labels. A folder of pictures or a torch Dataset would do as well."""
    images = np.concatenate(
        [
            photo()[rows].reshape(-1, 16, 32, 16).swapaxes(1, 2).reshape(-1, 16, 16, 1)
            for photo in (brick, grass, gravel)
        ]
    )
    return images, np.arange(3).repeat(len(images) // 3)


def block(inputs, outputs):
    return nn.Sequential(nn.Conv2d(inputs, outputs, 3, 2, 1), nn.BatchNorm2d(outputs), nn.ReLU())


torch.manual_seed(0)
model = nn.Sequential(block(1, 16), block(16, 32), nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(32, 3))
optimizer = torch.optim.AdamW(model.parameters(), 1e-2)

train, test = tiles(slice(256)), tiles(slice(256, 384))
env = PatchAugEnv(train, test, model, optimizer=optimizer, batch_size=64, epochs=4, **Auto.game)
Auto(env, seed=0).learn()

accuracy = env.evaluate()["accuracy"]
print(f"test accuracy {accuracy:.1%}")
# The model has learnt on standardised images. `env.batched.classifier` is the model with that step in front.
