"""Reads the presets' files of format version 1, in which each network was its library's own three linear layers."""

from collections.abc import Mapping
from typing import Any

from torch import Tensor, nn

_NAMES_IN_KEYS = {"critic": ("value_net", "critic"), "target": ("q_net_target", "model_old")}  # the rest is the actor
_PREFIX = "networks."


def current_weights(saved: dict[str, Tensor], networks: nn.ModuleDict) -> dict[str, Tensor]:
    """Of a policy file."""
    old = {key: tensor for key, tensor in saved.items() if key.startswith(_PREFIX)}
    if any(key.startswith(f"{_PREFIX}actor.") for key in old):
        return saved
    others = {key: tensor for key, tensor in saved.items() if key not in old}
    by_layer = dict(sorted(old.items(), key=lambda item: _place(item[0])))  # a file's keys have no order
    return others | {_PREFIX + key: tensor for key, tensor in _converted(by_layer, networks).items()}


def current_checkpoint(state: dict[str, Any], networks: nn.ModuleDict) -> dict[str, Any]:
    """Adam's moments move with their weights."""
    weights, optimizer = state["networks"], state["optimizer"]
    if any(key.startswith("actor.") for key in weights):
        return state
    keys, moments = list(weights), optimizer["state"]
    trained = {keys[index]: weights[keys[index]] for index in optimizer["param_groups"][0]["params"]}
    converted: dict[int, dict[str, Tensor]] = {}
    for moment in ("exp_avg", "exp_avg_sq") if moments else ():
        tensors = _converted({keys[index]: each[moment] for index, each in moments.items()}, networks)
        for index, tensor in enumerate(tensors.values()):
            converted.setdefault(index, {"step": moments[0]["step"].clone()})[moment] = tensor
    group = optimizer["param_groups"][0] | {"params": list(range(len(_converted(trained, networks))))}
    return state | {
        "networks": _converted(weights, networks),
        "optimizer": {"state": converted, "param_groups": [group]},
    }


def _converted(old: Mapping[str, Tensor], networks: nn.ModuleDict) -> dict[str, Tensor]:
    """`old` is in the layers' order. A first layer's columns for the image's features become a layer of their own."""
    new: dict[str, Tensor] = {}
    for name, network in networks.items():
        tensors, keys = [tensor for key, tensor in old.items() if _network_of(key) == name], list(network.state_dict())
        if tensors and "image.weight" in keys:
            patch, image = (half.contiguous() for half in tensors[0].chunk(2, 1))
            tensors = [patch, tensors[1], image, *tensors[2:]]
        if tensors:
            new |= {f"{name}.{key}": tensor for key, tensor in zip(keys, tensors, strict=True)}
    return new


def _network_of(key: str) -> str:
    return next((name for name, marks in _NAMES_IN_KEYS.items() if any(mark in key for mark in marks)), "actor")


def _place(key: str) -> tuple[bool, str, bool]:
    layer, _, kind = key.rpartition(".")
    return layer.endswith(("action_net", "value_net", "last.model.0")), layer, kind == "bias"
