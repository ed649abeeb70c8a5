"""Makes the models in the package: gathers their pictures, searches, and trains each. Run it again to resume.

python -m benchmarks.sr_ship --data DIR --out FOLDER      DIR holds sr/T91/ and bsd200/

The models are left in FOLDER/weights, under the names that they have in automl_gym/sr/weights.
"""

import shutil
from pathlib import Path
from typing import Any

import numpy as np
import tyro
from PIL import Image

from automl_gym.experiments import fit, search
from automl_gym.sr.shipped import NAMES, shipped_path
from benchmarks.drawings import drawing

# Half are of buildings. Choices by hand were made on these, so they are not trained on.
VALIDATION = "277095 274007 61086 24004 78019 67079 108073 189003 35010 124084 253036 23084"
DRAWINGS = 160
LIMITS = {"fast": 0.041, "best": 0.080}  # seconds: a little under 3/4 of the time of ETDS-T and of ETDS-S
STEPS = {"fast": 50_000, "best": 50_000}
# The other versions go on from a model at ×2: by (scale, compressed), the share of those steps that each gets
FURTHER = {(2, True): 0.12, (3, False): 0.08, (4, False): 0.08, (3, True): 0.03, (4, True): 0.03}
SEARCH = {"space": "plain", "max_latency": LIMITS["best"], "budget": 60, "steps": 1000, "crop": 24, "workers": 1}
JPEG = {"jpeg_quality": (40, 95), "noise": 2.0}


def gather(data: Path, out: Path) -> None:
    for name in ("train", "validation"):
        (out / name).mkdir(parents=True)
    for path in (*data.glob("sr/T91/*"), *data.glob("bsd200/*")):
        shutil.copy(path, out / ("validation" if path.stem in VALIDATION.split() else "train"))
    photos, random = [Image.open(path) for path in sorted(out.glob("train/*.jpg"))], np.random.default_rng(0)
    for number in range(DRAWINGS):
        drawing(photos, random).save(out / "train" / f"drawing-{number}.png")


def main(data: Path, out: Path, names: tuple[str, ...] = NAMES, further: bool = True) -> None:
    if not (out / "train").exists():
        gather(data, out)
    shared: dict[str, Any] = {"data": out / "train", "resume": True}
    front = search(**shared, **SEARCH, out=out / "search")["front"]
    (out / "weights").mkdir(exist_ok=True)

    def train(name: str, scale: int, compressed: bool, **options: Any) -> Path:
        file = out / "weights" / shipped_path(name, scale, compressed=compressed).name
        if not file.exists():
            options |= shared | (JPEG if compressed else {})
            fitted = fit(**options, scale=scale, test=out / "validation", out=out / file.stem)
            shutil.copy(fitted.folder / "model.safetensors", file)
        return file

    for name in names:
        found = max((entry for entry in front if entry["latency"] <= LIMITS[name]), key=lambda entry: entry["psnr"])
        made = {(2, False): train(name, 2, False, architecture=found["architecture"], steps=STEPS[name])}
        for (scale, compressed), share in FURTHER.items() if further else ():
            start, steps = made[2, compressed and scale > 2], round(share * STEPS[name])
            made[scale, compressed] = train(name, scale, compressed, start_from=start, steps=steps)


if __name__ == "__main__":
    tyro.cli(main)
