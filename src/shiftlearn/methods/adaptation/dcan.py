from typing import Any

import torch
from torch import Tensor, nn

from shiftlearn.compiling import compiling
from shiftlearn.data import Batch
from shiftlearn.errors import require
from shiftlearn.methods.parts.levels import ThreeLevels
from shiftlearn.methods.parts.modes import untracked
from shiftlearn.methods.parts.translation import Translation, adain


class DCAN(ThreeLevels):
    """Give the source the target's channel statistics, in its images and in early features.

    A style-transfer decoder, which trains beside the network, translates each source image. On its
    way through the network, one early map then takes the means and deviations of its target
    partner's. Neither happens at test time.

    Wu et al., "DCAN: Dual Channel-Wise Alignment Networks for Unsupervised Scene Adaptation",
    ECCV 2018.
    Departures: the decoder learns from its content and style losses alone, and see `AdaIN`.

    Args:
        layer: Which of the encoder's convolutions makes that map, counted from 0.
    """

    def __init__(
        self,
        layer: int = 0,
        translation: Translation = Translation("adain"),  # noqa: B008
        **kwargs: Any,
    ) -> None:
        super().__init__(translation=translation, **kwargs)
        self.layer = layer

    def convolutions(self) -> list[nn.Module]:
        return [m for m in self.network.body.modules() if isinstance(m, nn.Conv2d)]

    def build(self) -> None:
        super().build()
        require(0 <= self.layer < len(self.convolutions()), f"There is no layer {self.layer}.")

    @compiling(False)
    def align(self, batch: Batch, source: Tensor, target: Tensor) -> dict[str, Tensor]:
        hook, styles = self.convolutions()[self.layer].register_forward_hook, []
        with (
            torch.no_grad(),
            untracked(self.network),
            hook(lambda *io: styles.append(io[2].clone())),
        ):
            self.network.encode(target)
        with hook(lambda *io: adain(io[2], styles[0]).to(io[2].dtype)):
            return {"supervised": self.supervised(batch, *self.network.levels(source))}
