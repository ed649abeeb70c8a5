"""Decides whether a run may start in, or continue in, a folder."""

from collections.abc import Iterator, Mapping
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import Any, NamedTuple

from .folder import RESULT, SETTINGS, SETTINGS_VERSION
from .settings import RunSettings, options_of
from .storage import jsonable, load_json, parse_json, save_json

# What runs write: files of these types, and these folders.
OUTPUT_SUFFIXES = {".json", ".jsonl", ".html", ".pt", ".safetensors", ".onnx", ".csv", ".md", ".png"}
OUTPUT_FOLDERS = {"models", "runs", "tensorboard"}
OBJECT = "Python object: "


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
    stored = load_json(folder / SETTINGS, kind="settings", version=SETTINGS_VERSION)
    if stored["command"] != command:
        raise ValueError(f"{folder} holds a run of `{stored['command']}`, which `{command}` cannot resume")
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
        *(
            f"the code of {name} was edited"
            for name, old in stored.get("code", {}).items()
            if code.get(name, old) != old
        ),
    ]
    if refused:
        raise ValueError(f"cannot resume {folder}, as it would no longer be the same run:\n  " + "\n  ".join(refused))
    if grown:
        (folder / RESULT).unlink(missing_ok=True)
        save_json(folder / SETTINGS, asked, kind="settings", version=SETTINGS_VERSION)


def stored_options(folder: Path, kind: type[RunSettings]) -> StoredOptions:
    path, known = folder / SETTINGS, options_of(kind())
    wrote = {}
    for name, value in load_json(path, kind="settings", version=SETTINGS_VERSION)["settings"].items():
        wrote |= value if isinstance(value, dict) and name not in known else {name: value}
    is_version_1 = parse_json(path.read_bytes(), path)["format_version"] == 1
    return StoredOptions(wrote, kind.from_version_1(dict(wrote)) if is_version_1 else wrote)


def storable_settings(settings: Any) -> dict[str, Any]:
    return {
        field.name: (storable_settings if is_dataclass(field.default_factory) else storable)(
            getattr(settings, field.name)
        )
        for field in fields(settings)
    }


def storable(value: Any) -> Any:
    """An option as JSON. Of a network, an array or any other object, only the name of its kind is kept."""
    if value is None or isinstance(value, str | int | float | Path) or getattr(value, "shape", None) == ():
        return jsonable(value)
    if isinstance(value, Mapping):
        return {str(name): storable(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [storable(item) for item in value]
    if is_dataclass(value) and not isinstance(value, type) and vars(type(value)).get("__hash__"):  # frozen
        return {OBJECT + type(value).__name__: storable(vars(value))}
    return OBJECT + getattr(value, "__name__", type(value).__name__)


def refuse_other_outputs(folder: Path) -> None:
    """A run may share its folder with, say, a job's captured output, but with nothing that it might write over."""
    at_risk = sorted(
        path.name
        for path in folder.iterdir()
        if path.suffix.lower() in OUTPUT_SUFFIXES or path.name.lower() in OUTPUT_FOLDERS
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
