import os
from pathlib import Path

import pytest
import torch
from hypothesis import settings

pytest_plugins = ["tests.processes"]

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")
torch.set_num_threads(1)  # test processes run side by side


def pytest_runtest_setup(item):
    if item.get_closest_marker("cuda") and not torch.cuda.is_available():
        pytest.skip("needs an NVIDIA GPU")


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=pytest.mark.cuda)])
def device(request):
    return request.param


@pytest.fixture(scope="session")
def real_data():
    """Finds a data set in the folder that AUTOML_GYM_DATA names, or skips the test."""

    def find(name):
        root = os.environ.get("AUTOML_GYM_DATA")
        if root is None or not (Path(root) / name).exists():
            pytest.skip(f"needs {name}/ in the folder that AUTOML_GYM_DATA names")
        return Path(root) / name

    return find
