"""Writing a module as ONNX, and checking the graph against it."""

from collections.abc import Iterable, Mapping
from importlib.util import find_spec

import torch
from torch import Tensor, nn


def trace_to_onnx(
    module: nn.Module,
    example: Tensor,
    *,
    names: tuple[str, str],
    free_axes: dict[int, str],
    facts: Mapping[str, object],
) -> bytes:
    """`names` are the input's and the output's. `facts` become the graph's metadata."""
    for package in ("onnx", "onnxruntime", "onnxscript"):
        if find_spec(package) is None:
            raise ModuleNotFoundError(f"ONNX export needs {package}: pip install 'automl-gym[onnx]'")
    import onnx

    try:
        program = torch.onnx.export(
            module,
            (example,),
            input_names=names[:1],
            output_names=names[1:],
            dynamic_shapes=(free_axes,),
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
    onnx.helper.set_model_props(model, {name: str(value) for name, value in facts.items()})
    return model.SerializeToString()


def check_onnx(graph: bytes, module: nn.Module, inputs: Iterable[Tensor], tolerance: float) -> None:
    """Raises unless onnxruntime gives the module's outputs, to within `tolerance` of the largest or of 1."""
    import onnxruntime

    session = onnxruntime.InferenceSession(graph, providers=["CPUExecutionProvider"])
    for batch in inputs:
        with torch.no_grad():
            expected = module(batch)
        (output,) = session.run(None, {session.get_inputs()[0].name: batch.numpy()})
        difference = (torch.from_numpy(output) - expected).abs().max()
        if not difference <= tolerance * expected.abs().max().clamp(min=1):
            raise FloatingPointError(f"onnxruntime's output differs from torch's by {difference:.2g}")
