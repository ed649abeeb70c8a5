"""The models in the package beside ETDS, all as RGB graphs in ONNX Runtime on one thread.

python -m benchmarks.sr_peers --data DIR [--parts time quality jpeg] [--others FOLDER ...]

DIR holds etds/*.onnx, sr/Set5/, sr/Set14/ and bsd200/. Each of `others` is a further folder of pictures to test on.
"""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, Literal

import numpy as np
import onnxruntime
import tyro
from sklearn.datasets import load_sample_images

from automl_gym.data import list_images, read_image
from automl_gym.sr import Degradation, Upscaler, downscale, psnr, read_pairs
from automl_gym.sr.export import to_onnx
from automl_gym.sr.latency import INPUT_SHAPE
from automl_gym.sr.recipes import BUILT_IN
from automl_gym.sr.resize import crop_to_multiple, pillow_bicubic
from automl_gym.sr.shipped import NAMES, shipped_path
from benchmarks.sr_ship import BUILDINGS
from benchmarks.timing import print_table, race

PEERS = {2: ("etds-t", "etds-s"), 3: ("etds-t",), 4: ("etds-t",)}
Part = Literal["time", "quality", "jpeg"]


def session(graph: bytes | Path) -> Any:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])


def ours(name: str, scale: int, compressed: bool = False) -> Any:
    return session(to_onnx(Upscaler.load(shipped_path(name, scale, compressed=compressed)).network, rgb=True))


def upscale(graph: Any, low: np.ndarray) -> np.ndarray:
    [output] = graph.run(None, {"rgb": low.transpose(2, 0, 1)[None] / np.float32(255)})
    return (255 * output[0].transpose(1, 2, 0)).round().clip(0, 255).astype(np.uint8)


def truths(folder: Path) -> list[np.ndarray]:
    return [read_image(path) for path in list_images(folder) if not path.stem.endswith("_LR")]


def mean_psnr(enlarge: Callable, pictures: list[np.ndarray], scale: int, quality: int | None = None) -> float:
    spoil = Degradation(jpeg_quality=(quality,) if quality else ())
    return float(
        np.mean([psnr(enlarge(spoil(downscale(p, scale))), crop_to_multiple(p, scale), scale) for p in pictures])
    )


def main(
    data: Path,
    parts: tuple[Part, ...] = ("time", "quality", "jpeg"),
    scales: tuple[int, ...] = (2, 3, 4),
    others: tuple[Path, ...] = (),
) -> None:
    sets = {folder.name: truths(folder) for folder in (data / "sr/Set5", data / "sr/Set14", *others)}
    sets["Buildings"] = [read_image(data / "bsd200" / f"{name}.jpg") for name in BUILDINGS]
    sets["Samples"] = [*(pair.high for pair in read_pairs(BUILT_IN)), *load_sample_images().images]
    feed = {"rgb": np.random.default_rng(0).random(INPUT_SHAPE, np.float32)}
    for scale in scales:
        graphs = {peer: session(data / f"etds/{peer}-x{scale}.onnx") for peer in PEERS[scale]}
        graphs |= {name: ours(name, scale) for name in NAMES}
        bicubic = partial(pillow_bicubic, scale=scale)
        if "time" in parts:
            times = race(
                {name: partial(graph.run, None, feed) for name, graph in graphs.items()}, seconds=1.5, rounds=9
            )
            rows = (
                [name, f"{t * 1e3:.1f}", *(f"{t / times[p]:.2f}" for p in PEERS[scale])] for name, t in times.items()
            )
            print_table([f"×{scale}", "ms", *(f"Share of {peer}" for peer in PEERS[scale])], rows)
        if "quality" in parts:
            models = {"bicubic": bicubic} | {name: partial(upscale, graph) for name, graph in graphs.items()}
            rows = (
                [name, *(f"{mean_psnr(model, s, scale):.2f}" for s in sets.values())] for name, model in models.items()
            )
            print_table([f"×{scale}", *sets], rows)
        if "jpeg" in parts:
            models = {"bicubic": bicubic, "best": partial(upscale, graphs["best"])}
            models |= {f"{name}, for JPEG": partial(upscale, ours(name, scale, True)) for name in NAMES}
            qualities = (95, 90, 75, 50, 30)
            rows = (
                [name, *(f"{mean_psnr(m, sets['Set5'], scale, q):.2f}" for q in qualities)]
                for name, m in models.items()
            )
            print_table([f"×{scale}, Set5 at quality", *map(str, qualities)], rows)


if __name__ == "__main__":
    tyro.cli(main)
