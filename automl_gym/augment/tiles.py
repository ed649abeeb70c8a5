"""The primitives in Numba, on a tile: one patch packed into a flat buffer, so that every loop is long and vectorises.

A tile keeps its image's layout, [planes, height, width * depth]: three planes of depth 1 for channels-first
colour, one plane of depth 3 for channels-last.
"""

from typing import Any, NamedTuple

import numpy as np
from numba import float32, int32, njit, uint8, uint16, uint32, uint64

from automl_gym.augment.plan import GREY_LEVEL, LUMA_WEIGHTS
from automl_gym.augment.vectors import HAS_BYTE_VECTORS, LANES, copy_bytes, copy_half_vector, look_up_vector

SPARE_BYTES = 64  # past a tile's end, so that loops can run in whole vectors
FEW_PIXELS = 64
EVERY_THIRD_LANE = 0x1249249249249249 - (1 << 63)
HALF = np.float32(0.5)
RED, GREEN, BLUE = LUMA_WEIGHTS
# Without reference counting, passing an array costs nothing. Unsigned indices spare the check for negative ones.
compiled: Any = njit(error_model="numpy", _nrt=False, forceinline=True)  # type: ignore[call-overload]


class Shape(NamedTuple):
    planes: int
    height: int
    width: int
    depth: int


@compiled
def copy_rows(out: Any, to: int, to_step: int, source: Any, at: int, at_step: int, rows: int, length: int) -> None:
    """A short row goes as one masked move, or two overlapping ones of a fixed size: far cheaper than a call."""
    move = (out, to, to_step, source, at, at_step, rows, length)
    if HAS_BYTE_VECTORS and length <= LANES // 2:
        for y in range(rows):
            copy_half_vector(out, to + y * to_step, source, at + y * at_step, length)
        return
    if _in_two_moves(32, *move) or _in_two_moves(16, *move) or _in_two_moves(8, *move) or _in_two_moves(4, *move):
        return
    for y in range(rows):
        copy_bytes(out, to + y * to_step, source, at + y * at_step, length)


@compiled
def _in_two_moves(
    size: int, out: Any, to: int, to_step: int, source: Any, at: int, at_step: int, rows: int, length: int
) -> bool:
    if not size <= length <= 2 * size:
        return False
    for y in range(rows):
        copy_bytes(out, to + y * to_step, source, at + y * at_step, size)
        copy_bytes(out, to + y * to_step + length - size, source, at + y * at_step + length - size, size)
    return True


@compiled
def _whole_vectors(count: int) -> int:
    return (count + SPARE_BYTES - 1) & -SPARE_BYTES


@compiled
def fill(out: Any, start: int, count: int, level: int) -> None:
    for i in range(count):
        out[uint64(start + i)] = level


@compiled
def fill_colour(out: Any, shape: Shape, colour: int) -> None:
    pixels = shape.height * shape.width
    if shape.depth == 1:
        for plane in range(shape.planes):
            fill(out, plane * pixels, pixels, colour >> 8 * plane & 255)
    else:
        for i in range(_whole_vectors(pixels)):
            for channel in range(3):
                out[uint64(3 * i + channel)] = colour >> 8 * channel & 255


@compiled
def _luma(red: int, green: int, blue: int) -> Any:
    return uint8(uint32(RED * red + GREEN * green + BLUE * blue + 0x8000) >> 16)


@compiled
def _luma_plane(out: Any, tile: Any, shape: Shape) -> None:
    pixels = shape.height * shape.width
    if shape.depth == 3:
        for i in range(_whole_vectors(pixels)):
            out[uint64(i)] = _luma(tile[uint64(3 * i)], tile[uint64(3 * i + 1)], tile[uint64(3 * i + 2)])
    elif shape.planes == 3:
        for i in range(_whole_vectors(pixels)):
            out[uint64(i)] = _luma(tile[uint64(i)], tile[uint64(pixels + i)], tile[uint64(2 * pixels + i)])
    else:
        copy_bytes(out, 0, tile, 0, pixels)


@compiled
def luma(out: Any, tile: Any, shape: Shape, plane: Any) -> None:
    pixels = shape.height * shape.width
    _luma_plane(plane, tile, shape)
    if shape.depth == 3:
        for i in range(_whole_vectors(pixels)):
            level = plane[uint64(i)]
            out[uint64(3 * i)], out[uint64(3 * i + 1)], out[uint64(3 * i + 2)] = level, level, level
    else:
        for index in range(shape.planes):
            copy_bytes(out, index * pixels, plane, 0, pixels)


@compiled
def mean_luma(tile: Any, shape: Shape, plane: Any) -> int:
    pixels, total = shape.height * shape.width, 0
    _luma_plane(plane, tile, shape)
    for i in range(_whole_vectors(pixels)):
        total += plane[uint64(i)] * (i < pixels)
    return (2 * total + pixels) // (2 * pixels)


@compiled
def smooth(out: Any, tile: Any, shape: Shape) -> None:
    """Pillow's SMOOTH. The filter runs straight across row ends, and the border is put back afterwards."""
    step, line, lines = shape.depth, shape.width * shape.depth, shape.planes * shape.height
    for i in range(_whole_vectors(line * (lines - 2) - 2 * step)):
        total = 6 + 4 * tile[uint64(i + line + step)]
        for y in range(3):
            for x in range(3):
                total += tile[uint64(i + y * line + x * step)]
        out[uint64(i + line + step)] = uint16(total) // uint16(13)
    for plane in range(shape.planes):
        for y in (0, shape.height - 1):
            start = (plane * shape.height + y) * line
            copy_bytes(out, start, tile, start, line)
    for channel in range(step):
        for y in range(lines):
            first, last = uint64(y * line + channel), uint64((y + 1) * line - step + channel)
            out[first], out[last] = tile[first], tile[last]


