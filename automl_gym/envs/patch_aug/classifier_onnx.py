"""A trained classifier as ONNX, for use with no torch."""

import copy
import json
from importlib.util import find_spec

import torch
from torch import Tensor, nn

from .classifier import Classifier

LUMA = (0.299, 0.587, 0.114)  # Pillow's weights, by which a grey classifier's pictures were made grey
TOLERANCE = 1e-3  # of the largest logit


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
    for package in ("onnx", "onnxruntime", "onnxscript"):
        if find_spec(package) is None:
            raise ModuleNotFoundError(f"ONNX export needs {package}: pip install 'automl-gym[onnx]'")
    module, generator = FromRGB(classifier).eval(), torch.Generator().manual_seed(0)
    example, *checked = (torch.rand(batch, 3, *preparation.shape[1:], generator=generator) for batch in (2, 1, 3))
    facts = {
        "format": "classifier",
        "format_version": "1",
        "classes": json.dumps(classifier.classes),
        "preparation": json.dumps(preparation.to_json()),
    }
    graph = _trace(module, example, facts)
    _check(graph, module, checked)
    return graph


def _trace(module: nn.Module, example: Tensor, facts: dict[str, str]) -> bytes:
    import onnx

    try:
        program = torch.onnx.export(
            module,
            (example,),
            input_names=["pictures"],
            output_names=["logits"],
            dynamic_shapes=({0: "batch"},),
            dynamo=True,
            verbose=False,
        )
    except torch.onnx.OnnxExporterError as error:
        cause = str(error.__cause__ or error).partition("\n")[0]
        raise ValueError(f"torch cannot write this network as ONNX: {cause}") from error
    assert program is not None
    model = program.model_proto
    for node in model.graph.node:
        del node.metadata_props[:]  # stack traces, with the paths of whoever exported it
    onnx.helper.set_model_props(model, facts)
    return model.SerializeToString()


def _check(graph: bytes, module: nn.Module, batches: list[Tensor]) -> None:
    import onnxruntime

    session = onnxruntime.InferenceSession(graph, providers=["CPUExecutionProvider"])
    for pictures in batches:
        with torch.no_grad():
            expected = module(pictures)
        (logits,) = session.run(None, {"pictures": pictures.numpy()})
        difference = (torch.from_numpy(logits) - expected).abs().max()
        if not difference <= TOLERANCE * expected.abs().max().clamp(min=1):
            raise FloatingPointError(f"onnxruntime's output differs from torch's by {difference:.2g}")
