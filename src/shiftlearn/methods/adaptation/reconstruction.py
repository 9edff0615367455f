from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from shiftlearn.data import Batch
from shiftlearn.methods.parts.levels import ThreeLevels
from shiftlearn.methods.parts.modes import frozen
from shiftlearn.networks.adversarial import ImageEncoder, Painter
from shiftlearn.networks.network import resize

KINDS = REAL_SOURCE, REAL_TARGET, FAKE_SOURCE, FAKE_TARGET = range(4)


class ReconstructionAlignment(ThreeLevels):
    """Images rebuilt from the features should pass for real ones of the other domain.

    G rebuilds images from the encoder's coarsest map. D says of each patch which of four kinds it
    is, real or rebuilt and source or target, and its head A segments.

        D:       the four kinds' CE + CE(A(source))
        G:       L1 on both domains + CE(A(G f_s)) + weight CE(rebuilt as real, same domain)
        network: CE(source) + weight (CE(A(G f_s)) + CE(rebuilt as real, other domain))

    Sankaranarayanan, Balaji, Jain, Lim and Chellappa, "Learning from Synthetic Data: Addressing
    Domain Shift for Semantic Segmentation", CVPR 2018.
    Departures: G and D are small, and all three step at once instead of in turn.

    Args:
        weight: The weight of the adversarial terms.
        critic_lr: Adam's peak rate for G and D.
        critic_width: The channels of their finest layers.
    """

    def __init__(
        self, weight: float = 0.01, critic_lr: float = 0.001, critic_width: int = 8, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.weight, self.critic_lr, self.critic_width = weight, critic_lr, critic_width

    def build(self) -> None:
        super().build()
        channels, width = self.description.channels, self.critic_width
        self.paint = Painter(self.network.widths[-1], channels, width)
        trunk = list(ImageEncoder(channels, 1, 2 * width))[:-3]
        self.judge = nn.Sequential(*trunk, nn.Conv2d(8 * width, 4 + self.classes, 3, padding=1))

    def critics(self) -> dict[str, tuple[nn.Module, float]]:
        both = nn.ModuleList([self.paint, self.judge])
        return super().critics() | {"critics": (both, self.critic_lr)}

    def align(self, batch: Batch, source: Tensor, target: Tensor) -> dict[str, Tensor]:
        (f_s, *levels), (f_t, *_) = self.both(source, target, self.features_and_levels)
        pairs = (f_s, source), (f_t, target)

        def kinds(verdicts: list[Tensor], *wanted: int) -> Tensor:
            both = zip(verdicts, wanted, strict=True)
            return torch.stack(
                [-v[:, :4].float().log_softmax(1)[:, k].mean() for v, k in both]
            ).sum()

        def segments(verdict: Tensor) -> Tensor:
            return self.supervised(batch, resize(verdict[:, 4:].float(), source.shape[2:]))

        rebuilt = [self.paint(f.detach(), x).sigmoid() for f, x in pairs]
        through_g = [frozen(self.judge, x) for x in rebuilt]
        through_f = [frozen(self.judge, frozen(self.paint, f, x).sigmoid()) for f, x in pairs]
        shown = [self.judge(x.detach()) for x in (source, target, *rebuilt)]
        distance = F.l1_loss(rebuilt[0], source) + F.l1_loss(rebuilt[1], target)
        crossed = kinds(through_f, REAL_TARGET, REAL_SOURCE) + segments(through_f[0])
        return {
            "supervised": self.supervised(batch, *levels),
            "adversarial": self.weight * crossed,
            "generator": distance
            + segments(through_g[0])
            + self.weight * kinds(through_g, REAL_SOURCE, REAL_TARGET),
            "discriminator": kinds(shown, *KINDS) + segments(shown[0]),
        }
