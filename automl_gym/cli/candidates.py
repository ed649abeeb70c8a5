"""What `search` and `tabulate` share: workers, and a record of scores from which a run resumes."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice

import loky

from automl_gym.cli.search_settings import CandidateSettings
from automl_gym.envs.sr_search import Candidate, Scoreboard
from automl_gym.runs import Executor, Interrupted, Progress, Run, open_executor, resolve_device
from automl_gym.runs.pool import PoolExecutor


def open_workers(settings: CandidateSettings, most: int) -> Executor:
    """`most` is how many workers could be kept busy."""
    workers = settings.workers
    if settings.scheduler is not None:
        return open_executor(scheduler=settings.scheduler)
    if resolve_device(settings.device).type == "cpu" and workers is None:
        workers = min(loky.cpu_count(), most)
    # Even one worker is a process of its own, so that a candidate which kills it does not end the search.
    return PoolExecutor(1) if workers is None or workers == 1 else open_executor(workers)


@contextmanager
def recorded(run: Run, board: Scoreboard) -> Iterator[None]:
    """Checkpoints scores as they arrive and logs them in the order asked for, whatever the number of workers.

    Scores are all that a checkpoint holds. A resumed strategy starts again, is handed them at once, and so
    arrives in exactly the state it was in, even if it belongs to another library.
    """
    state = run.load_checkpoint() or {"known": [], "logged": 0}
    board.recall(Candidate(*row) for row in state["known"])
    logged = state["logged"]

    def write_log() -> None:
        nonlocal logged
        for candidate in islice(board.results.values(), logged, None) if len(board.results) > logged else ():
            logged += 1
            run.log({"evaluation": logged, **candidate._asdict()})

    def save() -> None:
        known = [tuple(candidate) for candidate in board.known.values()]
        run.save_checkpoint({"known": known, "logged": logged}, at=len(known))

    def on_arrival(candidate: Candidate) -> None:
        write_log()
        bar.update(len(board.known), psnr="failed" if candidate.psnr is None else candidate.psnr)
        if run.checkpoint_due():
            save()

    with Progress("Evaluating", board.budget, done=len(board.known)) as bar:
        board.on_arrival = on_arrival
        try:
            yield
        except (Interrupted, ConnectionError):
            save()
            raise
        write_log()
        save()
