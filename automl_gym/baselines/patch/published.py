"""TrivialAugment, RandAugment and AutoAugment, with the operations and ranges that torchvision gives them."""

from typing import NamedTuple

from automl_gym.envs.patch_aug import PatchAugEnv

from .sub_policies import ENHANCED, Move, SubPolicyAgent, image_size

BINS = 31
SMALL_SIDE = 64  # up to which images are taken to be like CIFAR's
NAMES = (
    *("Identity", "ShearX", "ShearY", "TranslateX", "TranslateY", "Rotate"),
    *(*ENHANCED, "Posterize", "Solarize", "AutoContrast", "Equalize"),
)


class Ranges(NamedTuple):
    """The operations' values at full strength."""

    shear: float
    pixels_y: float
    pixels_x: float
    degrees: float
    enhancement: float
    bits_dropped: int

    def move(self, name: str, strength: float, probability: float = 1.0) -> Move:
        """`strength` runs from 0 to 1."""
        signed = {"ShearX": self.shear, "ShearY": self.shear, "TranslateX": self.pixels_x, "TranslateY": self.pixels_y}
        signed |= {"Rotate": self.degrees} | dict.fromkeys(ENHANCED, self.enhancement)
        if name in signed:
            return Move(name, strength * signed[name], probability, signed=True)
        unsigned = {"Posterize": round(8 - strength * self.bits_dropped), "Solarize": 255 * (1 - strength)}
        return Move(name, unsigned.get(name, 0), probability)


def standard_ranges(height: int, width: int) -> Ranges:
    return Ranges(0.3, 150 / 331 * height, 150 / 331 * width, 30, 0.9, 4)


def wide_ranges(height: int, width: int) -> Ranges:
    """A shift stops at the image's side, or most shifts would empty an image smaller than CIFAR's."""
    return Ranges(0.99, min(32, height), min(32, width), 135, 0.99, 6)


class TrivialAugment(SubPolicyAgent):
    """Müller and Hutter's: each image gets one of 14 operations, at one of 31 strengths of a wide range."""

    def __init__(self, env: PatchAugEnv, *, seed: int = 0, cutout: float = 0.0) -> None:
        ranges = wide_ranges(*image_size(env))
        policy = [[ranges.move(name, level / (BINS - 1))] for name in NAMES for level in range(BINS)]
        super().__init__(env, policy, seed=seed, cutout=cutout)


class RandAugment(SubPolicyAgent):
    """Cubuk et al.'s: each image gets `num_ops` of 14 operations, all at one `magnitude` from 0 to 30."""

    def __init__(
        self, env: PatchAugEnv, *, seed: int = 0, num_ops: int = 2, magnitude: float = 9, cutout: float = 0.0
    ) -> None:
        if not (isinstance(num_ops, int) and 0 <= num_ops <= 100):
            raise ValueError(f"num_ops must be a whole number from 0 to 100, got {num_ops!r}")
        if not 0 <= magnitude <= BINS - 1:
            raise ValueError(f"RandAugment's magnitude must be from 0 to {BINS - 1}, got {magnitude!r}")
        ranges = standard_ranges(*image_size(env))
        policy = [[ranges.move(name, magnitude / (BINS - 1))] for name in NAMES]
        super().__init__(env, policy, seed=seed, cutout=cutout, rounds=num_ops)


class AutoAugment(SubPolicyAgent):
    """Cubuk et al.'s sub-policies for cifar10, imagenet or svhn. The default, of the first two, goes by image size."""

    def __init__(self, env: PatchAugEnv, *, seed: int = 0, policy: str | None = None, cutout: float = 0.0) -> None:
        from torchvision import transforms

        policy = policy or ("cifar10" if min(image_size(env)) <= SMALL_SIDE else "imagenet")
        if policy not in (known := [member.value for member in transforms.AutoAugmentPolicy]):
            raise ValueError(f"policy must be one of {', '.join(known)}, got {policy!r}")
        ranges = standard_ranges(*image_size(env))
        found = transforms.AutoAugment(transforms.AutoAugmentPolicy(policy)).policies
        moves = [[ranges.move(name, (level or 0) / 9, chance) for name, chance, level in row] for row in found]
        super().__init__(env, moves, seed=seed, cutout=cutout)
