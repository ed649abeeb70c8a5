"""Writing a changed picture with all else that its `Original` held, or saying why a format cannot."""

import io
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import imagecodecs
import numpy as np
from PIL import ExifTags, Image, PngImagePlugin

from .originals import Frame, Original

Tag = ExifTags.Base
PNG_LEVEL = 3  # zlib's usual level triples the time
MAX_TIFF_BYTES = 2**32 - 2**20


@dataclass(frozen=True)
class Format:
    name: str
    holds: set[str]
    longest_side: int = 2**31 - 1
    options: dict[str, Any] = field(default_factory=dict)


ALPHA, CMYK, DEEP, WIDE, PAGES, ANIMATION = "transparency", "CMYK", "16 bits", "32 bits", "pages", "animation"
METADATA, GREY_PROFILE, COLOURS = "EXIF and colour profile", "grey colour profile", "over 256 colours"
# Lossy formats at their usual quality would blur away what a network adds.
PNG = Format("PNG", {COLOURS, METADATA, GREY_PROFILE, ALPHA, DEEP, ANIMATION}, options={"compress_level": PNG_LEVEL})
TIFF = Format("TIFF", {COLOURS, METADATA, GREY_PROFILE, ALPHA, DEEP, WIDE, CMYK, PAGES})
JPEG = Format("JPEG", {COLOURS, METADATA, GREY_PROFILE, CMYK}, 65500, {"quality": 95})
FORMATS = {
    ".png": PNG,
    **dict.fromkeys((".tif", ".tiff"), TIFF),
    **dict.fromkeys((".jpg", ".jpeg", ".jpe", ".jfif"), JPEG),
    ".webp": Format("WEBP", {COLOURS, METADATA, ALPHA, ANIMATION}, 16383, {"quality": 95}),
    ".avif": Format("AVIF", {COLOURS, METADATA, ALPHA, ANIMATION}, 16384, {"quality": 90}),
    ".gif": Format("GIF", {ALPHA, ANIMATION}, 65535, {"disposal": 2}),
    ".bmp": Format("BMP", {COLOURS}),
}


def contents(original: Original) -> set[str]:
    """What a format must be able to hold."""
    held = {COLOURS: original.format != "GIF", ANIMATION: original.plays is not None}
    held[PAGES] = original.plays is None and len(original.frames) > 1
    needs = {name for name, present in held.items() if present}
    for frame in original.frames:
        held = {
            ALPHA: frame.mode.endswith("A") and frame.samples[..., -1].min() < np.iinfo(frame.samples.dtype).max,
            CMYK: frame.mode == "CMYK",
            DEEP: frame.samples.itemsize == 2,
            WIDE: frame.samples.itemsize > 2,
            METADATA: bool(frame.metadata.keys() & {"icc_profile", "exif", "xmp"}),
            GREY_PROFILE: frame.mode.startswith("L") and "icc_profile" in frame.metadata,
        }
        needs |= {name for name, present in held.items() if present}
    return needs


def lossless_suffix(original: Original) -> str:
    return ".png" if contents(original) <= PNG.holds else ".tif"


def format_of(path: Path) -> Format:
    if path.suffix.lower() not in FORMATS:
        raise ValueError(f"--out must end in .png, .jpg, .webp, .avif, .tif, .gif or .bmp, which {path} does not")
    return FORMATS[path.suffix.lower()]


def check_format(kind: Format, original: Original, scale: int) -> None:
    """Refuses, before any work is done, a format that could not hold the picture at `scale` times its size."""
    if lost := sorted(contents(original) - kind.holds):
        raise ValueError(f"{kind.name} cannot keep its {' or '.join(lost)}: write it as {lossless_suffix(original)}")
    longest = scale * max(side for frame in original.frames for side in frame.samples.shape[:2])
    if longest > kind.longest_side:
        raise ValueError(f"a side would be {longest:,} pixels, and {kind.name}'s limit is {kind.longest_side:,}")
    if kind is TIFF and scale**2 * sum(frame.samples.nbytes for frame in original.frames) > MAX_TIFF_BYTES:
        raise ValueError("the result would be over TIFF's limit of 4 GB")
    encode(kind, original, [frame.samples[:1, :1] for frame in original.frames])


def is_deep_colour(samples: np.ndarray) -> bool:
    return samples.shape[2] > 1 and samples.itemsize > 1


def as_image(samples: np.ndarray, mode: str) -> Image.Image:
    """Pillow has no 16-bit colour, so that is carried as its bytes, in an 8-bit picture of twice the width."""
    if samples.shape[2] == 1:
        return Image.fromarray(samples[..., 0])
    height, width, _ = samples.shape
    return Image.frombytes(mode, (width * samples.itemsize, height), np.ascontiguousarray(samples).data)


