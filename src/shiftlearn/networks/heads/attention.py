"""Heads that give each pixel a view of the whole image."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from shiftlearn.networks.heads.blocks import Pooled, conv, like
from shiftlearn.networks.heads.dilated import Plain
from shiftlearn.networks.network import resize


class Beside(nn.ModuleList):
    """The input, concatenated with each module's output."""

    def forward(self, x: Tensor) -> Tensor:
        return torch.cat([x, *(module(x) for module in self)], 1)


class PointwiseAttention(nn.Module):
    """Each cell predicts a weight per relative position, by which it collects or distributes."""

    offsets: Tensor

    def __init__(self, width: int, grid: int, collect: bool) -> None:
        super().__init__()
        self.grid, self.collect, span = grid, collect, 2 * grid - 1
        self.narrow, self.out = conv(width, width, 1), conv(width, width, 1)
        self.weights = nn.Sequential(conv(width, width, 1), nn.Conv2d(width, span**2, 1))
        place = (span * torch.arange(grid)[:, None] + torch.arange(grid)).flatten()
        self.register_buffer("offsets", place[:, None] - place + span**2 // 2, persistent=False)

    def forward(self, x: Tensor) -> Tensor:
        cells = resize(self.narrow(x), (self.grid, self.grid))
        # [j, i] is what cell i predicts for cell j.
        weights = self.weights(cells).flatten(2).gather(1, self.offsets.expand(len(x), -1, -1))
        weights = (weights if self.collect else weights.mT).softmax(1)
        return like(self.out((cells.flatten(2) @ weights).view(cells.shape)), x)


class PSANet(Plain):
    """Point-wise spatial attention in both directions (Zhao et al. 2018).

    Departure: attention runs on `grid` x `grid` cells, so that images may have any size.
    """

    def __init__(self, widths: list[int], classes: int, width: int = 64, grid: int = 12) -> None:
        super().__init__()
        both = Beside(PointwiseAttention(width, grid, collect) for collect in (True, False))
        self.layers = nn.Sequential(conv(widths[-1], width, 1), both, conv(3 * width, width))
        self.scores = nn.Conv2d(width, classes, 1)


class AdaptiveContext(nn.Module):
    """A sum over side x side pooled cells, weighted by each pixel and the global feature."""

    def __init__(self, width: int, side: int) -> None:
        super().__init__()
        self.narrow, self.cells = conv(width, width, 1), Pooled(width, width, side)
        self.whole, self.affinity = Pooled(width, width), nn.Conv2d(width, side**2, 1)

    def forward(self, x: Tensor) -> Tensor:
        own = self.narrow(x)
        weights = self.affinity(own + self.whole(own)).sigmoid().flatten(2)
        return own + (self.cells(x).flatten(2) @ weights).view(own.shape)


class APCNet(Plain):
    """Adaptive context modules over 1, 2, 3 and 6 cells a side (He et al. 2019)."""

    def __init__(self, widths: list[int], classes: int, width: int = 64) -> None:
        super().__init__()
        contexts = Beside(AdaptiveContext(width, side) for side in (1, 2, 3, 6))
        self.layers = nn.Sequential(conv(widths[-1], width, 1), contexts, conv(5 * width, width))
        self.scores = nn.Conv2d(width, classes, 1)


class SelfAttention(nn.Module):
    """x + a softmax(Q K^T) V, over the positions or else, without projections, the channels."""

    def __init__(self, width: int, positions: bool) -> None:
        super().__init__()
        self.a, self.sizes = nn.Parameter(torch.zeros(())), [max(1, width // 8)] * 2 + [width]
        self.project = nn.Conv2d(width, sum(self.sizes), 1) if positions else None

    def forward(self, x: Tensor) -> Tensor:
        if self.project:
            q, k, v = self.project(x).flatten(2).mT.split(self.sizes, 2)
            attended = F.scaled_dot_product_attention(q, k, v, scale=1).mT
        else:
            rows = x.flatten(2)
            attended = F.scaled_dot_product_attention(rows, rows, rows, scale=1)
        return x + self.a * attended.reshape(x.shape)


class DANet(Plain):
    """The sum of a branch of position attention and one of channel attention (Fu et al. 2019)."""

    def __init__(self, widths: list[int], classes: int, width: int = 64) -> None:
        super().__init__()
        self.position, self.channel = (
            nn.Sequential(conv(widths[-1], width), SelfAttention(width, over), conv(width, width))
            for over in (True, False)
        )
        self.scores = nn.Conv2d(width, classes, 1)

    def forward(self, maps: list[Tensor]) -> Tensor:
        return self.scores(self.position(maps[-1]) + self.channel(maps[-1]))


class Sweep(nn.Module):
    """A bidirectional GRU down each column. It transposes, so that the next one takes the rows."""

    def __init__(self, inputs: int, width: int) -> None:
        super().__init__()
        self.gru = nn.GRU(inputs, width // 2, bidirectional=True)

    def forward(self, x: Tensor) -> Tensor:
        count, _, _, columns = x.shape
        swept = self.gru(x.permute(2, 0, 3, 1).flatten(1, 2))[0]
        return swept.unflatten(1, (count, columns)).permute(1, 3, 2, 0)


class ReSeg(Plain):
    """Two ReNet layers of GRU sweeps, then a transposed convolution (Visin et al. 2016).

    Departure: it takes the whole dilated encoder, not its first layers, and patches of one cell.
    """

    def __init__(self, widths: list[int], classes: int, width: int = 64) -> None:
        super().__init__()
        sweeps = (Sweep(width, width) for _ in range(4))
        up = nn.ConvTranspose2d(width, width, 2, 2)
        self.layers = nn.Sequential(conv(widths[-1], width, 1), *sweeps, up, nn.ReLU())
        self.scores = nn.Conv2d(width, classes, 1)
