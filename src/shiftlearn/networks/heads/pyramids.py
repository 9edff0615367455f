"""Heads that pass features down a pyramid of maps, and fuse its levels."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from shiftlearn.networks.heads.blocks import Branches, Head, Pooled, SubPixel, conv, like

REACH = 5
"""The side of the neighbourhood that CARAFE reassembles."""


class Pyramid(Head):
    """Lateral projections, `context` on the coarsest, a top-down path and a fusion."""

    def __init__(self, widths: list[int], classes: int, width: int, context: nn.Module) -> None:
        super().__init__()
        self.lateral = nn.ModuleList([*(conv(w, width, 1) for w in widths[:-1]), context])
        self.last, self.scores = conv(width, width), nn.Conv2d(width, classes, 1)

    def descend(self, level: int, coarse: Tensor, fine: Tensor) -> Tensor:
        return fine + like(coarse, fine)

    def fuse(self, levels: list[Tensor]) -> Tensor:
        return torch.stack([like(x, levels[0]) for x in levels]).sum(0)

    def forward(self, maps: list[Tensor]) -> Tensor:
        levels = [lateral(x) for lateral, x in zip(self.lateral, maps, strict=True)]
        for level in reversed(range(len(levels) - 1)):
            levels[level] = self.descend(level, levels[level + 1], levels[level])
        return self.scores(self.last(self.fuse(levels)))


class Reassembly(nn.Module):
    """Doubles or halves a map. Each output is a predicted weighting of 5 x 5 inputs."""

    def __init__(self, width: int, up: bool, compressed: int = 16) -> None:
        super().__init__()
        self.up = up
        kernels = (
            SubPixel(compressed, REACH**2, 2) if up else nn.Conv2d(compressed, REACH**2, 3, 2, 1)
        )
        self.kernels = nn.Sequential(nn.Conv2d(width, compressed, 1), kernels)

    def forward(self, x: Tensor) -> Tensor:
        scale, kernels = 1 + self.up, self.kernels(x).softmax(1)
        kernels = F.pixel_unshuffle(kernels, scale)
        windows = F.unfold(x, REACH, padding=REACH // 2, stride=1 if self.up else 2)
        pairs = (
            t.flatten(2).unflatten(1, s) for t, s in ((windows, (-1, 25)), (kernels, (25, -1)))
        )
        mixed = torch.einsum("nckp,nkop->ncop", *pairs)
        return F.pixel_shuffle(mixed.flatten(1, 2).unflatten(2, kernels.shape[2:]), scale)


class CARAFE(Pyramid):
    """Pyramid pooling and an FPN that upsamples by content-aware reassembly (Wang et al. 2019).

    Departure: the pooled cells and the last fusion are upsampled bilinearly.
    """

    def __init__(self, widths: list[int], classes: int, width: int = 32) -> None:
        pooled = (Pooled(widths[-1], width, side) for side in (1, 2, 3, 6))
        super().__init__(
            widths, classes, width, Branches(width, conv(widths[-1], width, 1), *pooled)
        )
        self.up = nn.ModuleList(Reassembly(width, up=True) for _ in widths[1:])

    def descend(self, level: int, coarse: Tensor, fine: Tensor) -> Tensor:
        return fine + like(self.up[level](coarse), fine)


class CARAFEPlusPlus(CARAFE):
    """After Wang et al. 2021: reassembly also downsamples.

    It does so on a path back up the pyramid. The paper puts it in the encoder, which would then
    need pretraining anew.
    """

    def __init__(self, widths: list[int], classes: int, width: int = 32) -> None:
        super().__init__(widths, classes, width)
        self.down = nn.ModuleList(Reassembly(width, up=False) for _ in widths[1:])

    def fuse(self, levels: list[Tensor]) -> Tensor:
        for level, down in enumerate(self.down, 1):
            levels[level] = levels[level] + like(down(levels[level - 1]), levels[level])
        return super().fuse(levels)


class EFPN(Pyramid):
    """After Ye et al. 2021: global fusion, semantic enhancement, edges and weighted aggregation.

    The four modules follow their names only, and the edges have no loss of their own.
    """

    def __init__(self, widths: list[int], classes: int, width: int = 32) -> None:
        whole = Branches(width, conv(widths[-1], width, 1), Pooled(widths[-1], width))
        super().__init__(widths, classes, width, whole)
        self.enhance = nn.ModuleList(
            Branches(width, *(conv(width, width, 3, rate, width) for rate in (1, 2, 4)))
            for _ in widths[1:]
        )
        self.edges, self.shares = conv(width, width, 1), nn.Conv2d(width, len(widths), 1)

    def descend(self, level: int, coarse: Tensor, fine: Tensor) -> Tensor:
        return super().descend(level, coarse, fine + self.enhance[level](fine))

    def fuse(self, levels: list[Tensor]) -> Tensor:
        finest = levels[0]
        shares = self.shares(finest).softmax(1).split(1, 1)
        weighted = [share * like(x, finest) for share, x in zip(shares, levels, strict=True)]
        return super().fuse(weighted) + self.edges(finest - F.avg_pool2d(finest, 3, 1, 1))


class Fusion(nn.Module):
    """A blend of two maps by weights that their pooled sum sets, and a separable convolution."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.share = nn.Sequential(Pooled(width, width), nn.Conv2d(width, width, 1), nn.Sigmoid())
        self.out = nn.Sequential(conv(width, width, groups=width), conv(width, width, 1))

    def forward(self, other: Tensor, own: Tensor) -> Tensor:
        other = like(other, own)
        return self.out(own + self.share(own + other) * (other - own))


class FPANet(Pyramid):
    """After Wu et al. 2022: a light ASPP, and a pyramid that fuses in both directions.

    The paper's border refinement is left out.
    """

    def __init__(self, widths: list[int], classes: int, width: int = 32) -> None:
        rates = (conv(width, width, 3, rate, width) for rate in (1, 2, 4, 8))
        aspp = nn.Sequential(
            conv(widths[-1], width, 1), Branches(width, Pooled(width, width), *rates)
        )
        super().__init__(widths, classes, width, aspp)
        self.down, self.back = (nn.ModuleList(Fusion(width) for _ in widths[1:]) for _ in range(2))

    def descend(self, level: int, coarse: Tensor, fine: Tensor) -> Tensor:
        return self.down[level](coarse, fine)

    def fuse(self, levels: list[Tensor]) -> Tensor:
        for level, back in enumerate(self.back, 1):
            levels[level] = back(levels[level - 1], levels[level])
        return super().fuse(levels)
