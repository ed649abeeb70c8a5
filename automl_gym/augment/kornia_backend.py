"""The back end for any device: the primitives in torch and Kornia, on all patches of one size at once."""

import math
from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

import torch
from kornia.color import rgb_to_grayscale
from kornia.filters import filter2d
from torch import Tensor

from automl_gym.augment.checks import check_values
from automl_gym.augment.cuda_graphs import replay
from automl_gym.augment.grid import Block, blocks
from automl_gym.augment.plan import (
    GREY_LEVEL,
    LUMA_WEIGHTS,
    DrawRules,
    Plan,
    bits,
    mix_labels,
    partner_of,
    plan_patch,
    warp_matrix,
)
from automl_gym.augment.primitives import Source
from automl_gym.augment.table import CURVE, ONE, OperationTable, Tabulated
from automl_gym.runs import to_device


class Constants(NamedTuple):
    table: OperationTable
    luma_weights: Tensor
    smooth_kernel: Tensor


def execute(
    images: Tensor,
    ops: Tensor,
    magnitudes: Tensor | None,
    labels: Tensor | None,
    tabulated: Tabulated,
    rules: DrawRules,
) -> tuple[Tensor, Tensor | None, Tensor, Tensor]:
    """The new images and labels, and each patch's operation and mixed pixels."""
    check_values(ops, magnitudes, tabulated.count)
    grid = blocks(*images.shape[2:], *ops.shape[1:], images.device)
    constants = _constants(tabulated, images.device)

    def run(images: Tensor, ops: Tensor, numbers: Tensor, magnitudes: Tensor | None = None) -> tuple[Tensor, ...]:
        return _execute(images, ops, magnitudes, grid, constants, DrawRules(*numbers.unbind()))

    given = (images, ops, torch.tensor(rules), magnitudes)
    inputs = tuple(to_device(tensor, images.device) for tensor in given if tensor is not None)
    with torch.autocast("cuda" if images.is_cuda else "cpu", enabled=False):
        out, applied, partners, mixed = replay(tabulated, run, inputs) if images.is_cuda else run(*inputs)
    if labels is not None:
        labels = mix_labels(labels, partners, mixed, math.prod(images.shape[2:]))
    return out, labels, applied, mixed


@lru_cache(maxsize=8)
def _constants(tabulated: Tabulated, device: torch.device) -> Constants:
    table = OperationTable(*(to_device(torch.from_numpy(array), device) for array in tabulated.table))
    weights = torch.tensor(LUMA_WEIGHTS, dtype=torch.float32) / ONE
    kernel = torch.tensor([[[1, 1, 1], [1, 5, 1], [1, 1, 1]]], dtype=torch.float32)
    return Constants(table, to_device(weights, device), to_device(kernel, device))


def _execute(
    images: Tensor, ops: Tensor, magnitudes: Tensor | None, grid: tuple[Block, ...], fixed: Constants, rules: DrawRules
) -> tuple[Tensor, ...]:
    batch, device = len(images), images.device
    out, applied, mixed = torch.empty_like(images), torch.empty_like(ops), torch.empty_like(ops)
    numbers = torch.arange(ops.numel(), device=device).view(ops.shape)
    partners = partner_of(rules.key, torch.arange(batch, device=device), batch)
    steps = None if magnitudes is None else (magnitudes.nan_to_num().clamp_(0, 1) * rules.highest).round_().long()
    for block in grid:
        chosen = block.of(ops)
        size = torch.full_like(chosen, block.height), torch.full_like(chosen, block.width)
        if steps is not None:
            rules = rules._replace(lowest=block.of(steps), highest=block.of(steps))
        plan = plan_patch(fixed.table, rules, block.of(numbers), chosen, *size)
        donors = (
            partners[:, None] * len(chosen) // batch + torch.arange(len(chosen) // batch, device=device)
        ).flatten()
        block.paste(out, _apply(block.cut(images), donors, plan, fixed))
        applied[:, block.rows[:, None], block.columns] = plan.op.view(batch, len(block.rows), -1)
        mixed[:, block.rows[:, None], block.columns] = plan.mixed.view(batch, len(block.rows), -1)
    return out, applied, partners, mixed


class Group(NamedTuple):
    """Patches of one size that are worked on together."""

    patches: Tensor  # uint8 [P, C, h, w]
    plan: Plan  # [P] each
    donors: Tensor  # [P]: the partner's patch at the same place, as an index into `untouched`
    untouched: Tensor
    fixed: Constants

    def select(self, rows: Tensor) -> Group:
        plan = Plan(*(column[rows] for column in self.plan))
        return self._replace(patches=self.patches.index_select(0, rows), plan=plan, donors=self.donors[rows])


