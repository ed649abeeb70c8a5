"""A trained network as ONNX. The graph is written node by node, in the form that ONNX Runtime runs fastest."""

from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from automl_gym.sr.network import Network
from automl_gym.sr.paper_network import InvertedStage, PaperNetwork, bicubic
from automl_gym.sr.plain_network import PlainNetwork
from automl_gym.sr.quality import LUMA

TOLERANCE = 1e-3  # a quarter of a level
CHECKED_SIZES = ((1, 37, 53), (2, 8, 5))
OPSET, IR_VERSION = 18, 8


def to_onnx(network: Network, *, rgb: bool = False) -> bytes:
    """A graph from `luma [batch, 1, height, width]`, or from `rgb` with 3 channels, to `upscaled`, all in [0, 1].

    It is checked against torch.
    """
    graph = write_graph(network, rgb=rgb)
    session, device = _session(graph, 1), next(network.parameters()).device
    for batch, height, width in CHECKED_SIZES:
        pictures = np.random.default_rng(0).random((batch, 3 if rgb else 1, height, width), np.float32)
        with torch.no_grad():
            expected = (network.rgb if rgb else network)(torch.from_numpy(pictures).to(device)).cpu().numpy()
        difference = np.abs(session.run(None, {"rgb" if rgb else "luma": pictures})[0] - expected).max()
        if not difference <= TOLERANCE:
            raise FloatingPointError(f"onnxruntime's output differs from torch's by {difference:.2g}")
    return graph


def open_session(network: Network, threads: int = 0) -> Any:
    """An onnxruntime session of the RGB graph, on the CPU. With 0 threads, it takes one for each core."""
    return _session(write_graph(network, rgb=True), threads)


def write_graph(network: Network, *, rgb: bool) -> bytes:
    graph, channels = Graph(), 3 if rgb else 1
    name = "rgb" if rgb else "luma"
    if isinstance(network, PlainNetwork):
        output = _plain(graph, network, name, rgb)
    elif rgb:
        luma = graph.conv(name, torch.tensor(LUMA).view(1, 3, 1, 1))
        chroma = graph.bicubic(graph.add("Sub", name, luma), 3, network.scale)
        output = graph.add("Add", chroma, _paper(graph, network, luma))
    else:
        output = _paper(graph, network, name)
    facts = {"format": "upscaler", "format_version": 1, "architecture": network.architecture, "scale": network.scale}
    return graph.serialise(name, output, channels, facts)


def _plain(graph: Graph, network: PlainNetwork, pictures: str, rgb: bool) -> str:
    """Taking luma and chroma, and centring them, are linear, so both are folded into the head."""
    channels, weights = 3 if rgb else 1, {name: tensor.cpu() for name, tensor in network.state_dict().items()}
    padded = graph.pad(pictures, 1)
    head = weights["head.weight"]
    head = torch.einsum("ophw,pc->ochw", head, network.planes.cpu()) if rgb else head[:, :1]
    x = graph.conv(padded, head, weights["head.bias"] - 0.5 * head.sum((1, 2, 3)))
    x = graph.add("Relu", x)
    for conv, slope in zip(network.body, network.slopes, strict=True):
        x = graph.add("LeakyRelu", graph.layer(x, conv), alpha=slope) if slope else graph.relu(x, conv)
    x = graph.conv(x, weights["tail.weight"].repeat(channels, 1, 1, 1), weights["tail.bias"].repeat(channels))
    interpolated = graph.interpolate(padded, channels, network.taps)
    return graph.depth_to_space(graph.add("Add", x, interpolated), channels, network.scale)


def _paper(graph: Graph, network: PaperNetwork, luma: str) -> str:
    x = features = graph.relu(graph.add("Sub", luma, np.float32(0.5)) if network.residual else luma, network.head)
    for stage in network.stages:
        if isinstance(stage, InvertedStage):
            x = first = graph.layer(x, stage.proj)
            for expand, depthwise, reduce in (block.children() for block in stage.blocks):
                x = graph.add("Add", graph.layer(graph.relu(graph.relu(x, expand), depthwise), reduce), x)
        else:
            x = first = graph.relu(x, stage.trunk[0])
            for conv in stage.trunk[1:]:
                x = graph.relu(x, conv)
        x = graph.add("Add", x, first) if stage.skip else x
    shortcut = features if isinstance(network.shortcut, nn.Identity) else graph.layer(features, network.shortcut)
    x = graph.add("Add", graph.relu(x, network.tail), shortcut)
    x = graph.layer(graph.depth_to_space(x, network.out.in_channels, network.scale), network.out)
    return graph.add("Add", x, graph.bicubic(luma, 1, network.scale)) if network.residual else x


