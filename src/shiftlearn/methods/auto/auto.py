from copy import deepcopy
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim import Optimizer

from shiftlearn.data import Batch, Description, Draw, Role, Samples
from shiftlearn.errors import require
from shiftlearn.evaluation.scores import Findings, Scores
from shiftlearn.losses import binary_entropy, one_hot, ramp, soft_cross_entropy, weighted_mean
from shiftlearn.methods.auto import choices, segmenting, verdict
from shiftlearn.methods.auto.labelling import PoolLabeller, say
from shiftlearn.methods.parts.inliers import of_top_class, one_vs_all_loss
from shiftlearn.methods.parts.probing import STEPS, Probing, zeroed
from shiftlearn.methods.parts.rounds import InRounds
from shiftlearn.networks import Network
from shiftlearn.training.optimizers import OptimizerName
from shiftlearn.training.scoring import Outputs
from shiftlearn.views import to_float

POOL_RATIO = 3
POOL_FEATURES = 1024
"""The most that a step on a frozen backbone takes."""


class Auto(InRounds, Probing):
    """The default: labels the pool images that belong, and says whether they helped.

    Labels spread over a graph of the images' features. Images that are like no class are set
    aside, and so is the whole pool if it lacks the classes or if cross-validation shows harm. Each
    class weighs as it does among the labels, whatever the pool's balance.

    A pretrained backbone is frozen, and a linear head is fitted to its cached features:

        loss = CE(y, p) + weight sum_U w CE(spread label, p)

    Any other network trains on both views, the pool is labelled again in each round, and one-vs-all
    heads as in `OpenMatch` say which images belong. Beside either, a twin learns from the labels
    alone.

    A segmenter trains on labelled images that take the pool's tone curves, with a Dice term, and
    with `VAT`'s term on the pool. It has a twin too.

    Args:
        weight: The weight of the pool's labels.
        folds: The folds of the cross-validation, which runs on a frozen backbone or when there is
            no test or val role. By default 5 if frozen, and otherwise 3. 0 turns it off.
    """

    tasks = ("classification", "segmentation")
    targets: Tensor
    """A distribution per pool image, or zeros if it is set aside."""
    inliers: Tensor
    """Which pool images seemed to belong at the last round."""
    coverage: Tensor
    held_out: Tensor
    """(2, labelled): 1 if cross-validation got the image right with the pool, and then without."""

    def __init__(
        self,
        weight: float = 1.0,
        folds: int | None = None,
        optimizer: OptimizerName | None = None,
        lr: float | None = None,
        weight_decay: float | None = None,
        unlabelled_ratio: float | None = None,
        **kwargs: Any,
    ) -> None:
        chosen: dict[str, Any] = {"optimizer": optimizer, "lr": lr, "weight_decay": weight_decay}
        self.given = {key: value for key, value in chosen.items() if value is not None}
        super().__init__(
            unlabelled_ratio=unlabelled_ratio, ema_decay=None, dice=0.0, **self.given, **kwargs
        )
        require(folds in (None, 0) or (folds or 0) > 1, "folds is 0, or at least 2.")
        self.weight, self.folds, self.backbone_rate = weight, folds, kwargs.get("backbone_rate")

    def choose(self, data: Description) -> None:
        self.architecture = choices.architecture(self.architecture, data)
        recipe = choices.recipe(self.recipe, self.architecture, self.backbone_rate, data)
        self.recipe = replace(recipe, **self.given)
        self.dice = float(data.task == "segmentation")
        self._adopted |= choices.settings(self.architecture, self.recipe)
        if self.recipe.backbone_rate == 0:  # The features never change, so one round will do.
            self.default_steps, self.warm_up, self.rounds = STEPS, 0.0, 1

    def streams(self, batch_size: int) -> dict[str, Draw]:
        streams = super().streams(batch_size)
        if self.task == "classification" and not self.unlabelled_ratio:
            streams["unlabelled"] = Draw("unlabelled", POOL_RATIO * batch_size)
        return streams

    def branches(self) -> dict[str, nn.Module]:
        if self.task == "segmentation":
            return {}
        if self.recipe.backbone_rate == 0:
            return {"alone": zeroed(nn.Linear(self.network.width, self.classes))}
        return {"inlier": nn.Linear(self.network.width, self.classes, bias=False)}

    def build(self) -> None:
        super().build()
        self.twin = None if self.network.frozen else deepcopy(self.network)
        counts = self.description.counts
        self.register_buffer("targets", torch.zeros(counts["unlabelled"], self.classes))
        self.register_buffer("inliers", torch.ones(counts["unlabelled"], dtype=torch.bool))
        self.register_buffer("coverage", torch.ones(()))
        self.register_buffer("held_out", torch.full((2, counts["labelled"]), -1))

    def make_optimizers(self) -> dict[str, Optimizer]:
        twin = {"twin": self.recipe.build(self.twin)} if self.twin else {}
        return super().make_optimizers() | twin

    def on_fit_start(self) -> None:
        if self.task == "segmentation":
            return super().on_fit_start()
        labels = self.data.roles.sets["labelled"].labels().to(self.device)
        self.labels = one_hot(labels, self.classes)
        """Cross-validation zeroes the rows that it holds out."""
        drawn = self.data.sampling_weights()
        self.drawn = 1.0 if drawn is None else torch.tensor(drawn).float()[:, None].to(self.device)
        self.labeller: PoolLabeller | None = None
        self.harmful = False
        super().on_fit_start()
        self.harmful = verdict.shows_harm(self.held_out)
        return None

    def study_data(self) -> None:
        super().study_data()
        if self.twin:
            self.twin.normalise.load_state_dict(self.network.normalise.state_dict())
        else:
            self.features("unlabelled")  # Now, so that its progress bar stands alone.
        scored = {"test", "val"} & set(self.description.counts)
        folds = (5 if self.network.frozen else 3) if self.folds is None else self.folds
        if folds and self.task == "classification" and (self.network.frozen or not scored):
            self.held_out.copy_(verdict.cross_validate(self, folds))

    def revise(self) -> None:
        if self.task == "segmentation":
            return
        if self.twin:
            own = self.survey("labelled", lambda _, features: features)
            rows = self.survey("unlabelled", lambda *both: torch.cat(both, 1))
            logits, pool = rows.tensor_split([self.classes], 1)
            self.inliers.copy_(of_top_class(self.network.branches["inlier"](pool), logits) > 0)
        else:
            own, pool = self.features("labelled"), self.features("unlabelled")
        with torch.autocast(self.device.type, enabled=False):
            if self.twin or not self.labeller:  # On frozen features, the folds share one graph.
                self.labeller = PoolLabeller(own, pool)
            self.coverage.copy_(self.labeller.coverage(self.labels))
            self.targets.copy_(self.labeller(self.labels) * (not self.harmful))
            if not self.twin:  # A network in training pulls look-alikes in, and so needs its heads.
                self.inliers.copy_(self.labeller.belongs(self.labels))
                self.targets *= self.inliers[:, None]
        if self.pool_filter.drop:
            self.targets *= self.admitted[:, None]

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        if self.twin and self.task == "segmentation":
            return segmenting.losses(self, batch, self.twin)
        labels = self.labels * self.criterion.weights * self.drawn
        with torch.autocast(self.device.type, enabled=False):
            weights, part = say(self.targets, labels)
            if not self.twin:
                return self.on_features(batch.unlabelled, labels / labels.sum(), weights, part)
        return self.on_views(batch, weights, self.twin)

    def on_features(
        self, pool: Samples, labels: Tensor, weights: Tensor, part: Tensor
    ) -> dict[str, Tensor]:
        """On all labelled images and a slice of the pool, far more than a batch of views holds."""
        self.observe(pool, self.targets[pool.index], weights[pool.index] > 0)
        labelled = self.features("labelled")
        alone = self.probe(self.network.branches["alone"], labelled)
        stride = -(-len(weights) // POOL_FEATURES)
        rows = slice(self.step % stride, None, stride)
        errors = soft_cross_entropy(
            self.classify(self.features("unlabelled")[rows]), self.targets[rows]
        )
        return {
            "supervised": soft_cross_entropy(self.classify(labelled), labels * (1 - part)).sum(),
            "pseudo_label": self.weight * stride * weights[rows] @ errors,
            "labels_alone": soft_cross_entropy(alone, labels).sum(),
        }

    def on_views(self, batch: Batch, weights: Tensor, twin: Network) -> dict[str, Tensor]:
        pool, labels = batch.unlabelled, self.labels[batch.labelled.index].repeat(2, 1)
        views = torch.cat([self.weak(batch.labelled), self.strong(batch.labelled)])
        if self.harmful:  # Not even batch norm may see the pool.
            losses = (self.criterion.soft(network(views), labels) for network in (self, twin))
            return dict(zip(("supervised", "labels_alone"), losses, strict=True))
        logits, features = self.embed(views, self.weak(pool), self.strong(pool))
        sizes = [len(views), len(pool), len(pool)]
        labelled, weak, strong = logits.split(sizes)
        inlier, first, second = self.network.branches["inlier"](features).float().split(sizes)

        targets, accepted = self.targets[pool.index], of_top_class(first, weak) > 0
        self.observe(pool, targets, accepted & targets.any(1))
        errors = accepted * len(weights) * weights[pool.index] * soft_cross_entropy(strong, targets)
        unsteady = (first.sigmoid() - second.sigmoid()).square().sum(1).mean()
        unsure = binary_entropy(first).mean()
        return {
            "supervised": self.criterion.soft(labelled, labels),
            "one_vs_all": weighted_mean(one_vs_all_loss(inlier, labels), labels.sum(1)),
            "consistency": ramp(self.progress, 0.3) * (unsteady + 0.1 * unsure),
            "pseudo_label": self.weight * errors.mean(),
            "labels_alone": self.criterion.soft(twin(views), labels),
        }

    def test_step(self, batch: Batch) -> Outputs:
        outputs = super().test_step(batch)
        with torch.autocast(self.device.type, enabled=False):
            for role, samples in batch.streams.items():
                outputs[role]["labels_alone"] = self.alone(role, samples)
        return outputs

    def alone(self, role: Any, samples: Samples) -> Tensor:
        if self.twin:
            return self.twin(to_float(samples.images))
        return self.probe(self.network.branches["alone"], self.features(role)[samples.index])

    def findings(self, scores: dict[Role, Scores]) -> Findings:
        return (segmenting if self.task == "segmentation" else verdict).findings(self, scores)