def _apply(patches: Tensor, donors: Tensor, plan: Plan, fixed: Constants) -> Tensor:
    everything = Group(patches, plan, donors, patches, fixed)
    if not patches.is_cpu:
        # Picking out each source's patches would make the host wait for their count, so every source makes them all.
        made = patches
        for source, make in _SOURCES.items():
            made = torch.where((plan.source == source)[:, None, None, None], make(everything), made)
        return torch.where(_box(everything), _blend(made, everything), patches)
    out = patches.clone()
    for source, make in _SOURCES.items():
        rows = (plan.source == source).nonzero().flatten()
        if len(rows):
            group = everything.select(rows)
            made = _blend(make(group), group) if group.plan.keep.any() else make(group)
            whole = (group.plan.height * group.plan.width == patches[0, 0].numel()).all()
            made = made.expand_as(group.patches) if whole else torch.where(_box(group), made, group.patches)
            out.index_copy_(0, rows, made)
    return out


def _box(group: Group) -> Tensor:
    def inside(side: int, start: Tensor, length: Tensor) -> Tensor:
        offset = torch.arange(side, device=start.device) - start[:, None]
        return (offset >= 0) & (offset < length[:, None])

    plan, (height, width) = group.plan, group.patches.shape[2:]
    return inside(height, plan.top, plan.height)[:, None, :, None] & inside(width, plan.left, plan.width)[:, None, None]


def _blend(source: Tensor, group: Group) -> Tensor:
    source = source.int()
    moved = group.patches.int().sub_(source).mul_(group.plan.keep[:, None, None, None]).bitwise_right_shift_(16)
    return moved.add_(source).clamp_(0, 255).byte()


def _colour(group: Group) -> Tensor:
    channels = torch.arange(group.patches.shape[1], device=group.patches.device)
    return bits(group.plan.colour[:, None], 8 * channels, 8).byte()[:, :, None, None]


def _luma(group: Group) -> Tensor:
    if group.patches.shape[1] == 1:
        return group.patches
    return rgb_to_grayscale(group.patches.float(), group.fixed.luma_weights).add_(0.5).byte()


def _mean(group: Group) -> Tensor:
    pixels = group.patches.shape[2] * group.patches.shape[3]
    return ((2 * _luma(group).sum((2, 3), keepdim=True) + pixels) // (2 * pixels)).byte()


def _smooth(group: Group) -> Tensor:
    smooth = group.patches.clone()
    if min(smooth.shape[2:]) >= 3:
        sums = filter2d(smooth.float(), group.fixed.smooth_kernel, padding="valid")
        smooth[..., 1:-1, 1:-1] = sums.div_(13).round_()
    return smooth


def _warp(group: Group) -> Tensor:
    _, channels, height, width = group.patches.shape
    row = group.plan.row[:, None, None]
    a, b, c, d, e, f = warp_matrix(group.fixed.table, row, torch.full_like(row, height), torch.full_like(row, width))
    x, y = torch.arange(width, device=row.device), torch.arange(height, device=row.device)[:, None]
    # Whatever falls outside lands on a grey frame.
    from_x = (a * x + (b * y + c)).bitwise_right_shift_(17).clamp_(-1, width)
    from_y = (d * x + (e * y + f)).bitwise_right_shift_(17).clamp_(-1, height)
    origins = from_x.add_(from_y, alpha=width + 2).add_(width + 3).view(len(row), 1, -1).expand(-1, channels, -1)
    framed = torch.nn.functional.pad(group.patches, (1, 1, 1, 1), value=GREY_LEVEL)
    return framed.flatten(2).gather(2, origins).view_as(group.patches)


def _curve(group: Group) -> Tensor:
    table = group.fixed.table
    curves = table.curves.index_select(0, table.rows[group.plan.row, CURVE])
    return curves.gather(1, group.patches.flatten(1).long()).view_as(group.patches)


def _equalize(group: Group) -> Tensor:
    patches = group.patches.flatten(2)
    levels = patches.long()
    counts = levels.new_zeros((*levels.shape[:2], 256), dtype=torch.int32)
    counts.scatter_add_(2, levels, counts.new_ones(()).expand_as(levels))
    below = counts.cumsum(2, dtype=torch.int32).sub_(counts).gather(2, levels)
    spread = below.amax(2, keepdim=True)
    flattened = below.float().mul_(255).div_(spread.clamp(min=1)).add_(0.5).byte()
    return torch.where(spread > 0, flattened, patches).view_as(group.patches)


_SOURCES: dict[Source, Callable[[Group], Tensor]] = {
    Source.BLACK: lambda group: group.patches.new_zeros(()),
    Source.GREY: lambda group: group.patches.new_full((), GREY_LEVEL),
    Source.COLOUR: _colour,
    Source.MEAN: _mean,
    Source.LUMA: _luma,
    Source.SMOOTH: _smooth,
    Source.PARTNER: lambda group: group.untouched.index_select(0, group.donors),
    Source.WARP: _warp,
    Source.CURVE: _curve,
    Source.EQUALIZE: _equalize,
}
