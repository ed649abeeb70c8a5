"""`search`: a strategy spends a budget of evaluations on super-resolution networks."""

import time
from typing import Any

from automl_gym.agents.search import Strategy, StrategySettings
from automl_gym.baselines.search.strategies import find_strategy, refuse_unread, usual_reward
from automl_gym.envs.sr_search import SRSearchEnv
from automl_gym.envs.sr_search.arguments import refuse_unused
from automl_gym.experiments.candidates import Callback, conclude, hypervolume_curve, read_training_photos, recorded
from automl_gym.experiments.options import make_settings
from automl_gym.experiments.search_settings import LIVE_OPTIONS, SearchSettings
from automl_gym.report.search import search_report
from automl_gym.runs import Executor, Result, Run, fingerprint_code, open_workers, read_run
from automl_gym.runs.folder import REPORT
from automl_gym.runs.plugins import load_plugin, send_by_value
from automl_gym.runs.settings import options_of
from automl_gym.sr import Photos
from automl_gym.tasks.search import SEARCH_TASKS


def search(*, callback: Callback | None = None, **options: Any) -> Result:
    """Searches, writes the run's folder, and returns what its result.json holds.

    Args:
        callback: Called with each record of the log, as a dict: one for each architecture.
        options: Those of `automl-gym search`, such as `space="plain"` and `max_latency=0.05`. The strategy, the
            evaluator, the reward and the recipe may be objects.
    """
    return run_search(make_settings(SearchSettings, options), callback)


def run_search(settings: SearchSettings, callback: Callback | None = None) -> Result:
    strategy, evaluator = own_code(settings.strategy), own_code(settings.evaluator)
    if not settings.resume:  # a stored run has the options that it has
        refuse_unread(strategy, settings.evolution, settings.reward)
    code = {
        name: fingerprint_code(own) for name, own in (("strategy", strategy), ("evaluator", evaluator)) if callable(own)
    }
    if settings.scheduler is not None and callable(evaluator):
        send_by_value(evaluator)
    photos = read_training_photos(settings) if evaluator == "live" else None
    most = settings.evolution.population if photos else 1
    with open_workers(settings.workers, settings.scheduler, settings.device, most=most, isolated=True) as executor:
        env = make_env(settings, evaluator, photos, executor)
        board, play = env.scoreboard, as_strategy(strategy)
        with Run.open("search", settings, data=board.evaluator.identity, code=code) as run:
            if (result := run.result) is None:
                started = time.perf_counter()
                with recorded(run, board, callback):
                    play(env, settings.evolution, settings.seed)
                result = run.finish(conclude(board, run.folder, photos) | {"seconds": time.perf_counter() - started})
            search_report(read_run(run.folder)).save(run.folder / REPORT)
    return result


def own_code(option: Any) -> Any:
    """What a module:name stands for, with a class made into an instance. Any other option is left as it is."""
    if isinstance(option, str) and ":" in option and not option.lower().endswith(".json"):
        option = load_plugin(option)
    return option() if isinstance(option, type) else option


def as_strategy(strategy: str | Strategy) -> Strategy:
    return find_strategy(strategy) if isinstance(strategy, str) else strategy


def make_env(settings: SearchSettings, evaluator: Any, photos: Photos | None, executor: Executor) -> SRSearchEnv:
    given, defaults = options_of(settings), options_of(SearchSettings())
    if photos is None:
        refuse_unused({name: given[name] for name in LIVE_OPTIONS if given[name] != defaults[name]})
    if not callable(evaluator) and photos is None:
        refuse_unused({"scheduler": settings.scheduler, "workers": None if settings.workers == 1 else settings.workers})
    stopping = {"on": True, "off": False, "auto": photos is not None and not settings.latency}
    passed_on = ("space", "cells", "scale", "budget", "max_mult_adds", "max_parameters", "max_latency", "latency_model")
    return SRSearchEnv(
        **{name: given[name] for name in (*passed_on, "min_psnr", "latency", "cache", "device", "seed")},
        evaluator=evaluator,
        data=photos,
        recipe=settings.training_recipe(settings.space == "plain") if photos else None,
        early_stopping=bool(stopping.get(settings.early_stopping, settings.early_stopping)),
        reward=usual_reward(settings.strategy) if settings.reward == "auto" else settings.reward,
        executor=executor,
    )


def bench_search(task: str, method: str | Strategy, seed: int) -> dict[str, Any]:
    """One cell of `bench`: a strategy on a search task. `mean_reward` is the hypervolume gained per evaluation."""
    chosen = SEARCH_TASKS[task]
    env = chosen.make(reward=usual_reward(method))
    as_strategy(own_code(method))(env, StrategySettings(), seed)
    return {
        "score": chosen.score(env.hypervolume()),
        "accuracy": None,
        "hypervolume": env.hypervolume(),
        "mean_reward": env.hypervolume() / max(1, env.evaluations),
        "curve": [[mark, chosen.score(volume)] for mark, volume in hypervolume_curve(env.scoreboard)],
    }
