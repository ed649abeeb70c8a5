"""The tasks for BenchMARL: `AutoMLGymTask.TAG_V0.get_from_yaml()` is what its `Experiment` takes."""

import dataclasses
from typing import Any

from automl_gym import tasks
from automl_gym.baselines.extras import advising_on_extras
from automl_gym.envs.patch_aug import PatchAugEnv

from .torchrl import PatchTorchEnv
from .view import View

with advising_on_extras():
    from benchmarl.environments import Task, TaskClass
    from benchmarl.experiment import ExperimentConfig
    from torchrl.data import Composite
    from torchrl.envs import Transform

EVALUATIONS = 10  # in a run


class AutoMLGymClass(TaskClass):
    """`config` holds keywords for `tasks.make`, such as `data` or `actions="continuous"`.

    Each experiment trains a classifier of its own, and evaluates its agents on a frozen view of it. `env` is the
    latest experiment's. A task fixes its batch, so BenchMARL's numbers of envs and of evaluation episodes have no say.
    """

    def __init__(self, name: str, config: dict[str, Any] | None = None) -> None:
        super().__init__(name, config)
        self.task_id = name.lower().replace("_", "-")
        self.env: PatchAugEnv | None = None
        self._awaiting_collector: View | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        """BenchMARL pickles its task, which must leave the live env behind."""
        return type(self), (self.name, self.config)

    @staticmethod
    def env_name() -> str:
        return "automl_gym"

    def experiment_config(self, **changes: Any) -> ExperimentConfig:
        """BenchMARL's defaults, with its counts of frames fitted to this task: it collects one batch at a time, and
        stops when the classifier is trained. `changes` are fields of `ExperimentConfig`."""
        core = tasks.make(self.task_id, **self.config).batched
        frames = core.batch_size * core.game.rounds
        fitted = {
            "max_n_frames": frames * core.total_steps,
            "evaluation_interval": frames * max(1, core.total_steps // EVALUATIONS),
            "evaluation_episodes": core.batch_size,
            "on_policy_n_minibatch_iters": 2,
            "on_policy_minibatch_size": frames,
            "off_policy_n_optimizer_steps": 2,
            "off_policy_memory_size": 8 * frames,
            "lr": 3e-3,
            "loggers": ["csv"],
        }
        for kind in ("on_policy", "off_policy"):
            fitted |= {f"{kind}_collected_frames_per_batch": frames, f"{kind}_n_envs_per_worker": core.batch_size}
        return dataclasses.replace(ExperimentConfig.get_from_yaml(), **fitted | changes)

    def get_env_fun(self, num_envs: int, continuous_actions: bool, seed: int | None, device: Any) -> Any:
        def make() -> PatchTorchEnv:
            view, self._awaiting_collector = self._awaiting_collector, None
            if view is None:
                self.env = tasks.make(self.task_id, **{"seed": seed or 0, "device": device} | self.config)
                view = View(self.env, normalise=True)
            return PatchTorchEnv(view)

        return make

    def get_env_transforms(self, env: PatchTorchEnv) -> list[Transform]:
        """BenchMARL passes its evaluation env, before it makes the one to collect from. So this one is frozen, and
        the live classifier goes to the next."""
        self._awaiting_collector, env.view = env.view, env.view.frozen()
        return [TrainingState()]

    def log_info(self, batch: Any) -> dict[str, float]:
        """The classifier's steps and, once it is trained, its test accuracy and the task's score."""
        assert self.env is not None
        figures = {"classifier/steps": float(self.env.batched.steps)}
        if self.env.finished:
            accuracy = self.env.evaluate()["accuracy"]
            figures |= {"classifier/accuracy": accuracy, "classifier/score": tasks.TASKS[self.task_id].score(accuracy)}
        return figures

    def supports_continuous_actions(self) -> bool:
        return self.config.get("actions") == "continuous"

    def supports_discrete_actions(self) -> bool:
        return not self.supports_continuous_actions()

    def max_steps(self, env: Any) -> int:
        return env.view.core.game.rounds * env.view.core.settings.episode_length

    def has_render(self, env: Any) -> bool:
        return False

    def group_map(self, env: Any) -> dict[str, list[str]]:
        return env.group_map

    def observation_spec(self, env: Any) -> Composite:
        return Composite({group: env.full_observation_spec_unbatched[group] for group in env.group_map})

    def state_spec(self, env: Any) -> Composite:
        return Composite(state=env.full_observation_spec_unbatched["state"])

    def action_spec(self, env: Any) -> Composite:
        return env.full_action_spec_unbatched

    def info_spec(self, env: Any) -> None:
        return None

    def action_mask_spec(self, env: Any) -> None:
        return None


class TrainingState(Transform):
    """Puts the classifier's training into BenchMARL's checkpoints, which hold the state of an env's transforms."""

    def get_extra_state(self) -> dict[str, Any]:
        view = self.parent.base_env.view
        return {"env": view.env.state_dict(), "view": view.state_dict()}

    def set_extra_state(self, state: dict[str, Any]) -> None:
        view = self.parent.base_env.view
        view.env.load_state_dict(state["env"])
        view.load_state_dict(state["view"])


class _Tasks(Task):
    @staticmethod
    def associated_class() -> type[TaskClass]:
        return AutoMLGymClass

    def get_from_yaml(self, path: str | None = None) -> TaskClass:
        """With no file, the task as it is defined."""
        return self.get_task({}) if path is None else super().get_from_yaml(path)


AutoMLGymTask: Any = _Tasks("AutoMLGymTask", [name.upper().replace("-", "_") for name in tasks.TASKS])