@compiled
def warp(out: Any, tile: Any, shape: Shape, matrix: Any, origins: Any) -> None:
    """Works out where each pixel comes from in one vectorised pass, then moves the bytes. `tile` has spare room."""
    a, b, c, d, e, f = matrix
    planes, height, width, depth = shape
    pixels = height * width
    for y in range(height):
        for x in range(width):
            from_x, from_y = uint32((a * x + b * y + c) >> 17), uint32((d * x + e * y + f) >> 17)
            inside = (from_x < uint32(width)) & (from_y < uint32(height))
            origins[uint64(y * width + x)] = uint32(from_y * uint32(width) + from_x) if inside else uint32(pixels)
    # The pixel after a plane's last stands for the outside. Going backwards overwrites only planes that are done.
    for plane in range(planes - 1, -1, -1):
        start = plane * pixels
        fill(tile, (start + pixels) * depth, depth, GREY_LEVEL)
        if depth == 3:
            for i in range(pixels):
                copy_bytes(out, 3 * i, tile, 3 * origins[uint64(i)], 4)  # one word; the next pixel covers the excess
        else:
            for i in range(pixels):
                out[uint64(start + i)] = tile[uint64(start + origins[uint64(i)])]


@compiled
def apply_curve(out: Any, tile: Any, start: int, step: int, count: int, curve: Any) -> None:
    """To `count` levels that lie `step`, 1 or 3, apart. It may run on past the last."""
    if HAS_BYTE_VECTORS:
        lanes = -1 if step == 1 else EVERY_THIRD_LANE
        for at in range(start, start + count * step, LANES):
            look_up_vector(out, tile, at, curve, lanes)
            lanes = lanes << 2 | lanes >> 1 & 3  # 64 is one more than a multiple of 3
    else:
        for i in range(count):
            out[uint64(start + i * step)] = curve[tile[uint64(start + i * step)]]


@compiled
def equalize(out: Any, tile: Any, shape: Shape, counts: Any, spare: Any) -> None:
    """Pillow's formula with its step left as a fraction, so that it also works on fewer than 256 pixels."""
    pixels, step, channels = shape.height * shape.width, shape.depth, shape.planes * shape.depth
    apart = pixels if step == 1 else 1  # from one channel's first level to the next one's
    if pixels <= FEW_PIXELS:
        for channel in range(channels):
            _equalize_few(out, tile, channel * apart, step, pixels, counts, spare)
        return
    _count_levels(counts, tile, channels, apart, step, pixels)
    for channel in range(channels):
        darker = counts[256 * channel : 256 * (channel + 1)]
        spread = _accumulate(darker, pixels)
        for level in range(256):
            spare[level] = _flattened(darker[level], spread) if spread else level
        apply_curve(out, tile, channel * apart, step, pixels, spare)


@compiled
def _equalize_few(out: Any, tile: Any, start: int, step: int, pixels: int, counts: Any, spare: Any) -> None:
    _count_darker_pixels(counts, tile, start, step, pixels, spare)
    spread = _largest(counts, pixels)
    for i in range(FEW_PIXELS):
        counts[i] = _flattened(counts[i], spread)
    for i in range(pixels):
        at = uint64(start + i * step)
        out[at] = counts[uint64(i)] if spread else tile[at]


@compiled
def _flattened(darker: int, spread: int) -> Any:
    return np.int32(float32(int32(darker)) * float32(255) / float32(max(spread, 1)) + HALF)


@compiled
def _count_levels(counts: Any, tile: Any, channels: int, apart: int, step: int, pixels: int) -> None:
    """A histogram for each channel. Neighbours often share a level, so the channels take turns to hide that wait."""
    fill(counts, 0, 256 * channels, 0)
    for i in range(pixels):
        counts[tile[uint64(i * step)]] += 1
        if channels == 3:
            counts[uint64(256 + tile[uint64(i * step + apart)])] += 1
            counts[uint64(512 + tile[uint64(i * step + 2 * apart)])] += 1


@compiled
def _accumulate(counts: Any, pixels: int) -> int:
    """Turns a histogram into the number of pixels darker than each level. Returns the brightest pixel's number."""
    darker = spread = 0
    for level in range(256):
        spread = darker if darker < pixels else spread
        counts[level], darker = darker, darker + counts[level]
    return spread


@compiled
def _count_darker_pixels(counts: Any, tile: Any, start: int, step: int, pixels: int, spare: Any) -> None:
    """Sets `counts[i]` to the number of pixels darker than pixel i: in one vector, that beats a histogram."""
    for i in range(pixels):
        spare[uint64(i)] = tile[uint64(start + i * step)]
    fill(spare, FEW_PIXELS, FEW_PIXELS, 0)
    for other in range(pixels):
        level = spare[uint64(other)]
        for i in range(FEW_PIXELS):
            spare[FEW_PIXELS + i] += level < spare[i]
    for i in range(FEW_PIXELS):
        counts[i] = spare[FEW_PIXELS + i]


@compiled
def _largest(counts: Any, pixels: int) -> Any:
    largest = uint32(0)
    for i in range(FEW_PIXELS):
        largest = max(largest, counts[i] if i < pixels else uint32(0))
    return largest


@compiled
def blend(out: Any, tile: Any, size: int, keep: int) -> None:
    """Moves `out` towards `tile`, truncating as Pillow does."""
    for i in range(_whole_vectors(size)):
        source = int32(out[uint64(i)])
        level = int32(source + (int32(int32(keep) * int32(tile[uint64(i)] - source)) >> 16))
        out[uint64(i)] = min(max(level, int32(0)), int32(255))
