"""Translation between two domains, without paired images."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from shiftlearn.errors import require
from shiftlearn.methods.parts.adversary import Adversary, ImageHistory
from shiftlearn.networks.adversarial import PatchDiscriminator, Translator
from shiftlearn.views.geometry import random_crop

HISTORY = 50


class _Direction(nn.Module):
    """A translator into one domain, and that domain's discriminator."""

    def __init__(
        self, shape: tuple[int, int, int], width: int, blocks: int, residual: bool
    ) -> None:
        super().__init__()
        self.translate = Translator(shape[0], width, blocks, residual)
        judge = PatchDiscriminator(shape[0], min(shape[1:]), width)
        self.adversary = Adversary(judge, least_squares=True)
        self.history = ImageHistory(HISTORY, shape)


class CycleGAN(nn.Module):
    """G translates source to target, and F target to source (Zhu et al. 2017).

        generators:     LS(D_t(G s), real) + LS(D_s(F t), real)
                        + cycle (|F G s - s| + |G F t - t|) + cycle identity (|G t - t| + |F s - s|)
        discriminators: (LS(D(real), real) + LS(D(fake), fake)) / 2 each

    Distances are measured on images in [-1, 1], as the paper's weights assume.
    """

    def __init__(
        self,
        shape: tuple[int, int, int],
        width: int,
        blocks: int,
        residual: bool,
        cycle: float,
        identity: float,
    ) -> None:
        super().__init__()
        require(min(shape[1:]) >= 8, "CycleGAN needs images and crops of at least 8 pixels a side.")
        self.shape, self.cycle, self.identity = shape, cycle, identity
        self.to_target = _Direction(shape, width, blocks, residual)
        self.to_source = _Direction(shape, width, blocks, residual)
        for direction in (self.to_target, self.to_source):
            direction.translate.to(memory_format=torch.channels_last)

    def losses(
        self, source: Tensor, target: Tensor, *key: int
    ) -> tuple[dict[str, Tensor], list[Tensor], list[Tensor]]:
        """The terms, [G s, F t] and [F G s, G F t]. `key` seeds the history alike on every rank."""
        terms: dict[str, list[Tensor]] = {"gan": [], "cycle": [], "image_discriminator": []}
        fakes, cycled = [], []
        for there, back, start, real in (
            (self.to_target, self.to_source, source, target),
            (self.to_source, self.to_target, target, source),
        ):
            fakes.append(fake := there.translate(start))
            terms["gan"].append(there.adversary.fool(fake))
            cycled.append(back.translate(fake))
            terms["cycle"].append(self.cycle * 2 * F.l1_loss(cycled[-1], start))
            if self.identity:
                kept = 2 * F.l1_loss(there.translate(real), real)
                terms.setdefault("identity", []).append(self.cycle * self.identity * kept)
            shown = there.history.exchange(fake, *key, len(fakes))
            terms["image_discriminator"].append(there.adversary.learn(real, shown)[0])
        return {name: first + second for name, (first, second) in terms.items()}, fakes, cycled

    def forward(
        self, source: Tensor, target: Tensor, *key: int
    ) -> tuple[Tensor, dict[str, Tensor]]:
        """The source in the target's look, and the terms, which come from crops."""
        source_crops, target_crops = self.crops(source, target)
        return self.translate(source), self.losses(source_crops, target_crops, *key)[0]

    def crops(self, *images: Tensor) -> list[Tensor]:
        return [random_crop(own, self.shape[1:]) for own in images]

    @torch.no_grad()
    def translate(self, source: Tensor) -> Tensor:
        return self.to_target.translate(source).clamp(0, 1)
