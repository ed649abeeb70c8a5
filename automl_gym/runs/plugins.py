"""Finding a user's own code by name."""

import copyreg
import importlib
import sys
from pathlib import Path
from types import ModuleType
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


def send_by_value(name: str) -> None:
    """Makes the plug-in `module:name` travel inside the tasks that use it, as a cluster's workers lack its file."""
    import cloudpickle

    if (module := sys.modules.get(name.partition(":")[0])) is None:
        return
    cloudpickle.register_pickle_by_value(module)
    # Code that uses torch and any attribute named `ops` takes `torch.ops` along, which is no plain module.
    disguised = {id(part): path for path, part in list(sys.modules.items()) if path.startswith("torch.")}
    for kind in {type(sys.modules[path]) for path in disguised.values()} - {ModuleType}:
        if issubclass(kind, ModuleType):
            copyreg.pickle(kind, lambda part: (importlib.import_module, (disguised[id(part)],)))
