"""The Numba kernel's work on some bands, or rows of patches: plan them all, then execute them source by source.

With small patches, cache misses and mispredicted branches cost more than the pixels. Taking many patches through
each stage together lets their misses overlap, and going by source makes the branches predictable.
"""

from typing import Any, NamedTuple

import numpy as np
from numba import float32, int64, uint64
from numba.extending import register_jitable

from automl_gym.augment import plan, tiles
from automl_gym.augment.plan import GREY_LEVEL, DrawRules, Plan, is_applied, partner_of, plan_patch, warp_matrix
from automl_gym.augment.primitives import Source
from automl_gym.augment.table import CURVE, OperationTable
from automl_gym.augment.tiles import SPARE_BYTES, Shape, compiled, copy_rows
from automl_gym.augment.vectors import copy_bytes

for _shared in (plan.bits, plan.random_bits, partner_of, plan.magnitude_step, is_applied, plan_patch, warp_matrix):
    register_jitable(_nrt=False, forceinline=True, error_model="numpy")(_shared)

GROUP_BYTES = 8192  # of tiles that are packed, made and unpacked together: they must fit the first-level cache
Corner = tuple[int, int, int]  # of a patch: its image, top and left
SOURCES, PLAN_FIELDS = len(Source), len(Plan._fields)


class Pixels(NamedTuple):
    """A batch's bytes, and the distances between its images, planes, lines and pixels."""

    flat: Any
    image: int
    plane: int
    line: int
    depth: int


class PerPatch(NamedTuple):
    """[B * rows * columns] each. The first two are read and the others written."""

    ops: Any
    magnitudes: Any  # empty if they are to be drawn
    applied: Any
    mixed: Any  # the partner's pixels, in fixed point


class Workspace(NamedTuple):
    """One thread's memory."""

    tops: Any  # the grid's edges
    lefts: Any
    places: Any  # [patches]: the image, row and column of each that is to be planned
    plans: Any  # [patches, a plan's fields, then the patch's corner, height and width]
    queues: Any  # [sources, patches]: indices into `plans`
    waiting: Any  # [sources]: the length of each queue
    tiles: Any  # [group, bytes]: patches as they came
    made: Any  # and as they are being made
    scratch: Any  # 32 bits for each pixel or level
    spare: Any  # a byte for each pixel


