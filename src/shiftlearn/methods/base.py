"""The class to subclass."""

from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.optim import Optimizer

from shiftlearn.compiling import Compile, compiling
from shiftlearn.data import Batch, Description, Draw, Role, Samples
from shiftlearn.data.locations import Location
from shiftlearn.errors import require
from shiftlearn.evaluation.pool import Opinion
from shiftlearn.evaluation.scores import Findings, Picture, Scores
from shiftlearn.files.inputs import Inputs
from shiftlearn.files.outputs import Label, Mask
from shiftlearn.inference.predict import predict_all
from shiftlearn.inference.rejection import judge
from shiftlearn.losses.schedules import Schedule
from shiftlearn.losses.supervised import ClassWeights, Criterion
from shiftlearn.methods.parts import warm_start
from shiftlearn.methods.parts.average import MovingAverage
from shiftlearn.networks import Architecture, Network, Normalisation
from shiftlearn.ood.density import PoolFilter
from shiftlearn.ood.detectors import Detector
from shiftlearn.settings import Settings, grouped
from shiftlearn.training.optimizers import OptimizerName, Recipe
from shiftlearn.training.viewing import Viewing
from shiftlearn.views import Views

POOL_RATIO = {"classification": 4.0, "segmentation": 1.0}


class Method(Viewing):
    """A way to train a network. Subclass it and write `losses(batch)`, which returns named terms.

    Args:
        network: `small-cnn`, `fast-cnn`, `cnn-13`, `wrn-28-2` or a timm name; `small-unet` or
            `HEAD/ENCODER`, such as `unet/resnet18`; a class path or a module. By default, the
            task's small one.
        network_args: Further arguments for the network's constructor.
        pretrained: Whether to start from timm's weights. By default, if the name has their tag,
            as `resnet18.a1_in1k` does.
        input_size: The longer side that a classifier's images are resized to after the views. By
            default they are not, except that a pretrained network gets at least 112.
        init_from: An earlier run whose weights this one starts from. Classes may be added.
        normalisation: How inputs are scaled. Pretrained weights bring their own.
        input_noise: The deviation of Gaussian noise added to normalised inputs in training.
        views: The augmentation.
        unlabelled_ratio: Pool images per step, as a multiple of the data's `batch_size`.
            By default 4 for classification and 1 for segmentation.
        pool_filter: Leaves out the pool images that look least like the labelled ones.
        class_weights: A weight per class in the supervised loss, or `balanced`.
        dice: The weight of a soft Dice term in the supervised loss.
        optimizer: `nesterov` is SGD with Nesterov momentum.
        lr: The peak learning rate.
        backbone_rate: The backbone's rate, as a share of `lr`. 0 freezes it. If it is pretrained,
            the default is 0.1, or 0.002 for one without batch norm, such as a transformer.
        momentum: SGD's momentum, or Adam's first beta.
        weight_decay: Applied to kernels only.
        schedule: How the rate changes over the run.
        ema_decay: If set, a moving average of the weights is scored instead of the weights.
        compile: Run the networks through `torch.compile` in training. `reduce-overhead` also
            replays them as CUDA graphs.
    """

    network: Network
    average: MovingAverage | None
    admitted: Tensor
    """With a `pool_filter`, which pool images passed it."""

    def __init__(
        self,
        network: str | nn.Module | None = None,
        network_args: dict[str, Any] | None = None,
        pretrained: bool | None = None,
        input_size: int | None = None,
        init_from: str | Path | None = None,
        normalisation: Normalisation = "standard",
        input_noise: float = 0.0,
        views: Views = Views(),  # noqa: B008  It is frozen.
        unlabelled_ratio: float | None = None,
        class_weights: ClassWeights | None = None,
        dice: float = 0.0,
        optimizer: OptimizerName = "adamw",
        lr: float = 0.006,
        backbone_rate: float | None = None,
        momentum: float = 0.9,
        weight_decay: float = 0.05,
        schedule: Schedule = "cosine",
        ema_decay: float | None = None,
        compile: Compile = False,
        pool_filter: PoolFilter = PoolFilter(),  # noqa: B008
    ) -> None:
        super().__init__()
        require(
            unlabelled_ratio is None or unlabelled_ratio > 0, "unlabelled_ratio must be positive."
        )
        require(ema_decay is None or 0 <= ema_decay < 1, "ema_decay must be from 0 to under 1.")
        chosen = [network, network_args, pretrained, input_size, normalisation]
        self.init_from, self._adopted = init_from, {}
        if init_from and network is None:
            self._adopted = warm_start.network_settings(init_from)
            chosen = list(self._adopted.values())
        self.architecture = Architecture(*chosen, input_noise)  # type: ignore[arg-type, call-arg]
        self.views = Views(**views) if isinstance(views, dict) else views
        self.pool_filter = grouped(Method, "pool_filter", pool_filter)
        if backbone_rate is None and not self.architecture.pretrained:
            backbone_rate = 1.0
        self.class_weights, self.dice = class_weights, dice
        self.recipe = Recipe(optimizer, lr, backbone_rate, momentum, weight_decay, schedule)
        self.unlabelled_ratio, self.ema_decay, self.compiled = unlabelled_ratio, ema_decay, compile

    # Override these where a method differs.

    def streams(self, batch_size: int) -> dict[str, Draw]:
        """What each `Batch` holds."""
        pool = max(1, round(batch_size * (self.unlabelled_ratio or POOL_RATIO[self.task])))
        return {"labelled": Draw("labelled", batch_size), "unlabelled": Draw("unlabelled", pool)}

    def choose(self, data: Description) -> None:
        """Settle any setting that depends on the data, before the networks are made."""

    def build(self) -> None:
        """Make the networks and any other state, from `self.description`."""
        self.choose(self.description)
        self.network = self.make_network()
        self.network.branches.update(self.branches())
        if self.recipe.backbone_rate == 0:
            self.network.freeze_backbone()
        if self.init_from and self.fresh:
            warm_start.load_weights(self.network, self.description, self.init_from)
        self.average = MovingAverage(self.network, self.ema_decay) if self.ema_decay else None
        self.criterion = Criterion(self.classes, self.class_weights, self.dice)
        if self.pool_filter.drop:
            pool = self.description.counts.get("unlabelled", 0)
            self.register_buffer("admitted", torch.ones(pool, dtype=torch.bool))

    def make_network(self) -> Network:
        return self.architecture.build(self.description, download=self.fresh)

    def branches(self) -> dict[str, nn.Module]:
        """Further heads, on `network.width` features. They go in `network.branches`."""
        return {}

    def study_data(self) -> None:
        """Fit whatever depends on the training images. It runs once, before the first step."""
        if not self.init_from:
            self.network.normalise.fit(self.data.roles.sets)
        if self.criterion.balanced:
            self.criterion.balance(self.data.class_counts())
        if self.pool_filter.drop and len(self.admitted):
            self.admitted.copy_(self.pool_filter.admit(self.data.roles, self.device))

    def make_optimizers(self) -> dict[str, Optimizer]:
        return {"network": self.recipe.build(self.network)}

    def prepare_step(self) -> None:
        """Set the rates, and `self.optimizer.active` if only some optimizers are to step."""
        self.recipe.anneal(self.optimizer, self.progress)

    def predictions(self, images: Tensor) -> dict[str, Tensor]:
        """The logits to score, under the empty name, and then any others to score beside them."""
        return {"": self.scored(images)}

    def classify(self, features: Tensor) -> Tensor:
        """The scored logits, from the features that the network's head takes."""
        head = self.scored.head
        return F.linear(features, head.weight.flatten(1), head.bias)

    def galleries(self) -> dict[str, list[Picture]]:
        """Pictures of the method's own for the report, by title."""
        return {}

    def findings(self, scores: dict[Role, Scores]) -> Findings:
        """All that the method adds to the results of `fit`."""
        return Findings(galleries=self.galleries())

    # Use these in `losses`, with `weak`, `strong` and `mirror`.

    def levels(self, images: Tensor) -> list[Tensor]:
        """The live network's main logits, and its auxiliary ones if it has any."""
        return self.network.levels(images)

    def forward(self, images: Tensor) -> Tensor:
        """The live network's logits, for images in [0, 1]."""
        return self.levels(images)[0]

    def together(self, *images: Tensor) -> tuple[Tensor, ...]:
        """The logits of several batches, from one pass if they are a classifier's, of one size."""
        if self.task == "segmentation" or len({part.shape[1:] for part in images}) > 1:
            return tuple(map(self, images))
        return self(torch.cat(images)).split([len(part) for part in images])

    def embed(self, *images: Tensor) -> tuple[Tensor, Tensor]:
        """A classifier's logits and features for several batches, joined in one pass."""
        return self.network.with_features(torch.cat(images))

    def supervised(self, batch: Batch, *levels: Tensor) -> Tensor:
        """The loss on the labelled images: of these logits, or else of a weak view's."""
        given = levels or self.levels(self.weak(batch.labelled))
        return self.criterion(given, batch.labelled.labels)

    def observe(self, pool: Samples, scores: Tensor, weight: Tensor | None = None) -> None:
        """Report the pool's pseudo-labels (or scores per class) and weights to the diagnostics."""
        label = scores.argmax(1) if scores.ndim == 2 else scores
        weight = pool.valid if weight is None else weight.detach()
        self.opinion = Opinion(pool.index, label if self.task == "classification" else None, weight)

    @property
    def classes(self) -> int:
        return len(self.description.classes)

    @property
    def scored(self) -> Network:
        """The moving average if there is one, or else the live network."""
        return self.average.network if self.average else self.network

    # After training.

    def predict(
        self,
        inputs: Inputs,
        scale: float | None = None,
        detector: Detector = "softmax",
        reject: float | None = None,
        labelled: Location | None = None,
        val: Location | None = None,
        crf: bool = False,
    ) -> list[Label] | list[Mask]:
        """Predictions for folders, image files or manifests. Unreadable files get a warning.

        Args:
            scale: Resize by this factor and segment in windows.
            detector: What gives a classifier's `foreignness`.
            reject: Answer "unknown" above the foreignness that this share of `val` exceeds.
            labelled: The labelled images, if a detector needs them and the run's have moved.
            val: Likewise, or if the run had none.
            crf: Refine masks by a dense CRF.
        """
        rules = judge(self.eval(), self.trained_on, detector, reject, labelled, val)
        return predict_all(self, inputs, rules, scale, crf)

    # Hooks.

    def settings(self) -> Settings:
        return super().settings() | self._adopted

    def pool_positions(self) -> np.ndarray | None:
        return np.flatnonzero(self.admitted.cpu()) if self.pool_filter.drop else None

    def on_fit_start(self) -> None:
        if self.fresh:
            self.study_data()
        self.fresh, self.trained_on = False, self.data
        if self.average:
            self.average.restart()

    def training_step(self, batch: Batch) -> dict[str, Any]:
        if self.compiled == "reduce-overhead":  # A step's passes must not overwrite each other.
            torch.compiler.cudagraph_mark_step_begin()
        with compiling(self.compiled):
            return super().training_step(batch)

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
