from bisect import bisect_right
from itertools import accumulate
from typing import Any

import torch
from torch import Tensor
from torch.optim import Adam, Optimizer

from shiftlearn import ranks
from shiftlearn.data import Batch
from shiftlearn.errors import require
from shiftlearn.evaluation.scores import Picture
from shiftlearn.losses import cross_entropy
from shiftlearn.methods.parts.adversary import Adversary
from shiftlearn.methods.parts.cyclegan import CycleGAN
from shiftlearn.methods.parts.domains import TwoDomains
from shiftlearn.methods.parts.modes import evaluating, frozen
from shiftlearn.networks.adversarial import PointDiscriminator
from shiftlearn.views import to_float

SOURCE, TRANSLATION, TASK, FEATURES = range(4)
ACTIVE = (["network"], ["cyclegan"], ["network"], ["network", "discriminator"])
JUDGED_SIDE = 32


class CyCADA(TwoDomains):
    """Translate the source into the target's look, train on that, then align the outputs.

    One run has four stages:

    0. Train f on the source.
    1. Train a `CycleGAN` (G, F), plus CE(f(G s), argmax f(s)) + CE(f(F t), argmax f(t)), f frozen.
    2. Train f on (G s, y).
    3. Go on, while D learns to tell f(G s) from f(t). f also minimises BCE(D(f(t)), source), but
       only while D's recent accuracy is above `gate`.

    Hoffman et al., "CyCADA: Cycle-Consistent Adversarial Domain Adaptation", ICML 2018.
    Departures: stage 2 starts from stage 0's weights. Stage 3 keeps one network and its task loss
    for both tasks, as the authors do for segmentation, sums both terms into one step, and does not
    stop early; D sees a grid of at most about 32 x 32 pixels. The default translators are small
    and residual.

    Args:
        stages: The four stages' shares of the run.
        cycle_weight: The weight of cycle consistency.
        identity_weight: The weight of the identity term, as a share of `cycle_weight`.
        semantic_weight: The weight of semantic consistency.
        translator_width: The channels of the translators' and image discriminators' first layer.
        translator_blocks: Their residual blocks.
        translator_residual: Whether they learn a change to the image instead of a new image.
        translator_crop: The largest side of the crops that they train on.
        translator_lr: Adam's rate in stage 1. It falls to zero over the stage's second half.
        feature_weight: The adversarial term's weight in stage 3.
        feature_rate: The network's rate in stage 3, as a share of `lr`.
        discriminator_lr: Adam's rate for D.
        gate: The accuracy that D must exceed.
        gate_steps: The steps over which that accuracy is averaged.
    """

    tasks = ("classification", "segmentation")
    accuracies: Tensor

    def __init__(
        self,
        stages: tuple[float, float, float, float] = (0.1, 0.2, 0.1, 0.6),
        cycle_weight: float = 1.0,
        identity_weight: float = 0.0,
        semantic_weight: float = 1.0,
        translator_width: int = 8,
        translator_blocks: int = 2,
        translator_residual: bool = True,
        translator_crop: int = 96,
        translator_lr: float = 0.001,
        feature_weight: float = 0.1,
        feature_rate: float = 1.0,
        discriminator_lr: float = 0.001,
        gate: float = 0.6,
        gate_steps: int = 10,
        unlabelled_ratio: float | None = 1.0,
        **kwargs: Any,
    ) -> None:
        super().__init__(unlabelled_ratio=unlabelled_ratio, **kwargs)
        require(len(stages) == 4 and min(stages) >= 0 < sum(stages), "stages takes four shares.")
        self.bounds = [0.0, *(end / sum(stages) for end in accumulate(stages))]
        self.translator = translator_width, translator_blocks, translator_residual
        self.cycle_weights, self.semantic_weight = (cycle_weight, identity_weight), semantic_weight
        self.translator_crop, self.translator_lr = translator_crop, translator_lr
        self.feature_weight, self.feature_rate = feature_weight, feature_rate
        self.discriminator_lr, self.gate, self.gate_steps = discriminator_lr, gate, gate_steps

    def build(self) -> None:
        super().build()
        size = self.frame_size
        if self.description.task == "segmentation":
            size = min(size[0], self.translator_crop), min(size[1], self.translator_crop)
        shape = self.description.channels, *size
        self.cyclegan = CycleGAN(shape, *self.translator, *self.cycle_weights)
        self.adversary = Adversary(PointDiscriminator(self.classes, 256))
        self.register_buffer("accuracies", torch.zeros(self.gate_steps))

    def make_optimizers(self) -> dict[str, Optimizer]:
        return super().make_optimizers() | {
            "cyclegan": Adam(
                self.cyclegan.parameters(), self.translator_lr, (0.5, 0.999), fused=True
            ),
            "discriminator": Adam(self.adversary.parameters(), self.discriminator_lr, fused=True),
        }

    @property
    def stage(self) -> int:
        return min(FEATURES, bisect_right(self.bounds, self.progress) - 1)

    def prepare_step(self) -> None:
        start, end = self.bounds[self.stage : self.stage + 2]
        progress, parts = (self.progress - start) / (end - start), self.optimizer.parts
        self.optimizer.active = ACTIVE[self.stage]
        self.recipe.anneal(
            parts["network"], progress, self.feature_rate if self.stage == FEATURES else 1
        )
        parts["cyclegan"].param_groups[0]["lr"] = self.translator_lr * min(1, 2 * (1 - progress))

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        source = self.weak(batch.labelled)
        if self.stage == SOURCE:
            return {"supervised": self.supervised(batch, *self.levels(source))}
        if self.stage == TRANSLATION:
            return self.translation(source, self.weak(batch.unlabelled))
        if self.stage == TASK:
            return {
                "supervised": self.supervised(batch, *self.levels(self.cyclegan.translate(source)))
            }

        translated, target = self.both(self.cyclegan.translate(source), self.weak(batch.unlabelled))
        outputs = _judged(translated[0]), _judged(target[0])
        discriminator, accuracy = self.adversary.learn(*outputs)
        self.accuracies.copy_(torch.cat([self.accuracies[1:], ranks.mean(accuracy)[None]]))
        is_open = self.accuracies.mean() > self.gate
        self.figures |= {"discriminator/accuracy": accuracy, "discriminator/gate_open": is_open}
        return {
            "supervised": self.supervised(batch, *translated),
            "adversarial": is_open * self.feature_weight * self.adversary.fool(outputs[1]),
            "discriminator": discriminator,
        }

    def translation(self, source: Tensor, target: Tensor) -> dict[str, Tensor]:
        source, target = self.cyclegan.crops(source, target)
        terms, fakes, _ = self.cyclegan.losses(source, target, self.seed, self.step)
        if self.semantic_weight:
            with evaluating(self.network):
                with torch.no_grad():
                    labels = self.network(torch.cat([source, target])).argmax(1)
                logits = frozen(self.network, torch.cat(fakes))
            errors = cross_entropy(logits, labels).split([len(source), len(target)])
            terms["semantic"] = self.semantic_weight * (errors[0].mean() + errors[1].mean())
        return terms

    def galleries(self) -> dict[str, list[Picture]]:
        sets, found = self.data.roles.sets, {}
        role: Any
        for title, role, direction in (
            ("Source images, and their translations", "labelled", self.cyclegan.to_target),
            ("Target images, and their translations", "unlabelled", self.cyclegan.to_source),
        ):
            found[title] = [
                Picture(
                    torch.cat([image, (255 * fake.clamp(0, 1)).byte()], 2).cpu(), sets[role].name(i)
                )
                for s in sets[role].sample(6, self.device)
                for i, image, fake in zip(
                    s.index.tolist(), s.images, direction.translate(to_float(s.images)), strict=True
                )
            ]
        return found


def _judged(logits: Tensor) -> Tensor:
    if logits.ndim == 2:
        return logits
    step = max(1, min(logits.shape[2:]) // JUDGED_SIDE)
    return logits[..., ::step, ::step]
