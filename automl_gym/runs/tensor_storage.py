"""Versioned files of tensors. Loading one never executes code."""

import io
import json
import pickle
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import safetensors
import safetensors.torch
import torch

from .storage import jsonable, parse_json, stamp, unstamp, write_atomically

METADATA_KEY = "automl_gym"


def save_tensors(
    path: str | Path,
    tensors: Mapping[str, torch.Tensor],
    metadata: Mapping[str, Any] | None = None,
    *,
    kind: str,
    version: int = 1,
) -> None:
    """Stores named tensors, such as a module's state dict, as safetensors with JSON metadata."""
    header = json.dumps(stamp(jsonable(metadata or {}), kind, version))
    # Copies, because safetensors refuses tied weights and channels-last strides.
    plain = {
        name: tensor.detach().to("cpu", memory_format=torch.contiguous_format, copy=True)
        for name, tensor in tensors.items()
    }
    write_atomically(path, safetensors.torch.save(plain, {METADATA_KEY: header}))


def load_tensors(path: str | Path, *, kind: str, version: int = 1) -> tuple[dict[str, torch.Tensor], dict[str, Any]]:
    """The tensors, on the CPU, and the metadata that `save_tensors` stored."""
    if not Path(path).is_file():
        raise FileNotFoundError(f"there is no {kind} file at {path}")
    try:
        with safetensors.safe_open(path, framework="pt") as file:
            header = parse_json((file.metadata() or {}).get(METADATA_KEY, "null"), path)
            metadata = unstamp(header, path, kind, version)
            names = file.keys()
            return {name: file.get_tensor(name) for name in names}, metadata
    except safetensors.SafetensorError as error:
        raise ValueError(f"{path} is damaged, or is not a safetensors file ({error})") from error


def save_state(path: str | Path, state: Mapping[str, Any], *, kind: str, version: int = 1) -> None:
    """Stores nested dicts, lists and tuples of tensors, numbers, strings and None."""
    buffer = io.BytesIO()
    torch.save(stamp({"state": dict(state)}, kind, version), buffer)
    buffer.seek(0)
    # Found now, not after a crash, when this file is all that is left of the run.
    if refused := torch.serialization.get_unsafe_globals_in_checkpoint(buffer):
        raise TypeError(
            f"the state for {path} could not be loaded safely, as it holds {', '.join(sorted(refused))}. "
            "Use tensors and Python's own numbers, strings and containers"
        )
    write_atomically(path, buffer.getvalue())


def load_state(path: str | Path, *, kind: str, version: int = 1) -> dict[str, Any]:
    """Reads what `save_state` stored, with its tensors on the CPU."""
    try:
        with zipfile.ZipFile(path) as archive:  # torch.load ignores the archive's checksums
            if (member := archive.testzip()) is not None:
                raise zipfile.BadZipFile(f"wrong checksum for {member}")
        stored = torch.load(path, map_location="cpu", weights_only=True)
    except pickle.UnpicklingError as error:
        raise ValueError(f"{path} was not loaded: it holds objects other than tensors and plain values") from error
    except (zipfile.BadZipFile, RuntimeError, EOFError) as error:
        raise ValueError(f"{path} is damaged ({error})") from error
    return unstamp(stored, path, kind, version)["state"]
