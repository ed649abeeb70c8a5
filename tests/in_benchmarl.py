"""BenchMARL pins an older TorchRL, so `make benchmarl` runs these in an environment of their own."""

import pytest
import torch
from benchmarl.algorithms import MappoConfig, MasacConfig, QmixConfig
from benchmarl.experiment import Experiment, ExperimentConfig
from benchmarl.models import MlpConfig

from automl_gym import tasks
from automl_gym.baselines.patch.benchmarl import AutoMLGymTask
from automl_gym.baselines.patch.benchmarl_run import experiment_from


def experiment(task, algorithm, config):
    return Experiment(task, algorithm.get_from_yaml(), MlpConfig.get_from_yaml(), 0, config)


def weights(env):
    return torch.cat([tensor.flatten().float() for tensor in env.model.state_dict().values()])


def test_every_task_has_a_class():
    assert [member.get_from_yaml().task_id for member in AutoMLGymTask] == list(tasks.TASKS)


@pytest.mark.parametrize("algorithm", [MappoConfig, QmixConfig])
@pytest.mark.parametrize("name", tasks.BUILT_IN)
def test_it_trains_one_classifier_and_evaluates_on_a_frozen_view_of_it(name, algorithm, tmp_path):
    task = AutoMLGymTask[name.upper().replace("-", "_")].get_from_yaml()
    run = experiment(task, algorithm, task.experiment_config(max_n_iters=3, save_folder=tmp_path))
    run.run()
    evaluated, before = run.test_env.view.core, weights(task.env)
    assert task.env.batched.steps == 3
    assert evaluated.model is task.env.model
    run.evaluate()
    assert evaluated.position > task.env.batched.position == 3
    assert torch.equal(weights(task.env), before)


@pytest.mark.parametrize("algorithm", [MappoConfig, QmixConfig])
def test_benchmarls_own_numbers_of_envs_and_frames_work_too(algorithm, tmp_path):
    task, config = AutoMLGymTask.TAG_V0.get_from_yaml(), ExperimentConfig.get_from_yaml()
    config.loggers, config.save_folder, config.max_n_iters = [], tmp_path, 1
    config.on_policy_n_minibatch_iters = config.off_policy_n_optimizer_steps = 1
    experiment(task, algorithm, config).run()
    assert task.env.batched.steps == -(-6000 // task.env.batched.batch_size)


def test_each_experiment_has_a_new_classifier_and_a_checkpoint_restores_it(tmp_path):
    task = AutoMLGymTask.TAG_V0.get_task({"actions": "continuous"})
    config = task.experiment_config(max_n_iters=2, save_folder=tmp_path, checkpoint_at_end=True)
    experiment(task, MasacConfig, config).run()
    restored = Experiment.reload_from_file(str(next(tmp_path.glob("*/checkpoints/*.pt"))))
    assert restored.task.env.batched.steps == 2
    assert torch.equal(weights(restored.task.env), weights(task.env))
    experiment(task, MasacConfig, config)
    assert task.env.batched.steps == 0


def test_mappo_learns_to_find_the_tag(tmp_path):
    task = AutoMLGymTask.TAG_V0.get_from_yaml()
    experiment(task, MappoConfig, task.experiment_config(save_folder=tmp_path)).run()
    assert task.log_info(None)["classifier/score"] > 0.1


def test_hydras_overrides_change_what_they_name_and_the_rest_fits_the_task(tmp_path):
    overrides = ["algorithm=masac", "task=automl_gym/primer_v0", "task.actions=continuous", "seed=3"]
    run = experiment_from([*overrides, "experiment.max_n_iters=2", f"experiment.save_folder={tmp_path}"])
    run.run()
    core = run.task.env.batched
    assert (core.steps, core.seed, core.game.rounds, core.actions.kind) == (2, 3, 2, "continuous")
    with pytest.raises(ValueError, match="automl_gym/tag_v0"):
        experiment_from(["algorithm=mappo", "task=vmas/balance"])
