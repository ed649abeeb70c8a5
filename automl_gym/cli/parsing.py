"""From words to settings. The fields of a nested dataclass are options like any other, with no prefix."""

from collections.abc import Sequence
from typing import Any

import tyro

from automl_gym.experiments.options import make_settings, read_flags
from automl_gym.runs.settings import RunSettings


def parse_settings(kind: Any, words: Sequence[str], *, program: str, description: str) -> Any:
    if issubclass(kind, RunSettings) and not {"-h", "--help"} & set(words):
        return make_settings(kind, read_flags(kind, words, program))
    config = (tyro.conf.OmitArgPrefixes, tyro.conf.FlagCreatePairsOff)
    return tyro.cli(kind, args=words, prog=program, description=description, config=config)
