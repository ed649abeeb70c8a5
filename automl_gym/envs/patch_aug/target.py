"""The target network's training: its passes, its optimiser step and its score."""

import copy
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from automl_gym.data import ImageSet
from automl_gym.models import class_scores
from automl_gym.runs import seeded

from .classifier import Classifier, evaluating
from .recipe import batch_norms
from .stand_ins import StandIns
from .tally import refuse_non_finite

Loss = Callable[[Tensor, Tensor], Tensor]


def cross_entropy(logits: Tensor, labels: Tensor) -> Tensor:
    """[B] from logits and label weights [B, classes]."""
    return -(labels * logits.log_softmax(1)).sum(1)


def own_precision(device: torch.device) -> AbstractContextManager[Any]:
    """Turns off a caller's autocast, which would go on using its copies of weights that have since been updated."""
    return torch.autocast(device.type, enabled=False) if torch.amp.is_autocast_available(device.type) else nullcontext()


class TrainingPass(NamedTuple):
    logits: Tensor
    losses: Tensor
    gradient: Any  # of the mean loss by the pixels, if it was asked for


class Target:
    def __init__(
        self,
        classifier: Classifier,
        optimizer: torch.optim.Optimizer,
        scheduler: Any,
        *,
        loss: Loss,
        smoothing: float,
        distributed: bool,
    ) -> None:
        self.classifier, self.optimizer, self.scheduler = classifier, optimizer, scheduler
        self.plain_loss, self.smoothing = loss, smoothing
        self._stand_ins = StandIns(classifier.network)
        self._trained: nn.Module = nn.parallel.DistributedDataParallel(classifier) if distributed else classifier

    def loss(self, logits: Tensor, labels: Tensor) -> Tensor:
        return self.plain_loss(logits, self._smoothed(labels))

    def label_entropy(self, labels: Tensor) -> Tensor:
        smoothed = self._smoothed(labels)
        return -torch.xlogy(smoothed, smoothed).sum(1)

    def classify(self, images: Tensor, *, mode: str, seed: int, weights: Mapping[str, Tensor] | None = None) -> Tensor:
        """Logits in "train" or "eval" mode. The network is left as it was, and only `weights` record gradients."""
        if mode not in ("train", "eval"):
            raise ValueError(f'mode must be "train" or "eval", got {mode!r}')
        stand_ins, weights = self._stand_ins, dict(weights or {})
        if torch.is_grad_enabled():
            weights = {name: weight.detach() for name, weight in stand_ins.weights.items()} | weights
        in_mode = evaluating(self.classifier.network) if mode == "eval" else nullcontext()
        with self._training(seed), in_mode, stand_ins.using(stand_ins.copies_of_buffers(), weights):
            return self.classifier(images, in_training=True)

    def pixel_gradient(self, images: Tensor, labels: Tensor, *, mode: str, seed: int) -> Tensor:
        """The gradient of the mean loss by the pixels, with no step."""
        pixels = images.float().requires_grad_()
        with torch.enable_grad():
            return torch.autograd.grad(self.loss(self.classify(pixels, mode=mode, seed=seed), labels).mean(), pixels)[0]

    @contextmanager
    def step(
        self, images: Tensor, labels: Tensor, *, seed: int, watched: bool, pixel_gradient: bool
    ) -> Iterator[TrainingPass]:
        """One optimiser step, which is taken when the block ends.

        If `watched`, the block sees the network as it was before the pass, and can do it no harm.
        """
        images = images.float().requires_grad_() if pixel_gradient else images
        before = self._stand_ins.copies_of_buffers() if watched else []
        with torch.enable_grad(), self._training(seed):
            logits = self._trained(images, in_training=True)
            losses = self.loss(logits, labels)
            if losses.is_cpu:  # elsewhere, looking would make the host wait: the tally looks later
                refuse_non_finite(losses.sum().item())
            self.optimizer.zero_grad()
            losses.mean().backward()
        try:
            with self.protected(seed, [each.clone() for each in before]) if watched else nullcontext():
                yield TrainingPass(logits.detach(), losses.detach(), images.grad)
        except BaseException:
            for buffer, was in zip(self._stand_ins.buffers(), before, strict=False):
                buffer.copy_(was)
            raise
        self.optimizer.step()
        if self.scheduler is not None:
            self.scheduler.step()

    @contextmanager
    def protected(self, seed: int, buffers: list[Tensor] | None = None) -> Iterator[None]:
        """For the user's code: whatever passes it makes, the statistics, modes and gradients are put back."""
        stand_ins = self._stand_ins
        modes = [(layer, layer.training) for layer in stand_ins.layers]
        gradients = [(weight, weight.grad) for weight in stand_ins.weights.values()]
        for weight, _ in gradients:
            weight.grad = None
        try:
            with (
                seeded(seed, self.classifier.scale.device),
                stand_ins.using(buffers or stand_ins.copies_of_buffers(), {}),
            ):
                yield
        finally:
            for layer, training in modes:
                vars(layer)["training"] = training
            for weight, gradient in gradients:
                weight.grad = gradient

    @torch.no_grad()
    def refresh_statistics(self, batches: Iterable[Tensor]) -> None:
        """Sets BatchNorm's statistics to their means over `batches`. Layers that the caller froze keep theirs."""
        network = self.classifier.network
        momenta = {norm: norm.momentum for norm in batch_norms(network) if norm.training}
        with evaluating(network):
            for count, images in enumerate(batches, 1):
                for norm in momenta:
                    norm.training, norm.momentum = True, 1 / count
                self.classifier(images, in_training=True)
        for norm, momentum in momenta.items():
            norm.momentum = momentum

    @torch.no_grad()
    def evaluate(self, data: ImageSet, batch_size: int) -> dict[str, Any]:
        parts, results = torch.arange(len(data)).split(batch_size), []
        with evaluating(self.classifier.network), seeded(0, data.device):
            for number, (part, labels) in enumerate(zip(parts, data.labels.split(batch_size), strict=True)):
                images = data.take(part)
                if number + 1 < len(parts):
                    data.prefetch(parts[number + 1])
                logits = self.classifier(images, in_training=False)
                losses = self.plain_loss(logits, nn.functional.one_hot(labels, logits.shape[1]).float())
                results.append((losses, *logits.softmax(1).max(1)))
        losses, confidence, predicted = map(torch.cat, zip(*results, strict=True))
        scores = {"accuracy": (predicted == data.labels).sum().item() / len(data), "loss": losses.mean().item()}
        return scores | class_scores(data.labels, predicted, confidence, data.classes)

    def state_dict(self) -> dict[str, Any]:
        return copy.deepcopy({name: part.state_dict() for name, part in self._parts().items()})

    def load_state_dict(self, state: dict[str, Any]) -> None:
        for name, part in self._parts().items():
            part.load_state_dict(copy.deepcopy(state[name]))  # an optimiser would keep, and change, the tensors given

    def _parts(self) -> dict[str, Any]:
        parts = {"model": self.classifier.network, "optimizer": self.optimizer, "scheduler": self.scheduler}
        return {name: part for name, part in parts.items() if part is not None}

    def _smoothed(self, labels: Tensor) -> Tensor:
        return labels * (1 - self.smoothing) + self.smoothing / labels.shape[1] if self.smoothing else labels

    @contextmanager
    def _training(self, seed: int) -> Iterator[None]:
        """Passes with one seed share their dropout and shake draws."""
        if not self.classifier.network.training:
            self.classifier.network.train()
        with seeded(seed, self.classifier.scale.device):
            yield


def count_logits(classifier: Classifier, loss: Loss, data: ImageSet, seed: int) -> int:
    """Runs two images through the model and the loss, which also refuses early what does not fit."""
    images = torch.zeros(2, *data.shape, dtype=torch.uint8, device=data.device)
    with torch.no_grad(), evaluating(classifier.network), seeded(seed, data.device):
        try:
            logits = classifier(images, in_training=True)
        except RuntimeError:  # as from `x.view(len(x), -1)`, which needs channels-first activations
            classifier.channels_last = False
            try:
                logits = classifier(images, in_training=True)
            except RuntimeError as error:
                raise ValueError(f"model fails on images [B, C, H, W] = {list(images.shape)}: {error}") from error
        if logits.ndim != 2 or logits.shape[1] < len(data.classes):
            raise ValueError(
                f"model must give logits [B, {len(data.classes)}], as the labels run from 0 to "
                f"{len(data.classes) - 1}; for B = 2 it gave {list(logits.shape)}"
            )
        if (shape := loss(logits, logits.softmax(1)).shape) != (2,):
            raise ValueError(f'loss must give one value per image (reduction="none"); for 2 it gave {list(shape)}')
    return logits.shape[1]