@register_jitable
def new_workspace(whole: Shape, rows: int, columns: int, bands: int) -> Workspace:
    pixels = (whole.height // rows + 1) * (whole.width // columns + 1) + SPARE_BYTES
    group = max(1, GROUP_BYTES // (3 * pixels)), (3 * pixels + 63) // 64 * 64
    return Workspace(
        _edges(whole.height, rows),
        _edges(whole.width, columns),
        np.empty(bands * columns, np.int64),
        np.empty((bands * columns, PLAN_FIELDS + 5), np.int32),
        np.empty((SOURCES, bands * columns), np.uint32),
        np.empty(SOURCES, np.uint32),
        np.empty(group, np.uint8),
        np.empty(group, np.uint8),
        np.empty(max(pixels, 3 * 256), np.uint32),
        np.empty(max(pixels, 256), np.uint8),
    )


@register_jitable
def _edges(side: int, count: int) -> Any:
    return np.arange(count + 1) * side // count


@compiled
def choose_patches(table: OperationTable, rules: DrawRules, each: PerPatch, first: int, end: int) -> int:
    """Decides which of these patches get their operation. Returns how many have a value that is out of range."""
    ops, applied, faults = each.ops[first:end], each.applied[first:end], 0
    for index in range(len(ops)):
        applied[index] = (ops[index] + 1) * is_applied(table, rules, first + index, ops[index]) - 1
        faults += (ops[index] < -1) | (ops[index] >= len(table.ignores_magnitude) - 1)
    magnitudes = each.magnitudes[first:end]
    for index in range(len(magnitudes)):
        faults += not ((magnitudes[index] >= 0) & (magnitudes[index] <= 1))
    tiles.fill(each.mixed, first, end - first, 0)
    return faults


@compiled
def plan_bands(
    work: Workspace, table: OperationTable, rules: DrawRules, each: PerPatch, first: int, end: int, whole: Shape
) -> None:
    """Fills the queues with the plans of the chosen patches."""
    rows, columns = len(work.tops) - 1, len(work.lefts) - 1
    count = 0
    # Half the patches are left alone by default. They are sifted out first, with no branch to mispredict.
    for band in range(first, end):
        image, row = divmod(band, rows)
        for column in range(columns):
            work.places[uint64(count)] = image << 32 | row << 16 | column
            count += each.applied[uint64(band * columns + column)] >= 0
    tiles.fill(work.waiting, 0, SOURCES, 0)
    for index in range(uint64(count)):
        place = work.places[index]
        image, row, column = place >> 32, place >> 16 & 0xFFFF, place & 0xFFFF
        patch = (image * rows + row) * columns + column
        top, left = work.tops[uint64(row)], work.lefts[uint64(column)]
        height, width = work.tops[uint64(row + 1)] - top, work.lefts[uint64(column + 1)] - left
        own = rules
        if len(each.magnitudes):
            step = int64(np.rint(each.magnitudes[uint64(patch)] * float32(rules.highest)))
            own = DrawRules(rules.key, rules.chance, step, step)
        todo = plan_patch(table, own, patch, each.ops[uint64(patch)], height, width)
        each.mixed[uint64(patch)] = todo.mixed
        _store(work.plans[index], todo, (image, top, left), height, width)
    for index in range(uint64(count)):
        source = uint64(_stored(work.plans[index], whole)[0].source)
        work.queues[source, work.waiting[source]] = index
        work.waiting[source] += 1


@compiled
def _store(at: Any, todo: Plan, corner: Corner, height: int, width: int) -> None:
    at[0], at[1], at[2], at[3], at[4], at[5], at[6], at[7], at[8], at[9] = todo
    at[10], at[11], at[12] = corner
    at[13], at[14] = height, width


@compiled
def _stored(at: Any, whole: Shape) -> tuple[Plan, Corner, Shape]:
    todo = Plan(at[0], at[1], at[2], at[3], at[4], at[5], at[6], at[7], at[8], at[9])
    return (
        todo,
        (int64(at[10]), int64(at[11]), int64(at[12])),
        Shape(whole.planes, int64(at[13]), int64(at[14]), whole.depth),
    )


@compiled
def copy_bands(work: Workspace, images: Pixels, out: Pixels, first: int, end: int, whole: Shape) -> None:
    rows = len(work.tops) - 1
    for image in range(first // rows, (end + rows - 1) // rows):
        top, bottom = work.tops[max(first - image * rows, 0)], work.tops[min(end - image * rows, rows)]
        lines, length = (1, (bottom - top) * out.line) if images.line == out.line else (bottom - top, out.line)
        for plane in range(whole.planes):
            to, origin = _address(out, plane, (image, top, 0)), _address(images, plane, (image, top, 0))
            for line in range(lines):
                copy_bytes(out.flat, to + line * out.line, images.flat, origin + line * images.line, length)


@compiled
def execute_plans(
    work: Workspace, table: OperationTable, images: Pixels, out: Pixels, key: int, batch: int, whole: Shape
) -> None:
    for source in range(SOURCES - 1):  # all but NOTHING
        made_from_patch = source not in (Source.BLACK, Source.GREY, Source.COLOUR, Source.PARTNER)
        for first in range(0, work.waiting[source], len(work.tiles)):
            group = work.queues[source, first : min(first + len(work.tiles), work.waiting[source])]
            for slot in range(uint64(len(group))):
                todo, corner, shape = _stored(work.plans[group[slot]], whole)
                if source == Source.PARTNER:
                    _pack(work.made[slot], images, (partner_of(key, corner[0], batch), corner[1], corner[2]), shape)
                if made_from_patch or todo.keep != 0:
                    _pack(work.tiles[slot], images, corner, shape)
            for slot in range(uint64(len(group))):
                todo, _, shape = _stored(work.plans[group[slot]], whole)
                _make(work.made[slot], work.tiles[slot], work, shape, table, source, todo)
            for slot in range(uint64(len(group))):
                todo, corner, shape = _stored(work.plans[group[slot]], whole)
                _unpack_box(out, corner, work.made[slot], shape, todo)


@compiled
def _make(made: Any, tile: Any, work: Workspace, shape: Shape, table: OperationTable, source: int, todo: Plan) -> None:
    size = shape.planes * shape.height * shape.width * shape.depth
    if source == Source.BLACK:
        tiles.fill(made, 0, size, 0)
    elif source == Source.GREY:
        tiles.fill(made, 0, size, GREY_LEVEL)
    elif source == Source.COLOUR:
        tiles.fill_colour(made, shape, todo.colour)
    elif source == Source.MEAN:
        tiles.fill(made, 0, size, tiles.mean_luma(tile, shape, work.spare))
    elif source == Source.LUMA:
        tiles.luma(made, tile, shape, work.spare)
    elif source == Source.SMOOTH:
        tiles.smooth(made, tile, shape)
    elif source == Source.WARP:
        tiles.warp(made, tile, shape, warp_matrix(table, todo.row, shape.height, shape.width), work.scratch)
    elif source == Source.CURVE:
        tiles.apply_curve(made, tile, 0, 1, size, table.curves[table.rows[todo.row, CURVE]])
    elif source == Source.EQUALIZE:
        tiles.equalize(made, tile, shape, work.scratch, work.spare)
    if todo.keep != 0:
        tiles.blend(made, tile, size, todo.keep)


@compiled
def _address(pixels: Pixels, plane: int, corner: Corner) -> int:
    image, top, left = corner
    return image * pixels.image + plane * pixels.plane + top * pixels.line + left * pixels.depth


@compiled
def _pack(tile: Any, images: Pixels, corner: Corner, shape: Shape) -> None:
    run = shape.width * shape.depth
    for plane in range(shape.planes):
        origin = _address(images, plane, corner)
        copy_rows(tile, plane * shape.height * run, run, images.flat, origin, images.line, shape.height, run)


@compiled
def _unpack_box(out: Pixels, corner: Corner, tile: Any, shape: Shape, box: Plan) -> None:
    run = shape.width * shape.depth
    for plane in range(shape.planes):
        to = _address(out, plane, (corner[0], corner[1] + box.top, corner[2] + box.left))
        origin = (plane * shape.height + box.top) * run + box.left * shape.depth
        copy_rows(out.flat, to, out.line, tile, origin, run, box.height, box.width * shape.depth)
