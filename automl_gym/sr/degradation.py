"""What a real photo has been through, applied to small pictures so that a network learns to undo it."""

import io
import zlib
from dataclasses import dataclass

import numpy as np
from PIL import Image


@dataclass(frozen=True, kw_only=True)
class Degradation:
    """Noise and then JPEG compression. Each picture draws its own strengths, from a seed that its pixels give."""

    jpeg_quality: tuple[int, ...] = ()
    """Train on small pictures saved as JPEG: at one quality from 1 to 100, or at any between two, such as 40 95."""
    noise: float = 0.0
    """Train on noisy small pictures. Each gets Gaussian noise with a deviation of up to this many levels of 255."""

    def __post_init__(self) -> None:
        if len(self.jpeg_quality) > 2 or not all(1 <= quality <= 100 for quality in self.jpeg_quality):
            raise ValueError(f"jpeg_quality is one or two numbers from 1 to 100, not {list(self.jpeg_quality)}")
        if not 0 <= self.noise <= 255:
            raise ValueError(f"noise must be from 0 to 255 levels, not {self.noise}")

    def __bool__(self) -> bool:
        return bool(self.jpeg_quality or self.noise)

    def __call__(self, picture: np.ndarray) -> np.ndarray:
        """uint8 RGB `[H, W, 3]` to the same."""
        random = np.random.default_rng(zlib.crc32(picture.tobytes()))
        if self.noise:
            noisy = picture + random.normal(0, random.uniform(0, self.noise), picture.shape)
            picture = noisy.round().clip(0, 255).astype(np.uint8)
        if self.jpeg_quality:
            quality, file = random.integers(min(self.jpeg_quality), max(self.jpeg_quality), endpoint=True), io.BytesIO()
            Image.fromarray(picture).save(file, "JPEG", quality=int(quality))
            picture = np.array(Image.open(file))
        return picture
