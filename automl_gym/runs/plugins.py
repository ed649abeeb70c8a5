"""Finding a user's own code by name."""

import importlib
import sys
from pathlib import Path
from typing import Any


def load_plugin(name: str) -> Any:
    """The function or class that `module:name` stands for. The module may be in the working folder."""
    module_name, _, attribute = name.partition(":")
    if not all(part.isidentifier() for part in (*module_name.split("."), attribute)):
        raise ValueError(f"{name!r} should be module:name, such as my_module:my_function for the file my_module.py")
    if (here := str(Path.cwd())) not in sys.path:
        sys.path.append(here)  # last, so that the user's other files cannot stand in for installed packages
    module = importlib.import_module(module_name)
    if not callable(found := getattr(module, attribute, None)):
        raise ValueError(f"{module_name} has no function or class {attribute}")
    return found
