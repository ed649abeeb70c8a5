"""`make installed`: the package as users get it. It builds and runs for minutes, so `make test` leaves it out."""

import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest

CHECKOUT = Path(__file__).parent.parent
OWN_AGENT = """
from automl_gym.agents.patch import A2C

class Mine(A2C):
    pass
"""


def pip(*words):
    subprocess.run([sys.executable, "-m", "pip", *map(str, words), "--quiet", "--no-deps"], check=True)


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Installs into a new environment that borrows this one's other packages, and works in a user's own project."""
    project, home = tmp_path / "project", tmp_path / "venv"
    for name in ("envs", "agents", "baselines"):
        (project / name).mkdir(parents=True)
        (project / name / "__init__.py").touch()
    (project / "agents/mine.py").write_text(OWN_AGENT)
    monkeypatch.chdir(project)
    monkeypatch.delenv("PYTHONPATH", raising=False)
    venv.create(home, symlinks=True)

    def install(source):
        pip("--python", home / "bin/python", "install", source)
        # A folder named in a .pth file has its own .pth files ignored, so an editable checkout stays out of reach.
        (next(home.glob("lib/*/site-packages")) / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
        where = subprocess.check_output([home / "bin/python", "-c", "import automl_gym; print(automl_gym.__file__)"])
        assert Path(where.decode()).is_relative_to(home)
        return lambda words: subprocess.run([home / "bin/automl-gym", *words.split()], check=True)

    return install


def test_the_demo_runs_from_a_wheel(install, tmp_path):
    pip("wheel", CHECKOUT, "--wheel-dir", tmp_path)
    automl_gym = install(next(tmp_path.glob("*.whl")))
    automl_gym("demo")
    assert len(list(Path().glob("runs/demo-*/*/report.html"))) == 2


def test_both_jobs_and_a_users_agent_run_from_git(install):
    automl_gym = install(f"git+{CHECKOUT.as_uri()}")
    automl_gym("augment --epochs 1 --agent agents.mine:Mine --out augment")
    automl_gym("search --budget 2 --steps 5 --workers 1 --max-mult-adds 5.5G --out search")
    assert len(list(Path().glob("*/report.html"))) == 2
