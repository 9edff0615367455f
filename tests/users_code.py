"""What a user might write in a package of their own."""

import os
import signal

from lightning import Callback
from torch import nn

from shiftlearn import Method, Supervised
from shiftlearn.losses import entropy


class EntropyMinimisation(Method):
    def __init__(self, weight: float = 0.1, **kwargs):
        super().__init__(**kwargs)
        self.weight = weight

    def losses(self, batch):
        logits = self(self.weak(batch.unlabelled))
        return {
            "supervised": self.supervised(batch),
            "entropy": self.weight * entropy(logits).mean(),
        }


class Diverging(Supervised):
    def losses(self, batch):
        return {"supervised": self.supervised(batch) * (float("nan") if batch.step == 5 else 1)}


class Linear(nn.Sequential):
    def __init__(self, num_classes: int, pixels: int = 256):
        super().__init__(nn.Flatten(), nn.Linear(pixels, num_classes))


class SignalAt(Callback):
    """Sends this process a signal in the middle of a step, on the last rank only."""

    def __init__(self, step: int, name: str):
        self.step, self.name = step, name

    def on_before_backward(self, trainer, *_):
        if trainer.global_step == self.step and trainer.global_rank == trainer.world_size - 1:
            os.kill(os.getpid(), getattr(signal, self.name))


class Crashing(Supervised):
    def losses(self, batch):
        if self.seed == 1:
            os._exit(1)
        return super().losses(batch)
