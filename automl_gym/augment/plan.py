"""From a choice and a seed to a patch's plan, and the arithmetic of the primitives.

These functions use only integer operators and indexing. Numba compiles them for one patch at a time and torch runs
the same source on a whole batch of patches, so both back ends draw the same picture from a seed.
"""

from typing import Any, NamedTuple

from automl_gym.augment.primitives import Source
from automl_gym.augment.table import (
    HEIGHT,
    KEEP,
    ONE,
    SHIFT_X,
    SHIFT_Y,
    SOURCE,
    STEPS,
    VARIANT_BITS,
    VARIANTS,
    WIDTH,
    XX,
    XY,
    YX,
    YY,
    OperationTable,
)

Ints = Any  # one int64 under Numba, an int64 tensor under torch
CERTAIN = 1 << 20
DRAW_BITS = 6  # a drawn magnitude is one of 64 spread evenly over its range, so the rows in use stay in cache
GREY_LEVEL = 128
LUMA_WEIGHTS = (19595, 38470, 7471)  # Pillow's, in fixed point
_PARTNER = int(Source.PARTNER)


class DrawRules(NamedTuple):
    """All that decides one call's random draws."""

    key: Ints
    chance: Ints  # of applying an operation, out of CERTAIN
    lowest: Ints  # magnitude, out of STEPS
    highest: Ints


class Plan(NamedTuple):
    """Blend the picture from `source` with the patch, and write the result inside a box."""

    op: Ints  # -1 where none is applied
    row: Ints  # of the table
    source: Ints
    keep: Ints
    top: Ints
    left: Ints
    height: Ints
    width: Ints
    colour: Ints  # channel c is in byte c
    mixed: Ints  # the partner's pixels, in fixed point


def bits(number: Ints, start: Ints, count: int) -> Ints:
    return (number >> start) & ((1 << count) - 1)


def random_bits(key: Ints, counter: Ints) -> Ints:
    """64 bits from SplitMix64's mixer. A counter in place of a stream makes draws independent of thread order."""
    number = (key ^ counter) * -0x61C8864680B583EB
    number = (number ^ bits(number, 30, 34)) * -0x40A7B892E31B1A47
    number = (number ^ bits(number, 27, 37)) * -0x6B2FB644ECCEEE15
    return number ^ bits(number, 31, 33)


def is_applied(table: OperationTable, rules: DrawRules, patch: Ints, op: Ints) -> Ints:
    lucky = bits(random_bits(rules.key, 2 * patch), 0, 20) < rules.chance
    return (op >= 0) & (op < len(table.ignores_magnitude) - 1) & lucky


def magnitude_step(rules: DrawRules, patch: Ints, whole_range: Ints = 0) -> Ints:
    """A patch's magnitude out of `STEPS`: within the rules' range, or anywhere if `whole_range` is 1."""
    span = (rules.highest - rules.lowest) * (1 - whole_range) + STEPS * whole_range
    drawn = 2 * bits(random_bits(rules.key, 2 * patch), 20, DRAW_BITS) + 1
    return rules.lowest * (1 - whole_range) + (drawn * (span + 1) >> DRAW_BITS + 1)


def plan_patch(table: OperationTable, rules: DrawRules, patch: Ints, op: Ints, height: Ints, width: Ints) -> Plan:
    """The plan for patch number `patch` of the batch, which has the given size and for which `op` was chosen."""
    what, where = random_bits(rules.key, 2 * patch), random_bits(rules.key, 2 * patch + 1)
    slots, applied = len(table.ignores_magnitude), is_applied(table, rules, patch, op)
    slot = (op + 1) * applied
    step = magnitude_step(rules, patch, table.ignores_magnitude[slot])
    row = ((step * slots + slot) * VARIANTS + bits(what, 40, VARIANT_BITS)) * applied
    source, keep = table.rows[row, SOURCE], table.rows[row, KEEP]
    box_height = (table.rows[row, HEIGHT] * height + ONE // 2) >> 16
    box_width = (table.rows[row, WIDTH] * width + ONE // 2) >> 16
    top = bits(where, 0, 20) * (height - box_height + 1) >> 20
    left = bits(where, 20, 20) * (width - box_width + 1) >> 20
    mixed = (source == _PARTNER) * (ONE - keep) * box_height * box_width
    return Plan(slot - 1, row, source, keep, top, left, box_height, box_width, bits(where, 40, 24), mixed)


def partner_of(key: Ints, image: Ints, batch: int) -> Ints:
    """Another image of the batch; a lone image is its own partner."""
    return (image + 1 + bits(random_bits(key, ~image), 0, 40) % max(batch - 1, 1)) % batch


def mix_labels(labels: Any, partners: Ints, mixed: Ints, pixels: int) -> Any:
    """Tensors only: moves each image's share of mixed pixels from its label to its partner's."""
    share = mixed.sum((1, 2)) / (ONE * pixels)
    return labels.lerp(labels.index_select(0, partners), share.to(labels.dtype).unsqueeze(1))


def warp_matrix(
    table: OperationTable, row: Ints, height: Ints, width: Ints
) -> tuple[Ints, Ints, Ints, Ints, Ints, Ints]:
    """(a, b, c, d, e, f), such that the pixel at (x, y) is read from (a x + b y + c >> 17, d x + e y + f >> 17)."""
    xx, xy, yx, yy = table.rows[row, XX], table.rows[row, XY], table.rows[row, YX], table.rows[row, YY]
    # One more bit than the table has, as pixel centres and the patch's centre lie on halves.
    x0 = xx * (1 - width) + xy * (1 - height) + (ONE + 2 * table.rows[row, SHIFT_X]) * width
    y0 = yx * (1 - width) + yy * (1 - height) + (ONE + 2 * table.rows[row, SHIFT_Y]) * height
    return 2 * xx, 2 * xy, x0, 2 * yx, 2 * yy, y0
