import functools
import importlib
import sys

import pytest

from automl_gym.runs import Run, RunSettings, fingerprint_code

FILES = {
    "edited": """
import torch
import edited_helper
from edited_other import offset

WEIGHTS = {"a": 1}
SCALE = 2
CALLS = []
count = 0

def double(x):
    return x * SCALE  # twice

class Base:
    limit = 7

    @staticmethod
    def shift(x):
        return x + offset()

class Plugin(Base):
    def __call__(self, x):
        global count
        count += 1
        CALLS.append(x)
        return torch.tensor(double(x) * WEIGHTS["a"] + edited_helper.BIAS)

def unrelated():
    return 11
""",
    "edited_helper": "BIAS = 3\n",
    "edited_other": "def offset():\n    return 5\n",
}


@pytest.fixture
def load(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def forget():
        for name in FILES:
            sys.modules.pop(name, None)

    def load(old="", new=""):
        forget()
        for name, text in FILES.items():
            (tmp_path / f"{name}.py").write_text(text.replace(old, new))
        importlib.invalidate_caches()
        return importlib.import_module("edited").Plugin()

    yield load
    forget()


@pytest.mark.parametrize(
    ("old", "new", "counts"),
    [
        ("x * SCALE", "x ** SCALE", True),
        ("SCALE = 2", "SCALE = 20", True),
        ('"a": 1', '"a": 10', True),
        ("limit = 7", "limit = 70", True),
        ("BIAS = 3", "BIAS = 30", True),
        ("return 5", "return 50", True),
        ("# twice", "# two times\n", False),
        ("return 11", "return 110", False),
    ],
)
def test_only_an_edit_that_the_plugin_reaches_counts(load, old, new, counts):
    before = fingerprint_code(load())
    assert (fingerprint_code(load(old, new)) != before) == counts


def test_running_a_plugin_does_not_change_it(load):
    before = fingerprint_code(plugin := load())
    plugin(1)
    assert fingerprint_code(plugin) == before


def test_lambdas_closures_and_partials_differ_by_their_values():
    def times(factor):
        return lambda x: x * factor

    plugins = [times(1), times(2), lambda x: x + 1, lambda x: x - 1, *(functools.partial(times, n) for n in (1, 2))]
    assert len(set(map(fingerprint_code, plugins))) == len(plugins)
    assert fingerprint_code(times(1)) == fingerprint_code(plugins[0])


def test_a_run_is_not_resumed_with_edited_code(tmp_path):
    settings = RunSettings(out=tmp_path, resume=True)
    with Run.open("job", settings, code={"reward": "typo"}):
        pass
    with Run.open("job", settings, code={"reward": "a"}) as run:
        run.save_checkpoint({}, at=1)
    with pytest.raises(ValueError, match="code of reward was edited"), Run.open("job", settings, code={"reward": "b"}):
        pass
