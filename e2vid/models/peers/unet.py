"""The recurrent U-Net of E2VID (Rebecq et al. 2019) and E2VID+ (Stoffregen et al. 2020)."""

from torch import Tensor, nn
from torch.nn import functional

from e2vid.models.peers.layers import ConvLstm, Residual, optional_norm, same_convolution


class RecurrentUNet(nn.Module):
    """Attribute names are those of the published checkpoints.

    Args:
        outputs: the picture is the first; E2VID+ may also predict flow.
        transposed: decode by transposed convolutions, not by bilinear upsampling.
    """

    def __init__(
        self,
        bins: int = 5,
        channels: int = 32,
        size: int = 5,
        levels: int = 3,
        residuals: int = 2,
        outputs: int = 1,
        batch_norm: bool = False,
        transposed: bool = False,
        sigmoid: bool = False,
    ) -> None:
        super().__init__()
        widths = [channels * 2**level for level in range(levels)]
        self.head = _Convolution(bins, channels, size, batch_norm=False)
        self.encoders = nn.ModuleList(_Encoder(width, size, batch_norm) for width in widths)
        self.resblocks = nn.Sequential(
            *(Residual(2 * widths[-1], batch_norm) for _ in range(residuals))
        )
        decoder = _TransposedDecoder if transposed else _BilinearDecoder
        self.decoders = nn.ModuleList(
            decoder(2 * width, width, size, batch_norm) for width in reversed(widths)
        )
        self.pred = _Convolution(channels, outputs, 1, batch_norm)
        self.sigmoid = sigmoid

    def forward(self, voxels: Tensor, *memory: Tensor) -> tuple[Tensor, ...]:
        """(B, bins, H, W) and each level's hidden and cell state, to (B, 1, H, W) and new ones."""
        x = head = self.head(voxels).relu()
        updated: list[Tensor] = []
        for level, encoder in enumerate(self.encoders):
            x, cell = encoder(x, *memory[2 * level : 2 * level + 2])
            updated += x, cell
        x = self.resblocks(x)
        for decoder, skipped in zip(self.decoders, reversed(updated[::2]), strict=True):
            x = decoder(x + skipped).relu()
        picture = self.pred(x + head)[:, :1]
        return picture.sigmoid() if self.sigmoid else picture, *updated


class _Convolution(nn.Module):
    def __init__(
        self, inputs: int, outputs: int, size: int, batch_norm: bool, stride: int = 1
    ) -> None:
        super().__init__()
        self.conv2d = same_convolution(inputs, outputs, size, stride, bias=not batch_norm)
        self.norm_layer = optional_norm(outputs, batch_norm)

    def forward(self, x: Tensor) -> Tensor:
        return self.norm_layer(self.conv2d(x))


class _Encoder(nn.Module):
    def __init__(self, inputs: int, size: int, batch_norm: bool) -> None:
        super().__init__()
        self.conv = _Convolution(inputs, 2 * inputs, size, batch_norm, stride=2)
        self.recurrent_block = ConvLstm(2 * inputs)

    def forward(self, x: Tensor, *memory: Tensor) -> tuple[Tensor, Tensor]:
        return self.recurrent_block(self.conv(x).relu(), *memory)


class _BilinearDecoder(_Convolution):
    def forward(self, x: Tensor) -> Tensor:
        return super().forward(functional.interpolate(x, scale_factor=2, mode="bilinear"))


class _TransposedDecoder(nn.Module):
    def __init__(self, inputs: int, outputs: int, size: int, batch_norm: bool) -> None:
        super().__init__()
        self.transposed_conv2d = nn.ConvTranspose2d(
            inputs, outputs, size, 2, size // 2, output_padding=1, bias=not batch_norm
        )
        self.norm_layer = optional_norm(outputs, batch_norm)

    def forward(self, x: Tensor) -> Tensor:
        return self.norm_layer(self.transposed_conv2d(x))
