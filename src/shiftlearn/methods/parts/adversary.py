"""The two sides of an adversarial game, as terms of one loss."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from shiftlearn import ranks, seeds
from shiftlearn.errors import require
from shiftlearn.methods.parts.modes import frozen
from shiftlearn.networks.adversarial import OutputDiscriminator
from shiftlearn.networks.network import resize


class Adversary(nn.Module):
    """A discriminator of `reference` inputs (label 0) from `other` ones (label 1).

    `fool` trains only what made its input and `learn` only the discriminator, so both can join
    one backward pass.
    """

    def __init__(self, discriminator: nn.Module, least_squares: bool = False) -> None:
        super().__init__()
        self.discriminator = discriminator.to(memory_format=torch.channels_last)
        self.loss = F.mse_loss if least_squares else F.binary_cross_entropy_with_logits
        self.boundary = 0.5 if least_squares else 0.0

    def _error(self, verdict: Tensor, label: float, weights: Tensor | None) -> Tensor:
        verdict = verdict.float()
        if weights is None:
            return self.loss(verdict, torch.full_like(verdict, label))
        if weights.ndim == 4 and weights.shape[2:] != (1, 1):
            verdict = resize(verdict, weights.shape[2:])
        return (
            weights * self.loss(verdict, torch.full_like(verdict, label), reduction="none")
        ).mean()

    def fool(self, other: Tensor, weights: Tensor | None = None) -> Tensor:
        """`weights` are per image or per pixel."""
        return self._error(frozen(self.discriminator, other), 0, weights)

    def learn(
        self, reference: Tensor, other: Tensor, weights: Sequence[Tensor | None] = (None, None)
    ) -> tuple[Tensor, Tensor]:
        """The discriminator's loss and its accuracy."""
        zeros, ones = self.discriminator(reference.detach()), self.discriminator(other.detach())
        right = (zeros < self.boundary).float().mean() + (ones >= self.boundary).float().mean()
        return (self._error(zeros, 0, weights[0]) + self._error(ones, 1, weights[1])) / 2, right / 2


def output_adversary(
    classes: int, size: Sequence[int], width: int, least_squares: bool = False
) -> Adversary:
    """For a segmenter's outputs on images of this size."""
    smallest = OutputDiscriminator.SMALLEST
    require(min(size) >= smallest, f"The discriminator needs images of {smallest} pixels a side.")
    return Adversary(OutputDiscriminator(classes, width), least_squares)


class ImageHistory(nn.Module):
    """Earlier generated images, shown to a discriminator in place of half the new ones.

    Shrivastava et al. 2017. All ranks share one history, kept as uint8.
    """

    images: Tensor
    filled: Tensor

    def __init__(self, size: int, shape: tuple[int, ...]) -> None:
        super().__init__()
        self.register_buffer("images", torch.zeros(size, *shape, dtype=torch.uint8))
        self.register_buffer("filled", torch.zeros(size, dtype=torch.bool))

    @torch.no_grad()
    def exchange(self, new: Tensor, *key: int | str) -> Tensor:
        """`key` seeds the draw, and must be the same on every rank."""
        shown, random = ranks.concatenate(new).clone(), seeds.generator(*key)
        count = min(len(shown), len(self.images))
        draws = random.permutation(len(self.images))[:count], random.random(count) < 0.5
        slots, swap = (torch.from_numpy(d).to(new.device, non_blocking=True) for d in draws)
        stored, filled = self.images[slots], self.filled[slots]
        fresh = (255 * shown[:count].clamp(0, 1)).round().to(torch.uint8)
        self.images[slots] = fresh.where((swap | ~filled).view(-1, 1, 1, 1), stored)
        self.filled.index_fill_(0, slots, True)
        shown[:count] = (stored / 255).where((swap & filled).view(-1, 1, 1, 1), shown[:count])
        return shown.chunk(ranks.count())[ranks.rank()]
