"""Finding a network's feature maps, and reading them as [B, C, h, w] however the network lays them out."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

from torch import Tensor, nn

Size = tuple[int, int]
Layout = Literal["channels-first", "channels-last", "tokens"]
MAX_PREFIX_TOKENS = 8  # class, distillation and register tokens, which stand for no place in the image


@dataclass(frozen=True)
class FeatureMap:
    """The output of the `call`-th call of `layer` in a pass. `size` is the rows and columns of its tokens."""

    layer: str
    call: int
    layout: Layout = "channels-first"
    size: Size = (0, 0)

    def read(self, output: Tensor) -> Tensor:
        """A view [B, C, h, w] of the layer's output, or of its gradient."""
        if self.layout == "tokens":
            rows, columns = self.size
            output = output[:, -rows * columns :].unflatten(1, (rows, columns))
        return output if self.layout == "channels-first" else output.permute(0, 3, 1, 2)

    @contextmanager
    def hooked(self, network: nn.Module, hook: Callable[[Tensor], Tensor | None]) -> Iterator[None]:
        """Gives `hook` this output in one pass of `network`. A tensor that it returns takes the output's place."""
        calls = 0

        def on_output(layer: nn.Module, inputs: Any, output: Tensor) -> Tensor | None:
            nonlocal calls
            calls += 1
            return hook(output) if calls == self.call + 1 else None

        with network.get_submodule(self.layer).register_forward_hook(on_output):
            yield


def find_feature_map(network: nn.Module, inputs: Tensor, grid: Size, layer: str | None = None) -> FeatureMap | None:
    """The last map in a pass over `inputs` that is at least as fine as `grid`: of `layer`, if one is named."""
    layers = dict(network.named_modules())
    if layer is not None and layer not in layers:
        raise ValueError(f"feature_layer must be one of the model's named_modules(), got {layer!r}")
    survey = _Survey(inputs, _attention_layers(layers))
    with ExitStack() as hooks:
        for name, module in layers.items():
            hooks.enter_context(module.register_forward_hook(partial(survey.record, name)))
        network(inputs)
    maps = survey.maps if layer is not None else survey.maps_that_reach_the_logits()
    found = [each for each, size in maps if size[0] >= grid[0] and size[1] >= grid[1] and layer in (None, each.layer)]
    if layer is not None and not found:
        raise ValueError(f"feature_layer {layer!r} gives no feature map as fine as the {grid[0]}×{grid[1]} grid")
    return found[-1] if found else None


def _attention_layers(layers: dict[str, nn.Module]) -> list[str]:
    """The innermost only, as a whole block or network may be named after its attention too."""
    names = [name for name, layer in layers.items() if name and _is_attention(layer)]
    return [name for name in names if not any(other.startswith(f"{name}.") for other in names)]


def _is_attention(layer: nn.Module) -> bool:
    return any(word in type(layer).__name__.lower() for word in ("attention", "attn"))


def _normalises_last_axis(layer: nn.Module) -> bool:
    """timm's and torchvision's LayerNorm2d are LayerNorms that take their channels first."""
    if not isinstance(layer, nn.LayerNorm | nn.RMSNorm):
        return False
    return len(layer.normalized_shape) == 1 and not type(layer).__name__.endswith("2d")


class _Survey:
    """Follows one pass. A shape alone does not say which axis holds the channels, but a layer's kind does:
    they come first after a convolution, and last after a LayerNorm."""

    def __init__(self, inputs: Tensor, attention: list[str]) -> None:
        self.batch, _, self.height, self.width = inputs.shape
        self.attention = attention
        self.calls: dict[str, int] = {}
        self.maps: list[tuple[FeatureMap, Size]] = []
        self.convolved_sizes: set[Size] = set()
        self.normalised_shapes: set[tuple[int, ...]] = set()  # from LayerNorms, since the last convolution
        self.maps_before_last_attention: int | None = None
        self.has_prefix = False

    def record(self, name: str, module: nn.Module, inputs: Any, output: Any) -> None:
        call = self.calls[name] = self.calls.get(name, -1) + 1
        if name in self.attention:
            self.maps_before_last_attention = len(self.maps)
        if any(name.startswith(f"{outer}.") for outer in self.attention):
            return  # its tensors pair places with places, or are split into heads
        if not isinstance(output, Tensor) or output.ndim not in (3, 4) or len(output) != self.batch:
            return
        if isinstance(module, nn.Conv2d):
            self.normalised_shapes.clear()
            self.convolved_sizes.add((output.shape[-2], output.shape[-1]))
        elif _normalises_last_axis(module):
            self.normalised_shapes.add(output.shape)
        if found := self._interpret(output.shape):
            layout, size = found
            self.maps.append((FeatureMap(name, call, layout, size if layout == "tokens" else (0, 0)), size))

    def maps_that_reach_the_logits(self) -> list[tuple[FeatureMap, Size]]:
        """Where a class token is classified, nothing reads the other tokens after the last attention."""
        return self.maps[: self.maps_before_last_attention] if self.has_prefix else self.maps

    def _interpret(self, shape: tuple[int, ...]) -> tuple[Layout, Size] | None:
        channels_last = shape in self.normalised_shapes
        if len(shape) == 3:
            size = self._token_grid(shape[1]) if channels_last else None
            self.has_prefix |= size is not None and size[0] * size[1] < shape[1]
            return ("tokens", size) if size else None
        if channels_last:
            return ("channels-last", (shape[1], shape[2])) if self._has_proportions(shape[1], shape[2]) else None
        if self.normalised_shapes and all(shape[1] != known[-1] for known in self.normalised_shapes):
            return None  # a transformer's widened hidden layer, and no permuted copy of a map
        return ("channels-first", (shape[2], shape[3])) if self._has_proportions(shape[2], shape[3]) else None

    def _has_proportions(self, rows: int, columns: int) -> bool:
        skew = abs(rows * self.width - columns * self.height)
        return rows <= self.height and columns <= self.width and skew <= 2 * max(self.height, self.width)

    def _token_grid(self, tokens: int) -> Size | None:
        """Tokens come from a convolution's map, or from the image, which later stages may halve."""
        sizes = self.convolved_sizes or {(self.height, self.width)}
        halved = [(-(-rows // 2**times), -(-columns // 2**times)) for rows, columns in sizes for times in range(7)]
        fitting = [size for size in halved if 0 <= tokens - size[0] * size[1] <= MAX_PREFIX_TOKENS]
        return max(fitting, key=lambda size: size[0] * size[1], default=None)
