"""From words to settings. The fields of a nested dataclass are options like any other, with no prefix."""

import argparse
import shlex
from collections.abc import Sequence
from typing import Any, TypeVar

import tyro

Settings = TypeVar("Settings")


def parse_settings(kind: Any, words: Sequence[str], *, program: str, description: str) -> Any:
    """Where `kind` has `presets`, those that `--preset` names are applied first, in their order."""
    if names := presets_named(words, program) if hasattr(kind, "presets") else []:
        settings = kind()
        for name in names:
            if name not in kind.presets:
                raise ValueError(f"preset must be one of {', '.join(kind.presets)}, got {name!r}")
            settings = overridden(settings, shlex.split(kind.presets[name]), program)
        return overridden(settings, words, program)
    config = (tyro.conf.OmitArgPrefixes, tyro.conf.FlagCreatePairsOff)
    return tyro.cli(kind, args=words, prog=program, description=description, config=config)


def overridden(settings: Settings, words: Sequence[str], program: str) -> Settings:
    """A copy with these options changed. A switch that is on, such as --pretrained, is undone by --no-pretrained."""
    return tyro.cli(type(settings), args=words, default=settings, prog=program, config=(tyro.conf.OmitArgPrefixes,))


def presets_named(words: Sequence[str], program: str) -> list[str]:
    parser = argparse.ArgumentParser(program, add_help=False, allow_abbrev=False)
    parser.add_argument("--preset", nargs="*", action="extend", default=[])
    return parser.parse_known_args(words)[0].preset
