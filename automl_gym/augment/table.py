"""Operations worked out ahead for every possible draw, so that planning a patch is one look-up on any device."""

from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, NamedTuple, TypeGuard

import numpy as np
import torch
from scipy.special import betaincinv

from automl_gym.augment.functions import PatchFunction
from automl_gym.augment.primitives import Beta, Blend, Curve, Draws, Equalize, Operation, Primitive, Source, Warp

STEPS = 1000  # magnitudes are resolved to 0.001
VARIANT_BITS = 3  # a variant is a sign, an axis and a uniform number
VARIANTS = 1 << VARIANT_BITS
ONE = 1 << 16  # rows are in fixed point, so that every back end computes the same pixels
SOURCE, KEEP, HEIGHT, WIDTH, CURVE, XX, XY, YX, YY, SHIFT_X, SHIFT_Y = range(11)
COLUMNS = 11
MAX_FACTOR = 64  # keeps a blend within 32 bits
_NOTHING = Blend(Source.NOTHING)


class OperationTable(NamedTuple):
    """Arrays or tensors. Slot 0 leaves a patch alone and slot i + 1 is operation i."""

    rows: Any  # int32 [(STEPS + 1) * slots * VARIANTS, COLUMNS]; only step 0 if no operation has a magnitude
    curves: Any  # uint8 [curves, 256]
    ignores_magnitude: Any  # int64 [slots]: 1 where the step is drawn from the whole range


@dataclass(frozen=True, eq=False)
class Tabulated:
    count: int  # of operations
    table: OperationTable
    has_magnitudes: bool  # whether the table has more than step 0
    functions: dict[int, PatchFunction]  # by index; their slots leave a patch alone


@lru_cache(maxsize=8)
def tabulate(operations: tuple[Operation, ...], chosen_magnitudes: bool) -> Tabulated:
    """With `chosen_magnitudes`, a blend whose weight would be drawn from a `Beta` follows the magnitude instead."""
    variant = np.arange(VARIANTS)[:, None]
    draws = Draws(np.linspace(0, 1, STEPS + 1), 1 - 2 * (variant & 1), variant >> 1 & 1, (variant + 0.5) / VARIANTS)
    kinds = [_primitive_or_function(operation, draws) for operation in operations]
    functions = {index: kind for index, kind in enumerate(kinds) if isinstance(kind, PatchFunction)}
    primitives = [_NOTHING, *(_NOTHING if isinstance(kind, PatchFunction) else kind for kind in kinds)]
    if chosen_magnitudes:
        primitives = [replace(each, keep=1 - draws.magnitude) if _draws_weight(each) else each for each in primitives]
    steps = STEPS + 1 if any(map(_has_magnitude, primitives)) else 1  # so that thousands of set operations stay small
    rows = np.zeros((len(primitives), VARIANTS, steps, COLUMNS), np.int32)
    curves = [np.arange(256, dtype=np.uint8)[None]]
    for slot, primitive in zip(rows, primitives, strict=True):
        slot[..., SOURCE], factors = _describe(primitive)
        for column, value in {HEIGHT: 1.0, WIDTH: 1.0, **factors}.items():
            slot[..., column] = _fixed_point(value, type(primitive).__name__)
        if isinstance(primitive, Curve):
            tones = _checked_tones(primitive)
            slot[..., CURVE] = sum(map(len, curves)) + np.arange(tones.size // 256).reshape(tones.shape[:-1])
            curves.append(tones.reshape(-1, 256))
    drawn = [_draws_weight(primitive) for primitive in primitives]
    table = OperationTable(
        rows.transpose(2, 0, 1, 3).reshape(-1, COLUMNS), np.concatenate(curves), np.array(drawn, np.int64)
    )
    return Tabulated(len(operations), table, steps > 1, functions)


def _primitive_or_function(operation: Operation, draws: Draws) -> Primitive | PatchFunction:
    """Only a function of draws can return a primitive. Any other is taken to work on patches."""
    try:
        with torch.random.fork_rng(devices=[]):
            result = operation(draws)
    except Exception as error:
        return PatchFunction(operation, f"raised {type(error).__name__}: {error}")
    return result if isinstance(result, Primitive) else PatchFunction(operation, f"returned {type(result).__name__}")


def _draws_weight(primitive: Primitive) -> TypeGuard[Blend]:
    return isinstance(primitive, Blend) and isinstance(primitive.keep, Beta)


def _has_magnitude(primitive: Primitive) -> bool:
    shapes = [np.shape(primitive.tones)[:-1]] if isinstance(primitive, Curve) else []
    return any(shape[-1:] > (1,) for shape in [*shapes, *map(np.shape, _describe(primitive)[1].values())])


def _describe(primitive: Primitive) -> tuple[Source, dict[int, Any]]:
    match primitive:
        case Warp(xx=xx, xy=xy, yx=yx, yy=yy, shift_x=shift_x, shift_y=shift_y):
            return Source.WARP, {XX: xx, XY: xy, YX: yx, YY: yy, SHIFT_X: shift_x, SHIFT_Y: shift_y}
        case Curve():
            return Source.CURVE, {}
        case Equalize():
            return Source.EQUALIZE, {}
        case Blend(source, keep, height, width):
            keep = _beta_quantiles(keep.alpha) if isinstance(keep, Beta) else keep
            if source == Source.PARTNER and not np.all((keep >= 0) & (keep <= 1)):
                raise ValueError("operations: a Blend with the partner needs keep from 0 to 1, as it weighs the labels")
            return Source(source), {KEEP: keep, HEIGHT: np.clip(height, 0, 1), WIDTH: np.clip(width, 0, 1)}


def _beta_quantiles(alpha: float) -> np.ndarray:
    if not alpha > 0:
        raise ValueError(f"mixup's alpha must be above 0, got {alpha}")
    return betaincinv(alpha, alpha, (np.arange(STEPS + 1) + 0.5) / (STEPS + 1))


def _fixed_point(value: Any, primitive: str) -> np.ndarray:
    if not np.all(np.abs(value) <= MAX_FACTOR):
        raise ValueError(f"operations: the numbers in a {primitive} must be finite and within ±{MAX_FACTOR}")
    return np.round(np.multiply(value, ONE))


def _checked_tones(curve: Curve) -> np.ndarray:
    tones = np.round(curve.tones)
    if tones.shape[-1:] != (256,) or not np.all((tones >= 0) & (tones <= 255)):
        raise ValueError(f"operations: a Curve needs a last axis of 256 levels from 0 to 255, got shape {tones.shape}")
    return tones.astype(np.uint8)
