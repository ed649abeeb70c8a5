"""The check that a command makes on its --out file before it starts work."""

from pathlib import Path


def refuse_existing(out: Path, overwrite: bool) -> None:
    """By the resolved path: missing/../a.png does not exist until its folder is made, and then it is a.png."""
    if out.resolve().is_dir():
        raise IsADirectoryError(f"{out} is a folder: --out must name a file")
    if out.resolve().exists() and not overwrite:
        raise FileExistsError(f"{out} exists. Choose another --out, or add --overwrite")
