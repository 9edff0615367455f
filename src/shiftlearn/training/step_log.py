"""Means over the steps since the last logging step, summed on the device."""

import math
from typing import TYPE_CHECKING, Any

import torch
from lightning import Callback, Trainer
from torch import Tensor

from shiftlearn import ranks
from shiftlearn.evaluation.pool import tally
from shiftlearn.training.checkpoints import diverged

if TYPE_CHECKING:
    from shiftlearn.methods import Method


class StepLog(Callback):
    """Logs the loss terms and the pool's diagnostics, and stops a run whose loss is NaN."""

    def __init__(self) -> None:
        self._sums: dict[str, Tensor] = {}
        self._truth: Tensor | None = None

    def on_train_start(self, trainer: Trainer, method: "Method") -> None:
        truth = method.data.roles.pool_truth
        self._sums, self._truth = {}, None if truth is None else truth.to(method.device)

    def on_train_batch_end(
        self, trainer: Trainer, method: "Method", outputs: dict[str, Any], *_: Any
    ) -> None:
        figures = {"train/loss": outputs["loss"]} | outputs["figures"]
        values = torch.stack([value.float() for value in figures.values()])
        pairs = dict(zip(figures, torch.stack([values, torch.ones_like(values)], 1), strict=True))
        if outputs["opinion"]:
            pairs |= tally(outputs["opinion"], self._truth)
        for name, pair in pairs.items():
            self._sums[name] = self._sums[name] + pair if name in self._sums else pair

        if trainer.global_step >= method.total_steps:
            trainer.should_stop = True  # Lightning's own Trainer does not know the default length.
        every = trainer.log_every_n_steps or 50  # type: ignore[attr-defined]
        if trainer.should_stop or trainer.global_step % every == 0:
            self._log(method)

    def _log(self, method: "Method") -> None:
        sums = ranks.mean(torch.stack(list(self._sums.values()))).tolist()
        means = {name: total / n for name, (total, n) in zip(self._sums, sums, strict=True) if n}
        self._sums = {}
        if not math.isfinite(means["train/loss"]):
            raise diverged("The loss", method)
        # Through `log`, a term would be repeated after its stage has ended.
        for logger in method.loggers:
            logger.log_metrics(means, method.global_step - 1)
        method.log("train/loss", means["train/loss"], prog_bar=True, logger=False, batch_size=1)
