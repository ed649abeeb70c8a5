"""The network that an architecture describes, in either space."""

from automl_gym.sr.cells import PlainCell
from automl_gym.sr.convolutions import Blueprint
from automl_gym.sr.paper_network import PaperNetwork
from automl_gym.sr.plain_network import PlainNetwork

Network = PaperNetwork | PlainNetwork


def assemble(architecture: Blueprint, *, scale: int, residual: bool, collapsible: bool = False) -> Network:
    """Its modules, with no weights drawn. `collapsible` asks for a plain network's training form."""
    if isinstance(architecture.cells[0], PlainCell):
        return PlainNetwork(architecture, scale=scale, collapsible=collapsible)
    return PaperNetwork(architecture, scale=scale, residual=residual)
