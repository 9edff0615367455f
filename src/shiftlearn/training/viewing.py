"""From a step's samples to the views that a method asks for."""

from collections.abc import Callable

import torch
from torch import Tensor

from shiftlearn.data import Batch, Samples
from shiftlearn.training.module import TrainingModule
from shiftlearn.views import Views, to_float


class Viewing(TrainingModule):
    views: Views

    def mirror(self, samples: Samples) -> Tensor:
        """Draw which images to flip. Pass it to several views to have them flip alike."""
        return torch.rand(len(samples)) < 0.5 * self.description.flip

    def weak(self, samples: Samples, mirror: Tensor | None = None) -> Tensor:
        return self._view(self.views.weak, self.views.weak_colours, samples, mirror)

    def strong(self, samples: Samples, mirror: Tensor | None = None) -> Tensor:
        return self._view(self.views.strong, self.views.strong_colours, samples, mirror)

    def frame(self, batch: Batch) -> Batch:
        """In segmentation, all views of an image share one geometry, so that their pixels match."""
        if self.task != "segmentation":
            return batch
        with torch.autocast(self.device.type, enabled=False):
            streams = batch.streams.items()
            return Batch(batch.step, {k: self.views.frame(s, self.mirror(s)) for k, s in streams})

    def _view(
        self,
        moved: Callable[[Tensor, Tensor], Tensor],
        in_place: Callable[[Tensor], Tensor],
        samples: Samples,
        mirror: Tensor | None,
    ) -> Tensor:
        with torch.autocast(self.device.type, enabled=False):  # Pixel coordinates need float32.
            if self.task == "segmentation":
                return in_place(to_float(samples.images))
            return moved(
                to_float(samples.images), self.mirror(samples) if mirror is None else mirror
            )
