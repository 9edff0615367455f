from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor, nn
from torch.autograd.forward_ad import dual_level, make_dual, unpack_dual
from torch.func import functional_call
from torch.optim import Adam, Optimizer

from shiftlearn.data import Batch, Task
from shiftlearn.errors import require
from shiftlearn.losses import ramp, squared_difference, weighted_mean
from shiftlearn.methods.base import Method
from shiftlearn.methods.parts.hypergradient import gradients, look_ahead
from shiftlearn.methods.parts.modes import higher_order
from shiftlearn.training.optimizers import descend


class D3SL(Method):
    """Learn each pool image's weight, so that a step on the pool lowers the labelled loss.

        w = sigmoid(MLP_alpha(p(u)))
        inner(theta, alpha) = CE(y, p) + weight ramp(t) sum_U w mean_c (p'_c - sg p_c)^2 / sum_U w
        theta' = theta - inner_lr grad_theta inner(theta, alpha)

    Each step moves alpha down CE(y, p_theta'), and then theta down `inner` with fresh passes
    and the new weights. The weights are normalised, so they rank a batch's images but cannot
    switch the pool off.

    Guo, Zhang, Jiang, Li and Zhou, "Safe Deep Semi-Supervised Learning for Unseen-Class
    Unlabeled Data", ICML 2020, where it is spelled DS3L.
    Departure: the authors' CE is half a mean, so `weight` is twice theirs and `inner_lr` half.

    Args:
        weight: The consistency term's weight after the ramp.
        ramp_up: The ramp's length, as a share of the run.
        inner_lr: The size of the look-ahead step.
        meta_lr: Adam's rate for the weighting network.
    """

    default_steps = 1000

    def __init__(
        self,
        weight: float = 20.0,
        ramp_up: float = 0.4,
        inner_lr: float = 0.01,
        meta_lr: float = 0.001,
        unlabelled_ratio: float = 1.0,
        **kwargs: Any,
    ) -> None:
        super().__init__(unlabelled_ratio=unlabelled_ratio, **kwargs)
        self.weight, self.ramp_up = weight, ramp_up
        self.inner_lr, self.meta_lr = inner_lr, meta_lr

    def check(self, task: Task) -> None:
        super().check(task)
        require(
            self.trainer.precision != "16-mixed", "D3SL's meta-gradient underflows in 16-mixed."
        )

    def build(self) -> None:
        super().build()
        classes = self.classes
        self.weigher = nn.Sequential(nn.Linear(classes, 100), nn.ReLU(), nn.Linear(100, 1))

    def make_optimizers(self) -> dict[str, Optimizer]:
        meta = Adam(self.weigher.parameters(), self.meta_lr, fused=True)
        return super().make_optimizers() | {"weigher": meta}

    def prepare_step(self) -> None:
        super().prepare_step()
        self.optimizer.active = ["network"]  # The weigher steps within `losses`.

    def weigh(self, p: Tensor) -> Tensor:
        with torch.autocast(self.device.type, enabled=False):  # bf16 would round the weights level.
            return self.weigher(p).sigmoid().squeeze(1)

    def inner(self, batch: Batch, first: Tensor, second: Tensor, w: Tensor) -> dict[str, Tensor]:
        """The terms, from two passes over the labelled images followed by the pool's."""
        n = len(batch.labelled)
        difference = squared_difference(second[n:].softmax(1), first[n:].softmax(1).detach())
        weight = self.weight * ramp(self.progress, self.ramp_up)
        return {
            "supervised": self.supervised(batch, first[:n]),
            "consistency": weight * weighted_mean(difference, w),
        }

    def meta_loss(self, batch: Batch, views: list[Tensor]) -> Tensor:
        """A scalar whose gradient in alpha is exactly that of CE(y, p_theta').

        That gradient is -inner_lr grad_alpha <grad_theta inner, v>, with v = grad_theta' CE.
        Moving the network's Jacobian over to v takes one forward-mode pass, which costs far less
        than differentiating its backward pass.
        """
        n = len(batch.labelled)
        theta = {name: p for name, p in self.network.named_parameters() if p.requires_grad}
        scratch = {name: buffer.clone() for name, buffer in self.network.named_buffers()}

        def run(values: Iterable[Tensor], *inputs: Tensor) -> list[Tensor]:
            self.reseed("look ahead")  # Both modes must see the same dropout.
            state = dict(zip(theta, values, strict=True)) | scratch
            return [functional_call(self.network, state, x) for x in inputs]

        first, second = logits = run(theta.values(), *views)
        inner = self.inner(batch, first, second, self.weigh(first[n:].softmax(1)))
        slopes = torch.autograd.grad(list(inner.values()), logits, create_graph=True)
        values = list(theta.values())
        ahead = look_ahead(values, gradients(logits, values, slopes), self.inner_lr)
        v = gradients([self.supervised(batch, *run(ahead, views[0][:n]))], ahead)

        with torch.no_grad(), dual_level():
            duals = run(map(make_dual, values, v), *views)
            changes = torch.stack([unpack_dual(dual).tangent for dual in duals])
        return -self.inner_lr * (torch.stack(slopes) * changes).sum()

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        views = [
            torch.cat([self.weak(batch.labelled), self.weak(batch.unlabelled)]) for _ in range(2)
        ]
        with higher_order():
            descend(self.meta_loss(batch, views), self.optimizer.parts["weigher"])

        self.reseed("step")
        first, second = map(self, views)
        with torch.no_grad():
            p = first[len(batch.labelled) :].softmax(1)
            w = self.weigh(p)
        self.observe(batch.unlabelled, p, w)
        self.figures["pool/weight_spread"] = w.std(correction=0)
        return self.inner(batch, first, second, w)
