"""A trained classifier as ONNX, for use with no torch."""

import copy
import json

import torch
from torch import Tensor, nn

from automl_gym.runs.onnx_graphs import check_onnx, trace_to_onnx

from .classifier import Classifier

LUMA = (0.299, 0.587, 0.114)  # Pillow's weights, by which a grey classifier's pictures were made grey
TOLERANCE = 1e-3


class FromRGB(nn.Module):
    """From RGB [B, 3, H, W], from 0 to 1, to logits [B, classes]."""

    def __init__(self, classifier: Classifier) -> None:
        super().__init__()
        self.classifier = copy.deepcopy(classifier).cpu()
        self.classifier.channels_last = False  # its reshaping would only slow the graph

    def forward(self, pictures: Tensor) -> Tensor:
        if len(self.classifier.mean) == 1:
            pictures = (pictures * torch.tensor(LUMA).view(3, 1, 1)).sum(1, keepdim=True)
        return self.classifier.network(self.classifier.standardise(pictures * 255))[:, : len(self.classifier.classes)]


def to_onnx(classifier: Classifier) -> bytes:
    """A graph from `pictures [batch, 3, H, W]`, at the training's size, to `logits`, checked against torch.

    Its metadata has `classes` and `preparation`, each as JSON.
    """
    if (preparation := classifier.preparation) is None:
        raise ValueError("this classifier does not know the size of its pictures: set its `preparation`")
    module, generator = FromRGB(classifier).eval(), torch.Generator().manual_seed(0)
    example, *checked = (torch.rand(batch, 3, *preparation.shape[1:], generator=generator) for batch in (2, 1, 3))
    facts = {
        "format": "classifier",
        "format_version": 1,
        "classes": json.dumps(classifier.classes),
        "preparation": json.dumps(preparation.to_json()),
    }
    graph = trace_to_onnx(module, example, names=("pictures", "logits"), free_axes={0: "batch"}, facts=facts)
    check_onnx(graph, module, checked, TOLERANCE)
    return graph
