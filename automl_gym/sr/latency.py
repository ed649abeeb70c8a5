"""The time that a network's RGB graph takes in ONNX Runtime, for a 640×360 input on one thread.

A search goes by a prediction, layer by layer, so that cost masks can be worked out and a search repeats exactly.
"""

import math
import timeit
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import cycle, islice
from pathlib import Path

import numpy as np

from automl_gym.runs import load_json, save_json
from automl_gym.sr.architecture import Architecture
from automl_gym.sr.cells import CELLS, PLAIN_CELLS, AnyCell, Layer, PlainCell

SHIPPED = Path(__file__).with_name("latency.json")
INPUT_SHAPE = (1, 3, 360, 640)
ROUNDS, MAX_TIMED_MULT_ADDS = 3, 6e9
BLOCK = 16  # channels that the engine works on at a time


def layer_work(layer: Layer, scale: int) -> Counter[str]:
    """What a convolution does for each input pixel, by kinds of work that take different times."""
    inputs, outputs, kernel, groups, on_output = layer
    work: dict[str, int]
    if groups == inputs > 1:
        work = {"depthwise channels": inputs}
    elif groups > 1 and (inputs // groups % BLOCK or outputs // groups % BLOCK):
        work = {"unblocked sums": layer.weights, "unblocked values": inputs * kernel**2, "reordered": inputs + outputs}
    else:
        blocks = math.ceil(outputs / groups / BLOCK)
        sums = inputs * blocks * BLOCK * kernel**2
        work = {f"sums in {min(blocks, 3)} blocks": sums, "read": inputs, "written": blocks * BLOCK * groups}
        work["reordered"] = inputs * (1 < inputs < BLOCK)
    return Counter({kind: amount * (scale**2 if on_output else 1) for kind, amount in work.items()})


def cell_work(cell: AnyCell, inputs: int, scale: int) -> Counter[str]:
    layers, leaky = cell.layers(inputs), isinstance(cell, PlainCell) and cell.activation == "leaky"
    between = Counter({"added": cell.filters * cell.skip, "leaky": cell.filters * len(layers) * leaky})
    return sum((layer_work(layer, scale) for layer in layers), between)


def frame_work(last: AnyCell, scale: int) -> Counter[str]:
    """Everything around the cells: the head, the tail, the interpolation and the way to and from RGB."""
    space = "plain" if last.kind == "plain" else "paper"
    around = Counter({f"{space} input": 1, f"{space} output": scale**2})
    return sum((layer_work(layer, scale) for layer in last.tail(last.filters, scale)), around)


def total_work(architecture: Architecture, scale: int) -> Counter[str]:
    cells = architecture.cells
    widths = (cells[0].head.outputs, *(cell.filters for cell in cells))
    return sum(map(cell_work, cells, widths[:-1], [scale] * len(cells), strict=True), frame_work(cells[-1], scale))


@dataclass(frozen=True)
class LatencyModel:
    """The microseconds that a unit of each kind of work takes on one machine."""

    microseconds: dict[str, float]

    @classmethod
    def load(cls, path: str | Path | None = None) -> LatencyModel:
        """With no path, the one in the package, measured on an AMD EPYC with AVX-512."""
        rates = load_json(path or SHIPPED, kind="latency").get("microseconds")
        if not isinstance(rates, dict) or not all(isinstance(r, int | float) and 0 <= r < 1e9 for r in rates.values()):
            raise ValueError(f"{path} is damaged: it should hold microseconds, 0 or more, for each kind of work")
        return cls(rates)

    @classmethod
    def calibrate(cls, networks: Sequence[tuple[Architecture, int]] | None = None) -> LatencyModel:
        """Times architectures, each at its scale, on this machine, and fits the least relative error."""
        from scipy.optimize import nnls

        networks = networks or short_networks()
        # In rounds, so that a busy moment on the machine cannot spoil all of a network's passes
        seconds = np.min([[measure_latency(*network) for network in networks] for _ in range(ROUNDS)], axis=0)
        timed = [(total_work(*network), taken * 1e6) for network, taken in zip(networks, seconds, strict=True)]
        kinds = sorted({kind for work, _ in timed for kind in work})
        shares = np.array([[work[kind] / microseconds for kind in kinds] for work, microseconds in timed])
        return cls(dict(zip(kinds, nnls(shares, np.ones(len(timed)))[0].round(3).tolist(), strict=True)))

    def save(self, path: str | Path) -> None:
        save_json(path, {"microseconds": self.microseconds}, kind="latency")

    def of_work(self, work: Counter[str]) -> int:
        """Whole microseconds, so that sums are exact."""
        return round(sum(self.microseconds.get(kind, 0.0) * amount for kind, amount in work.items()))

    def __call__(self, architecture: Architecture, scale: int = 2) -> float:
        """The predicted seconds."""
        return self.of_work(total_work(architecture, scale)) / 1e6


def short_networks() -> list[tuple[Architecture, int]]:
    """Cheap networks of two cells from both spaces, in which each kind of work stands out, with their scales."""
    random = np.random.default_rng(0)
    networks: list[Architecture] = []
    narrow = [PlainCell(filters, kernel, 2) for filters in (4, 8, 16) for kernel in (1, 3)]
    choices: Sequence[AnyCell]
    for choices, count in ((PLAIN_CELLS, 24), (narrow, 6), (CELLS, 24)):
        drawn = (Architecture((choices[i], choices[j])) for i, j in random.integers(len(choices), size=(999, 2)))
        networks += islice((each for each in drawn if each.mult_adds <= MAX_TIMED_MULT_ADDS), count)
    return list(zip(networks, cycle((2, 2, 3, 2, 2, 4))))


def measure_latency(architecture: Architecture, scale: int = 2, repeats: int = 2) -> float:
    """The seconds of the quickest pass on this machine."""
    from automl_gym.sr.export import open_session

    session = open_session(architecture.build(scale=scale, residual=True), threads=1)
    feed = {"rgb": np.random.default_rng(0).random(INPUT_SHAPE, np.float32)}
    return min(timeit.repeat(lambda: session.run(None, feed), number=1, repeat=repeats + 1))
