"""`upscale` beside the shortest script that does its job: read the file, run the exported graph, write the file.

python -m benchmarks.upscale [--width N --height N]
"""

import contextlib
import io
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import skimage.data
import torch
import tyro
from PIL import Image

from automl_gym.cli import upscale
from automl_gym.data.copies import PNG_LEVEL
from automl_gym.sr import Upscaler
from automl_gym.sr.export import open_session
from automl_gym.sr.shipped import NAMES
from benchmarks.timing import print_table, race


def measure(model: str, photo: Path) -> list[str]:
    session, out = open_session(Upscaler.load(model).network, threads=1), photo.with_name("large.png")

    def read() -> np.ndarray:
        with Image.open(photo) as image:
            return np.ascontiguousarray(np.asarray(image).transpose(2, 0, 1)[None] / np.float32(255))

    def script() -> None:
        planes = session.run(None, {"rgb": read()})[0][0]
        levels = np.rint(planes.clip(0, 1) * 255).astype(np.uint8)
        Image.fromarray(np.stack(list(levels), axis=2)).save(out, compress_level=PNG_LEVEL)

    def command() -> None:
        with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
            upscale.run(upscale.Settings(photos=(photo,), model=model, out=out, overwrite=True, device="cpu"))

    pictures = read()
    seconds = race({"graph": lambda: session.run(None, {"rgb": pictures}), "script": script, "command": command})
    return [model, *(f"{taken:.2f} s" for taken in seconds.values()), f"{seconds['command'] / seconds['script']:.2f}"]


def rows(width: int, height: int) -> Iterator[list[str]]:
    with tempfile.TemporaryDirectory() as folder:
        tiled = np.tile(skimage.data.astronaut(), (height // 512 + 1, width // 512 + 1, 1))
        Image.fromarray(tiled[:height, :width]).save(photo := Path(folder) / "photo.png")
        yield from (measure(model, photo) for model in NAMES)


def main(width: int = 1280, height: int = 720) -> None:
    """On one thread. Python's own start, with the import of torch, is counted on neither side."""
    torch.set_num_threads(1)
    print_table(
        ["Model", "The graph alone", "Read, graph, write", "`upscale`", "`upscale` / script"], rows(width, height)
    )


if __name__ == "__main__":
    tyro.cli(main)
