"""The network that an architecture describes, in either space."""

from automl_gym.sr.cells import PlainCell
from automl_gym.sr.convolutions import Blueprint
from automl_gym.sr.paper_network import PaperNetwork
from automl_gym.sr.plain_network import PlainNetwork

Network = PaperNetwork | PlainNetwork


def assemble(
    architecture: Blueprint, *, scale: int, residual: bool, collapsible: bool = False, colour: bool = False
) -> Network:
    """Its modules, with no weights drawn. A plain one may be in its `collapsible` training form, and see `colour`."""
    if isinstance(architecture.cells[0], PlainCell):
        return PlainNetwork(architecture, scale=scale, collapsible=collapsible, colour=colour)
    if colour:
        raise ValueError("the paper's networks see luma alone: read their photos without colour")
    return PaperNetwork(architecture, scale=scale, residual=residual)
