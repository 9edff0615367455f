"""The gradient of an outer loss in the weights that an inner loss depends on.

`meta` and `implicit` take the inner loss, the outer one as a function of the
parameters, the parameters, the weights and a step size.
"""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from shiftlearn import ranks

Outer = Callable[[Sequence[Tensor]], Tensor]
NEUMANN_TERMS = 5


def gradients(
    outputs: Sequence[Tensor],
    inputs: Sequence[Tensor],
    slopes: Sequence[Tensor] | None = None,
    **options: bool,
) -> list[Tensor]:
    """Averaged over the ranks, so that every rank looks ahead to the same parameters."""
    return ranks.mean_each(
        torch.autograd.grad(outputs, inputs, slopes, materialize_grads=True, **options)
    )


def look_ahead(theta: Sequence[Tensor], slopes: Sequence[Tensor], rate: float) -> list[Tensor]:
    """New leaves, one step of plain SGD on."""
    return [
        (p - rate * slope).detach().requires_grad_() for p, slope in zip(theta, slopes, strict=True)
    ]


def _along(slopes: Sequence[Tensor], direction: Sequence[Tensor]) -> Tensor:
    return torch.stack([(a * b).sum() for a, b in zip(slopes, direction, strict=True)]).sum()


def meta(inner: Tensor, outer: Outer, theta: list[Tensor], weights: Tensor, rate: float) -> Tensor:
    """Through theta' = theta - rate grad inner (Ren et al. 2018)."""
    slopes = gradients([inner], theta, create_graph=True)
    ahead = look_ahead(theta, slopes, rate)
    return -rate * torch.autograd.grad(_along(slopes, gradients([outer(ahead)], ahead)), weights)[0]


def implicit(
    inner: Tensor, outer: Outer, theta: list[Tensor], weights: Tensor, rate: float
) -> Tensor:
    """At the inner optimum, with H^-1 = rate sum_j (I - rate H)^j (Lorraine et al. 2020)."""
    slopes = gradients([inner], theta, create_graph=True)
    total = term = gradients([outer(theta)], theta)
    for _ in range(NEUMANN_TERMS):
        curvature = gradients([_along(slopes, term)], theta, retain_graph=True)
        term = [v - rate * hv for v, hv in zip(term, curvature, strict=True)]
        total = [a + b for a, b in zip(total, term, strict=True)]
    return -rate * torch.autograd.grad(_along(slopes, total), weights)[0]
