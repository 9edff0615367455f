"""Collectives over the DDP processes. With one process each returns its input."""

from collections.abc import Iterable
from typing import Any, TypeVar

import torch
import torch.distributed as dist
from torch import Tensor

T = TypeVar("T")


def count() -> int:
    return dist.get_world_size() if dist.is_initialized() else 1


def rank() -> int:
    return dist.get_rank() if dist.is_initialized() else 0


class _Mean(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, tensor: Tensor) -> Tensor:
        total = tensor.clone(memory_format=torch.contiguous_format)
        dist.all_reduce(total)
        return total / count()

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> Tensor:
        return mean(gradients[0])


def mean(tensor: Tensor) -> Tensor:
    """The mean over ranks, differentiable to any order."""
    return _Mean.apply(tensor) if count() > 1 else tensor


def mean_each(tensors: Iterable[Tensor]) -> list[Tensor]:
    """`mean` of many tensors in one message."""
    tensors = list(tensors)
    if count() == 1:
        return tensors
    flat = mean(torch.cat([tensor.flatten() for tensor in tensors]))
    parts = flat.split([tensor.numel() for tensor in tensors])
    return [part.view(tensor.shape) for part, tensor in zip(parts, tensors, strict=True)]


def concatenate(tensor: Tensor) -> Tensor:
    """Every rank's tensor, of one shape, joined in rank order. Carries no gradient."""
    if count() == 1:
        return tensor
    parts = [tensor.new_empty(tensor.shape) for _ in range(count())]
    dist.all_gather(parts, tensor.contiguous())
    return torch.cat(parts)


def collect(value: T) -> list[T]:
    """Every rank's Python object, in rank order."""
    values = [value] * count()
    if count() > 1:
        dist.all_gather_object(values, value)
    return values


def adopt_first(tensors: Iterable[Tensor]) -> None:
    """Overwrite the tensors with rank 0's."""
    if count() > 1:
        for tensor in tensors:
            dist.broadcast(tensor, src=0)
