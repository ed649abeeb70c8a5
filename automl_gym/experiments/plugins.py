"""A user's own agents, networks, rewards, observations and operations: as objects, or named as module:name."""

import copy
import inspect
from annotationlib import Format
from collections.abc import Mapping
from typing import Any

from automl_gym.baselines.patch.table import find_agent
from automl_gym.runs.plugins import load_plugin


def agent_class(agent: Any) -> Any:
    """What builds the agent, as `agent_class(agent)(env, seed=seed)`."""
    if not (isinstance(agent, str) or callable(agent)):
        raise TypeError(f"agent must be a name or a class, as each training builds its own; got {agent!r}")
    return find_agent(agent) if isinstance(agent, str) else agent


def unwrapped(agent: Any) -> Any:
    """The class behind a `functools.partial`."""
    return getattr(agent, "func", agent)


def game_of(agent: Any) -> dict[str, Any]:
    """The env's options that an agent's class asks for, where the user has not chosen."""
    return dict(getattr(unwrapped(agent), "game", {}))


def look_up(value: Any) -> Any:
    """With each module:name replaced by what it names. An object is copied, as a training changes it."""
    if isinstance(value, str):
        return copy.deepcopy(load_plugin(value)) if ":" in value else value
    if isinstance(value, Mapping):
        return {name: look_up(part) for name, part in value.items()}
    return tuple(map(look_up, value)) if isinstance(value, tuple | list) else value


def own_network(make: Any, *, classes: int, channels: int, image_size: tuple[int, int]) -> Any:
    """A module as it is. A function or a class is called with those of these keywords that it names.

    The count of classes also goes to `num_classes`, or to a first argument of any other name that has no default.
    """
    from torch import nn

    if isinstance(make, nn.Module):
        return make
    offered = {"classes": classes, "num_classes": classes, "channels": channels, "image_size": image_size}
    signature = inspect.signature(make, annotation_format=Format.STRING)
    keywords = {name: value for name, value in offered.items() if name in signature.parameters}
    for name, first in list(signature.parameters.items())[:1]:
        needed = first.default is first.empty and first.kind is first.POSITIONAL_OR_KEYWORD
        if needed and not any("classes" in each for each in keywords):
            keywords.setdefault(name, classes)
    try:
        signature.bind(**keywords)
    except TypeError as error:
        raise ValueError(f"model may ask for classes, channels and image_size, but it is {error}") from error
    if not isinstance(network := make(**keywords), nn.Module):
        raise ValueError(f"model must give a torch.nn.Module, but gave a {type(network).__name__}")
    return network
