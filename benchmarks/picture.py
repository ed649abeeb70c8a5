"""Draws the README's picture: one step of PatchAugEnv on scikit-image's photographs."""

import numpy as np
from PIL import Image, ImageOps
from skimage import data

from automl_gym import PatchAugEnv

photos = [data.astronaut(), data.chelsea(), data.coffee(), data.rocket(), data.immunohistochemistry()]
images = np.stack([ImageOps.fit(Image.fromarray(photo), (128, 128)) for photo in photos])
env = PatchAugEnv((images, np.arange(len(images))), probability=0.9, magnitude=(0.4, 1), pad=0, render_mode="rgb_array")
env.step({agent: env.action_space(agent).sample() for agent in env.reset(seed=3)[0]})
Image.fromarray(env.render()).save("docs/images/step.png", optimize=True)