def encode(kind: Format, original: Original, pictures: Sequence[np.ndarray]) -> bytes:
    """The file's content, with new samples for each of the original's frames."""
    first, file = original.frames[0], io.BytesIO()
    options = kind.options | metadata_options(kind, original)
    if kind is PNG and len(pictures) == 1:
        return still_png(pictures[0], options)
    if kind is PNG and is_deep_colour(first.samples):
        raise ValueError("an animation in 16-bit colour cannot be kept")
    images = [as_image(samples, frame.mode) for samples, frame in zip(pictures, original.frames, strict=True)]
    if ALPHA not in kind.holds and first.mode.endswith("A"):  # and it is opaque
        images = [image.convert(first.mode[:-1]) for image in images]
    if original.plays is not None:
        mode = max((image.mode for image in images), key=len)
        images = [image.convert(mode) for image in images]
        options["duration"] = [round(frame.milliseconds) for frame in original.frames]
        if kind.name != "GIF":
            options["loop"] = original.plays
        elif original.plays != 1:
            options["loop"] = max(original.plays - 1, 0)
    if kind is TIFF:
        for image, frame in zip(images[1:], original.frames[1:], strict=True):
            own = {name: frame.metadata.get(name) for name in ("icc_profile", "dpi")}
            image.encoderinfo = own | {"exif": {}}
    images[0].save(file, kind.name, save_all=len(images) > 1, append_images=images[1:], **options)
    if kind is TIFF and any(is_deep_colour(frame.samples) for frame in original.frames):
        declare_16_bits(file, original.frames)
    return file.getvalue()


def metadata_options(kind: Format, original: Original) -> dict[str, Any]:
    """Pillow takes text, XMP and the resolution in a different way for each format."""
    options, exif = dict(original.frames[0].metadata), Image.Exif()
    exif.update(options.get("exif", {}))
    if kind.name in ("WEBP", "AVIF") and "dpi" in options:
        exif.update({Tag.XResolution: options["dpi"][0], Tag.YResolution: options["dpi"][1], Tag.ResolutionUnit: 2})
    if kind is TIFF and Tag.ExifOffset in exif:  # Pillow would write a dangling pointer to this, which only JPEG needs
        exif[Tag.ExifOffset] = {
            tag: value for tag, value in exif[Tag.ExifOffset].items() if tag != ExifTags.IFD.Interop
        }
    if kind is TIFF and "xmp" in options:
        exif[Tag.XMLPacket] = options["xmp"]
    if kind is PNG:
        options["pnginfo"] = PngImagePlugin.PngInfo()
        for name, chunk in {"gamma": b"gAMA", "chromaticity": b"cHRM"}.items():
            if name in options:
                options["pnginfo"].add(chunk, np.rint(np.ravel(options[name]) * 100_000).astype(">u4").tobytes())
        xmp = {"XML:com.adobe.xmp": options["xmp"].decode(errors="replace")} if "xmp" in options else {}
        for name, text in (original.text | xmp).items():
            options["pnginfo"].add_itxt(name, text)
    elif "Comment" in original.text:
        options["comment"] = original.text["Comment"]
    return options | ({"exif": exif.tobytes()} if exif else {})


def still_png(samples: np.ndarray, options: dict[str, Any]) -> bytes:
    """libpng's file, with the metadata that Pillow would have written put in after its header.

    libpng writes 16-bit colour, and with one filter for all rows it takes two thirds of Pillow's time.
    """
    shell, header = io.BytesIO(), 33
    Image.new("L" if samples.shape[2] < 3 else "RGB", (1, 1)).save(shell, "PNG", **options)
    metadata = shell.getvalue()[header : shell.getvalue().rindex(b"IDAT") - 4]
    samples = samples.ravel().reshape(samples.shape)  # contiguous, even along an axis of one
    content = memoryview(imagecodecs.png_encode(samples, level=PNG_LEVEL, filter=imagecodecs.PNG.FILTER.PAETH))
    return b"".join([content[:header], metadata, content[header:]])


def declare_16_bits(file: io.BytesIO, frames: Sequence[Frame]) -> None:
    """Makes the TIFF's tags say what the bytes from `as_image` are."""
    import tifffile

    file.seek(0)
    with tifffile.TiffFile(file) as tiff:
        for page, frame in zip(tiff.pages, frames, strict=True):
            if is_deep_colour(frame.samples):
                tags = page.aspage().tags
                tags["ImageWidth"].overwrite(tags["ImageWidth"].value // 2)
                tags["BitsPerSample"].overwrite((16,) * len(frame.mode))
