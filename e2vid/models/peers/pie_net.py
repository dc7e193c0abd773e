"""PIE-Net and PIE-Net-Lite, run through their own package, which holds the weights."""

from itertools import chain

import torch
from torch import Tensor, nn

from e2vid.models.peers.peer import Peer


class PieNet(Peer):
    def __init__(self, variant: str) -> None:
        try:
            import pie_net
        except ImportError as error:
            raise ImportError(f"{variant} needs: pip install --no-deps event-pienet") from error
        model = pie_net.load_model(pretrained=True, device="cpu", variant=variant)
        super().__init__(_Stateless(model.to(memory_format=torch.channels_last)))


class _Stateless(nn.Module):
    """The package's network keeps its state in attributes. This lends it one for each call."""

    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, voxels: Tensor, *memory: Tensor) -> tuple[Tensor, ...]:
        attributes = vars(self.model)
        if memory:
            picture, variance, *cells = memory
            pairs = list(zip(cells[::2], cells[1::2], strict=True))
            attributes.update(f0=picture, prev_var=variance, p_states=pairs)
        try:
            output = self.model(voxels)
            return output["image"], output["image"], output["var"], *chain(*attributes["p_states"])
        finally:
            attributes.update(f0=None, prev_var=None, p_states=None)
