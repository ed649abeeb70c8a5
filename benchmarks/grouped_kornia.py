"""The paper's method, written well: patches grouped by operation, one Kornia call for each group."""

import kornia.enhance as enhance
import kornia.geometry.transform as geometry
import torch

from automl_gym.augment import OPS
from automl_gym.augment.grid import blocks

GREY = 128 / 255


def _signed(magnitude):
    return magnitude * (torch.randint_like(magnitude, 2) * 2 - 1)


def _on_an_axis(amount):
    axis = torch.randint_like(amount, 2)
    return torch.stack([amount * axis, amount * (1 - axis)], 1)


def _warped(warp, patches, amount):
    return warp(patches - GREY, amount, mode="nearest") + GREY


def _box(patches, tall, wide):
    def inside(side, share):
        length = (share * side).round()[:, None]
        offset = torch.arange(side, device=share.device) - (torch.rand_like(length) * (side - length + 1)).floor()
        return (offset >= 0) & (offset < length)

    return inside(patches.shape[2], tall)[:, None, :, None] & inside(patches.shape[3], wide)[:, None, None, :]


def _erase(patches, m):
    area = 0.6 * m
    aspect = area.clamp(min=0.3) ** (2 * torch.rand_like(m) - 1)
    box = _box(patches, (area * aspect).sqrt(), (area / aspect).sqrt())
    return torch.where(box, torch.rand_like(patches[:, :, :1, :1]), patches)


def _colour(x, m):
    return enhance.adjust_saturation_with_gray_subtraction(x, 1 + 0.9 * _signed(m))


ALONE = {
    "shear": lambda x, m: _warped(geometry.shear, x, _on_an_axis(0.45 * _signed(m))),
    "translate": lambda x, m: _warped(geometry.translate, x, _on_an_axis(0.45 * x.shape[3] * _signed(m))),
    "rotate": lambda x, m: _warped(geometry.rotate, x, 45 * _signed(m)),
    "invert": lambda x, m: 1 - x,
    "equalize": lambda x, m: enhance.equalize(x),
    "solarize": lambda x, m: enhance.solarize(x, 1 - m),
    "posterize": lambda x, m: enhance.posterize(x, 8 - (5 * m).round().long()),
    "contrast": lambda x, m: enhance.adjust_contrast_with_mean_subtraction(x, 1 + 0.9 * _signed(m)),
    "color": _colour,
    "brightness": lambda x, m: enhance.adjust_brightness_accumulative(x, 1 + 0.9 * _signed(m)),
    "sharpness": lambda x, m: enhance.sharpness(x, 1 + 0.9 * _signed(m)) if min(x.shape[2:]) >= 3 else x,
    "erase": _erase,
    "cutout": lambda x, m: x.masked_fill(_box(x, m, m), GREY),
}


def grouped_kornia(images, ops, labels):
    """The same job as `augment_patches`. Only the patches that change are converted to floats."""
    batch, _, height, width = images.shape
    out, mixed = torch.empty_like(images), torch.zeros(batch, device=images.device)
    for block in blocks(height, width, *ops.shape[1:], images.device):
        patches, chosen = block.cut(images), block.of(ops)
        result, per_image = patches.clone(), len(patches) // batch
        draws = torch.rand(3, len(chosen), device=images.device)
        chosen = chosen.masked_fill(draws[0] >= draws[1], -1)
        for index, name in enumerate(OPS):
            group = (chosen == index).nonzero().flatten()
            if len(group) == 0:
                continue
            x, m = patches.index_select(0, group) / 255, draws[2, group]
            if name in ALONE:
                x = ALONE[name](x, m)
            else:
                weight = m[:, None, None, None] if name == "mixup" else _box(x, m, m).float()
                x = x.lerp(patches[group - per_image] / 255, weight)
                mixed.index_add_(0, group // per_image, weight.mean((1, 2, 3)) * x[0, 0].numel() / (height * width))
            result.index_copy_(0, group, x.mul(255).round_().byte())
        block.paste(out, result)
    return out, labels.lerp(labels.roll(1, 0), mixed[:, None])
