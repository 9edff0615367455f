"""The first layer of every network. It is fitted to the data once, and never trained."""

import math
from collections.abc import Sequence
from typing import Literal

import torch
from kornia.enhance import zca_mean
from torch import Tensor, nn

from shiftlearn.data.image_set import ImageSet
from shiftlearn.description import Role, Shape
from shiftlearn.errors import require, unknown
from shiftlearn.views import to_float

Normalisation = Literal["standard", "per-image", "zca", "gcn-zca", "none"]

MAX_ZCA_VALUES = 48 * 48 * 3


def _constant(tensor: Tensor) -> nn.Parameter:
    # DDP would broadcast a buffer at every step.
    return nn.Parameter(tensor, requires_grad=False)


class Normaliser(nn.Module):
    """Leaves images as they are."""

    def fit(self, sets: dict[Role, ImageSet]) -> None:
        pass

    def forward(self, images: Tensor) -> Tensor:
        return images


class Fixed(Normaliser):
    """A given mean and deviation per channel, as pretrained weights expect."""

    def __init__(self, mean: Sequence[float], deviation: Sequence[float]) -> None:
        super().__init__()
        self.mean = _constant(torch.tensor(mean).view(-1, 1, 1))
        self.deviation = _constant(torch.tensor(deviation).view(-1, 1, 1))

    def forward(self, images: Tensor) -> Tensor:
        return (images - self.mean).div_(self.deviation)


class Standard(Fixed):
    """The mean and deviation of the labelled images."""

    def fit(self, sets: dict[Role, ImageSet]) -> None:
        moments = []
        for samples in sets["labelled"].sample(2000, self.mean.device):
            images = to_float(samples.images)
            moments.append(torch.stack([images.mean((2, 3)), images.square().mean((2, 3))], 1))
        mean, square = torch.cat(moments).mean(0)[..., None, None]
        self.mean.copy_(mean)
        self.deviation.copy_((square - mean**2).clamp(min=1e-4).sqrt())


class PerImage(Normaliser):
    """Each image's own mean and deviation."""

    def forward(self, images: Tensor) -> Tensor:
        deviation, mean = torch.std_mean(images, (1, 2, 3), keepdim=True)
        return (images - mean) / deviation.clamp(min=1e-4)


class ZCA(Normaliser):
    """Whitening, fitted to up to 20,000 images each of the labelled set and the pool."""

    def __init__(self, shape: Shape, before: Normaliser) -> None:
        super().__init__()
        values = math.prod(shape)
        require(
            values <= MAX_ZCA_VALUES,
            f"ZCA takes images of up to {MAX_ZCA_VALUES} values (48 x 48 x 3), not {values}.",
        )
        self.before = before
        self.mean = _constant(torch.zeros(1, values))
        self.whitening = _constant(torch.eye(values))

    def fit(self, sets: dict[Role, ImageSet]) -> None:
        training = [images for role, images in sets.items() if role in ("labelled", "unlabelled")]
        flat = torch.cat(
            [
                self.before(to_float(samples.images)).flatten(1)
                for images in training
                for samples in images.sample(20_000, self.mean.device)
            ]
        )
        whitening, mean, _ = zca_mean(flat, eps=1.6e-4 * float(flat.var()))  # 1e-5 on CIFAR-10
        self.whitening.copy_(whitening)
        self.mean.copy_(mean)

    def forward(self, images: Tensor) -> Tensor:
        flat = self.before(images).flatten(1) - self.mean
        with torch.autocast(images.device.type, enabled=False):  # It amplifies rounding errors.
            return (flat @ self.whitening).view(images.shape)


def normaliser(kind: Normalisation, shape: Shape) -> Normaliser:
    match kind:
        case "standard":
            return Standard([0.5] * shape.channels, [0.25] * shape.channels)
        case "per-image":
            return PerImage()
        case "zca":
            return ZCA(shape, Normaliser())
        case "gcn-zca":
            return ZCA(shape, PerImage())
        case "none":
            return Normaliser()
    raise unknown("normalisation", kind, ["standard", "per-image", "zca", "gcn-zca", "none"])
