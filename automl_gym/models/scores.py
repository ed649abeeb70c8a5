"""A classifier's scores on labelled pictures, class by class, so that a common class cannot hide a rare one."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

MISTAKES_KEPT = 12


def class_scores(labels: Tensor, predicted: Tensor, confidence: Tensor, classes: Sequence[str]) -> dict[str, Any]:
    """From each picture's label, predicted class and that class's probability, all [n].

    `recall` is the share of each class's pictures that are labelled right, or None for a class with none.
    `balanced_accuracy` is its mean. `confusion` lists [label, predicted, count] where the count is not 0, which
    stays small for a thousand classes. `mistakes` are the most confident ones, each with its picture's `index`.
    """
    labels, predicted, confidence = labels.cpu(), predicted.cpu(), confidence.cpu()
    right = labels == predicted
    totals, hits = (torch.bincount(each, minlength=len(classes)).tolist() for each in (labels, labels[right]))
    recall = {name: hit / total if total else None for name, hit, total in zip(classes, hits, totals, strict=True)}
    present = [share for share in recall.values() if share is not None]
    pairs = Counter(zip(labels.tolist(), predicted.tolist(), strict=True))
    wrong = (~right).nonzero()[:, 0]
    worst = wrong[confidence[wrong].argsort(descending=True, stable=True)[:MISTAKES_KEPT]].tolist()
    return {
        "balanced_accuracy": sum(present) / len(present),
        "recall": recall,
        "confusion": [[label, guess, count] for (label, guess), count in sorted(pairs.items())],
        "mistakes": [
            {"index": i, "label": int(labels[i]), "predicted": int(predicted[i]), "confidence": float(confidence[i])}
            for i in worst
        ],
    }
