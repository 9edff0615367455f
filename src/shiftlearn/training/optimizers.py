"""Any number of optimizers as one, so that Lightning's steps always count batches."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, Literal, get_args

import torch
from torch import Tensor, nn
from torch.optim import SGD, Adam, AdamW, Optimizer

from shiftlearn import ranks
from shiftlearn.errors import require, require_known
from shiftlearn.losses.schedules import SCHEDULES, Schedule, ramp_down
from shiftlearn.networks import Network

OptimizerName = Literal["adamw", "adam", "sgd", "nesterov"]


@dataclass
class Recipe:
    """The optimizer settings of `Method`, which documents them."""

    optimizer: OptimizerName
    lr: float
    backbone_rate: float | None
    """None for a pretrained backbone whose rate the user left open."""
    momentum: float
    weight_decay: float
    schedule: Schedule

    def __post_init__(self) -> None:
        require_known("optimizer", self.optimizer, get_args(OptimizerName))
        require_known("schedule", self.schedule, SCHEDULES)
        require(min(self.lr, self.weight_decay) >= 0, "lr and weight_decay cannot be negative.")
        require(0 <= self.momentum < 1, "momentum must be from 0 to under 1.")

    def build(self, network: Network, half: bool | None = None) -> Optimizer:
        """A fused optimizer that decays kernels only. `half`: the backbone, or else the rest."""
        rate = self.backbone_rate
        if rate is None:  # Networks without batch norm forget their pretraining far more easily.
            rate = 0.1 if any(isinstance(m, nn.BatchNorm2d) for m in network.modules()) else 0.002
        backbone = set(network.backbone_parameters()) if rate != 1 or half is not None else set()
        members: dict[tuple[bool, bool], list[Tensor]] = {}
        for p in network.parameters():
            if p.requires_grad and half in (None, p in backbone):
                members.setdefault((p in backbone, p.ndim > 1), []).append(p)
        groups = [
            {
                "params": own,
                "lr": self.lr * (rate if in_backbone else 1),
                "weight_decay": self.weight_decay * is_kernel,
            }
            for (in_backbone, is_kernel), own in members.items()
        ]
        if self.optimizer in ("sgd", "nesterov"):
            nesterov = self.optimizer == "nesterov"
            return SGD(groups, self.lr, self.momentum, nesterov=nesterov, fused=True)
        adam = AdamW if self.optimizer == "adamw" else Adam
        return adam(groups, self.lr, (self.momentum, 0.999), fused=True)

    def anneal(self, optimizer: Optimizer, progress: float, factor: float = 1.0) -> None:
        """Set the optimizer's rates for this point of the run."""
        for group in optimizer.param_groups:
            group["lr"] = factor * group["initial_lr"] * SCHEDULES[self.schedule](progress)
            if self.schedule == "gaussian" and "betas" in group:
                group["betas"] = 0.5 + (self.momentum - 0.5) * ramp_down(progress), 0.999


def parameters(optimizer: Optimizer) -> list[Tensor]:
    return [p for group in optimizer.param_groups for p in group["params"]]


def descend(loss: Tensor, optimizer: Optimizer) -> None:
    """Step one optimizer at once, on a loss whose gradient reaches no other parameters."""
    own = parameters(optimizer)
    for parameter, gradient in zip(
        own, ranks.mean_each(torch.autograd.grad(loss, own, materialize_grads=True)), strict=True
    ):
        parameter.grad = torch.empty_like(parameter).copy_(gradient)  # Fused steps need one layout.
    optimizer.step()
    optimizer.zero_grad()
    torch.clear_autocast_cache()  # It holds half-precision copies of the old weights.


class Optimizers(Optimizer):
    """Steps the `active` parts after the one backward pass."""

    def __init__(self, parts: dict[str, Optimizer]) -> None:
        self.parts = parts
        self.active: Iterable[str] = tuple(parts)
        super().__init__([group for part in parts.values() for group in part.param_groups], {})
        for group in self.param_groups:
            group["initial_lr"] = group["lr"]

    def anchor(self, loss: Tensor) -> Tensor:
        """The loss plus zero times each parameter that it leaves out. DDP expects all gradients."""
        if ranks.count() == 1:
            return loss
        reached, waiting = set(), [loss.grad_fn]
        while waiting:
            if (node := waiting.pop()) is not None and node not in reached:
                reached.add(node)
                waiting += [following for following, _ in node.next_functions]
        used = {getattr(node, "variable", None) for node in reached}
        return loss + 0 * sum(p.sum() for p in parameters(self) if p not in used)

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        loss = closure() if closure else None
        for name in self.active:
            self.parts[name].step()
        return loss

    def state_dict(self) -> dict[str, Any]:
        return {name: part.state_dict()["state"] for name, part in self.parts.items()}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        """Load moments only. The rates follow from the settings and the step."""
        for name, part in self.parts.items():
            groups = part.param_groups
            part.load_state_dict(part.state_dict() | {"state": state_dict[name]})
            part.param_groups = groups  # Loading copied them, and they are shared with `self`.
