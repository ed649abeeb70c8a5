"""A method is an agent with options of its own, under a label."""

import re
import shlex
from collections.abc import Mapping
from typing import Any, NamedTuple

from automl_gym.experiments.options import read_flags, refuse_unknown
from automl_gym.runs.settings import RunSettings, name_of

METHOD = re.compile(r"(?:(?P<label>(?:(?! --)[^=])+)=)?(?P<words>.*)", re.DOTALL)


class Method(NamedTuple):
    label: str
    options: dict[str, Any]  # `agent` among them


def read_methods(methods: Any, kind: type[RunSettings]) -> list[Method]:
    """From a list, or a dict by label. Each may have any options of `kind`."""
    if isinstance(methods, Mapping):
        return [Method(str(label), read_method(method, kind).options) for label, method in methods.items()]
    by_label: dict[str, Method] = {}
    for method in (read_method(each, kind) for each in methods):
        if by_label.setdefault(method.label, method) != method:
            raise ValueError(f"two different methods have the label {method.label!r}")
    return list(by_label.values())


def read_method(method: Any, kind: type[RunSettings]) -> Method:
    """From `[LABEL=]AGENT [FLAGS]`, an agent's class, or a dict of options with an `agent` and perhaps a `label`."""
    if isinstance(method, str):
        parts = METHOD.match(method)
        assert parts is not None
        agent, *flags = shlex.split(parts["words"]) or [""]
        options = read_flags(kind, flags, f"method {method!r}") if flags else {}
        return Method((parts["label"] or method).strip(), {"agent": agent} | options)
    options = dict(method) if isinstance(method, Mapping) else {"agent": method}
    if "agent" not in options:
        raise ValueError(f"a method that is a dict must have an agent, got {method!r}")
    label = options.pop("label", name_of(options["agent"]))
    refuse_unknown(options, kind())
    return Method(str(label), options)
