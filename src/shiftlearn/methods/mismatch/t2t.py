from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from shiftlearn.data import Batch
from shiftlearn.losses import binary_entropy, divergence, linear_ramp, weighted_mean
from shiftlearn.methods.parts.inliers import Matcher
from shiftlearn.methods.parts.pretext import TURNS, transformed
from shiftlearn.methods.parts.rounds import Selecting


class T2T(Selecting):
    """Learn features from the whole pool, and classes only from images that match their label.

        matching = BCE(s(x, y), 1) + BCE(s(x, top wrong), 0) + BCE(s(x, random wrong), 0)
        warm-up: CE(y, p) + matching / 3 + rotation_weight CE(turn, head(f(turned u)))
        then, plus ramp(t) (mean_U H(s) + weight mean_kept KL(sg sharpen(p(weak)) || p(strong)))

    H(s) is taken at the top label and at a random other. An image is kept if max p >= threshold
    and, at the last round, its top label's s was above Otsu's cut.

    Huang, Fang, Chen, Chai, Wei, Wei, Lin and Li, "Trash to Treasure: Harvesting OOD Data with
    Cross-Modal Matching for Open-Set Semi-Supervised Learning", ICCV 2021.

    Args:
        weight: The consistency term's weight after the ramp.
        rotation_weight: The weight of telling a pool image's quarter turn.
        threshold: The confidence from which a kept image counts.
        temperature: Under 1, it sharpens the weak view's prediction.
        ramp_up: The length of the linear ramp after the warm-up, as a share of the run.
    """

    def __init__(
        self,
        weight: float = 1.0,
        rotation_weight: float = 1.0,
        threshold: float = 0.8,
        temperature: float = 0.4,
        ramp_up: float = 0.16,
        unlabelled_ratio: float = 2.0,
        **kwargs: Any,
    ) -> None:
        super().__init__(unlabelled_ratio=unlabelled_ratio, **kwargs)
        self.weight, self.rotation_weight, self.threshold = weight, rotation_weight, threshold
        self.temperature, self.ramp_up = temperature, ramp_up

    def branches(self) -> dict[str, nn.Module]:
        width, classes = self.network.width, self.classes
        return {"matcher": Matcher(width, classes), "rotation": nn.Linear(width, TURNS)}

    def foreignness(self, logits: Tensor, features: Tensor) -> Tensor:
        return -self.scored.branches["matcher"](features, logits.argmax(1))

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        pool, y, match = batch.unlabelled, batch.labelled.labels, self.network.branches["matcher"]
        turned, turns = transformed(weak := self.weak(pool), TURNS)
        views = [
            self.weak(batch.labelled),
            turned,
            *([weak, self.strong(pool)] if self.warm else []),
        ]
        logits, features = (out.split([len(view) for view in views]) for out in self.embed(*views))
        classes = logits[0].shape[1]

        def other(labels: Tensor) -> Tensor:
            return (labels + torch.randint_like(labels, 1, classes)) % classes

        hardest = logits[0].scatter(1, y[:, None], -torch.inf).argmax(1)
        s = match(features[0].repeat(3, 1), torch.cat([y, hardest, other(y)]))
        terms = {
            "supervised": self.supervised(batch, logits[0]),
            "matching": F.softplus(torch.cat([-s[: len(y)], s[len(y) :]])).mean(),
            "rotation": self.rotation_weight
            * F.cross_entropy(self.network.branches["rotation"](features[1]), turns),
        }
        if not self.warm:
            return terms

        confidence, top = logits[2].softmax(1).max(1)
        kept = self.selected[pool.index] & (confidence >= self.threshold)
        self.observe(pool, logits[2], kept)
        s = match(features[2].repeat(2, 1), torch.cat([top, other(top)]))
        errors = divergence(logits[3], (logits[2].detach() / self.temperature).softmax(1))
        rise = linear_ramp(self.progress - self.warm_up, self.ramp_up)
        return terms | {
            "entropy": rise * binary_entropy(s).mean(),
            "consistency": rise * self.weight * weighted_mean(errors, kept),
        }
