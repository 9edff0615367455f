"""Accuracy, calibration and rejection of foreign images."""

import math
from collections import defaultdict
from collections.abc import Callable

import torch
from torch import Tensor
from torchmetrics.functional.classification import binary_calibration_error

from shiftlearn import ranks
from shiftlearn.data import Role, Samples
from shiftlearn.data.roles import Roles
from shiftlearn.evaluation.scores import Picture, Scores, confusion_matrix
from shiftlearn.losses import entropy

EXAMPLES = 12


def doubt(logits: Tensor) -> Tensor:
    """The log-odds against the top class. It ranks like 1 - max softmax, but never rounds to 0."""
    ordered = logits.sort(1, descending=True).values
    return ordered[:, 1:].logsumexp(1) - ordered[:, 0]


def open_threshold(classes: int) -> float:
    """The entropy above which the open-set scores count an image as unknown (Saito et al. 2020)."""
    return math.log(classes) / 2


def open_set(confusion: Tensor, accepted_hits: Tensor, rejected: Tensor) -> dict[str, float]:
    """From each known class's images that were accepted and right, and the foreign ones' fate."""
    recalls = (accepted_hits / confusion.sum(1))[confusion.any(1)]
    known, unknown = float(recalls.mean()), float(rejected.double().mean())
    return {
        "known_accuracy": known,
        "unknown_accuracy": unknown,
        "open_accuracy": (known * len(recalls) + unknown) / (len(recalls) + 1),
        "h_score": 2 * known * unknown / (known + unknown or 1),
    }


def separation(known: Tensor, foreign: Tensor) -> dict[str, float]:
    """How well scores pick out the foreign images, which count as the positives."""
    from pytorch_ood.metrics import functional  # Slow to import.

    scores = torch.cat([known, foreign]).nan_to_num()
    labels = -(torch.arange(len(scores)) >= len(known)).long()
    metrics = {"auroc": functional.auroc, "aupr": functional.aupr, "fpr95": functional.fpr_at_tpr}
    return {name: float(metric(scores, labels)) for name, metric in metrics.items()}


class ClassificationScorer:
    def __init__(self, roles: Roles, role: Role) -> None:
        self.roles, self.role = roles, role
        self.seen: dict[str, list[Tensor]] = defaultdict(list)

    def update(self, role: str, samples: Samples, logits: Tensor) -> None:
        target = samples.index if samples.target is None else samples.target
        columns = samples.index, target, logits.argmax(1), doubt(logits), entropy(logits)
        self.seen[role].append(torch.stack([column.double() for column in columns], 1))

    def _gather(self, role: str) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """The role's targets, predictions, doubts and rejections from every rank, in order."""
        mine = [rows.cpu() for rows in self.seen[role]]
        rows = torch.cat([rows for theirs in ranks.collect(mine) for rows in theirs])
        _, target, predicted, doubts, entropies = rows[rows[:, 0].argsort()].unbind(1)
        return (
            target.long(),
            predicted.long(),
            doubts,
            entropies > open_threshold(len(self.roles.classes)),
        )

    def compute(self) -> Scores:
        classes = self.roles.classes
        truth, predicted, doubts, rejected = self._gather(self.role)
        correct, confidence = predicted == truth, (-doubts).sigmoid()
        confusion = confusion_matrix(predicted, truth, len(classes))
        hits = confusion.diagonal().double()
        recall, precision = hits / confusion.sum(1), hits / confusion.sum(0)
        calibration = binary_calibration_error(confidence.nan_to_num(), correct.long(), n_bins=15)
        scores = Scores(
            {
                "accuracy": float(hits.sum() / len(truth)),
                "balanced_accuracy": float(recall.nanmean()),
                "calibration_error": float(calibration),
            },
            {"recall": recall.tolist(), "precision": precision.tolist()},
            confusion,
            torch.stack([correct.long(), torch.ones_like(truth)], 1)[..., None],
        )

        def answer(i: int) -> str:
            return f"{classes[predicted[i]]} ({confidence[i]:.0%})"

        order = doubts.argsort(stable=True)
        scores.galleries["The most confident mistakes"] = self._gallery(
            self.role, order[~correct[order]], lambda i: f"{answer(i)}, truly {classes[truth[i]]}"
        )
        scores.galleries["The least confident right answers"] = self._gallery(
            self.role, order[correct[order]].flip(0), answer
        )
        if self.role == "test" and "ood" in self.roles.sets:
            _, guessed, foreign, caught = self._gather("ood")
            scores.metrics["ood_auroc"] = separation(doubts, foreign)["auroc"]
            accepted_hits = truth[correct & ~rejected].bincount(minlength=len(classes))
            scores.metrics |= open_set(confusion, accepted_hits, caught)
            scores.galleries["The foreign images most readily accepted"] = self._gallery(
                "ood",
                foreign.argsort(stable=True),
                lambda i: f"{classes[guessed[i]]} ({(-foreign[i]).sigmoid():.0%})",
            )
        return scores

    def _gallery(self, role: Role, order: Tensor, caption: Callable[[int], str]) -> list[Picture]:
        index, images = order[:EXAMPLES].numpy(), self.roles.sets[role]
        return [
            Picture(image, f"{caption(i)}\n{images.name(i)}")
            for i, image in zip(index, images.take(index).images, strict=True)
        ]
