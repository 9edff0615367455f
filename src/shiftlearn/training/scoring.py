"""Feeds a scorer, in Lightning's evaluation loops and at the end of `fit`."""

from collections import defaultdict
from functools import partial
from typing import TYPE_CHECKING, Any

import torch
from lightning import Callback, Trainer
from torch import Tensor

from shiftlearn import ranks
from shiftlearn.data import Batch, Role, Task
from shiftlearn.evaluation.classification import ClassificationScorer
from shiftlearn.evaluation.scores import Scorer, Scores
from shiftlearn.evaluation.segmentation import SegmentationScorer
from shiftlearn.ood import detectors
from shiftlearn.ood.scoring import score_detectors
from shiftlearn.training.checkpoints import HEADLINE

if TYPE_CHECKING:
    from shiftlearn.methods import Method

SCORERS: dict[Task, type[Scorer]] = {
    "classification": ClassificationScorer,
    "segmentation": SegmentationScorer,
}
Outputs = dict[str, dict[str, Tensor]]
"""Logits by role and by network. The method's own prediction is under the empty name."""


class Scoring(Callback):
    def __init__(self) -> None:
        self.latest: dict[Role, Scores] = {}

    def score(self, method: "Method", role: Role) -> Scores:
        """Score the role outside Lightning's loops."""
        self._start(method, role)
        was_training = method.training
        with torch.no_grad():
            method.eval()
            for batch in method.data.ordered(*(("test", "ood") if role == "test" else (role,))):
                self._update(method.test_step(batch), batch)
        method.train(was_training)
        return self._compute()

    def _start(self, method: "Method", role: Role) -> None:
        ranks.adopt_first(method.buffers())  # Batch-norm statistics differ by rank.
        scorer = partial(SCORERS[method.description.task], method.data.roles, role)
        self._scorers: dict[str, Scorer] = defaultdict(scorer)

    def _update(self, outputs: Outputs, batch: Batch) -> None:
        for role, samples in batch.streams.items():
            for name, logits in outputs[role].items():
                self._scorers[name].update(role, samples, logits)

    def _compute(self) -> Scores:
        names = ranks.collect(list(self._scorers))[0]  # Another rank may have had no batch.
        scores, *members = (self._scorers[name].compute() for name in names)
        scores.members = dict(zip(names[1:], members, strict=True))
        return scores

    def _end(self, method: "Method", role: Role) -> None:
        self.latest[role] = self._compute()
        self._log(method, role, self.latest[role].metrics)

    def _log(self, method: "Method", prefix: str, metrics: dict[str, float]) -> None:
        for name, value in metrics.items():
            headline = name == HEADLINE[method.description.task]
            # Every rank holds the same value; `max` only keeps Lightning from warning.
            method.log(
                f"{prefix}/{name}", value, prog_bar=headline, sync_dist=True, reduce_fx="max"
            )

    def on_test_start(self, trainer: Trainer, method: "Method") -> None:
        detectors.check(method, getattr(trainer, "detectors", None) or ())

    def on_validation_epoch_start(self, trainer: Trainer, method: "Method") -> None:
        self._start(method, "val")

    def on_test_epoch_start(self, trainer: Trainer, method: "Method") -> None:
        self._start(method, "test")

    def on_validation_batch_end(
        self, trainer: Trainer, method: "Method", outputs: Outputs, batch: Batch, *_: Any
    ) -> None:
        self._update(outputs, batch)

    def on_test_batch_end(self, *args: Any) -> None:
        self.on_validation_batch_end(*args)

    def on_validation_epoch_end(self, trainer: Trainer, method: "Method") -> None:
        self._end(method, "val")

    def on_test_epoch_end(self, trainer: Trainer, method: "Method") -> None:
        self._end(method, "test")
        if "ood_auroc" in self.latest["test"].metrics:
            found = score_detectors(method, method.data, getattr(trainer, "detectors", None))
            self.latest["test"].detectors = found
            for name, metrics in found.items():
                self._log(method, f"test/ood/{name}", metrics)
