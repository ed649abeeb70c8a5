"""From a command's options, as flat keywords, to its nested and frozen settings."""

import dataclasses
import difflib
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, get_args, get_origin, get_type_hints

import tyro

from automl_gym.runs.admission import stored_options
from automl_gym.runs.folder import SETTINGS
from automl_gym.runs.settings import OBJECT, RunSettings, options_of, storable


def make_settings[Settings: RunSettings](kind: type[Settings], options: Mapping[str, Any]) -> Settings:
    """An option that is not given comes from a preset, else from the run that is resumed, else from its default."""
    defaults = kind()
    refuse_unknown(options, defaults)
    given = dict(options)
    resumed: dict[str, Any] = {}
    if given.get("resume") and given.get("out") is not None and (Path(given["out"]) / SETTINGS).is_file():
        given, resumed = resuming(kind, given)
    chosen = resumed | with_presets(kind, given)
    refuse_unknown(implied := kind.implied_by(chosen), defaults)
    return with_game(defaults, implied, chosen)


def read_flags(kind: type[RunSettings], words: Sequence[str], program: str) -> dict[str, Any]:
    """The options that these words of a command line give. A switch such as --pretrained has a --no-pretrained."""
    parsed = options_of(tyro.cli(kind, args=words, prog=program, config=(tyro.conf.OmitArgPrefixes,)))
    flags = {word[2:].partition("=")[0].replace("-", "_") for word in words if word.startswith("--")}
    return {name: value for name, value in parsed.items() if flags & {name, f"no_{name}"}}


def resuming(kind: type[RunSettings], given: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """(The options that still count as given, those of the stored run.)

    An option that repeats the stored one means what it meant then, even where "auto" or a preset has since changed.
    """
    wrote, today = stored_options(Path(given["out"]), kind)
    restorable = options_of(kind()).keys() - (kind.may_differ - {"preset"})
    # An object was stored by name alone. If it is not given again, the run is refused as a different one.
    kept = {name: value for name, value in today.items() if name in restorable and OBJECT not in repr(value)}
    repeated = {
        name
        for name in kept.keys() & wrote.keys() & given.keys()
        if wrote[name] in (storable(given[name]), [storable(given[name])])
    }
    return {name: value for name, value in given.items() if name not in repeated}, kept


def with_presets(kind: type[RunSettings], options: Mapping[str, Any]) -> dict[str, Any]:
    """The options of each preset that `options` names, in order, and then `options` themselves."""
    names = options.get("preset") or ()
    combined: dict[str, Any] = {}
    for name in [names] if isinstance(names, str) else names:
        if name not in kind.presets:
            raise ValueError(f"preset must be one of {', '.join(kind.presets)}, got {name!r}")
        combined |= kind.presets[name]
    return combined | dict(options)


def with_options(settings: Any, options: Mapping[str, Any]) -> Any:
    """A copy of `settings` with these options changed, in whichever group they are."""
    hints, changes = get_type_hints(type(settings)), {}
    for field in dataclasses.fields(settings):
        if dataclasses.is_dataclass(field.default_factory):
            changes[field.name] = with_options(getattr(settings, field.name), options)
        elif field.name in options:
            changes[field.name] = as_declared(options[field.name], hints[field.name])
    return dataclasses.replace(settings, **changes)


def with_game(settings: Any, game: Mapping[str, Any], chosen: Mapping[str, Any]) -> Any:
    """With the options of an agent's `game` where none are `chosen`. A clash of the two is explained."""
    try:
        return with_options(settings, {**game, **chosen})
    except ValueError as error:
        with_options(settings, chosen)  # raises if the mistake is in these alone
        asked = ", ".join(f"{name}={value!r}" for name, value in game.items() if name not in chosen)
        raise ValueError(f"{error}. The agent asks for {asked}: choose another, such as mappo") from error


def as_declared(value: Any, hint: Any) -> Any:
    """Lets a list or a single value stand for a tuple, and text and paths for each other."""
    kinds = {get_origin(hint), hint, *(get_origin(part) or part for part in get_args(hint))}
    if isinstance(value, list | range) and tuple in kinds:
        return tuple(value)
    if get_origin(hint) is tuple and not isinstance(value, tuple | Mapping | None):
        return (value,)
    if isinstance(value, str | os.PathLike) and (str in kinds) != (Path in kinds):
        return Path(value) if Path in kinds else os.fspath(value)
    return value


def refuse_unknown(options: Mapping[str, Any], settings: Any) -> None:
    known = options_of(settings)
    for name in options:
        if name not in known:
            close = difflib.get_close_matches(name, known, n=1)
            advice = f"Did you mean {close[0]}?" if close else f"The options are {', '.join(known)}"
            raise TypeError(f"unknown option {name!r}. {advice}")
