"""Makes the models in the package: gathers their pictures, searches, and trains each. Run it again to resume.

python -m benchmarks.sr_ship --data DIR --out FOLDER      DIR holds sr/T91/ and bsd200/

The models are left in FOLDER/weights, under the names that they have in automl_gym/sr/weights.
"""

import shutil
from pathlib import Path
from typing import Any, Literal

import numpy as np
import tyro
from PIL import Image

from automl_gym.experiments import fit, search
from automl_gym.sr.shipped import shipped_path
from benchmarks.drawings import drawing

# Half are of buildings. Choices by hand were made on these, so they are not trained on.
VALIDATION = "277095 274007 61086 24004 78019 67079 108073 189003 35010 124084 253036 23084"
DRAWINGS = 160
LIMITS = {"fast": 0.041, "best": 0.080}  # seconds: a little under 3/4 of the time of ETDS-T and of ETDS-S
STEPS = {"fast": 70_000, "best": 70_000}
FURTHER_STEPS = 5_000
JPEG = {"jpeg_quality": (40, 95), "noise": 2.0}


def gather(data: Path, out: Path) -> None:
    for name in ("train", "validation"):
        (out / name).mkdir(parents=True)
    for path in (*data.glob("sr/T91/*"), *data.glob("bsd200/*")):
        shutil.copy(path, out / ("validation" if path.stem in VALIDATION.split() else "train"))
    photos, random = [Image.open(path) for path in sorted(out.glob("train/*.jpg"))], np.random.default_rng(0)
    for number in range(DRAWINGS):
        drawing(photos, random).save(out / "train" / f"drawing-{number}.png")


def main(
    data: Path, out: Path, parts: tuple[Literal["search", "fast", "best"], ...] = ("search", "fast", "best")
) -> None:
    if not (out / "train").exists():
        gather(data, out)
    shared: dict[str, Any] = {"data": out / "train", "resume": True}
    short = {"steps": 1000, "crop": 24, "budget": 60, "workers": 1}
    front = search(**shared, **short, space="plain", max_latency=LIMITS["best"], out=out / "search")["front"]
    (out / "weights").mkdir(exist_ok=True)

    def train(name: str, scale: int, compressed: bool, **options: Any) -> Path:
        file = shipped_path(name, scale, compressed=compressed).name
        options |= JPEG if compressed else {}
        folder = fit(**shared, **options, scale=scale, test=out / "validation", out=out / Path(file).stem).folder
        return Path(shutil.copy(folder / "model.safetensors", out / "weights" / file))

    for name in (part for part in parts if part != "search"):
        found = max((entry for entry in front if entry["latency"] <= LIMITS[name]), key=lambda entry: entry["psnr"])
        train(name, 2, False, architecture=found["architecture"], steps=STEPS[name])


if __name__ == "__main__":
    tyro.cli(main)
