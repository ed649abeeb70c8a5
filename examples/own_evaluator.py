"""Search with your own evaluator: any function from an Architecture to its PSNR in dB.

Run this file, or from its folder:  automl-gym search --evaluator own_evaluator:evaluate --cells 2 --budget 12
"""

import torch
from skimage.data import astronaut, chelsea

from automl_gym import SRSearchEnv
from automl_gym.agents.search import StrategySettings, moremnas
from automl_gym.sr import Architecture, Upscaler, downscale, psnr

TRAIN, HELD_OUT = astronaut()[64:128, 192:256], chelsea()[80:176, 120:216]


def luma(image):
    return (torch.tensor(image) / 255 @ torch.tensor([0.299, 0.587, 0.114]))[None, None]


def evaluate(architecture: Architecture) -> float:
    """A few steps on one crop. Put your own training here, or a call to the device that you deploy on."""
    network = architecture.build(residual=True)
    optimiser = torch.optim.Adam(network.parameters(), 2e-3)
    low, high = luma(downscale(TRAIN, 2)), luma(TRAIN)
    for _ in range(15):
        optimiser.zero_grad()
        torch.nn.functional.mse_loss(network(low), high).backward()
        optimiser.step()
    return psnr(Upscaler(network).upscale(downscale(HELD_OUT, 2)), HELD_OUT)


if __name__ == "__main__":
    env = SRSearchEnv(evaluator=evaluate, cells=2, budget=12, max_mult_adds=4e9)
    moremnas(env, StrategySettings(population=4))
    for model in env.front():
        print(f"{model.psnr:.2f} dB  {model.mult_adds / 1e9:.2f}G  {model.architecture}")
