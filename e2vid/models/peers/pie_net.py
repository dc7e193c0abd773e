"""PIE-Net and PIE-Net-Lite, run through their own package, which holds the weights."""

import torch

from e2vid.models.peers.peer import Peer
from e2vid.models.peers.stateful import Stateless


class PieNet(Peer):
    def __init__(self, variant: str) -> None:
        try:
            import pie_net
        except ImportError as error:
            raise ImportError(f"{variant} needs: pip install --no-deps event-pienet") from error
        model = pie_net.load_model(pretrained=True, device="cpu", variant=variant)
        super().__init__(Stateless(model.to(memory_format=torch.channels_last)))
