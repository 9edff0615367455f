"""The base of the methods that adapt at the input, in the network and by self-training."""

from typing import Any, ClassVar

import torch
from torch import Tensor, nn
from torch.optim import Adam, Optimizer

from shiftlearn.data import Batch, Task
from shiftlearn.errors import require
from shiftlearn.losses import cross_entropy, weighted_mean
from shiftlearn.methods.parts.domains import TwoDomains
from shiftlearn.methods.parts.rounds import InRounds
from shiftlearn.methods.parts.self_training import SelfTraining
from shiftlearn.methods.parts.thresholds import RoundLabels
from shiftlearn.methods.parts.translation import Translation
from shiftlearn.settings import grouped
from shiftlearn.views import to_float


class ThreeLevels(TwoDomains, InRounds):
    """A subclass's `align` goes between any translation and any self-training.

    Args:
        translation: How source images get the target's look.
        self_training: How the network learns from its own labels, after the warm-up.
    """

    abstract = True
    tasks: ClassVar[tuple[Task, ...]] = ("segmentation",)
    translator: Any

    def __init__(
        self,
        translation: Translation = Translation(),  # noqa: B008  Both are frozen.
        self_training: SelfTraining = SelfTraining(),  # noqa: B008
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.translation = grouped(type(self), "translation", translation)
        self.self_training = grouped(type(self), "self_training", self_training)

    def align(self, batch: Batch, source: Tensor, target: Tensor) -> dict[str, Tensor]:
        """The supervised term and any that align the domains, for these views of each."""
        return {"supervised": self.supervised(batch, *self.levels(source))}

    def critics(self) -> dict[str, tuple[nn.Module, float]]:
        """The networks that have an Adam of their own, and its peak rate."""
        learned = self.translation.kind in ("adain", "cyclegan")
        return {"translator": (self.translator, self.translation.lr)} if learned else {}

    def build(self) -> None:
        super().build()
        kind = self.self_training.kind
        require(
            self.task == "segmentation" or kind in ("none", "rounds"),
            f"self_training {kind} needs masks. Classifiers have `rounds`.",
        )
        self.translator = self.translation.build(
            self.description.channels, self.frame_size, self.fresh
        )
        self.teacher = RoundLabels(self.network, self.classes) if kind == "rounds" else None

    def make_optimizers(self) -> dict[str, Optimizer]:
        return super().make_optimizers() | {
            name: Adam(
                [p for p in critic.parameters() if p.requires_grad],
                lr,
                (0.5, 0.999) if name == "translator" else (0.9, 0.99),
                fused=True,
            )
            for name, (critic, lr) in self.critics().items()
        }

    def revise(self) -> None:
        if self.teacher:
            settings = self.self_training
            self.teacher.revise(self.scored, self.data, settings.share, settings.threshold)

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        source, target = self.weak(batch.labelled), self.weak(batch.unlabelled)
        terms: dict[str, Tensor] = {}
        if self.translator:
            source, terms = self.translator(source, target, self.seed, self.step)
        terms |= self.align(batch, source, target)
        return terms | self.taught(batch, source, target)

    def taught(self, batch: Batch, source: Tensor, target: Tensor) -> dict[str, Tensor]:
        """The self-training terms, if it is time for them."""
        with self.on_target():
            return self.self_train(batch, source, target) if self.warm else {}

    def self_train(self, batch: Batch, source: Tensor, target: Tensor) -> dict[str, Tensor]:
        pool = batch.unlabelled
        if self.teacher:
            label, kept = self.teacher.labels(to_float(pool.images))
            self.observe(pool, label, kept)
            errors = weighted_mean(cross_entropy(self(target), label), kept & pool.valid)
            return {"pseudo_label": self.self_training.weight * errors}
        if self.self_training.kind == "none":
            return {}
        return self.self_training.online(self, batch, source)


class SourceShares(ThreeLevels):
    """Knows each class's share of the source's pixels."""

    abstract = True
    class_shares: Tensor

    def build(self) -> None:
        super().build()
        self.register_buffer("class_shares", torch.zeros(self.classes))

    def study_data(self) -> None:
        super().study_data()
        counts = self.data.class_counts()
        self.class_shares.copy_(counts / counts.sum())
