"""Makes the models in the package: gathers their pictures, searches, and trains each. Run it again to resume.

python -m benchmarks.sr_ship --data DIR --out FOLDER      DIR holds sr/T91/ and bsd200/

The models are left in FOLDER/weights, under the names that they have in automl_gym/sr/weights.
"""

import shutil
from itertools import product
from pathlib import Path

import numpy as np
import tyro
from PIL import Image

from automl_gym.experiments import fit, search
from automl_gym.experiments.fitting import MAX_PIXELS
from automl_gym.runs import read_run, resolve_device
from automl_gym.sr import (
    Architecture,
    LatencyModel,
    Trainer,
    choose_recipe,
    read_pairs,
    read_photos,
)
from automl_gym.sr.crops import Crops
from automl_gym.sr.shipped import NAMES, shipped_path
from automl_gym.sr.training import train_together
from benchmarks.drawings import drawing

# Choices are made on these, so they are not trained on.
BUILDINGS = ("277095", "274007", "61086", "24004", "78019", "67079")
VALIDATION = (*BUILDINGS, "108073", "189003", "35010", "124084", "253036", "23084")
DRAWINGS = 160
T91_COPIES = 5  # its pictures are small, and a network that sees little but BSD's does worse on others
AVX2 = Path(__file__).with_name("latency-avx2.json")
# Predicted seconds with AVX2 and with AVX-512: under 3/4 of the time of ETDS-T and of ETDS-S on both
LIMITS = {"fast": (0.080, 0.040), "best": (0.172, 0.075)}
SEARCH = {"space": "plain", "latency_model": AVX2, "budget": 40, "steps": 1000, "crop": 24, "population": 8}
FINALISTS, FINAL = 3, choose_recipe("detail", steps=3000)  # a short training favours shallow networks
# By (scale, compressed): the steps, and the version whose weights are the first
VERSIONS = {
    (2, False): (80_000, None),
    (2, True): (5000, (2, False)),
    (3, False): (6000, (2, False)),
    (4, False): (6000, (2, False)),
    (3, True): (1500, (2, True)),
    (4, True): (1500, (2, True)),
}
POLISH_SHARE = 8  # each then has one step of polish for so many
JPEG = {"jpeg_quality": (40, 95), "noise": 2.0}


def gather(data: Path, out: Path) -> None:
    for name in ("train", "validation"):
        (out / name).mkdir(parents=True)
    for path, copy in product(data.glob("sr/T91/*"), range(T91_COPIES)):
        shutil.copy(path, out / "train" / f"{copy}-{path.name}")
    for path in data.glob("bsd200/*"):
        shutil.copy(path, out / ("validation" if path.stem in VALIDATION else "train"))
    photos, random = [Image.open(path) for path in sorted(out.glob("train/*.jpg"))], np.random.default_rng(0)
    for number in range(DRAWINGS):
        drawing(photos, random).save(out / "train" / f"drawing-{number}.png")


def fits(architecture: Architecture, name: str) -> bool:
    models = (LatencyModel.load(AVX2), LatencyModel.load())
    return all(model(architecture) <= limit for model, limit in zip(models, LIMITS[name], strict=True))


def choose(out: Path, name: str) -> str:
    """Searches under the limit, trains the best few for longer, and returns the one that leads on validation."""
    found = search(data=out / "train", max_latency=LIMITS[name][0], out=out / name, resume=True, **SEARCH)
    scored = (each for each in read_run(found.folder).log if each["psnr"] and each["fidelity"] == 1)
    ranked = [Architecture.parse(each["architecture"]) for each in sorted(scored, key=lambda each: -each["psnr"])]
    finalists = [each for each in ranked if fits(each, name)][:FINALISTS]
    crops = Crops(read_photos(out / "train", hold_out=False, max_pixels=MAX_PIXELS), FINAL.crop, resolve_device())
    train_together(trainers := [Trainer(architecture, crops, FINAL) for architecture in finalists])
    pairs = read_pairs(out / "validation")
    scores = {str(a): trainer.upscaler().quality(pairs)["psnr"] for a, trainer in zip(finalists, trainers, strict=True)}
    print(*(f"{name}: {score:.3f} dB, {cells}" for cells, score in scores.items()), sep="\n")
    return max(scores, key=scores.get)


def train_versions(out: Path, name: str, cells: str) -> None:
    (out / "weights").mkdir(exist_ok=True)
    made = {}
    for (scale, compressed), (steps, earlier) in VERSIONS.items():
        file = out / "weights" / shipped_path(name, scale, compressed=compressed).name
        start = {"start_from": made[earlier]} if earlier else {"architecture": cells}
        common = {"data": out / "train", "test": out / "validation", "scale": scale, "resume": True}
        common |= JPEG if compressed else {}
        rough = fit(**start, **common, steps=steps, out=out / file.stem).folder
        polish = {"recipe": "polish", "steps": steps // POLISH_SHARE, "out": out / f"{file.stem}-polished"}
        polished = fit(start_from=rough, **common, **polish).folder
        made[scale, compressed] = shutil.copy(polished / "model.safetensors", file)


def main(data: Path, out: Path, fast: str | None = None, best: str | None = None) -> None:
    """`fast` and `best` are architectures, which are searched for if they are not given."""
    if not (out / "train").exists():
        gather(data, out)
    for name, cells in zip(NAMES, (fast, best), strict=True):
        train_versions(out, name, cells or choose(out, name))


if __name__ == "__main__":
    tyro.cli(main)
