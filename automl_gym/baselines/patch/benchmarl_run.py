"""Runs BenchMARL on a task from Hydra's overrides, such as `algorithm=mappo task=automl_gym/tag_v0`."""

import sys
from collections.abc import Sequence

from automl_gym.baselines.extras import advising_on_extras

from .benchmarl import AutoMLGymTask

with advising_on_extras():
    import hydra
    from benchmarl import hydra_config
    from benchmarl.experiment import Experiment
    from hydra.core.config_store import ConfigStore

TASKS = {f"automl_gym/{task.name.lower()}": task for task in AutoMLGymTask}


def experiment_from(overrides: Sequence[str]) -> Experiment:
    """The experiment's settings are those fitted to the task, but for any that `overrides` give."""
    for name in TASKS:
        group, _, option = f"task/{name}".rpartition("/")
        ConfigStore.instance().store(option, {"data": None, "actions": "graded"}, group=group, package="task")
    # Composed here, since `hydra.main` cannot build its parser under Python 3.14.
    with hydra.initialize_config_module("benchmarl.conf", version_base=None):
        config = hydra.compose("config", list(overrides), return_hydra_config=True)
    if (name := config.hydra.runtime.choices.task) not in TASKS:
        raise ValueError(f"task must be one of {', '.join(TASKS)}, got {name}")
    task = TASKS[name].get_task(dict(config.task))
    keys = (override.partition("=")[0].lstrip("+").split(".") for override in overrides)
    settings = hydra_config.load_experiment_config_from_hydra(config.experiment)
    given = {key[1]: getattr(settings, key[1]) for key in keys if key[0] == "experiment" and len(key) > 1}
    return Experiment(
        task=task,
        algorithm_config=hydra_config.load_algorithm_config_from_hydra(config.algorithm),
        model_config=hydra_config.load_model_config_from_hydra(config.model),
        critic_model_config=hydra_config.load_model_config_from_hydra(config.critic_model),
        seed=config.seed,
        config=task.experiment_config(**given),
    )


if __name__ == "__main__":
    experiment_from(sys.argv[1:]).run()
