"""What `search` and `tabulate` share: their evaluator, a record from which a run resumes, and their result."""

import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from automl_gym.envs.sr_search import Candidate, Scoreboard
from automl_gym.envs.sr_search.candidate import model_file
from automl_gym.experiments.search_settings import CandidateSettings
from automl_gym.runs import Interrupted, Progress, Run, write_atomically
from automl_gym.sr import Photos, read_photos
from automl_gym.sr.upscaler import MODEL_FILE

Callback = Callable[[dict[str, Any]], object]

MODELS = "models"
CURVE_POINTS = 200


def read_training_photos(settings: CandidateSettings) -> Photos:
    degrade = settings.degradation or None
    return read_photos(settings.data, settings.scale, degrade=degrade, allow_overlap=settings.allow_overlap)


@contextmanager
def recorded(run: Run, board: Scoreboard, callback: Callback | None) -> Iterator[None]:
    """Checkpoints scores as they arrive and logs them in the order asked for, whatever the number of workers.

    Scores are all that a checkpoint holds. A resumed strategy starts again, is handed them at once, and so
    arrives in exactly the state it was in, even if it belongs to another library.
    """
    state, measurements = run.load_checkpoint() or {"known": [], "logged": 0}, board.measurements
    measurements.recall(Candidate(*row) for row in state["known"])
    measurements.models, logged = run.folder / MODELS, state["logged"]

    def on_results(candidates: list[Candidate]) -> None:
        nonlocal logged
        for number, candidate in enumerate(candidates, len(board.results) - len(candidates) + 1):
            if number > logged:
                logged = number
                run.log(record := {"evaluation": number, **candidate._asdict()})
                if callback is not None:
                    callback(record)

    def save() -> None:
        known = [tuple(candidate) for candidate in measurements.known.values()]
        run.save_checkpoint({"known": known, "logged": logged}, at=len(known))

    def on_arrival(candidate: Candidate) -> None:
        latest = "failed" if candidate.error else candidate.psnr or candidate.early_psnr[-1]
        bar.update(len(measurements.known), psnr=latest)
        if run.checkpoint_due():
            save()

    with Progress("Evaluating", board.budget, done=len(measurements.known)) as bar:
        board.on_results, measurements.on_arrival = on_results, on_arrival
        try:
            yield
        except Interrupted, ConnectionError:
            save()
            raise
        save()


def conclude(board: Scoreboard, folder: Path, photos: Photos | None) -> dict[str, Any]:
    results, front = list(board.results.values()), board.front()
    failures = [candidate for candidate in results if candidate.error is not None]
    if results and len(failures) == len(results):
        raise ValueError(f"every candidate failed, the first with {failures[0].error}")
    keep_models(front, folder)
    return {
        "evaluations": len(results),
        "failures": len(failures),
        "stopped_early": sum(candidate.fidelity < 1 and candidate.error is None for candidate in results),
        "full_trainings": board.work,
        "hypervolume": board.hypervolume(),
        "costs": board.costs,
        "front": [front_entry(candidate, folder) for candidate in front],
        "bicubic_psnr": board.evaluator.baseline,
        "hypervolume_curve": hypervolume_curve(board),
        "true_front": [front_entry(c, folder) for c in board.true_front()] if board.evaluator.tabulated else None,
        "train_seconds": sum(candidate.seconds for candidate in results),
        "chosen_on": [digest for pair in photos.held_out for digest in centre_digests(pair.high)] if photos else [],
    }


def hypervolume_curve(board: Scoreboard) -> list[list[float]]:
    results = list(board.results.values())
    marks = sorted({*range(1, len(results), max(1, len(results) // CURVE_POINTS)), len(results)})
    return [[mark, board.hypervolume(results[:mark])] for mark in marks]


def front_entry(candidate: Candidate, folder: Path) -> dict[str, Any]:
    entry = {name: getattr(candidate, name) for name in ("architecture", "psnr", "mult_adds", "parameters", "latency")}
    model = f"{MODELS}/{model_file(candidate.architecture)}"
    entry["model"] = model if (folder / model).exists() else None
    return {name: value for name, value in entry.items() if value is not None}


def keep_models(front: list[Candidate], folder: Path) -> None:
    """Keeps the front's networks alone, and copies the one with the best PSNR to where `upscale` looks."""
    kept = {folder / MODELS / model_file(candidate.architecture): candidate.psnr or 0.0 for candidate in front}
    for path in set((folder / MODELS).glob(f"{'[0-9a-f]' * 20}.safetensors")) - kept.keys():
        path.unlink()
    if kept and (best := max(kept, key=kept.__getitem__)).exists():
        write_atomically(folder / MODEL_FILE, best.read_bytes())


def centre_digests(picture: np.ndarray, slack: int = 0, side: int = 32) -> set[int]:
    """Of the patches within `slack` pixels of a picture's centre, by which it is known again however it was cut."""
    top, left = ((size - side) // 2 for size in picture.shape[:2])
    rows, columns = (range(max(0, start - slack), max(0, start) + slack + 1) for start in (top, left))
    patches = (picture[row : row + side, column : column + side] for row in rows for column in columns)
    return {zlib.crc32(patch.tobytes()) for patch in patches if (patch != patch[:1, :1]).any()}
