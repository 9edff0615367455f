"""The wrapper around any network."""

import torch
from torch import Tensor, nn

from shiftlearn.networks.normalisation import Normaliser


class Network(nn.Module):
    """Takes images in [0, 1] and returns logits of the same precision, also under autocast.

    Args:
        normalise: The input layer.
        body: Any module from normalised images to logits.
        noise: The deviation of Gaussian noise added after normalisation, in training.
    """

    def __init__(self, normalise: Normaliser, body: nn.Module, noise: float = 0.0) -> None:
        super().__init__()
        self.normalise, self.body, self.noise = normalise, body, noise

    def forward(self, images: Tensor) -> Tensor:
        x = self.normalise(images)
        if self.training and self.noise:
            x = x + self.noise * torch.randn_like(x)
        return self.body(x.contiguous(memory_format=torch.channels_last)).to(images.dtype)

    @property
    def head(self) -> nn.Module:
        """The last linear layer."""
        return [layer for layer in self.body.modules() if isinstance(layer, nn.Linear)][-1]

    def with_features(self, images: Tensor) -> tuple[Tensor, Tensor]:
        """The logits, and the features that the head computed them from."""
        inputs: list[Tensor] = []
        with self.head.register_forward_pre_hook(lambda _, args: inputs.append(args[0])):
            logits = self(images)
        return logits, inputs[-1].to(images.dtype)
