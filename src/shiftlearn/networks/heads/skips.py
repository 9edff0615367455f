"""Heads that win back detail from the encoder's finer maps."""

from itertools import pairwise

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from shiftlearn.networks.heads.blocks import Head, SubPixel, conv, like
from shiftlearn.networks.network import pooled


class FCN8s(Head):
    """Class scores from the last three maps, upsampled and added (Long et al. 2015).

    Departures: fc6 is 3 x 3 and starts afresh, and upsampling is bilinear, not learned.
    """

    scores: nn.ModuleList

    def __init__(self, widths: list[int], classes: int, width: int = 128) -> None:
        super().__init__()
        self.fc = nn.Sequential(conv(widths[-1], width), conv(width, width, 1))
        self.scores = nn.ModuleList(nn.Conv2d(w, classes, 1) for w in (*widths[-3:-1], width))
        for skip in self.scores[:-1].parameters():
            nn.init.zeros_(skip)

    def forward(self, maps: list[Tensor]) -> Tensor:
        logits = self.scores[-1](self.fc(maps[-1]))
        for score, finer in zip(self.scores[-2::-1], maps[-2::-1], strict=False):
            logits = like(logits, finer) + score(finer)
        return logits


def unpool(x: Tensor, finer: Tensor) -> Tensor:
    """Put each value where `finer` has its cell's maximum, and zeros elsewhere."""
    places = F.adaptive_max_pool2d(finer, x.shape[2:], return_indices=True)[1]
    spread = x.new_zeros(finer.shape).flatten(2).scatter(2, places.flatten(2), x.flatten(2))
    return spread.view(finer.shape)


class SegNet(Head):
    """Upsamples by the encoder's max-pooling indices (Badrinarayanan et al. 2017).

    Departures: a stage has two convolutions. An encoder that strides instead of pooling gives the
    indices that pooling would have had.
    """

    finest = 1

    def __init__(self, widths: list[int], classes: int, width: int = 32) -> None:
        super().__init__()
        self.narrow = nn.ModuleList(conv(w, finer, 1) for finer, w in pairwise(widths))
        self.fill = nn.ModuleList(conv(w, w) for w in widths[:-1])
        self.last, self.scores = conv(widths[0], width, 1), nn.Conv2d(width, classes, 1)

    def forward(self, maps: list[Tensor]) -> Tensor:
        x = maps[-1]
        for level in reversed(range(len(self.fill))):
            x = self.fill[level](unpool(self.narrow[level](x), maps[level]))
        return self.scores(self.last(x))


class GatedUp(nn.Module):
    """A U-Net step whose skip x is multiplied by sigmoid(W3 ReLU(W1 x + W2 g))."""

    def __init__(self, coarse: int, skip: int, out: int) -> None:
        super().__init__()
        self.w1, self.w2 = nn.Conv2d(skip, out, 1), nn.Conv2d(coarse, out, 1, bias=False)
        self.w3, self.narrow = nn.Conv2d(out, 1, 1), conv(coarse, out, 1)
        self.merge = nn.Sequential(conv(out + skip, out), conv(out, out))

    def forward(self, g: Tensor, x: Tensor) -> Tensor:
        gate = self.w3((self.w1(x) + like(self.w2(g), x)).relu()).sigmoid()
        return self.merge(torch.cat([like(self.narrow(g), x), gate * x], 1))


class AttentionUNet(Head):
    """A U-Net whose decoder gates its skips (Oktay et al. 2018)."""

    finest = 1

    def __init__(self, widths: list[int], classes: int, width: int = 16) -> None:
        super().__init__()
        own = [*(width * 2**level for level in range(len(widths) - 1)), widths[-1]]
        self.steps = nn.ModuleList(map(GatedUp, own[1:], widths, own))
        self.scores = nn.Conv2d(width, classes, 1)

    def forward(self, maps: list[Tensor]) -> Tensor:
        x = maps[-1]
        for step, skip in zip(self.steps[::-1], maps[-2::-1], strict=True):
            x = step(x, skip)
        return self.scores(x)


class AttentionUWNet(AttentionUNet):
    """After Pal et al. 2022: the bottom of the U rises and falls once more, as a densely joined W.

    The gates are Attention U-Net's, not the paper's modified ones.
    """

    def __init__(self, widths: list[int], classes: int, width: int = 16) -> None:
        *finer, skip, bottom = widths
        middle = 4 * width
        super().__init__([*finer, skip + middle, bottom + middle], classes, width)
        self.rise, self.fall = GatedUp(bottom, skip, middle), conv(middle, middle)

    def forward(self, maps: list[Tensor]) -> Tensor:
        *finer, skip, bottom = maps
        peak = self.rise(bottom, skip)
        trough = self.fall(pooled(peak, bottom.shape[2:]))
        return super().forward([*finer, torch.cat([skip, peak], 1), torch.cat([bottom, trough], 1)])


def near_boundary(logits: Tensor, side: int = 5) -> Tensor:
    """Per class, where a window holds both that class and another."""
    own = (logits == logits.amax(1, keepdim=True)).to(logits.dtype)
    return F.max_pool2d(own, side, 1, side // 2) * F.max_pool2d(1 - own, side, 1, side // 2)


class LRR(Head):
    """After Ghiasi and Fowlkes 2016: finer maps correct the logits near their boundaries only.

    Sub-pixel convolutions stand in for the paper's bases, and all stages train at once.
    """

    scores: nn.ModuleList

    def __init__(self, widths: list[int], classes: int, width: int = 64) -> None:
        super().__init__()
        self.narrow = nn.ModuleList(conv(w, width, 1) for w in widths[-3:])
        self.scores = nn.ModuleList(SubPixel(width, classes, 2) for _ in self.narrow)

    def forward(self, maps: list[Tensor]) -> Tensor:
        stages = zip(self.scores, self.narrow, maps[-3:], strict=True)
        *residuals, logits = (score(narrow(x)) for score, narrow, x in stages)
        for residual in reversed(residuals):
            logits = like(logits, residual)
            logits = logits + near_boundary(logits.detach()) * residual
        return logits
