"""Files that are written whole or not at all, and that say which format and version they hold."""

import dataclasses
import enum
import json
import math
import os
import shutil
import uuid
from collections.abc import Mapping
from pathlib import Path
from typing import Any

PARTIAL_SUFFIX = ".partial"


def write_atomically(path: str | Path, content: bytes) -> None:
    """Replaces the file in one step, so that a crash or a full disk leaves its old content in place.

    A file that is replaced keeps its permissions, and a link to it stays a link.
    """
    path = Path(os.path.realpath(path)) if Path(path).is_symlink() else Path(path)
    partial = path.with_name(f".{uuid.uuid4().hex}{PARTIAL_SUFFIX}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with partial.open("wb") as file:
            if path.exists():  # before the content, which may be private
                shutil.copymode(path, partial)
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        raise OSError(error.errno, f"could not write {path}, which is left as it was: {error.strerror}") from error
    finally:
        if partial.exists():
            partial.unlink()


def jsonable(value: Any) -> Any:
    """Turns dataclasses, paths, enums, arrays and tensors into JSON's own types. NaN and infinity become None."""
    if isinstance(value, enum.Enum):
        return value.name
    if hasattr(value, "tolist"):
        return jsonable(value.tolist())
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, Mapping):
        return {str(key): jsonable(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [jsonable(item) for item in value]
    if dataclasses.is_dataclass(value):
        return {field.name: jsonable(getattr(value, field.name)) for field in dataclasses.fields(value)}
    raise TypeError(f"a {type(value).__name__} cannot be stored as JSON")


def stamp(content: Mapping[str, Any], kind: str, version: int) -> dict[str, Any]:
    """The content, headed by its format's name and version."""
    if "format" in content or "format_version" in content:
        raise ValueError("'format' and 'format_version' are reserved keys in a stored file")
    return {"format": kind, "format_version": version, **content}


def unstamp(stored: Any, path: str | Path, kind: str, version: int) -> dict[str, Any]:
    """The content of a stored file, once it is known to be of this kind and no newer than `version`."""
    if not isinstance(stored, dict) or not isinstance(stored.get("format_version"), int):
        raise ValueError(f"{path} is not an automl-gym {kind} file: it states no format version")
    content = dict(stored)
    stored_kind, stored_version = content.pop("format", None), content.pop("format_version")
    if stored_kind != kind:
        raise ValueError(f"{path} is of the format {stored_kind!r}, but {kind!r} was expected")
    if stored_version > version:
        raise ValueError(
            f"{path} was written by a newer automl-gym (format version {stored_version}; "
            f"this one reads up to {version}). Upgrade automl-gym to read it"
        )
    return content


def save_json(path: str | Path, content: Mapping[str, Any], *, kind: str, version: int = 1) -> None:
    """Stores `jsonable(content)` as one JSON object, with `format` and `format_version` beside its keys."""
    text = json.dumps(stamp(jsonable(content), kind, version), indent=2)
    write_atomically(path, f"{text}\n".encode())


def load_json(path: str | Path, *, kind: str, version: int = 1) -> dict[str, Any]:
    """Reads what `save_json` stored. A damaged file, another kind or a newer version raises ValueError."""
    return unstamp(parse_json(Path(path).read_bytes(), path), path, kind, version)


def parse_json(text: str | bytes, path: str | Path) -> Any:
    try:
        return json.loads(text)
    except ValueError as error:
        raise ValueError(f"{path} is damaged: it is not valid JSON ({error})") from error
