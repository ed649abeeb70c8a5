"""`automl-gym upscale`."""

import io
from pathlib import Path

from PIL import Image

from automl_gym.cli.fit_settings import UpscaleSettings
from automl_gym.data.reading import opened, read_image
from automl_gym.runs import Progress, write_atomically
from automl_gym.sr import Upscaler

MAX_OUTPUT_PIXELS = 2**30
# Lossy formats at their usual quality would blur away what the network adds. zlib's usual level triples the time.
OPTIONS: dict[str, dict] = {
    "PNG": {"compress_level": 3},
    "JPEG": {"quality": 95},
    "WEBP": {"quality": 95},
    "AVIF": {"quality": 90},
    "TIFF": {},
    "BMP": {},
}

Settings = UpscaleSettings


def run(settings: UpscaleSettings) -> None:
    upscaler, photo = Upscaler.load(settings.model, settings.device), read_image(settings.photo)
    out = settings.out or settings.photo.with_name(f"{settings.photo.stem}-x{upscaler.scale}.png")
    refuse_existing(out, settings.overwrite)
    if (kind := Image.registered_extensions().get(out.suffix.lower())) not in OPTIONS:
        raise ValueError(f"--out must end in .png, .jpg, .webp, .avif, .tif or .bmp, which {out} does not")
    width, height = photo.shape[1] * upscaler.scale, photo.shape[0] * upscaler.scale
    if width * height > MAX_OUTPUT_PIXELS:
        raise ValueError(f"the result would be {width}×{height}, and the limit is {MAX_OUTPUT_PIXELS:,} pixels")
    with opened(settings.photo) as source:
        profile = source.info.get("icc_profile") if source.mode in ("RGB", "RGBA", "P") else None
    output, encoded = Image.new("RGB", (width, height)), io.BytesIO()
    with Progress("Upscaling rows", height) as bar:
        for top, left, tile in upscaler.tiles(photo):
            output.paste(Image.fromarray(tile), (left, top))
            bar.update(top + len(tile))
    output.save(encoded, kind, icc_profile=profile, **OPTIONS[kind])
    output.close()
    write_atomically(out, encoded.getvalue())
    print(f"Wrote {out}, {width}×{height}")


def refuse_existing(out: Path, overwrite: bool) -> None:
    if out.exists() and not overwrite:
        raise FileExistsError(f"{out} exists. Choose another --out, or add --overwrite")
