"""Lightning plumbing: optimizers, logging, checkpoints and the run folder."""

from shiftlearn.training.checkpoints import Checkpoints
from shiftlearn.training.trainer import Trainer

__all__ = ["Checkpoints", "Trainer"]
