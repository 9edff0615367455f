from typing import Any

from torch import Tensor

from shiftlearn.methods.adaptation.advent import AdvEnt


class AdaptSegNet(AdvEnt):
    """Make the target's maps of probabilities pass for the source's.

    It is `AdvEnt` with p in place of the self-information.

    Tsai et al., "Learning to Adapt Structured Output Space for Semantic Segmentation", CVPR 2018.

    Args:
        least_squares: Whether the discriminators have a squared loss instead of BCE.
    """

    def __init__(self, least_squares: bool = False, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.least_squares = least_squares

    def shown(self, logits: Tensor) -> Tensor:
        return logits.softmax(1)
