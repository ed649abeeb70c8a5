"""Decides whether a run may start in, or continue in, a folder."""

import mimetypes
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from .folder import CHECKPOINT, RESULT, SETTINGS, SETTINGS_VERSION
from .settings import RunSettings, options_of, storable, storable_settings
from .storage import jsonable, load_json, parse_json, save_json

# What runs write: files of these types, pictures, and these folders.
OUTPUT_SUFFIXES = {".json", ".jsonl", ".html", ".pt", ".safetensors", ".onnx", ".csv", ".md"}
OUTPUT_FOLDERS = {"models", "runs", "tensorboard"}


class StoredOptions(NamedTuple):
    """A stored run's options by name: as it `wrote` them, and those that say the same `today`."""

    wrote: dict[str, Any]
    today: dict[str, Any]


def admit(folder: Path, command: str, settings: RunSettings, data: Any, code: Mapping[str, str]) -> None:
    """Records a new run's settings, or checks a resumed run's against those recorded."""
    asked = jsonable({"command": command, "settings": storable_settings(settings), "data": data, "code": code})
    if not (folder / SETTINGS).exists():
        refuse_other_outputs(folder)
        save_json(folder / SETTINGS, asked, kind="settings", version=SETTINGS_VERSION)
        return
    if not settings.resume:
        raise FileExistsError(f"{folder} already holds a run. Add --resume to continue it, or choose another --out")
    stored = read_settings(folder, command)
    before = options_of(type(settings)()) | stored_options(folder, type(settings)).today
    changed = {
        name: (storable(before[name]), storable(value))
        for name, value in sorted(options_of(settings).items())
        if name not in settings.may_differ and storable(before[name]) != storable(value)
    }
    grown = {name for name, (old, new) in changed.items() if name in settings.may_grow and new > old}
    refused = [
        *(
            f"{name} (--{name.replace('_', '-')}) was {old!r} and is now {new!r}"
            for name, (old, new) in changed.items()
            if name not in grown
        ),
        *changed_data(stored["data"], asked["data"]),
    ]
    edited = [name for name, old in stored.get("code", {}).items() if code.get(name, old) != old]
    if (folder / CHECKPOINT).exists() or (folder / RESULT).exists():  # else the run starts over, and nothing is mixed
        refused += [f"the code of {name} was edited" for name in edited]
    if refused:
        raise ValueError(f"cannot resume {folder}, as it would no longer be the same run:\n  " + "\n  ".join(refused))
    if grown or edited:
        (folder / RESULT).unlink(missing_ok=True)
        save_json(folder / SETTINGS, asked, kind="settings", version=SETTINGS_VERSION)


def read_settings(folder: Path, command: str | None) -> dict[str, Any]:
    stored = load_json(folder / SETTINGS, kind="settings", version=SETTINGS_VERSION)
    if command not in (None, stored["command"]):
        raise ValueError(f"{folder} holds a run of `{stored['command']}`, which `{command}` cannot resume")
    return stored


def stored_options(folder: Path, kind: type[RunSettings]) -> StoredOptions:
    path, known = folder / SETTINGS, options_of(kind())
    wrote: dict[str, Any] = {}
    for name, value in read_settings(folder, kind.command)["settings"].items():
        wrote |= value if isinstance(value, dict) and name not in known else {name: value}
    is_version_1 = parse_json(path.read_bytes(), path)["format_version"] == 1
    return StoredOptions(wrote, kind.from_version_1(dict(wrote)) if is_version_1 else wrote)


def refuse_other_outputs(folder: Path) -> None:
    """A run may share its folder with, say, a job's captured output, but with nothing that it might write over."""
    at_risk = sorted(
        path.name
        for path in folder.iterdir()
        if path.suffix.lower() in OUTPUT_SUFFIXES
        or path.name.lower() in OUTPUT_FOLDERS
        or (mimetypes.guess_type(path)[0] or "").startswith("image/")
    )
    if at_risk:
        raise FileExistsError(
            f"{folder} holds files that a run could overwrite ({', '.join(at_risk[:5])}). Choose another --out"
        )


def changed_data(before: Any, now: Any, name: str = "data") -> Iterator[str]:
    if isinstance(before, dict) and isinstance(now, dict):
        for part in sorted(before):  # a part that was not recorded then has nothing to be checked against
            yield from changed_data(before[part], now.get(part), f"{name} ({part})")
    elif before != now:
        yield f"the {name} changed: it was {before!r} and is now {now!r}"
