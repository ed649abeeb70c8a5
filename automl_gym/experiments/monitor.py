"""What `augment` records of a training. It only looks, and at rates that keep its cost to about 3%."""

import math
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from automl_gym.data.image_set import ImageSet
from automl_gym.envs.patch_aug import Batch, BatchedEnv
from automl_gym.envs.patch_aug.viewer import draw
from automl_gym.report.gradcam import GradCam, choices_by_importance
from automl_gym.report.pictures import save_grad_cams, save_last_step
from automl_gym.report.policy import NO_OPERATION

RECORDS = 100
# A forward pass costs about a third of a training step, so each of these two adds about 1%.
SCORED_PER_TRAINED_IMAGE = 0.03
STEPS_PER_GRAD_CAM = 40
MAX_SCORES, FEWEST_SCORED, MOST_SCORED = 20, 128, 1024
SAMPLES = 8


class Monitor:
    """What is due follows from the step alone, so a resumed run writes the log of an unbroken one."""

    def __init__(self, env: BatchedEnv, scores: int | None = None) -> None:
        assert env.data.test is not None
        self.env, self.test = env, env.data.test
        test = self.test
        affordable = int(SCORED_PER_TRAINED_IMAGE * env.total_steps * env.batch_size)
        self._scores = scores or min(MAX_SCORES, affordable // min(FEWEST_SCORED, len(test)))
        self._scored = mixed_subset(test, min(MOST_SCORED, max(FEWEST_SCORED, affordable // max(1, self._scores))))
        self._samples = mixed_subset(test, SAMPLES)
        self._grad_cam = GradCam(env.classifier, self._samples.take([0]))

    def due(self, since: int, times: int = RECORDS) -> bool:
        """Whether something that happens `times` times in the run falls after step `since` and by now."""
        return self.env.steps * times // self.env.total_steps > since * times // self.env.total_steps

    def record(self, since: int) -> dict[str, Any]:
        """Of the steps after `since`."""
        env = self.env
        record = {"step": env.steps, "epoch": env.steps * env.settings.epochs / env.total_steps, **env.tally.take()}
        if self.due(since, self._scores) and not env.finished:
            record["subset_accuracy"] = env.evaluate(self._scored)["accuracy"]
        if env.last is not None and env.last.actions is not None:
            record |= self._choices(env.last.batch, env.last.actions, since)
        return record

    def _choices(self, batch: Batch, actions: Tensor, since: int) -> dict[str, Any]:
        """What the tally does not count, from the last batch alone."""
        env, names = self.env, self.env.tally.ops
        record: dict[str, Any] = {}
        ops = env.actions.operations(actions)
        chosen = ops + (len(names) - len(env.ops))  # indices into `names`, which begin with none if that is an action
        if (strengths := env.actions.strengths(actions, seed=0)) is not None and (ops >= 0).any():
            record["magnitude"] = strengths[ops >= 0].mean().item()
        if env.game.whole_image:
            shares = (chosen[:, -1:] == torch.arange(len(names), device=env.device)).float().mean(0)
            record["whole_image_share"] = dict(zip(names, shares.tolist(), strict=True))
        if self._grad_cam.layer and self.due(since, env.total_steps // STEPS_PER_GRAD_CAM):
            maps, _ = self._grad_cam(batch.images, batch.labels.argmax(1))
            record["ops_by_importance"] = choices_by_importance(
                maps, chosen[:, : env.patches], env.grid, len(names)
            ).tolist()
        return record

    def save_pictures(self, folder: Path) -> None:
        """The last step, and Grad-CAM on a few test images, which are the same for every run on this data."""
        samples = self._samples
        save_last_step(folder, draw(self.env))
        if self._grad_cam.layer:
            images = samples.take(range(len(samples)))
            maps, logits = self._grad_cam(images, samples.labels)
            tensors = {"images": images, "maps": maps, "labels": samples.labels, "predicted": logits.argmax(1)}
            save_grad_cams(folder, tensors, samples.classes)


def mixed_subset(images: ImageSet, count: int) -> ImageSet:
    chosen = torch.randperm(len(images), generator=torch.Generator().manual_seed(0))[:count]
    return images.subset(chosen).in_memory()


def collapse_warning(log: list[dict[str, Any]]) -> str | None:
    """A policy has collapsed if one operation takes most of its choices in the last tenth of the training."""
    last = [record["op_share"] for record in log[-math.ceil(len(log) / 10) :]]
    share, op = max((sum(shares[op] for shares in last) / len(last), op) for op in last[0])
    if share <= 0.5 or op == NO_OPERATION:
        return None
    return (
        f"The policy has collapsed: it ends by choosing {op} for {share:.0%} of patches. Such a policy usually does "
        "worse than --agent random. Try --agent auto, another --reward, or --agent-options max_divergence=NATS."
    )
