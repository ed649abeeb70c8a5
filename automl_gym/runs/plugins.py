"""Finding a user's own code by name."""

import copyreg
import functools
import importlib
import sys
from pathlib import Path
from types import ModuleType
from typing import Any

from .fingerprint import is_users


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


def send_by_value(plugin: Any) -> None:
    """Makes a user's plug-in travel inside the tasks that use it, as a cluster's workers lack its file.

    `plugin` is `module:name`, the object, or a tuple or a dict of such.
    """
    import cloudpickle

    if isinstance(plugin, dict | tuple):
        for part in plugin.values() if isinstance(plugin, dict) else plugin:
            send_by_value(part)
        return
    plugin = plugin.func if isinstance(plugin, functools.partial) else plugin
    name = plugin.rpartition(":")[0] if isinstance(plugin, str) else getattr(plugin, "__module__", "")
    if (module := sys.modules.get(name)) is None or not is_users(getattr(module, "__file__", None)):
        return
    cloudpickle.register_pickle_by_value(module)
    # Code that uses torch and any attribute named `ops` takes `torch.ops` along, which is no plain module.
    disguised = {id(part): path for path, part in list(sys.modules.items()) if path.startswith("torch.")}
    for kind in {type(sys.modules[path]) for path in disguised.values()} - {ModuleType}:
        if issubclass(kind, ModuleType):
            copyreg.pickle(kind, lambda part: (importlib.import_module, (disguised[id(part)],)))
