"""The class to subclass."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, Self

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.optim import Optimizer

from shiftlearn.data import Batch, Draw, Samples
from shiftlearn.errors import require
from shiftlearn.evaluation.pool import Opinion
from shiftlearn.losses.schedules import Schedule
from shiftlearn.methods.parts.average import MovingAverage
from shiftlearn.networks import Architecture, Network, Normalisation
from shiftlearn.training.module import TrainingModule
from shiftlearn.training.optimizers import OptimizerName, Recipe
from shiftlearn.views import Views, to_float


class Method(TrainingModule):
    """A way to train a network. Subclass it and write `losses(batch)`, which returns named terms.

    Args:
        network: `small-cnn`, `cnn-13`, `wrn-28-2`, a timm name, a class path or a module.
        network_args: Further arguments for the network's constructor.
        pretrained: Whether to start from timm's weights. By default, if the name has their tag,
            as `resnet18.a1_in1k` does.
        normalisation: How inputs are scaled. Pretrained weights bring their own.
        input_noise: The deviation of Gaussian noise added to normalised inputs in training.
        views: The augmentation.
        unlabelled_ratio: Pool images per step, as a multiple of the data's `batch_size`.
        optimizer: `nesterov` is SGD with Nesterov momentum.
        lr: The peak learning rate.
        momentum: SGD's momentum, or Adam's first beta.
        weight_decay: Applied to kernels only.
        schedule: How the rate changes over the run.
        ema_decay: If set, a moving average of the weights is scored instead of the weights.
        compile: Run the network through `torch.compile` in training.
    """

    network: Network
    average: MovingAverage | None

    def __init__(
        self,
        network: str | nn.Module = "small-cnn",
        network_args: dict[str, Any] | None = None,
        pretrained: bool | None = None,
        normalisation: Normalisation = "standard",
        input_noise: float = 0.0,
        views: Views = Views(),  # noqa: B008  It is frozen.
        unlabelled_ratio: float = 4.0,
        optimizer: OptimizerName = "adamw",
        lr: float = 0.006,
        momentum: float = 0.9,
        weight_decay: float = 0.05,
        schedule: Schedule = "cosine",
        ema_decay: float | None = None,
        compile: bool = False,
    ) -> None:
        super().__init__()
        require(unlabelled_ratio > 0, "unlabelled_ratio must be positive.")
        require(ema_decay is None or 0 <= ema_decay < 1, "ema_decay must be from 0 to under 1.")
        self.architecture = Architecture(
            network, network_args or {}, pretrained, normalisation, input_noise
        )
        self.views = Views(**views) if isinstance(views, dict) else views
        self.recipe = Recipe(optimizer, lr, momentum, weight_decay, schedule)
        self.unlabelled_ratio, self.ema_decay, self.compiled = unlabelled_ratio, ema_decay, compile

    # Override these where a method differs.

    def streams(self, batch_size: int) -> dict[str, Draw]:
        """What each `Batch` holds."""
        pool = max(1, round(batch_size * self.unlabelled_ratio))
        return {"labelled": Draw("labelled", batch_size), "unlabelled": Draw("unlabelled", pool)}

    def build(self) -> None:
        """Make the networks and any other state, from `self.description`."""
        self.network = self.architecture.build(self.description, download=self.fresh)
        self.average = MovingAverage(self.network, self.ema_decay) if self.ema_decay else None
        self._fast: Callable[[Tensor], Tensor] | None = None

    def make_optimizers(self) -> dict[str, Optimizer]:
        return {"network": self.recipe.build(self.network)}

    def prepare_step(self) -> None:
        """Set the rates, and `self.optimizer.active` if only some optimizers are to step."""
        self.recipe.anneal(self.optimizer, self.progress)

    def logits(self, images: Tensor) -> Tensor:
        """The prediction that is scored, for images in [0, 1]."""
        return (self.average or self.network)(images)

    # Use these in `losses`.

    def forward(self, images: Tensor) -> Tensor:
        """The live network's logits."""
        return self._fast(images) if self._fast and self.training else self.network(images)

    def together(self, *images: Tensor) -> tuple[Tensor, ...]:
        """The logits of several batches from one pass, which shares batch-norm statistics."""
        return self(torch.cat(images)).split([len(part) for part in images])

    def mirror(self, samples: Samples) -> Tensor:
        """Draw which images to flip. Pass it to several views to have them flip alike."""
        return torch.rand(len(samples)) < 0.5 * self.description.flip

    def weak(self, samples: Samples, mirror: Tensor | None = None) -> Tensor:
        return self._view(self.views.weak, samples, mirror)

    def strong(self, samples: Samples, mirror: Tensor | None = None) -> Tensor:
        return self._view(self.views.strong, samples, mirror)

    def supervised(self, batch: Batch, logits: Tensor | None = None) -> Tensor:
        """Mean cross-entropy on the labelled images: of these logits, or of a weak view's."""
        logits = self(self.weak(batch.labelled)) if logits is None else logits
        return F.cross_entropy(logits, batch.labelled.labels)

    def observe(self, pool: Samples, scores: Tensor, weight: Tensor | None = None) -> None:
        """Report the pool's pseudo-labels (the top of `scores`) and weights to the diagnostics."""
        label = scores.argmax(1)
        weight = torch.ones_like(label) if weight is None else weight.detach()
        self.opinion = Opinion(pool.index, label, weight)

    def _view(
        self, view: Callable[[Tensor, Tensor], Tensor], samples: Samples, mirror: Tensor | None
    ) -> Tensor:
        with torch.autocast(self.device.type, enabled=False):  # Pixel coordinates need float32.
            return view(
                to_float(samples.images), self.mirror(samples) if mirror is None else mirror
            )

    # Lightning's hooks.

    def on_fit_start(self) -> None:
        if self.fresh:
            self.network.normalise.fit(self.data.roles.sets)
        self.fresh = False
        if self.average:
            self.average.restart()
        if self.compiled:
            self._fast = torch.compile(self.network.forward, dynamic=False)

    def optimizer_step(self, *args: Any, **kwargs: Any) -> None:
        super().optimizer_step(*args, **kwargs)
        if self.average:
            self.average.update(self.network, self.global_step)

    @classmethod
    def load_from_checkpoint(cls, checkpoint_path: str | Path, **overrides: Any) -> Self:  # type: ignore[override]
        """`shiftlearn.load` for this class. Lightning's own would import what the file names."""
        from shiftlearn.methods.loading import load

        device = overrides.pop("map_location", None) or "cpu"
        return load(checkpoint_path, cls, **overrides).to(device)  # type: ignore[return-value]
