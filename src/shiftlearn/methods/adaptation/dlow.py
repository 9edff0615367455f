import math
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from shiftlearn.data import Batch
from shiftlearn.errors import require
from shiftlearn.methods.adaptation.adaptsegnet import AdaptSegNet
from shiftlearn.methods.parts.translation import Translation
from shiftlearn.networks.adversarial import Conditioned
from shiftlearn.views.geometry import send


class DLOW(AdaptSegNet):
    """Translate the source into every domain between it and the target.

    A CycleGAN's instance norms are conditioned on z, from 0 (its own domain) to 1 (the other). Its
    GAN loss is (1 - z) against its own domain's discriminator plus z against the other's, with
    z ~ Beta(exp(4 t - 2), 1). `AdaptSegNet` trains on translations with uniform z, and each source
    image's adversarial loss is weighted by sqrt(1 - z).

    Gong, Li, Chen and Van Gool, "DLOW: Domain Flow for Adaptation and Generalization", CVPR 2019.
    Departures: the translator trains beside the segmenter, not before it, and keeps no history.
    """

    def __init__(
        self,
        translation: Translation = Translation("cyclegan"),  # noqa: B008
        **kwargs: Any,
    ) -> None:
        super().__init__(translation=translation, **kwargs)
        require(self.translation.kind == "cyclegan", "DLOW's translation is a CycleGAN.")

    def build(self) -> None:
        super().build()
        for way in (self.translator.to_target, self.translator.to_source):
            way.translate, way.history = Conditioned(way.translate), nn.Identity()

    def flow(self, there: Any, back: Any, start: Tensor, goal: Tensor) -> Tensor:
        """The GAN, cycle and discriminator terms of one direction."""
        z = send(torch.rand(len(start), 1, 1, 1) ** math.exp(2 - 4 * self.progress), start)
        fake = there.translate(start, z)
        own, other = back.adversary, there.adversary
        gan = own.fool(fake, 1 - z) + other.fool(fake, z)
        cycle = self.translator.cycle * 2 * F.l1_loss(back.translate(fake, z), start)
        judged = own.learn(start, fake, (1 - z.mean(), 1 - z))[0]
        return torch.stack([gan, cycle, judged + other.learn(goal, fake, (z.mean(), z))[0]])

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        source, target = self.weak(batch.labelled), self.weak(batch.unlabelled)
        ways = self.translator.to_target, self.translator.to_source
        crops = self.translator.crops(source, target)
        both = self.flow(*ways, *crops) + self.flow(*ways[::-1], *crops[::-1])
        terms = dict(zip(("gan", "cycle", "image_discriminator"), both, strict=True))

        z = send(torch.rand(len(source), 1, 1, 1), source)
        with torch.no_grad():
            source = ways[0].translate(source, z).clamp(0, 1)
        self.source_weights = (1 - z).sqrt()
        terms |= self.align(batch, source, target)
        return terms | self.taught(batch, source, target)
