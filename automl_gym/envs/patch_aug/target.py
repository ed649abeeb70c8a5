"""The target network's training: its losses, its optimiser step and its score."""

import copy
import math
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any

import torch
from torch import Tensor, nn

from automl_gym.data import ImageSet
from automl_gym.runs import seeded

from .classifier import Classifier, evaluating, keeping_buffers

Loss = Callable[[Tensor, Tensor], Tensor]


def cross_entropy(logits: Tensor, labels: Tensor) -> Tensor:
    """[B] from logits and label weights [B, classes]."""
    return -(labels * logits.log_softmax(1)).sum(1)


class Target:
    def __init__(
        self, classifier: Classifier, optimizer: torch.optim.Optimizer, scheduler: Any, loss: Loss, distributed: bool
    ) -> None:
        self.classifier, self.optimizer, self.scheduler, self.loss = classifier, optimizer, scheduler, loss
        self._trained: nn.Module = nn.parallel.DistributedDataParallel(classifier) if distributed else classifier

    def losses(self, images: Tensor, labels: Tensor, *, mode: str, seed: int) -> Tensor:
        """Each image's loss [B] in "train" or "eval" mode. The network is left as it was."""
        with torch.no_grad(), self._training(seed), self._without_trace(mode):
            return self.loss(self.classifier(images), labels)

    def train(self, images: Tensor, labels: Tensor, *, seed: int) -> Tensor:
        """One optimiser step. Returns each image's loss before it; float `images` may ask for their gradient."""
        with torch.enable_grad(), self._training(seed):
            losses = self.loss(self._trained(images), labels)
            if losses.is_cpu:  # elsewhere, looking would make the host wait: the tally looks later
                refuse_divergence(losses.sum().item())
            self.optimizer.zero_grad()
            losses.mean().backward()
        self.optimizer.step()
        if self.scheduler is not None:
            self.scheduler.step()
        return losses.detach()

    def pixel_gradient(self, images: Tensor, labels: Tensor, *, mode: str, seed: int) -> Tensor:
        """What `train` leaves in `images.grad`, without the step."""
        pixels = images.float().requires_grad_()
        with torch.enable_grad(), self._training(seed), self._without_trace(mode):
            return torch.autograd.grad(self.loss(self.classifier(pixels), labels).mean(), pixels)[0]

    @torch.no_grad()
    def evaluate(self, data: ImageSet, batch_size: int) -> dict[str, float]:
        right, loss = torch.zeros((), device=data.device, dtype=torch.int64), torch.zeros((), device=data.device)
        parts = torch.arange(len(data)).split(batch_size)
        with evaluating(self.classifier.network), seeded(0, data.device):
            for number, (part, labels) in enumerate(zip(parts, data.labels.split(batch_size), strict=True)):
                images = data.take(part)
                if number + 1 < len(parts):
                    data.prefetch(parts[number + 1])
                logits = self.classifier(images)
                right += (logits.argmax(1) == labels).sum()
                loss += self.loss(logits, nn.functional.one_hot(labels, logits.shape[1]).float()).sum()
        return {"accuracy": right.item() / len(data), "loss": loss.item() / len(data)}

    def state_dict(self) -> dict[str, Any]:
        return copy.deepcopy({name: part.state_dict() for name, part in self._parts().items()})

    def load_state_dict(self, state: dict[str, Any]) -> None:
        for name, part in self._parts().items():
            part.load_state_dict(copy.deepcopy(state[name]))  # an optimiser would keep, and change, the tensors given

    def _parts(self) -> dict[str, Any]:
        parts = {"model": self.classifier.network, "optimizer": self.optimizer, "scheduler": self.scheduler}
        return {name: part for name, part in parts.items() if part is not None}

    def _without_trace(self, mode: str) -> AbstractContextManager[None]:
        return (keeping_buffers if mode == "train" else evaluating)(self.classifier.network)

    @contextmanager
    def _training(self, seed: int) -> Iterator[None]:
        """Passes with one seed share their dropout and shake draws."""
        if not self.classifier.network.training:
            self.classifier.network.train()
        with seeded(seed, self.classifier.scale.device):
            yield


class WarmCosine(torch.optim.lr_scheduler.LRScheduler):
    """A linear rise over the first `warmup` share of the steps, then the paper's cosine decay."""

    def __init__(self, optimizer: torch.optim.Optimizer, steps: int, warmup: float) -> None:
        self.steps, self.rising_steps = steps, round(warmup * steps)
        super().__init__(optimizer)

    def get_lr(self) -> list[Any]:
        rise = min(1, (self.last_epoch + 1) / (self.rising_steps + 1))
        return [rate * rise * (1 + math.cos(math.pi * self.last_epoch / self.steps)) / 2 for rate in self.base_lrs]


def refuse_divergence(loss: float) -> None:
    if not math.isfinite(loss):
        raise FloatingPointError(f"the classifier's loss is {loss}: training has diverged. Try a lower learning_rate")
