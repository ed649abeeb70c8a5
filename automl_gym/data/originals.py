"""A picture's file with all that it holds, for making a copy that loses nothing. `copies` writes one."""

import itertools
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from PIL import ExifTags, Image, ImageSequence

from .levels import deep_samples, is_deep
from .reading import SIDEWAYS, opened

Tag = ExifTags.Base
UPRIGHT: dict[int, Callable[[np.ndarray], np.ndarray]] = {
    2: np.fliplr,
    3: lambda samples: np.rot90(samples, 2),
    4: np.flipud,
    5: lambda samples: samples.swapaxes(0, 1),
    6: lambda samples: np.rot90(samples, -1),
    7: lambda samples: np.rot90(samples, 2).swapaxes(0, 1),
    8: np.rot90,
}
# A TIFF's other tags describe how that very file is laid out.
DESCRIPTIVE_TAGS = {
    *(Tag.DocumentName, Tag.ImageDescription, Tag.Make, Tag.Model, Tag.Software, Tag.DateTime, Tag.Artist),
    *(Tag.Copyright, Tag.Rating, Tag.ExifOffset, Tag.GPSInfo),
}
GEOTIFF_TAGS = {33550, 33922, 34264}
FINEST_COMPRESSED_STEP = 8  # the mean step of a JPEG's luma table; quality 95 has 5.8, and 90 has 11.5


@dataclass(frozen=True)
class Frame:
    samples: np.ndarray  # [H, W, C], upright, in the file's own type; alpha is the last channel
    mode: str  # L, LA, RGB, RGBA or CMYK, whatever the samples' type
    metadata: dict[str, Any]  # under Pillow's names: icc_profile, dpi, exif, xmp, and a PNG's gamma and chromaticity
    milliseconds: float


@dataclass(frozen=True)
class Original:
    frames: list[Frame]
    format: str
    plays: int | None  # of an animation, 0 for ever; None for one picture or for pages
    text: dict[str, str]  # a PNG's text, or a JPEG's comment
    compressed: bool  # with a loss that shows


def read_original(path: Path, max_pixels: int) -> Original:
    """Raises `UnreadableImage` for a file that is damaged, too large, or holds what cannot be read whole."""
    with opened(path) as image:
        refuse_hidden_content(image, path)
        kind, compressed, frames = str(image.format), is_compressed(image, path), []
        loop, pixels = image.info.get("loop"), 0
        # An animated PNG may start with a still picture, for viewers that cannot play it.
        for frame in itertools.islice(ImageSequence.Iterator(image), int(image.info.get("default_image", 0)), None):
            if (pixels := pixels + frame.width * frame.height) > max_pixels:
                raise ValueError(f"it has more than the limit of {max_pixels:,} pixels")
            frames.append(read_frame(frame))
            if kind == "MPO" and path.suffix.lower() != ".mpo":  # a phone's further frames are previews and gain maps
                break
        text = dict(getattr(image, "text", {}))
        if comment := image.info.get("comment"):
            text["Comment"] = comment.decode(errors="replace") if isinstance(comment, bytes) else comment
    if len(frames) == 1 or kind in ("TIFF", "MPO", "HEIF"):
        return Original(frames, kind, None, text, compressed)
    plays = (1 if loop is None else loop and loop + 1) if kind == "GIF" else loop or 0  # a GIF counts repeats
    return Original(frames, kind, plays, text, compressed)


def refuse_hidden_content(image: Any, path: Path) -> None:
    """What Pillow would drop without a word."""
    if image.format == "TIFF" and GEOTIFF_TAGS & image.tag_v2.keys():
        raise ValueError("it is a GeoTIFF, whose place on the map cannot be kept")
    if image.format in ("AVIF", "JPEG2000") and not is_deep(image):
        import imagecodecs

        decode = imagecodecs.avif_decode if image.format == "AVIF" else imagecodecs.jpeg2k_decode
        deep = decode(path.read_bytes()).itemsize > 1
    elif image.format == "PPM" and image.mode == "RGB":
        deep = isinstance(arguments := image.tile[0].args, tuple) and arguments[-1] > 255
    else:
        deep = image.format == "HEIF" and image.info.get("bit_depth", 8) > 8
    if deep:
        raise ValueError(f"over 8 bits cannot be kept from {image.format}: convert it to a 16-bit PNG or TIFF first")


