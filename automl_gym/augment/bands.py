"""The Numba kernel's work on some rows of one image's patches: plan them all, then execute them source by source.

With small patches, cache misses and mispredicted branches cost more than the pixels. Taking many patches through
each stage together lets their misses overlap, and going by source makes the branches predictable.
"""

from typing import Any, NamedTuple

import numpy as np
from numba import int64
from numba.extending import register_jitable

from automl_gym.augment import plan, tiles
from automl_gym.augment.plan import GREY_LEVEL, Dice, Plan, plan_patch, warp_matrix
from automl_gym.augment.primitives import Source
from automl_gym.augment.table import CURVE, Table
from automl_gym.augment.tiles import SPARE_BYTES, Shape, compiled, copy_bytes, copy_rows

for _shared in (plan.bits, plan.random_bits, plan.partner_of, plan_patch, warp_matrix):
    register_jitable(_nrt=False, forceinline=True, error_model="numpy")(_shared)

GROUP_BYTES = 8192  # of tiles that are packed, made and unpacked together: they must fit the first-level cache
SOURCES, PLAN_FIELDS = len(Source), len(Plan._fields)


class Workspace(NamedTuple):
    """One thread's memory."""

    tops: Any  # the grid's edges
    lefts: Any
    plans: Any  # [patches, a plan's fields, then the patch's offset, height and width]
    queues: Any  # [sources, patches]: indices into `plans`
    waiting: Any  # [sources]: the length of each queue
    tiles: Any  # [group, bytes]: patches as they came
    made: Any  # and as they are being made
    scratch: Any  # 32 bits for each pixel or level
    spare: Any  # a byte for each pixel


@register_jitable
def new_workspace(whole: Shape, rows: int, columns: int) -> Workspace:
    pixels = (whole.height // rows + 1) * (whole.width // columns + 1) + SPARE_BYTES
    group = max(1, GROUP_BYTES // (3 * pixels)), (3 * pixels + 63) // 64 * 64
    return Workspace(
        np.arange(rows + 1) * whole.height // rows,
        np.arange(columns + 1) * whole.width // columns,
        np.empty((rows * columns, PLAN_FIELDS + 3), np.int32),
        np.empty((SOURCES, rows * columns), np.int32),
        np.empty(SOURCES, np.int64),
        np.empty(group, np.uint8),
        np.empty(group, np.uint8),
        np.empty(max(pixels, 256), np.uint32),
        np.empty(pixels + tiles.FEW_PIXELS, np.uint8),
    )


@compiled
def plan_bands(work: Workspace, table: Table, dice: Dice, ops: Any, image: int, bands: Any, whole: Shape) -> int:
    """Fills the queues and turns `ops` into those applied. Returns the pixels taken from the partner."""
    _, rows, columns = ops.shape
    count = mixed = 0
    for row in range(*bands):
        for column in range(columns):
            top, left = work.tops[row], work.lefts[column]
            height, width = work.tops[row + 1] - top, work.lefts[column + 1] - left
            todo = plan_patch(
                table, dice, (image * rows + row) * columns + column, ops[image, row, column], height, width
            )
            ops[image, row, column] = todo.op
            mixed += todo.mixed
            _store(work.plans[count], todo, (top * whole.width + left) * whole.depth, height, width)
            count += 1
    tiles.fill(work.waiting, 0, SOURCES, 0)
    for index in range(count):
        source = _stored(work.plans[index], whole)[0].source
        work.queues[source, work.waiting[source]] = index
        work.waiting[source] += 1
    return mixed


@compiled
def _store(at: Any, todo: Plan, offset: int, height: int, width: int) -> None:
    at[0], at[1], at[2], at[3], at[4], at[5], at[6], at[7], at[8], at[9] = todo
    at[10], at[11], at[12] = offset, height, width


@compiled
def _stored(at: Any, whole: Shape) -> tuple[Plan, int, Shape]:
    todo = Plan(at[0], at[1], at[2], at[3], at[4], at[5], at[6], at[7], at[8], at[9])
    return todo, at[10], Shape(whole.planes, int64(at[11]), int64(at[12]), whole.depth)


@compiled
def execute_bands(
    work: Workspace, table: Table, images: Any, out: Any, image: int, partner: int, bands: Any, whole: Shape
) -> None:
    line = whole.width * whole.depth
    image_size = whole.planes * whole.height * line
    top, bottom = work.tops[bands[0]], work.tops[bands[1]]
    for plane in range(whole.planes):
        at = image * image_size + (plane * whole.height + top) * line
        copy_bytes(out, at, images, at, (bottom - top) * line)
    for source in range(SOURCES - 1):  # all but NOTHING
        made_from_patch = source not in (Source.BLACK, Source.GREY, Source.COLOUR, Source.PARTNER)
        for first in range(0, work.waiting[source], len(work.tiles)):
            group = work.queues[source, first : min(first + len(work.tiles), work.waiting[source])]
            for slot in range(len(group)):
                todo, offset, shape = _stored(work.plans[group[slot]], whole)
                if source == Source.PARTNER:
                    _pack(work.made[slot], images, partner * image_size + offset, whole, shape)
                if made_from_patch or todo.keep != 0:
                    _pack(work.tiles[slot], images, image * image_size + offset, whole, shape)
            for slot in range(len(group)):
                todo, _, shape = _stored(work.plans[group[slot]], whole)
                _make(work.made[slot], work.tiles[slot], work, shape, table, source, todo)
            for slot in range(len(group)):
                todo, offset, shape = _stored(work.plans[group[slot]], whole)
                _unpack_box(out, image * image_size + offset, work.made[slot], whole, shape, todo)


@compiled
def _make(made: Any, tile: Any, work: Workspace, shape: Shape, table: Table, source: int, todo: Plan) -> None:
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
        tiles.apply_curve(made, tile, size, table.curves[table.rows[todo.row, CURVE]])
    elif source == Source.EQUALIZE:
        tiles.equalize(made, tile, shape, work.scratch, work.spare)
    if todo.keep != 0:
        tiles.blend(made, tile, size, todo.keep)


@compiled
def _pack(tile: Any, images: Any, at: int, whole: Shape, shape: Shape) -> None:
    line, run = whole.width * whole.depth, shape.width * shape.depth
    for plane in range(shape.planes):
        origin = at + plane * whole.height * line
        copy_rows(tile, plane * shape.height * run, run, images, origin, line, shape.height, run)


@compiled
def _unpack_box(out: Any, at: int, tile: Any, whole: Shape, shape: Shape, box: Plan) -> None:
    line, run, left = whole.width * whole.depth, shape.width * shape.depth, box.left * shape.depth
    for plane in range(shape.planes):
        to, origin = at + (plane * whole.height + box.top) * line, (plane * shape.height + box.top) * run
        copy_rows(out, to + left, line, tile, origin + left, run, box.height, box.width * shape.depth)