class Graph:
    """ONNX nodes in the order they run. A value is its name; an array given in its place becomes a constant."""

    def __init__(self) -> None:
        self._onnx = _import("onnx")
        self._nodes: list[Any] = []
        self._constants: list[Any] = []

    def add(self, operator: str, *inputs: Any, **attributes: Any) -> str:
        names = [value if isinstance(value, str) else self._constant(value) for value in inputs]
        output = f"{operator.lower()}_{len(self._nodes)}"
        self._nodes.append(self._onnx.helper.make_node(operator, names, [output], **attributes))
        return output

    def conv(self, x: str, *weights: Tensor, padding: int = 0, groups: int = 1) -> str:
        arrays = (tensor.detach().cpu().numpy() for tensor in weights)
        return self.add("Conv", x, *arrays, pads=[padding] * 4, group=groups, kernel_shape=weights[0].shape[2:])

    def layer(self, x: str, conv: Any) -> str:
        return self.conv(x, conv.weight, conv.bias, padding=conv.padding[0], groups=conv.groups)

    def relu(self, x: str, conv: nn.Module) -> str:
        return self.add("Relu", self.layer(x, conv))

    def pad(self, x: str, pixels: int) -> str:
        return self.add("Pad", x, np.array([0, 0, pixels, pixels] * 2), mode="edge")

    def interpolate(self, padded: str, channels: int, taps: Tensor) -> str:
        """Each channel through `taps [scale², 1, k, k]`, as one dense convolution, which is quicker than groups."""
        return self.conv(padded, torch.kron(torch.eye(channels)[..., None, None], taps.cpu().contiguous()))

    def bicubic(self, x: str, channels: int, scale: int) -> str:
        """As a convolution, whose taps are the response to an impulse. Resize takes ten times as long."""
        response = bicubic(F.pad(torch.ones(1, 1, 1, 1), [2] * 4), scale)
        taps = F.pixel_unshuffle(response, scale).flip(2, 3).transpose(0, 1)
        return self.depth_to_space(self.interpolate(self.pad(x, 2), channels, taps), channels, scale)

    def depth_to_space(self, x: str, channels: int, scale: int) -> str:
        """As two transposes that each move one axis, which take ONNX Runtime a fifth of DepthToSpace's time."""
        size = self.add("Shape", x, start=2)
        rows = self.add("Concat", np.array([0, channels, scale]), self.add("Shape", x, start=2, end=3), [-1], axis=0)
        whole = self.add("Concat", np.array([0, channels]), self.add("Mul", size, [scale]), axis=0)
        x = self.add("Transpose", self.add("Reshape", x, [0, channels * scale, scale, -1]), perm=[0, 1, 3, 2])
        return self.add("Reshape", self.add("Transpose", self.add("Reshape", x, rows), perm=[0, 1, 3, 2, 4]), whole)

    def serialise(self, first: str, last: str, channels: int, facts: dict[str, object]) -> bytes:
        helper = self._onnx.helper
        self._nodes.append(helper.make_node("Identity", [last], ["upscaled"]))
        inputs, outputs = (
            [helper.make_tensor_value_info(name, self._onnx.TensorProto.FLOAT, ["batch", channels, *size])]
            for name, size in ((first, ["height", "width"]), ("upscaled", ["upscaled_height", "upscaled_width"]))
        )
        graph = helper.make_graph(self._nodes, "upscaler", inputs, outputs, self._constants)
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", OPSET)], ir_version=IR_VERSION)
        helper.set_model_props(model, {name: str(value) for name, value in facts.items()})
        return model.SerializeToString()

    def _constant(self, value: Any) -> str:
        name = f"constant_{len(self._constants)}"
        self._constants.append(self._onnx.numpy_helper.from_array(np.asarray(value), name))
        return name


def _session(graph: bytes, threads: int) -> Any:
    onnxruntime = _import("onnxruntime")
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    return onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])


def _import(name: str) -> Any:
    try:
        return __import__(name)
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(f"ONNX needs {error.name}: pip install 'automl-gym[onnx]'") from error
