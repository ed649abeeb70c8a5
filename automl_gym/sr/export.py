"""A trained network as ONNX."""

import numpy as np
import torch

from automl_gym.sr.network import Network

TOLERANCE = 1e-3  # a quarter of a level
CHECKED_SHAPES = ((1, 1, 37, 53), (2, 1, 8, 5))


def to_onnx(network: Network) -> bytes:
    """A graph from `luma [batch, 1, height, width]` in [0, 1] to `upscaled`, checked against onnxruntime."""
    try:
        import onnx
        import onnxruntime
        import onnxscript  # noqa: F401
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(f"ONNX export needs {error.name}: pip install 'automl-gym[onnx]'") from error

    program = torch.onnx.export(
        network.eval(),
        (torch.zeros(2, 1, 16, 24),),
        input_names=["luma"],
        output_names=["upscaled"],
        dynamic_shapes=({0: "batch", 2: "height", 3: "width"},),
        dynamo=True,
        verbose=False,
    )
    assert program is not None
    model = program.model_proto
    for node in model.graph.node:
        del node.metadata_props[:]  # stack traces, with the paths of whoever exported it
    facts = {"format": "upscaler", "format_version": 1, "architecture": network.architecture, "scale": network.scale}
    onnx.helper.set_model_props(model, {name: str(value) for name, value in facts.items()})
    content = model.SerializeToString()
    session = onnxruntime.InferenceSession(content, providers=["CPUExecutionProvider"])
    for shape in CHECKED_SHAPES:
        luma = np.random.default_rng(0).random(shape, np.float32)
        expected = network(torch.from_numpy(luma)).detach().numpy()
        difference = np.abs(session.run(None, {"luma": luma})[0] - expected).max()
        if not difference <= TOLERANCE:
            raise FloatingPointError(f"onnxruntime's output differs from torch's by {difference:.2g}")
    return content
