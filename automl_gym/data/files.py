"""Finding the pictures in a folder."""

import os
import sys
from collections.abc import Iterator
from pathlib import Path

from automl_gym.runs.folder import SETTINGS
from automl_gym.runs.storage import load_json

# Without their extra, .heic and .heif are still listed: they are then named as unreadable, not left out unnoticed.
SUFFIXES = (
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".png", ".apng", ".gif", ".bmp", ".tif", ".tiff"),
    *(".webp", ".avif", ".jp2", ".ppm", ".pgm", ".pbm", ".pnm", ".heic", ".heif"),
)
CLUTTER = {"__MACOSX", "@eaDir", "$RECYCLE.BIN"}  # left by archivers, network drives and Windows


def list_images(folder: str | Path) -> list[Path]:
    """The pictures in a folder and below it, by name. Hidden entries, runs and other kinds of file are passed over."""
    return [Path(path) for path in walk_images(folder)]


def walk_images(folder: str | Path, above: frozenset[str] = frozenset()) -> Iterator[str]:
    """`list_images` as strings, which are several times cheaper than paths in a folder of a million files."""
    real = os.path.realpath(folder)
    if real in above:  # a link back to a folder that holds it
        return
    for entry in visible_entries(folder):
        if entry.is_dir():
            yield from walk_images(entry.path, above | {real})
        elif is_picture(entry.name):
            yield entry.path


def visible_entries(folder: str | Path) -> list[os.DirEntry[str]]:
    if not Path(folder).is_dir():
        raise FileNotFoundError(f"there is no folder {folder}")
    with os.scandir(folder) as entries:
        visible = [entry for entry in entries if not entry.name.startswith(".") and entry.name not in CLUTTER]
    return sorted((entry for entry in visible if not (entry.is_dir() and is_run(entry.path))), key=lambda e: e.name)


def is_run(folder: str) -> bool:
    """Whether one of our commands wrote the folder, whose pictures are then no data."""
    try:
        load_json(Path(folder, SETTINGS), kind="settings", version=sys.maxsize)
    except OSError, ValueError:
        return False
    return True


def is_picture(name: str) -> bool:
    return name.lower().endswith(SUFFIXES)
