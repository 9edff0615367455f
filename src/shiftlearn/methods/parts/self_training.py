"""Ways to train on a teacher's labels for the target."""

from dataclasses import dataclass
from typing import Literal, get_args

import torch
import torch.nn.functional as F
from torch import Tensor

from shiftlearn import ranks
from shiftlearn.data import Batch
from shiftlearn.errors import require, require_known
from shiftlearn.losses import IGNORE, cross_entropy, weighted_mean
from shiftlearn.losses.supervised import soft_dice
from shiftlearn.methods.base import Method
from shiftlearn.methods.parts.modes import evaluating, untracked
from shiftlearn.methods.parts.translation import partners
from shiftlearn.views import to_float
from shiftlearn.views.geometry import send
from shiftlearn.views.photometric import distort

Kind = Literal["none", "rounds", "mix", "masked"]


def half_of_the_classes(labels: Tensor) -> Tensor:
    """(N, H, W): the pixels of a random half, rounded up, of the classes in each mask."""
    flat = labels.flatten(1)
    present = flat.new_zeros(len(flat), IGNORE + 1, dtype=torch.bool).scatter_(1, flat, True)
    present[:, IGNORE] = False
    rank = send(torch.rand(present.shape), flat).where(present, 2).argsort(1).argsort(1)
    return (2 * rank < present.sum(1, keepdim=True)).gather(1, flat).view(labels.shape)


def hidden_blocks(images: Tensor, blocks: int, share: float) -> Tensor:
    """(N, 1, H, W): `share` of a grid that has `blocks` cells along the shorter side."""
    size = images.shape[2:]
    grid = [round(side * blocks / min(size)) for side in size]
    return F.interpolate(send(torch.rand(len(images), 1, *grid), images), size) < share


@dataclass(frozen=True)
class SelfTraining:
    """How the network learns from its own labels for the target.

    Args:
        kind: `rounds` fixes the labels for each round, as `BDL` does. `mix` is `DACS`'s term, and
            `masked` adds `MIC`'s. Those two segment only, and their teacher is the moving average
            if there is an `ema_decay`.
        weight: The weight of its terms.
        threshold: The confidence from which a label is always trusted.
        share: For `rounds`, the most confident share of each class, which is trusted too.
        hidden: For `masked`, the share of the blocks that are hidden.
        blocks: For `masked`, the blocks along the shorter side.
    """

    kind: Kind = "none"
    weight: float = 1.0
    threshold: float = 0.9
    share: float = 0.5
    hidden: float = 0.7
    blocks: int = 8

    def __post_init__(self) -> None:
        require_known("self_training", self.kind, get_args(Kind))
        shares = self.threshold, self.share, self.hidden
        require(
            0 <= min(shares) <= max(shares) <= 1 <= self.blocks,
            "self_training's threshold, share and hidden are from 0 to 1, and blocks at least 1.",
        )

    def online(self, method: Method, batch: Batch, source: Tensor) -> dict[str, Tensor]:
        """The terms of `mix` and `masked`, for this view of the labelled images."""
        pool, target = batch.unlabelled, to_float(batch.unlabelled.images)
        with torch.no_grad(), evaluating(method.scored):
            confidence, guess = method.predictions(target)[""].softmax(1).max(1)
        quality = ranks.mean(weighted_mean((confidence >= self.threshold).float(), pool.valid))
        method.figures["pool/confident"] = quality

        source, truth = (_fitted(x, guess) for x in (source, batch.labelled.labels))
        pasted = half_of_the_classes(truth)
        mixed = method(distort(source.where(pasted[:, None], target)))
        labels, valid = truth.where(pasted, guess), pasted | pool.valid
        loss = weighted_mean(cross_entropy(mixed, labels) * quality.where(~pasted, 1), valid)
        if dice := method.criterion.dice:  # Or the mixed images would drown the small classes.
            loss = loss + dice * soft_dice(mixed, labels, valid)
        terms = {"mixed": self.weight * loss}
        if self.kind == "masked":
            view = distort(target)
            mean = view.mean((0, 2, 3), keepdim=True)
            with untracked(method.network):
                logits = method(mean.where(hidden_blocks(view, self.blocks, self.hidden), view))
            errors = weighted_mean(cross_entropy(logits, guess), pool.valid)
            terms["masked"] = self.weight * quality * errors
        return terms


def _fitted(source: Tensor, guess: Tensor) -> Tensor:
    """Source images or masks, in the number and size of the target's."""
    source = partners(guess, source)
    if source.shape[-2:] == guess.shape[1:]:
        return source
    if source.ndim == 4:
        return F.interpolate(source, guess.shape[1:], mode="bilinear")
    return F.interpolate(source[:, None].float(), guess.shape[1:], mode="nearest-exact")[
        :, 0
    ].long()
