"""FireNet (Scheerlinck et al. 2020). FireNet+ (Stoffregen et al. 2020) has the same layers."""

from torch import Tensor, nn

from e2vid.models.peers.layers import ConvGru, Residual, same_convolution


class FireNet(nn.Module):
    def __init__(self, bins: int = 5, channels: int = 16) -> None:
        super().__init__()
        self.head = same_convolution(bins, channels)
        self.G1, self.R1 = ConvGru(channels), Residual(channels)
        self.G2, self.R2 = ConvGru(channels), Residual(channels)
        self.pred = nn.Conv2d(channels, 1, 1)

    def forward(
        self, voxels: Tensor, h1: Tensor | None = None, h2: Tensor | None = None
    ) -> tuple[Tensor, Tensor, Tensor]:
        """(B, bins, H, W) and two states (B, channels, H, W), to (B, 1, H, W) and new states."""
        first = self.G1(self.head(voxels).relu(), h1)
        second = self.G2(self.R1(first), h2)
        return self.pred(self.R2(second)), first, second
