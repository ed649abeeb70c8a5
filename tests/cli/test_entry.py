import subprocess
import sys
from dataclasses import dataclass, field
from types import SimpleNamespace

import pytest

from automl_gym.cli import main
from automl_gym.cli.commands import COMMANDS
from automl_gym.runs import RunSettings, read_run

HELP_FOR_EVERY_COMMAND = """
import contextlib, sys
from automl_gym.cli import main
from automl_gym.cli.commands import COMMANDS
for command in [[], *([name] for name in COMMANDS)]:
    with contextlib.suppress(SystemExit):
        main([*command, "--help"])
sys.exit(" ".join({"torch", "scipy", "matplotlib", "numba", "sklearn", "pymoo"} & set(sys.modules)) or 0)
"""


@dataclass(frozen=True)
class Recipe:
    batch_size: int = 8


@dataclass(frozen=True, kw_only=True)
class Settings(RunSettings):
    recipe: Recipe = field(default_factory=Recipe)


@pytest.fixture
def command(monkeypatch):
    """Installs a function as the command `job`."""

    def install(runner):
        monkeypatch.setitem(COMMANDS, "job", "A job.")
        monkeypatch.setitem(sys.modules, "automl_gym.cli.job", SimpleNamespace(Settings=Settings, run=runner))

    return install


def test_options_are_flat(command):
    seen = []
    command(seen.append)
    assert main(["job", "--batch-size", "4", "--seed", "2"]) == 0
    assert seen == [Settings(seed=2, recipe=Recipe(4))]


@pytest.mark.parametrize("arguments", [["jbo"], ["job", "--bach-size", "4"], ["job", "--seed", "-1"]])
def test_unknown_words_and_wrong_values_are_refused(command, arguments):
    command(pytest.fail)
    with pytest.raises(SystemExit, match=r"[12]"):  # as tyro does, or does not, catch a wrong value itself
        sys.exit(main(arguments))


def test_a_mistake_is_one_message(command, capsys, monkeypatch, tmp_path):
    command(lambda settings: read_run(tmp_path))
    monkeypatch.delenv("AUTOML_GYM_TRACEBACK", raising=False)
    assert main(["job"]) == 1
    assert capsys.readouterr().err == f"automl-gym job: error: {tmp_path} holds no run: it has no settings.json\n"
    monkeypatch.setenv("AUTOML_GYM_TRACEBACK", "1")
    with pytest.raises(FileNotFoundError):
        main(["job"])


def test_a_fault_keeps_its_traceback(command):
    command(lambda settings: settings.missing)
    with pytest.raises(AttributeError):
        main(["job"])


def test_help_imports_nothing_heavy():
    shown = subprocess.run([sys.executable, "-c", HELP_FOR_EVERY_COMMAND], capture_output=True, text=True, timeout=600)
    assert shown.returncode == 0, shown.stderr
    assert all(f"automl-gym {name}" in shown.stdout for name in COMMANDS)
