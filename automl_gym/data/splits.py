"""What `load_data` returns."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import torch

from .image_set import ImageSet
from .preparation import Preparation
from .settings import DataSettings


@dataclass(frozen=True)
class Splits:
    """Unpacks as `train, test, notes`. `notes` tell the user, a sentence each, what was decided on their behalf."""

    train: ImageSet
    test: ImageSet | None
    notes: list[str] = field(default_factory=list)
    held_out: ImageSet | None = None  # for a reward to look at
    settings: DataSettings = field(default_factory=DataSettings)  # those that have been applied

    def __iter__(self) -> Iterator[Any]:
        return iter((self.train, self.test, self.notes))

    def __getitem__(self, index: int | slice) -> Any:
        return tuple(self)[index]

    @property
    def preparation(self) -> Preparation:
        """That of a picture that is scored on, and so the one for a trained model's new pictures."""
        return replace(self.train.preparation, centre=self.settings.test_crop)

    @property
    def trains_on_held_out(self) -> bool:
        """If so, they are the last rows of `train`."""
        return self.settings.train_on_held_out

    @property
    def first_held_out_row(self) -> int:
        """Of `train`, or its length where no held-out picture is trained on."""
        return len(self.train) - len(self.held_out or ()) * self.trains_on_held_out

    @property
    def fingerprint(self) -> dict[str, str | None]:
        """For `Run.open`."""
        held_out = {} if self.held_out is None else {"held_out": self.held_out.fingerprint}
        return {
            "train": self.train.fingerprint,
            "test": None if self.test is None else self.test.fingerprint,
        } | held_out

    def to(self, device: str | torch.device) -> Splits:
        """The same sets, delivering their batches and labels on `device`."""
        test, held_out = (None if images is None else images.to(device) for images in (self.test, self.held_out))
        return replace(self, train=self.train.to(device), test=test, held_out=held_out)
