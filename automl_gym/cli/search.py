"""`automl-gym search`."""

import time
from pathlib import Path
from typing import Any

from automl_gym.baselines.search import find_strategy
from automl_gym.cli.candidates import open_workers, recorded
from automl_gym.cli.search_settings import SearchSettings
from automl_gym.envs.sr_search import Candidate, Scoreboard, SRSearchEnv
from automl_gym.envs.sr_search.candidate import model_file
from automl_gym.report.search import search_report
from automl_gym.runs import Executor, Run, read_run, write_atomically
from automl_gym.runs.plugins import load_plugin, send_by_value
from automl_gym.sr import Table
from automl_gym.sr.upscaler import MODEL_FILE

MODELS = "models"
CURVE_POINTS = 200

Settings = SearchSettings


def run(settings: SearchSettings) -> dict[str, Any]:
    """Returns what result.json holds."""
    strategy = load_plugin(settings.strategy) if ":" in settings.strategy else find_strategy(settings.strategy)
    most = settings.evolution.population if settings.evaluator == "live" else 1
    with open_workers(settings, most) as executor:
        env = make_env(settings, executor)
        board = env.scoreboard
        with Run.open("search", settings, data=getattr(board.evaluator, "identity", None)) as search:
            if search.result is None:
                board.models, started = search.folder / MODELS, time.perf_counter()
                with recorded(search, board):
                    strategy(env, settings.evolution, settings.seed)
                search.finish(conclude(board, search.folder) | {"seconds": time.perf_counter() - started})
            record = read_run(search.folder)
            search_report(record).save(search.folder / "report.html")
    assert search.result is not None
    print_front(search.result, search.folder)
    return search.result


def make_env(settings: SearchSettings, executor: Executor) -> SRSearchEnv:
    evaluator: Any = settings.evaluator
    if ":" in evaluator and not evaluator.endswith(".json"):
        evaluator = load_plugin(evaluator)
        if settings.scheduler is not None:
            send_by_value(settings.evaluator)
    return SRSearchEnv(
        cells=settings.cells,
        scale=settings.scale,
        budget=settings.budget,
        evaluator=evaluator,
        data=settings.data,
        recipe=settings.training_recipe(),
        max_mult_adds=settings.max_mult_adds,
        max_parameters=settings.max_parameters,
        min_psnr=settings.min_psnr,
        latency=settings.latency,
        cache=settings.cache,
        executor=executor,
        device=settings.device,
        seed=settings.seed,
    )


def conclude(board: Scoreboard, folder: Path) -> dict[str, Any]:
    results, front = list(board.results.values()), board.front()
    failures = [candidate for candidate in results if candidate.error is not None]
    if results and len(failures) == len(results):
        raise ValueError(f"every candidate failed, the first with {failures[0].error}")
    keep_models(front, folder)
    marks = sorted({*range(1, len(results), max(1, len(results) // CURVE_POINTS)), len(results)})
    return {
        "evaluations": len(results),
        "failures": len(failures),
        "hypervolume": board.hypervolume(),
        "front": [front_entry(candidate, folder) for candidate in front],
        "bicubic_psnr": getattr(board.evaluator, "baseline", None),
        "hypervolume_curve": [[mark, board.hypervolume(results[:mark])] for mark in marks],
        "true_front": [front_entry(c, folder) for c in board.true_front()]
        if isinstance(board.evaluator, Table)
        else None,
        "train_seconds": sum(candidate.seconds for candidate in results),
    }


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


def print_front(result: dict[str, Any], folder: Path) -> None:
    if not result["front"]:
        print("No architecture reached --min-psnr, so the front is empty.")
    for entry in result["front"]:
        costs = f"{entry['mult_adds'] / 1e9:8.3f}G {entry['parameters']:9,} parameters"
        print(f"{entry['psnr']:6.2f} dB {costs}  {entry['architecture']}")
    print(f"{result['evaluations']} evaluations, hypervolume {result['hypervolume']:.4f}. See {folder / 'report.html'}")
