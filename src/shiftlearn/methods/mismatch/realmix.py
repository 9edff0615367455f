import math
from typing import Any, Literal

from torch import Tensor

from shiftlearn.data import Samples
from shiftlearn.errors import require, require_known
from shiftlearn.losses import squared_difference, weighted_mean
from shiftlearn.methods.parts.selection import top_share
from shiftlearn.methods.pseudo_label.mixmatch import MixMatch
from shiftlearn.views.geometry import cutout

ANNEALING = {
    "none": lambda progress: 1.0,
    "linear": lambda progress: progress,
    "log": lambda progress: 1 - math.exp(-5 * progress),
    "exp": lambda progress: math.exp(5 * (progress - 1)),
}


class RealMix(MixMatch):
    """MixMatch with Cutout on the pool, and without its least confident mixtures.

        loss = mean_L' CE(y', p) + weight ramp(t) mean_kept mean_c (p_c - y'_c)^2

    Each batch drops the share `drop` of the pool's mixtures with the lowest max p. Annealing also
    drops the labelled mixtures whose main class has a probability above a bound, which rises from
    1 / C to 1.

    Nair, Fuentes Alonso and Beltramelli, "RealMix: Towards Realistic Semi-Supervised Deep
    Learning Algorithms", arXiv 2019.
    Departure: Cutout is drawn anew at each step, not stored in 50 copies.

    Args:
        drop: The paper's gamma, which it sets from the known mismatch.
        annealing: How the bound rises.
    """

    def __init__(
        self,
        drop: float = 0.6,
        annealing: Literal["none", "linear", "log", "exp"] = "none",
        weight: float = 5.0,
        **kwargs: Any,
    ) -> None:
        super().__init__(weight=weight, **kwargs)
        require(0 <= drop < 1, "drop is a share from 0 to under 1.")
        require_known("annealing", annealing, ANNEALING)
        self.drop, self.annealing = drop, annealing

    def pool_view(self, pool: Samples) -> Tensor:
        return cutout(self.weak(pool), self.views.cutout)

    def labelled_term(self, logits: Tensor, targets: Tensor) -> Tensor:
        bound = 1 - (1 - ANNEALING[self.annealing](self.progress)) * (1 - 1 / logits.shape[1])
        unlearned = logits.softmax(1).gather(1, targets.argmax(1, keepdim=True)) <= bound
        return super().labelled_term(logits, targets * unlearned)

    def pool_term(self, logits: Tensor, targets: Tensor) -> Tensor:
        p = logits.softmax(1)
        return weighted_mean(squared_difference(p, targets), top_share(p.amax(1), 1 - self.drop))
