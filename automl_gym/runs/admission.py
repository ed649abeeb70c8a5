"""Decides whether a run may start in, or continue in, a folder."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from .folder import SETTINGS
from .settings import RunSettings
from .storage import jsonable, load_json, save_json

OUTPUT_SUFFIXES = {".json", ".jsonl", ".html", ".pt", ".safetensors", ".onnx", ".csv", ".md"}


def admit(folder: Path, command: str, settings: RunSettings, data: Any) -> None:
    """Records a new run's settings, or checks a resumed run's against those recorded."""
    asked = jsonable({"command": command, "settings": settings, "data": data})
    if not (folder / SETTINGS).exists():
        refuse_other_outputs(folder)
        save_json(folder / SETTINGS, asked, kind="settings")
        return
    if not settings.resume:
        raise FileExistsError(f"{folder} already holds a run. Add --resume to continue it, or choose another --out")
    stored = load_json(folder / SETTINGS, kind="settings")
    if stored["command"] != command:
        raise ValueError(f"{folder} holds a run of `{stored['command']}`, which `{command}` cannot resume")
    changes = [
        *changed_settings(stored["settings"], asked["settings"], settings.may_differ),
        *changed_data(stored["data"], asked["data"]),
    ]
    if changes:
        raise ValueError(f"cannot resume {folder}, as it would no longer be the same run:\n  " + "\n  ".join(changes))


def refuse_other_outputs(folder: Path) -> None:
    """A run may share its folder with, say, a job's captured output, but with nothing that it might write over."""
    if at_risk := sorted(path.name for path in folder.iterdir() if path.suffix in OUTPUT_SUFFIXES):
        raise FileExistsError(
            f"{folder} holds files that a run could overwrite ({', '.join(at_risk[:5])}). Choose another --out"
        )


def changed_settings(before: Mapping[str, Any], now: Mapping[str, Any], may_differ: frozenset[str]) -> Iterator[str]:
    for name in sorted((before.keys() | now.keys()) - may_differ):
        old, new = before.get(name), now.get(name)
        if isinstance(old, dict) and isinstance(new, dict):
            yield from changed_settings(old, new, may_differ)
        elif old != new:
            yield f"{name} (--{name.replace('_', '-')}) was {old!r} and is now {new!r}"


def changed_data(before: Any, now: Any, name: str = "data") -> Iterator[str]:
    if isinstance(before, dict) and isinstance(now, dict):
        for part in sorted(before.keys() | now.keys()):
            yield from changed_data(before.get(part), now.get(part), f"{name} ({part})")
    elif before != now:
        yield f"the {name} changed: it was {before!r} and is now {now!r}"
