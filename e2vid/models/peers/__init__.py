"""Other people's methods and two trivial baselines, behind the same interface as ours."""

from collections.abc import Callable
from functools import partial

from e2vid.models.network import Network
from e2vid.models.peers.baselines import Grey, LeakyIntegrator
from e2vid.models.peers.checkpoints import from_checkpoint
from e2vid.models.peers.firenet import FireNet
from e2vid.models.peers.peer import Peer
from e2vid.models.peers.pie_net import PieNet

NAMED: dict[str, Callable[[], Network]] = {
    "grey": Grey,
    "integrator": LeakyIntegrator,
    "pie-net": partial(PieNet, "pie-net"),
    "pie-net-lite": partial(PieNet, "pie-net-lite"),
}

__all__ = ["NAMED", "FireNet", "Peer", "from_checkpoint"]
