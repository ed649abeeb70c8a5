"""A trained network at work on colour pictures of any size."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from importlib.util import find_spec
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from automl_gym.runs import load_tensors, resolve_device, save_tensors
from automl_gym.sr.architecture import SCALES, Architecture
from automl_gym.sr.export import open_session
from automl_gym.sr.network import Network, assemble
from automl_gym.sr.photos import Pair
from automl_gym.sr.quality import psnr, ssim
from automl_gym.sr.shipped import DEFAULT, NAMES, shipped_path

MODEL_FILE = "model.safetensors"
TILE = 256
Tile = tuple[int, int, np.ndarray]  # top, left and samples [h, w, C]


class Upscaler:
    """The network adds detail to luma; chroma is interpolated."""

    def __init__(self, network: Network) -> None:
        self.network = network.to(memory_format=torch.channels_last)
        self.architecture, self.scale = network.architecture, network.scale
        self._engine: Callable[[Tensor], Tensor] = self.network.rgb

    @classmethod
    def from_weights(
        cls,
        architecture: Architecture,
        scale: int,
        residual: bool,
        weights: Mapping[str, Tensor],
        device: torch.device | str = "cpu",
    ) -> Upscaler:
        colour = architecture.plain and "head.weight" in weights and weights["head.weight"].shape[1:2] == (3,)
        network = assemble(architecture, scale=scale, residual=residual, colour=colour)
        network.load_state_dict(weights)
        return cls(network.to(device))

    @classmethod
    def load(
        cls,
        path: str | Path | None = None,
        device: torch.device | str = "cpu",
        *,
        scale: int | None = None,
        compressed: bool = False,
    ) -> Upscaler:
        """Reads a model's file, the one in a run's folder, or one of the package's: "best", the default, or "fast".

        `scale`, by default 2, and `compressed` choose among the package's models. A file must have that scale.
        """
        if path is None or path in NAMES:
            path = shipped_path(str(path or DEFAULT), scale or 2, compressed=compressed)
        elif compressed:
            raise ValueError(f"compressed chooses a version of {' or '.join(NAMES)}, but the model is {path}")
        elif not (path := Path(path).expanduser()).exists():
            raise FileNotFoundError(f"model must be {', '.join(NAMES)}, a file or a run's folder. There is no {path}")
        path = Path(path)
        weights, form = load_tensors(path / MODEL_FILE if path.is_dir() else path, kind="upscaler")
        if form.get("scale") not in SCALES or not isinstance(form.get("residual"), bool):
            raise ValueError(f"{path} is damaged: it does not say in which form its network was trained")
        if scale not in (None, form["scale"]):
            raise ValueError(f"scale is {scale}, but {path} was trained to enlarge {form['scale']} times")
        architecture, device = Architecture.parse(str(form.get("architecture"))), resolve_device(device)
        try:
            upscaler = cls.from_weights(architecture, form["scale"], form["residual"], weights, device)
        except RuntimeError as error:
            raise ValueError(f"{path} is damaged: its weights do not fit its architecture") from error
        if architecture.plain and device.type == "cpu" and find_spec("onnx") and find_spec("onnxruntime"):
            upscaler._engine = OnnxEngine(upscaler.network)
        return upscaler

    def save(self, path: str | Path) -> None:
        form = {"architecture": str(self.architecture), "scale": self.scale, "residual": self.network.residual}
        save_tensors(path, self.network.state_dict(), form, kind="upscaler")

    def upscale(self, image: np.ndarray, tile: int = TILE) -> np.ndarray:
        """uint8 RGB `[H, W, 3]` to `[H * scale, W * scale, 3]`."""
        if image.dtype != np.uint8 or image.shape[2:] != (3,) or not image.size:
            raise ValueError(f"expected uint8 RGB [H, W, 3], not {image.dtype} {list(image.shape)}")
        return assemble_tiles(self.tiles(image, tile), image, self.scale)

    def tiles(
        self, samples: np.ndarray, tile: int = TILE, *, levels: tuple[float, float] | None = None
    ) -> Iterator[Tile]:
        """The output in pieces, each with its top and left. A piece sees all that can affect it, so no seam shows.

        `samples` are `[H, W, 1]` or `[H, W, 3]`, and keep their type. `levels` are black and white, by default 0 and
        the type's largest value.
        """
        if tile < 1:
            raise ValueError(f"tile must be 1 or more, not {tile}")
        reach, scale = self.network.reach, self.scale
        black, white = levels or (0, np.iinfo(samples.dtype).max)
        for top, left in product(range(0, samples.shape[0], tile), range(0, samples.shape[1], tile)):
            above, before = min(top, reach), min(left, reach)
            planes = self._planes(
                samples[top - above : top + tile + reach, left - before : left + tile + reach], black, white
            )
            planes = planes[:, above * scale : (above + tile) * scale, before * scale : (before + tile) * scale]
            if not planes.sum().isfinite():
                raise FloatingPointError("the network's output is NaN or infinite")
            planes = planes.clamp(0, 1).mul_(white - black).add_(black)
            values = list((planes if samples.dtype.kind == "f" else planes.round_()).cpu().numpy())
            yield top * scale, left * scale, np.stack(values, axis=2, dtype=samples.dtype, casting="unsafe")

    def enlarge(self, image: np.ndarray) -> Tensor:
        """`upscale` in one piece, as unrounded levels."""
        return self._planes(image, 0, 255).permute(1, 2, 0) * 255

    @torch.no_grad()
    def _planes(self, samples: np.ndarray, black: float, white: float) -> Tensor:
        """`[h, w, C]` to `[C, h * scale, w * scale]`, from 0 to 1."""
        planes = torch.from_numpy(samples.transpose(2, 0, 1).astype(np.float32, order="C"))
        planes = planes.to(next(self.network.parameters()).device).sub_(black).div_(white - black)
        with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):  # TF32 would cost a score its last digits
            return self._engine(planes.expand(1, 3, -1, -1))[0, : len(planes)]

    def quality(self, pairs: Sequence[Pair]) -> dict[str, float]:
        """The mean `psnr` and `ssim` over pairs of uint8 RGB pictures."""
        return mean_quality((self.upscale(pair.low) for pair in pairs), pairs, self.scale)


class OnnxEngine:
    """`network.rgb` in ONNX Runtime, which runs a plain stack faster on a CPU than torch does."""

    def __init__(self, network: Network) -> None:
        self.network = network
        self._session: Any = None
        self._versions: list[int] = []

    def __reduce__(self) -> tuple[type, tuple[Network]]:
        return OnnxEngine, (self.network,)

    def __call__(self, pictures: Tensor) -> Tensor:
        # The session has its own copy of the weights, which torch counts the changes to.
        if (versions := [weight._version for weight in self.network.parameters()]) != self._versions:
            self._session, self._versions = open_session(self.network, torch.get_num_threads()), versions
        return torch.from_numpy(self._session.run(None, {"rgb": pictures.contiguous().cpu().numpy()})[0])


def assemble_tiles(tiles: Iterable[Tile], small: np.ndarray, scale: int) -> np.ndarray:
    height, width, channels = small.shape
    large = np.empty((height * scale, width * scale, channels), small.dtype)
    for top, left, part in tiles:
        large[top : top + part.shape[0], left : left + part.shape[1]] = part
    return large


def mean_quality(outputs: Iterator[np.ndarray], pairs: Sequence[Pair], scale: int) -> dict[str, float]:
    scores = [(psnr(o, pair.high, scale), ssim(o, pair.high, scale)) for o, pair in zip(outputs, pairs, strict=True)]
    return dict(zip(("psnr", "ssim"), np.mean(scores, axis=0).tolist(), strict=True))