def is_compressed(image: Any, path: Path) -> bool:
    if image.format in ("JPEG", "MPO"):
        return bool(np.mean(image.quantization[min(image.quantization)]) >= FINEST_COMPRESSED_STEP)
    if image.format == "WEBP":
        return b"VP8L" not in path.read_bytes()  # the chunk of its lossless kind
    return image.format in ("AVIF", "HEIF") or "jpeg" in str(image.info.get("compression"))


def read_frame(image: Image.Image) -> Frame:
    if is_deep(image):
        samples = deep_samples(image)
        if image.format == "PPM" and image.mode == "I":
            samples = samples.astype(np.uint16)
        if samples.shape[2] == 1 and "transparency" in image.info:
            samples = np.dstack([samples, np.where(samples == image.info["transparency"], 0, 65535).astype(np.uint16)])
        if not np.isfinite(samples).all():
            raise ValueError("some of its samples are NaN or infinite")
        mode = "CMYK" if image.mode == "CMYK" else ("L", "LA", "RGB", "RGBA")[samples.shape[2] - 1]
    elif image.mode == "LAB":
        raise ValueError("Lab colour cannot be kept: convert it to RGB first")
    else:
        mode = "CMYK" if image.mode == "CMYK" else "L" if image.mode in ("1", "L", "LA") else "RGB"
        mode += "A" * image.has_transparency_data
        samples = np.atleast_3d(np.asarray(image if image.mode == mode else image.convert(mode)))
    turn = UPRIGHT.get(image.getexif().get(Tag.Orientation, 1), np.asarray)
    samples = turn(samples.astype(samples.dtype.newbyteorder("="), copy=False))
    return Frame(samples, mode, read_metadata(image), image.info.get("duration", 0))


def read_metadata(image: Image.Image) -> dict[str, Any]:
    """For the picture once it is upright."""
    source, exif = image.getexif(), Image.Exif()
    for tag in source.keys() & DESCRIPTIVE_TAGS if image.format == "TIFF" else source.keys() - {Tag.Orientation}:
        exif[tag] = dict(source.get_ifd(tag)) if tag in (Tag.ExifOffset, Tag.GPSInfo) else source[tag]
    details = exif.get(Tag.ExifOffset, {})
    if ExifTags.IFD.Interop in details:
        details[ExifTags.IFD.Interop] = source.get_ifd(ExifTags.IFD.Interop)
    for tags in (exif, details):
        for size in (Tag.ImageWidth, Tag.ImageLength, Tag.ExifImageWidth, Tag.ExifImageHeight):
            tags.pop(size, None)
    dpi = image.info.get("dpi")
    if dpi is None and Tag.XResolution in exif and exif.get(Tag.ResolutionUnit, 2) == 2:
        dpi = exif[Tag.XResolution], exif.get(Tag.YResolution, exif[Tag.XResolution])
    # Pillow gives 1 for a TIFF that has none.
    dpi = [*map(float, dpi)][:: -1 if source.get(Tag.Orientation) in SIDEWAYS else 1] if dpi and min(dpi) > 1 else None
    xmp = re.sub(rb"(tiff:Orientation(?:=\"|>))\d", rb"\g<1>1", image.info.get("xmp") or b"")
    metadata = {"icc_profile": image.info.get("icc_profile"), "dpi": dpi, "exif": exif, "xmp": xmp}
    metadata |= {name: image.info.get(name) for name in ("gamma", "chromaticity")}
    return {name: value for name, value in metadata.items() if value}
