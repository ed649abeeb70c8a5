"""Keeping the pictures that are scored on, or held out, away from training."""

from dataclasses import dataclass, field, replace

import numpy as np

from .decoding import DecodedSet
from .labelled import LabelledPictures

CURES = {
    "test": "A score on them would say nothing: test on other pictures, or add --allow-overlap",
    "validation": "A score on them would say nothing: validate on other pictures, or add --allow-overlap",
    "held-out": "Hold out other pictures, or add --train-on-held-out",
}


@dataclass
class Overlap:
    """Takes out of one split what is also in another, and counts it. `names` are theirs, as ("training", "test")."""

    allowed: bool
    counts: dict[tuple[str, str], int] = field(default_factory=dict)

    def by_origin(self, split: LabelledPictures, other: LabelledPictures | None, *names: str) -> LabelledPictures:
        """Without the very same files or rows. A class that had nothing else was the other's folder, and goes too."""
        if other is None or self.allowed:
            return split
        taken = set(other.pictures.origins())
        shared = np.array([origin in taken for origin in split.pictures.origins()])
        if not self._count(shared, *names):
            return split
        rest = split.where(~shared)
        if split.classes is None or other.classes is None:
            return rest
        emptied = {split.classes[label] for label in np.setdiff1d(split.labels, rest.labels)} - set(other.classes)
        kept = np.array([name not in emptied for name in split.classes])
        classes = tuple(name for name in split.classes if name not in emptied)
        return replace(rest, labels=(kept.cumsum() - 1)[rest.labels], classes=classes)

    def by_pixels(
        self, split: DecodedSet, other: DecodedSet | None, *names: str, first: int | None = None
    ) -> DecodedSet:
        """Without copies, among its `first` pictures. Two blank pictures are alike without being copies."""
        if other is None or self.allowed:
            return split
        shared = np.isin(split.digests, other.digests)
        shared[len(shared) if first is None else first :] = False
        for row in np.flatnonzero(shared).tolist():
            picture = split.images.take([row])
            shared[row] = not (picture == picture[..., :1, :1]).all()
        if not self._count(shared, *names):
            return split
        return DecodedSet(split.images.subset(np.flatnonzero(~shared)), split.digests[~shared])

    def notes(self) -> list[str]:
        return [
            f"Left out {count:,} {name} pictures that are also {other} pictures."
            for (name, other), count in self.counts.items()
        ]

    def _count(self, shared: np.ndarray, name: str, other: str) -> bool:
        if shared.all():
            raise ValueError(f"all the {name} pictures are also {other} pictures. {CURES[other]}")
        if shared.any():
            self.counts[name, other] = self.counts.get((name, other), 0) + int(shared.sum())
        return bool(shared.any())
