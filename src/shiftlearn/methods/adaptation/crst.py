from typing import Any, Literal

from torch import Tensor

from shiftlearn.errors import require_known
from shiftlearn.losses import sharpen, soft_cross_entropy
from shiftlearn.methods.adaptation.cbst import CBST

ALPHAS = {"mrkld": 0.1, "lrent": 0.25}


class CRST(CBST):
    """`CBST` that does not grow too sure of its pseudo-labels.

        mrkld: adds alpha (-1 / C) sum_c log p_c on the kept predictions
        lrent: the labels are soft, in proportion to (q_c / t_c)^(1 / alpha)

    Zou, Yu, Liu, Kumar and Wang, "Confidence Regularized Self-Training", ICCV 2019.

    Args:
        regulariser: Whether the network or the labels are regularised.
        alpha: By default 0.1 for `mrkld` and 0.25 for `lrent`.
    """

    def __init__(
        self,
        regulariser: Literal["mrkld", "lrent"] = "mrkld",
        alpha: float | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        require_known("regulariser", regulariser, ALPHAS)
        self.regulariser, self.alpha = regulariser, alpha or ALPHAS[regulariser]

    def errors(self, logits: Tensor, ratios: Tensor) -> Tensor:
        if self.regulariser == "lrent":
            return soft_cross_entropy(logits, sharpen(ratios, self.alpha))
        return super().errors(logits, ratios) - self.alpha * logits.log_softmax(1).mean(1)
