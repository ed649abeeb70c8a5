"""The table of commands. It names their code and imports none of it, which keeps `--help` quick."""

from typing import NamedTuple


class Command(NamedTuple):
    """`settings` and `runner` are "module:name", with the module given from inside `automl_gym`."""

    summary: str
    settings: str  # a frozen dataclass whose fields are the options, in a module that imports nothing heavy
    runner: str  # a function of those settings


COMMANDS: dict[str, Command] = {
    # "name": Command("What it does.", "cli.name_settings:NameSettings", "cli.name:run"),
}
