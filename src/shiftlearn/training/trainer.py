"""Lightning's Trainer with the command line's defaults."""

import os
from pathlib import Path
from typing import Any

import lightning
import torch
from lightning.pytorch.callbacks import Callback, ProgressBar, TQDMProgressBar
from lightning.pytorch.callbacks.progress.tqdm_progress import Tqdm
from lightning.pytorch.loggers import Logger, WandbLogger

from shiftlearn.errors import require
from shiftlearn.ood.detectors import Detector
from shiftlearn.training import record
from shiftlearn.training.checkpoints import Checkpoints, KeepBest


class Trainer(lightning.Trainer):
    """Every other argument is Lightning's.

    Args:
        max_steps: The length of the run. By default, the method's own.
        precision: `32-true`, `bf16-mixed` or `16-mixed`. By default bf16 where the hardware has it.
        default_root_dir: Each run makes a new folder here.
        checkpoint_every: Steps between saves of `last.ckpt`. By default a tenth of the run,
            or ten minutes if that is sooner.
        keep_best: Also keep `best.ckpt`, and score it instead of the last. `true` chooses on
            `val`, and `snd` by a score of the pool that needs no labels.
        detectors: Those that `test` scores against the `ood` role. By default, all that can run.
        val_check_interval: Steps between validations, or a share of the run.
        logger: Loggers besides the run's own `metrics.csv`.
    """

    def __init__(
        self,
        *,
        max_steps: int = -1,
        max_epochs: int | None = -1,
        precision: str | int | None = None,
        default_root_dir: str | Path = "runs",
        checkpoint_every: int | None = None,
        keep_best: KeepBest = False,
        detectors: list[Detector] | None = None,
        val_check_interval: int | float = 0.1,
        log_every_n_steps: int = 25,
        logger: Logger | list[Logger] | bool | None = None,
        callbacks: list[Callback] | Callback | None = None,
        num_sanity_val_steps: int = 0,
        enable_model_summary: bool = False,
        benchmark: bool | None = None,
        **kwargs: Any,
    ) -> None:
        require(max_steps > 0 or max_steps == -1, f"max_steps must be positive, not {max_steps}.")
        self.detectors = detectors
        callbacks = [callbacks] if isinstance(callbacks, Callback) else list(callbacks or [])
        own = (
            (Checkpoints(checkpoint_every, keep_best), Checkpoints, "enable_checkpointing"),
            (StepBar(), ProgressBar, "enable_progress_bar"),
        )
        for callback, kind, switch in own:
            if kwargs.get(switch) is not False and not any(isinstance(c, kind) for c in callbacks):
                callbacks.append(callback)
        # The run is one epoch. Lightning wants None here for a count of steps, and 1 for a share.
        kwargs["check_val_every_n_epoch"] = None if isinstance(val_check_interval, int) else 1
        super().__init__(
            max_steps=max_steps,
            max_epochs=max_epochs,
            precision=precision or fastest_precision(kwargs.get("accelerator", "auto")),  # type: ignore[arg-type]
            default_root_dir=default_root_dir,
            val_check_interval=val_check_interval,
            log_every_n_steps=log_every_n_steps,
            logger=False if logger in (None, True) else logger,
            callbacks=callbacks,
            num_sanity_val_steps=num_sanity_val_steps,
            enable_model_summary=enable_model_summary,
            benchmark=not kwargs.get("deterministic") if benchmark is None else benchmark,
            **kwargs,
        )

    def fit(
        self,
        model: lightning.LightningModule,
        train_dataloaders: Any = None,
        val_dataloaders: Any = None,
        datamodule: lightning.LightningDataModule | None = None,
        ckpt_path: str | Path | None = None,
        weights_only: bool | None = True,
    ) -> None:
        """Train a method.

        Args:
            ckpt_path: A checkpoint or run folder to continue from, with its W&B run if it had one.
        """
        if ckpt_path:
            ckpt_path = record.find(ckpt_path)
            earlier = record.of(record.read(ckpt_path)).get("wandb_id")
            for logger in self.loggers:
                if earlier and isinstance(logger, WandbLogger) and not logger.version:
                    os.environ["WANDB_RUN_ID"] = earlier
                    _ = logger.experiment
                    del os.environ["WANDB_RUN_ID"]
        if isinstance(data := datamodule or train_dataloaders, lightning.LightningDataModule):
            # Under `ddp_spawn` only the children attach them, and the parent needs them afterwards.
            model.trainer = data.trainer = self
            self.datamodule = data
        super().fit(model, train_dataloaders, val_dataloaders, datamodule, ckpt_path, weights_only)


def fastest_precision(accelerator: object) -> str:
    if accelerator != "cpu" and torch.cuda.is_available():
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        features = torch.cpu.get_capabilities()
        native = bool(features.get("avx512_bf16") or features.get("amx_bf16"))
    return "bf16-mixed" if native else "32-true"


class StepBar(TQDMProgressBar):
    """One bar for the whole run, with no epoch number and no bar for validations within it."""

    def on_train_start(self, trainer: lightning.Trainer, method: Any, *_: Any) -> None:
        super().on_train_start(trainer, method)
        bar = self.train_progress_bar
        bar.total = method.total_steps
        bar.initial = bar.n = bar.last_print_n = trainer.global_step
        bar.set_description(type(method).__name__)

    def on_train_epoch_start(self, *_: Any) -> None:
        """Lightning's own would start the bar again."""

    def on_train_batch_end(self, trainer: lightning.Trainer, *args: Any) -> None:
        """Lightning's own draws the bar twice a step, which a small network feels."""
        bar = self.train_progress_bar
        if bar.update():  # It was due to be drawn.
            bar.set_postfix(self.get_metrics(trainer, trainer.lightning_module), refresh=False)

    def init_validation_tqdm(self) -> Tqdm:
        return (
            Tqdm(disable=True) if self.trainer.state.fn == "fit" else super().init_validation_tqdm()
        )

    def get_metrics(self, *args: Any, **kwargs: Any) -> dict[str, Any]:
        metrics = super().get_metrics(*args, **kwargs)
        metrics.pop("v_num", None)
        return metrics
