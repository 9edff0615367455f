"""When `last.ckpt` and `best.ckpt` are written."""

import os
import shutil
import signal
import time
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import torch
from lightning import Trainer
from lightning.pytorch.callbacks import Checkpoint

from shiftlearn import ranks
from shiftlearn.errors import Diverged, require
from shiftlearn.evaluation.label_free import soft_neighbourhood_density
from shiftlearn.training import record
from shiftlearn.training.signals import StopRequests

if TYPE_CHECKING:
    from shiftlearn.methods import Method

LONGEST_GAP = 600
"""Seconds."""
HEADLINE = {"classification": "accuracy", "segmentation": "miou"}
KeepBest = bool | Literal["snd"]


class Checkpoints(Checkpoint):
    """Saves between steps: periodically, on Ctrl-C or SIGTERM, and at the end.

    Args:
        every: Steps between saves. By default a tenth of the run, or ten minutes if that is sooner.
        keep_best: Also keep the checkpoint that scores best on `val`, or with `snd` the one whose
            predictions for the pool are densest, of those at each tenth of the run.
    """

    # What Lightning's loggers read in order to upload a checkpoint, when asked to with `log_model`.
    last_model_path = best_model_path = ""
    current_score = best_model_score = None
    save_top_k = 1

    def __init__(self, every: int | None = None, keep_best: KeepBest = False) -> None:
        require(every is None or every > 0, "checkpoint_every must be positive.")
        self.every, self.keep_best = every, keep_best
        self.best_score = -1.0
        self._requests: StopRequests | None = None
        self._saved_step, self._saved_time = 0, 0.0

    @property
    def settings(self) -> dict[str, Any]:
        return {"checkpoint_every": self.every, "keep_best": self.keep_best}

    def state_dict(self) -> dict[str, Any]:
        return {"best_score": self.best_score}

    def setup(self, trainer: Trainer, method: "Method", stage: str) -> None:
        if stage == "fit" and self.keep_best:
            role = "unlabelled" if self.keep_best == "snd" else "val"
            require(
                role in method.data.roles.sets,
                f"keep_best needs {role} images. Give --data.{role}.",
            )

    def on_train_start(self, trainer: Trainer, method: "Method") -> None:
        self._requests = StopRequests()
        self._saved_step, self._saved_time = trainer.global_step, time.monotonic()
        self.best_score = -1.0
        if self.keep_best and trainer.ckpt_path:
            earlier = Path(trainer.ckpt_path).with_name("best.ckpt")
            if earlier.exists():
                self.best_score = record.read(earlier)["callbacks"][self.state_key]["best_score"]
                if trainer.is_global_zero:
                    shutil.copy(earlier, method.run_folder)

    def on_train_batch_end(self, trainer: Trainer, method: "Method", *_: Any) -> None:
        assert self._requests
        step = trainer.global_step
        if self.keep_best == "snd" and 10 * step % method.total_steps < 10:
            self._consider(trainer, method, pool_density(method))
        received, overdue = self._requests.agree(time.monotonic() - self._saved_time > LONGEST_GAP)
        every = self.every or max(100, method.total_steps // 10)
        if received or overdue or step % every == 0 or step == method.total_steps:
            self._save_last(trainer, method)
        if received and step < method.total_steps:
            method.print(
                f"\nStopped by {signal.Signals(received).name} at step {step}. To continue:\n"
                f"  shiftlearn fit --ckpt_path {method.run_folder / 'last.ckpt'}"
            )
            raise SystemExit(128 + received)

    def on_validation_end(self, trainer: Trainer, method: "Method") -> None:
        if self.keep_best is True and trainer.state.fn == "fit" and not trainer.sanity_checking:
            score = trainer.callback_metrics[f"val/{HEADLINE[method.description.task]}"]
            self._consider(trainer, method, float(score))

    def _consider(self, trainer: Trainer, method: "Method", score: float) -> None:
        if score >= self.best_score:
            self.best_score = score
            _save(trainer, method, "best.ckpt")

    def on_train_end(self, trainer: Trainer, method: "Method") -> None:
        if self._saved_step != trainer.global_step:  # Another callback ended the run early.
            self._save_last(trainer, method)
        self.on_exception()

    def on_exception(self, *_: Any) -> None:
        if self._requests:
            self._requests.close()
        self._requests = None

    def _save_last(self, trainer: Trainer, method: "Method") -> None:
        _save(trainer, method, "last.ckpt")
        self.last_model_path = str(method.run_folder / "last.ckpt")
        for logger in trainer.loggers:
            logger.after_save_checkpoint(self)  # type: ignore[arg-type]
        self._saved_step, self._saved_time = trainer.global_step, time.monotonic()


def pool_density(method: "Method") -> float:
    """The label-free score, as rank 0 has it. It is logged as `pool/snd`."""
    pool = method.data.roles.sets["unlabelled"]
    method.eval()
    score = soft_neighbourhood_density(
        lambda images: method.predictions(images)[""], pool, method.description, method.device
    )
    method.train()
    for logger in method.loggers:
        logger.log_metrics({"pool/snd": score}, method.global_step - 1)
    return ranks.collect(score)[0]


def _save(trainer: Trainer, method: "Method", name: str) -> None:
    """Write beside the old file and rename, so that a kill leaves one of the two whole."""
    finite = torch.stack([tensor.isfinite().all() for tensor in method.state_dict().values()])
    if not all(ranks.collect(bool(finite.all()))):
        raise diverged("The weights", method)
    path = method.run_folder / name
    partial = path.with_suffix(".partial")
    trainer.save_checkpoint(partial, weights_only=False)
    if trainer.is_global_zero:
        with partial.open("r+b") as file:
            os.fsync(file.fileno())
        partial.replace(path)
    trainer.strategy.barrier()


def diverged(what: str, method: "Method") -> Diverged:
    last = method.run_folder / "last.ckpt"
    last = last if last.exists() else method.trainer.ckpt_path  # type: ignore[assignment]
    kept = f"The last good checkpoint is {last}." if last else "No checkpoint had been saved."
    return Diverged(
        f"{what} became NaN or infinite by step {method.trainer.global_step}. {kept} "
        "Try a lower --model.lr."
    )
