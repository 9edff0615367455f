"""The two sides of an adversarial game, as terms of one loss."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from shiftlearn import ranks, seeds
from shiftlearn.methods.parts.modes import frozen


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

    def _error(self, verdict: Tensor, label: float) -> Tensor:
        return self.loss(verdict.float(), torch.full_like(verdict, label, dtype=torch.float32))

    def fool(self, other: Tensor) -> Tensor:
        return self._error(frozen(self.discriminator, other), 0)

    def learn(self, reference: Tensor, other: Tensor) -> tuple[Tensor, Tensor]:
        """The discriminator's loss and its accuracy."""
        zeros, ones = self.discriminator(reference.detach()), self.discriminator(other.detach())
        right = (zeros < self.boundary).float().mean() + (ones >= self.boundary).float().mean()
        return (self._error(zeros, 0) + self._error(ones, 1)) / 2, right / 2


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
