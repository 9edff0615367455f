from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from shiftlearn import ranks
from shiftlearn.data import Batch
from shiftlearn.errors import require
from shiftlearn.losses import linear_ramp, one_hot, sharpen, soft_cross_entropy, to_shares
from shiftlearn.methods.parts.learned_views import Augment, LearnedViews
from shiftlearn.methods.parts.mixup import mix_up
from shiftlearn.methods.parts.modes import untracked
from shiftlearn.methods.parts.pretext import TURNS, transformed

WINDOW = 128


class ReMixMatch(LearnedViews):
    """MixMatch with guesses aligned to the labels' balance, and anchoring several strong views.

        q = sg sharpen(p(weak(u)) prior / (mean p over the last 128 batches), temperature)
        (x', y') = MixUp of strong(L), and of weak(U) and K strong(U), which q labels
        loss = mean_L' CE(y', p)
               + ramp(t) (weight mean_U' CE(y', p) + anchor_weight CE(q, p(strong(u))))
               + rotation_weight CE(turn, head(f(turned strong(u))))

    Alignment pushes foreign images into the seen classes' balance.

    Berthelot, Carlini, Cubuk, Kurakin, Sohn, Zhang and Raffel, "ReMixMatch: Semi-Supervised
    Learning with Distribution Alignment and Augmentation Anchoring", ICLR 2020.

    Args:
        weight: The weight of the pool's mixtures after the ramp.
        anchor_weight: The weight of one unmixed strong view after the ramp.
        rotation_weight: The weight of telling that view's quarter turn.
        strong_views: K.
        temperature: Under 1, it sharpens the guess.
        alpha: Mixing shares are drawn from Beta(alpha, alpha).
        ramp_up: The length of the linear ramp, as a share of the run.
    """

    prior: Tensor
    recent: Tensor

    def __init__(
        self,
        weight: float = 1.5,
        anchor_weight: float = 0.5,
        rotation_weight: float = 0.5,
        strong_views: int = 2,
        temperature: float = 0.5,
        alpha: float = 0.75,
        ramp_up: float = 0.4,
        augment: Augment = "ctaugment",
        unlabelled_ratio: float = 2.0,
        **kwargs: Any,
    ) -> None:
        super().__init__(augment=augment, unlabelled_ratio=unlabelled_ratio, dice=0.0, **kwargs)
        require(
            min(strong_views, temperature, alpha) > 0,
            "strong_views, temperature and alpha must be positive.",
        )
        self.weight, self.anchor_weight, self.rotation_weight = (
            weight,
            anchor_weight,
            rotation_weight,
        )
        self.strong_views, self.temperature = strong_views, temperature
        self.alpha, self.ramp_up = alpha, ramp_up

    def branches(self) -> dict[str, nn.Module]:
        return {"rotation": nn.Linear(self.network.width, TURNS)}

    def build(self) -> None:
        super().build()
        self.register_buffer("prior", torch.ones(self.classes))
        self.register_buffer("recent", torch.zeros(WINDOW, len(self.prior)))

    def study_data(self) -> None:
        super().study_data()
        self.prior.copy_(to_shares(self.data.class_counts()))

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        n, pool = len(batch.labelled), batch.unlabelled
        self.probe_views(batch)
        weak, strong = self.weak(pool), [self.strong(pool) for _ in range(self.strong_views)]
        with torch.no_grad(), untracked(self.network):
            p = self(weak).softmax(1)
            self.recent[self.step % WINDOW] = ranks.mean(p.mean(0))
            q = sharpen(p * self.prior / (to_shares(self.recent.sum(0)) + 1e-6), self.temperature)
        self.observe(pool, q)

        images = torch.cat([self.strong(batch.labelled), *strong, weak])
        targets = torch.cat([one_hot(batch.labelled.labels, q.shape[1]), *[q] * (len(strong) + 1)])
        images, targets = mix_up(images, targets, self.alpha)
        mixed, (turned, turns) = self(images), transformed(strong[0], TURNS)
        with untracked(self.network):
            logits, features = self.embed(strong[0], turned)
        guesses = self.network.branches["rotation"](features[len(pool) :])
        rise = linear_ramp(self.progress, self.ramp_up)
        return {
            "supervised": self.criterion.soft(mixed[:n], targets[:n]),
            "mixed": rise * self.weight * soft_cross_entropy(mixed[n:], targets[n:]).mean(),
            "anchor": rise * self.anchor_weight * soft_cross_entropy(logits[: len(pool)], q).mean(),
            "rotation": self.rotation_weight * F.cross_entropy(guesses, turns),
        }
