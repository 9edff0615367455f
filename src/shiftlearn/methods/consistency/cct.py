from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from shiftlearn.data import Batch
from shiftlearn.losses import divergence, ramp, squared_difference, weighted_mean
from shiftlearn.methods.base import Method
from shiftlearn.methods.parts.modes import frozen
from shiftlearn.methods.parts.virtual_adversary import PROBE, scaled
from shiftlearn.networks.heads.blocks import SubPixel
from shiftlearn.networks.network import pooled, resize
from shiftlearn.views.geometry import boxes, send

SCALE, RADIUS = 4, 0.1
"""The decoders' upsampling, and the adversarial change as a share of the features' size."""


def without_peaks(z: Tensor, *_: Any) -> Tensor:
    attention = z.mean(1, keepdim=True)
    share = send(torch.empty(len(z), 1, 1, 1).uniform_(0.7, 0.9), z)
    return z * (attention < share * attention.amax((2, 3), keepdim=True))


def adversarial(z: Tensor, _: Tensor, decoder: nn.Module) -> Tensor:
    clean, size = z.detach(), z.detach().square().mean().sqrt()
    probe = (size * scaled(torch.randn_like(z), PROBE)).requires_grad_()
    change = divergence(
        frozen(decoder, clean + probe).float(), frozen(decoder, clean).float().softmax(1)
    )
    return z + size * scaled(torch.autograd.grad(change.sum(), probe)[0], RADIUS)


PERTURBATIONS: dict[str, Callable[[Tensor, Tensor, nn.Module], Tensor]] = {
    "dropout": lambda z, *_: F.dropout2d(z),
    "noise": lambda z, *_: z * torch.empty_like(z).uniform_(0.7, 1.3),
    "peaks": without_peaks,
    "cutout": lambda z, objects, _: z * ~(objects & boxes(z, 0.8)[:, None]),
    "objects": lambda z, objects, _: z * objects,
    "context": lambda z, objects, _: z * ~objects,
    "adversarial": adversarial,
}
"""Each takes the features, the cells that are not of class 0, and its decoder."""


class CCT(Method):
    """Light decoders, each on features perturbed in its own way, should agree with the main one.

        loss = CE(y, p) + weight ramp(t) mean_decoders mean_U mean_c (p_aux,c - sg p_c)^2

    They read the encoder's last map, under dropout, noise, an adversarial change, or without its
    peaks, a box of its objects, its objects or their context. Objects are all but class 0.

    Ouali, Hudelot and Tami, "Semi-Supervised Semantic Segmentation with Cross-Consistency
    Training", CVPR 2020.
    Departures: each perturbation has as many decoders, where the paper has 30 in all. The cut-out
    box is one per image, not one per object.

    Args:
        weight: The consistency term's weight after the ramp.
        ramp_up: The ramp's length, as a share of the run.
        copies: The decoders per perturbation.
    """

    tasks = ("segmentation",)

    def __init__(
        self, weight: float = 3.0, ramp_up: float = 0.5, copies: int = 1, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.weight, self.ramp_up, self.copies = weight, ramp_up, copies

    def branches(self) -> dict[str, nn.Module]:
        width, names = self.network.widths[-1], [*PERTURBATIONS] * self.copies
        return {f"{n}_{k}": SubPixel(width, self.classes, SCALE, 1) for k, n in enumerate(names)}

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        pool, view = batch.unlabelled, self.weak(batch.unlabelled)
        maps = self.network.encode(view)
        with torch.no_grad():
            p = self.network.decode(maps, view)[0].softmax(1)
        z = maps[-1].float()
        objects = pooled(p[:, :1], z.shape[2:]) < 0.5
        differences = []
        for name, decoder in self.network.branches.items():
            logits = decoder(PERTURBATIONS[name.rpartition("_")[0]](z, objects, decoder)).float()
            guess = resize(logits.contiguous(), p.shape[2:]).softmax(1)
            differences.append(squared_difference(guess, p))
        consistency = weighted_mean(torch.stack(differences).mean(0), pool.valid)
        return {
            "supervised": self.supervised(batch),
            "consistency": self.weight * ramp(self.progress, self.ramp_up) * consistency,
        }
