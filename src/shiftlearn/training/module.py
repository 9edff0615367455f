"""The Lightning hooks that every method shares. What a method's author uses is in `Method`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, ClassVar, cast

import torch
from lightning import Callback, LightningModule
from torch import Tensor
from torch.optim import Optimizer

from shiftlearn import ranks, seeds
from shiftlearn.data import Batch, Data, Description, Role, Task
from shiftlearn.errors import InputError, require
from shiftlearn.evaluation.pool import Opinion
from shiftlearn.evaluation.scores import Scores
from shiftlearn.networks.committee import vote
from shiftlearn.settings import Configurable, Settings
from shiftlearn.training import record
from shiftlearn.training.checkpoints import Checkpoints
from shiftlearn.training.optimizers import Optimizers
from shiftlearn.training.run import Run
from shiftlearn.training.scoring import Outputs, Scoring
from shiftlearn.training.step_log import StepLog
from shiftlearn.views import to_float

LIGHTNING_DEFAULT_EPOCHS = 1000


class TrainingModule(Configurable, LightningModule):
    tasks: ClassVar[tuple[Task, ...]] = ("classification",)
    default_steps = 1500

    description: Description
    """The data that the networks were built for."""
    task: Task
    run_folder: Path
    metrics: dict[str, float]
    """The contents of the latest `metrics.json`."""
    scores: dict[Role, Scores]
    optimizer: Optimizers

    def __init__(self) -> None:
        super().__init__()
        self.seed = self.step = 0
        self.progress = 0.0
        """The finished share of the run."""
        self.figures: dict[str, Tensor] = {}
        """Scalars to log from this step, besides the loss terms."""
        self.opinion: Opinion | None = None
        self.command_line: Settings = {}
        self.fresh = True
        """Whether the weights are neither trained nor loaded."""
        self.trained_on: Data | None = None
        self.peers: list[TrainingModule] = []
        """Other trained methods, whose probabilities are averaged with this one's in scoring."""

    # Implemented by `Method`.

    def build(self) -> None:
        raise NotImplementedError

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        raise NotImplementedError(f"{type(self).__name__} must define `losses(batch)`.")

    def frame(self, batch: Batch) -> Batch:
        raise NotImplementedError

    def predictions(self, images: Tensor) -> dict[str, Tensor]:
        raise NotImplementedError

    def make_optimizers(self) -> dict[str, Optimizer]:
        raise NotImplementedError

    def prepare_step(self) -> None:
        raise NotImplementedError

    # Setting up.

    @property
    def data(self) -> Data:
        data = self.trainer.datamodule  # type: ignore[attr-defined]
        require(isinstance(data, Data), "Pass one of shiftlearn's DataModules with the method.")
        return data

    @property
    def built(self) -> bool:
        return hasattr(self, "description")

    @property
    def total_steps(self) -> int:
        if self.trainer.max_steps > 0:
            return self.trainer.max_steps
        epochs = self.trainer.max_epochs
        if self.trainer.state.fn == "fit" and epochs not in (None, -1, LIGHTNING_DEFAULT_EPOCHS):
            return cast(int, epochs) * self.data.steps_per_epoch()
        return self.default_steps

    def check(self, task: Task) -> None:
        """Refuse, before any data is read, what this method cannot do."""
        name, trainer, self.task = type(self).__name__, self.trainer, task
        require(task in self.tasks, f"{name} serves {' and '.join(self.tasks)}, not {task}.")
        require(
            type(self).losses is not TrainingModule.losses,
            f"{name} defines no `losses`. Choose a method, such as --model FixMatch.",
        )
        require(
            not self.built or self.description.task == task,
            f"This {name} was trained for another task than {task}.",
        )
        require(
            trainer.accumulate_grad_batches == 1,
            "A step is one batch: raise --data.batch_size instead of accumulating gradients.",
        )
        require(
            trainer.precision in ("32-true", "bf16-mixed", "16-mixed"),
            f"Precision {trainer.precision} is not supported. Use 32-true, bf16-mixed or 16-mixed.",
        )

    def build_for(self, description: Description, fresh: bool = True) -> None:
        """Make the networks and state. Unless `fresh`, a checkpoint is about to fill them."""
        self.description, self.fresh, self.seed = description, fresh, seeds.run_seed()
        self.task = description.task
        # On the host, the same seed gives the same weights whichever device trains them.
        with torch.random.fork_rng(devices=[]), torch.device("cpu"):
            seeds.reseed(torch.device("cpu"), self.seed, "initial weights")
            try:
                self.build()
            except InputError:
                del self.description
                raise

    def configure_model(self) -> None:
        if not self.built:
            self.build_for(self.data.description)
        elif self.trainer.state.fn == "fit":
            self._check_same_images(self.description)

    def configure_callbacks(self) -> list[Callback]:
        present = self.trainer.callbacks  # type: ignore[attr-defined]
        if any(isinstance(callback, Run) for callback in present):
            return []
        scoring = Scoring()
        callbacks = [StepLog(), scoring, Run(scoring)]
        saves = self.trainer.checkpoint_callbacks
        if saves and not any(isinstance(callback, Checkpoints) for callback in saves):
            callbacks.append(Checkpoints())
        return callbacks

    def configure_optimizers(self) -> Optimizer:
        self.optimizer = Optimizers(self.make_optimizers())
        return self.optimizer

    # Steps.

    def reseed(self, purpose: str = "") -> None:
        """Start a random sequence that depends only on the seed, step, rank and `purpose`."""
        seeds.reseed(self.device, self.seed, self.step, ranks.rank(), purpose)

    def training_step(self, batch: Batch) -> dict[str, Any]:
        self.step, self.progress = batch.step, batch.step / self.total_steps
        self.figures, self.opinion = {}, None
        self.reseed()
        self.prepare_step()
        terms = self.losses(self.frame(batch))
        figures = {f"train/{name}": term for name, term in terms.items()} | self.figures
        return {
            "loss": self.optimizer.anchor(sum(terms.values())),  # type: ignore[arg-type]
            "figures": {name: value.detach() for name, value in figures.items()},
            "opinion": self.opinion,
        }

    def outputs(self, images: Tensor) -> dict[str, Tensor]:
        """`predictions`, or with `peers` their vote and then each one's."""
        if not self.peers:
            return self.predictions(images)
        members = enumerate([self, *(peer.to(self.device) for peer in self.peers)], 1)
        logits = {f"checkpoint_{k}": member.predictions(images)[""] for k, member in members}
        return {"": vote(list(logits.values()))} | logits

    def test_step(self, batch: Batch) -> Outputs:
        # In full precision, scores do not depend on the hardware.
        with torch.autocast(self.device.type, enabled=False):
            return {role: self.outputs(to_float(s.images)) for role, s in batch.streams.items()}

    def validation_step(self, batch: Batch) -> Outputs:
        return self.test_step(batch)

    # Checkpoints.

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoint[record.KEY] = record.describe(self)  # type: ignore[arg-type]

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        saved = record.of(checkpoint)
        trained, step = Description(**saved["data"]), checkpoint["global_step"]
        if self.trainer.state.fn == "fit":
            self._check_same_images(trained)
            require(
                step < self.total_steps,
                f"This run has finished its {step} steps. Use `test`, or raise max_steps.",
            )
        data = self.data.description
        require(
            (trained.classes, trained.shape) == (data.classes, data.shape),
            f"The checkpoint has the classes {trained.classes} at {trained.shape}, and the data "
            f"{data.classes} at {data.shape}.",
        )
        if trained.counts != self.description.counts:
            self.build_for(trained, fresh=False)
        self.seed = saved["config"]["seed_everything"]

    def load_state_dict(self, state_dict: Mapping[str, Any], *args: Any, **kwargs: Any) -> Any:
        if not self.built:  # `ddp_spawn` and `ddp_notebook` hand the weights back to the parent.
            require(self._trainer, "Use shiftlearn.load, or shiftlearn.Trainer for spawned DDP.")
            self.data.setup("fit")
            self.build_for(self.data.description, fresh=False)
        self.fresh = False
        try:
            return super().load_state_dict(state_dict, *args, **kwargs)
        except RuntimeError as error:
            cause = str(error).splitlines()[1].strip()[:200]
            raise InputError(
                f"The checkpoint does not fit this {type(self).__name__}: {cause}"
            ) from None

    def _check_same_images(self, trained: Description) -> None:
        """Per-sample state and the stream both go by position, so the images must not change."""
        now = self.data.description.fingerprints
        for role in ("labelled", "unlabelled", "val"):
            require(
                trained.fingerprints.get(role) == now.get(role),
                f"The {role} images are not those that this run began with. Start a new run.",
            )
