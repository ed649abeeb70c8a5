"""Parses the command line, runs the command, and reports a user's mistake in one message."""

import argparse
import importlib
import os
import signal
import sys
from collections.abc import Sequence

from .commands import COMMANDS
from .parsing import parse_settings

PROGRAM = "automl-gym"
# What the package raises for bad input, a missing file or extra, a full disk, too large a job and a diverged loss.
MISTAKES = (ValueError, OSError, ModuleNotFoundError, MemoryError, FloatingPointError)


def main(arguments: Sequence[str] | None = None) -> int:
    """Runs one command and returns the exit code. AUTOML_GYM_TRACEBACK=1 shows where an error was raised."""
    arguments = sys.argv[1:] if arguments is None else list(arguments)
    name = command_parser().parse_args(arguments[:1] or ["--help"]).command
    try:
        command, program = importlib.import_module(f"{__package__}.{name}"), f"{PROGRAM} {name}"
        command.run(parse_settings(command.Settings, arguments[1:], program=program, description=COMMANDS[name]))
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    except MISTAKES as error:
        if os.environ.get("AUTOML_GYM_TRACEBACK"):
            raise
        print(f"{PROGRAM} {name}: error: {error}", file=sys.stderr)
        return 1
    return 0


def command_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog=PROGRAM,
        description="Reinforcement learning environments in which a real network trains.",
        epilog=f"`{PROGRAM} COMMAND --help` lists a command's options.",
    )
    choices = parser.add_subparsers(dest="command", required=True, title="commands", metavar="COMMAND")
    for name, summary in COMMANDS.items():
        choices.add_parser(name, help=summary)
    return parser
