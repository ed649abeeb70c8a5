"""The smallest command that uses a run as the real ones do."""

import time

import torch
import tyro

from automl_gym.runs import Run, RunSettings


def walk(settings, pause=0.0):
    generator = torch.Generator().manual_seed(settings.seed)
    with Run.open("walk", settings) as run:
        state = run.load_checkpoint() or {"step": 0, "place": torch.zeros(3), "random": generator.get_state()}
        place = state["place"]
        generator.set_state(state["random"])
        for step in range(state["step"] + 1, 61):
            place += torch.randn(3, generator=generator)
            run.log({"step": step, "place": place})
            time.sleep(pause)
            if run.checkpoint_due():
                run.save_checkpoint({"step": step, "place": place, "random": generator.get_state()}, at=step)
        return run.finish({"place": place})


if __name__ == "__main__":
    settings = tyro.cli(RunSettings)
    walk(settings, pause=0.2 if settings.checkpoint_seconds == 0 else 0)
