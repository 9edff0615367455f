from typing import Any

from shiftlearn.methods.adaptation.dacs import DACS
from shiftlearn.methods.parts.self_training import SelfTraining


class MIC(DACS):
    """`DACS`, and the teacher's labels must also be found with most of the image hidden.

        loss = DACS + w mean_T CE(teacher's labels, p(jittered target, 70% of it hidden))

    Hoyer, Dai, Wang and Van Gool, "MIC: Masked Image Consistency for Context-Enhanced Domain
    Adaptation", CVPR 2023.
    Departures: hidden blocks take the batch's mean colour, and stay out of the stored batch-norm
    statistics.
    """

    def __init__(
        self,
        self_training: SelfTraining = SelfTraining("masked"),  # noqa: B008
        **kwargs: Any,
    ) -> None:
        super().__init__(self_training=self_training, **kwargs)
