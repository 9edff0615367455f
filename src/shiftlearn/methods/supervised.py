from typing import Any, Literal

from torch import Tensor

from shiftlearn.data import Batch, Draw
from shiftlearn.errors import require_known
from shiftlearn.methods.base import Method


class Supervised(Method):
    """The baseline: cross-entropy on the labelled images alone.

    Args:
        view: `strong` is the fair baseline for methods that train on strong views.
    """

    tasks = ("classification", "segmentation")

    def __init__(self, view: Literal["weak", "strong"] = "weak", **kwargs: Any) -> None:
        super().__init__(**kwargs)
        require_known("view", view, ("weak", "strong"))
        self.view = {"weak": self.weak, "strong": self.strong}[view]

    def streams(self, batch_size: int) -> dict[str, Draw]:
        return {"labelled": Draw("labelled", batch_size)}

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        return {"supervised": self.supervised(batch, *self.levels(self.view(batch.labelled)))}
