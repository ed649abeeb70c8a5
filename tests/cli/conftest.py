import sys

import pytest

from tests.cli.classifiers import MARKUP, OWN_CODE, write_pictures


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    """The options for a classifier's training of four steps an epoch."""
    return write_pictures(tmp_path_factory.mktemp("pictures") / MARKUP)


@pytest.fixture
def own_code(tmp_path, monkeypatch):
    """Works in a folder that holds the module `mine`."""
    (tmp_path / "mine.py").write_text(OWN_CODE)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    yield
    sys.modules.pop("mine", None)


@pytest.fixture
def one_thread(monkeypatch):
    """Gives commands in other processes the thread count of this one, and so its sums."""
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
