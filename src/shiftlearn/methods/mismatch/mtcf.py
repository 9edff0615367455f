from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from shiftlearn.data import Batch
from shiftlearn.methods.parts.modes import untracked
from shiftlearn.methods.parts.rounds import Selecting
from shiftlearn.methods.parts.selection import only
from shiftlearn.methods.pseudo_label.mixmatch import MixMatch


class MTCF(Selecting, MixMatch):
    """A second head learns which images belong, and MixMatch gets the pool images that do.

        loss = BCE(1, s(L)) + BCE(score, s(U)) + MixMatch(L, U with score above Otsu's cut)

    Every pool image's score starts at 0. Each round sets it to the mean of s over the last
    `history` rounds. The cut splits a clean pool too.

    Yu, Ikami, Irie and Aizawa, "Multi-Task Curriculum Framework for Open-Set Semi-Supervised
    Learning", ECCV 2020.
    Departures: a score of 1 means "belongs", as in the authors' code. s is read in a pass of its
    own at each round. The warm-up also trains on the labels.

    Args:
        history: The rounds that a score averages.
    """

    recent: Tensor
    belonging: Tensor

    def __init__(self, history: int = 2, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.history = max(1, history)

    def branches(self) -> dict[str, nn.Module]:
        return {"belongs": nn.Linear(self.network.width, 1)}

    def build(self) -> None:
        super().build()
        count = self.description.counts["unlabelled"]
        self.register_buffer("recent", torch.zeros(self.history, count))
        self.register_buffer("belonging", torch.zeros(count))

    def foreignness(self, logits: Tensor, features: Tensor) -> Tensor:
        return -self.scored.branches["belongs"](features)[:, 0].float()

    def select(self, belongs: Tensor) -> Tensor:
        self.recent.copy_(torch.cat([self.recent[1:], belongs[None]]))
        self.belonging.copy_(self.recent.sum(0) / self.recent.any(1).sum().clamp(min=1))
        return super().select(self.belonging)

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        n, pool = len(batch.labelled), batch.unlabelled
        with untracked(self.network, self.warm):
            logits, features = self.embed(self.weak(batch.labelled), self.weak(pool))
        s = self.network.branches["belongs"](features)[:, 0].float()
        belongs = F.softplus(-s[:n]).mean() + F.binary_cross_entropy_with_logits(
            s[n:], self.belonging[pool.index]
        )

        kept = self.selected[pool.index]
        if self.warm:
            terms = super().losses(
                Batch(batch.step, batch.streams | {"unlabelled": only(pool, kept)})
            )
            terms["consistency"] = kept.any() * terms["consistency"]
        else:
            terms = {"supervised": self.supervised(batch, logits[:n])}
        self.observe(pool, logits[n:], kept)
        return terms | {"belongs": belongs}
