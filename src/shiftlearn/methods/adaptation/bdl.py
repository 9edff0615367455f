from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from shiftlearn.data import Batch
from shiftlearn.errors import require
from shiftlearn.methods.adaptation.adaptsegnet import AdaptSegNet
from shiftlearn.methods.parts.modes import evaluating, frozen
from shiftlearn.methods.parts.self_training import SelfTraining
from shiftlearn.methods.parts.translation import Translation

TRANSLATE, ALIGN = 0, 1
PHASES = 4


class BDL(AdaptSegNet):
    """The translator and the segmenter teach each other in turn.

    After a warm-up on the source, each alternation has four equal rounds:

    0. Train a CycleGAN (G, F). The frozen segmenter M adds, and likewise for the target,
       perceptual_weights . (|M(G s) - M(s)|, |M(F G s) - M(s)|).
    1. Train M on (G s, y), with `AdaptSegNet`'s alignment.
    2. Go on, twice, with labels for the target that are above 0.9 or their class's median.

    Li, Yuan and Vasconcelos, "Bidirectional Learning for Domain Adaptation of Semantic
    Segmentation", CVPR 2019.
    Departures: each round goes on from the last one's weights. M's outputs are probabilities.

    Args:
        alternations: How many times the four rounds are run.
        perceptual_weights: For a translation, and for a reconstruction.
    """

    def __init__(
        self,
        alternations: int = 2,
        perceptual_weights: tuple[float, float] = (0.1, 10.0),
        translation: Translation = Translation("cyclegan"),  # noqa: B008
        self_training: SelfTraining = SelfTraining("rounds"),  # noqa: B008
        **kwargs: Any,
    ) -> None:
        rounds = PHASES * alternations
        super().__init__(
            translation=translation, self_training=self_training, rounds=rounds, **kwargs
        )
        require(self.translation.kind == "cyclegan", "BDL's translation is a CycleGAN.")
        self.perceptual_weights = perceptual_weights

    @property
    def phase(self) -> int | None:
        return self.round % PHASES if self.warm else None

    def prepare_step(self) -> None:
        super().prepare_step()
        parts = ["translator"] if self.phase == TRANSLATE else ["network", "discriminators"]
        self.optimizer.active = parts if self.warm else ["network"]

    def revise(self) -> None:
        if self.phase not in (TRANSLATE, ALIGN):
            super().revise()

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        if not self.warm:
            return {"supervised": self.supervised(batch)}
        source, target = self.weak(batch.labelled), self.weak(batch.unlabelled)
        if self.phase == TRANSLATE:
            return self.teach_translator(*self.translator.crops(source, target))
        source = self.translator.translate(source)
        terms = self.align(batch, source, target)
        return terms | ({} if self.phase == ALIGN else self.taught(batch, source, target))

    def teach_translator(self, source: Tensor, target: Tensor) -> dict[str, Tensor]:
        terms, fakes, cycled = self.translator.losses(source, target, self.seed, self.step)
        with evaluating(self.network):
            with torch.no_grad():
                before = self.network(torch.cat([source, target])).softmax(1)
            after = [frozen(self.network, torch.cat(made)).softmax(1) for made in (fakes, cycled)]
        pairs = zip(self.perceptual_weights, after, strict=True)
        return terms | {"perceptual": 2 * sum(w * F.l1_loss(p, before) for w, p in pairs)}
