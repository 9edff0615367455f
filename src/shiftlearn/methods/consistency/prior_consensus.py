from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from shiftlearn.data import Batch
from shiftlearn.losses import image_means, ramp, squared_difference, to_shares, weighted_mean
from shiftlearn.methods.base import Method
from shiftlearn.networks.adversarial import Painter

LEAST_DEVIATION = 0.02
"""A few masks may agree on a class's share by chance."""


class PriorConsensus(Method):
    """Consensus between two decoders, with two guards against losing the rare classes.

        consensus = mean_U mean_c (p_aux,c(noisy features) - sg p_c)^2
        prior = mean_c ((m_c - mu_c) / (2 sd_c))^2
        loss = CE(y, p) + ramp(t) (a weighted sum of consensus, prior and MSE(u', u))

    m is a pool image's predicted share of each class, and mu and sd are the labelled masks'. u' is
    the image, rebuilt from the noisy features.

    Coenen, Schack, Beyer, Heipke and Haist, "Semi-Supervised Segmentation of Concrete Aggregate
    Using Consensus Regularisation and Prior Guidance", ISPRS Annals 2021.
    Departures: the formulas follow the paper's outline, and were not checked against its text. The
    image is rebuilt by a decoder of its own.

    Args:
        weight: The consensus term's weight.
        prior_weight: The class prior's.
        rebuild_weight: The auto-encoder's.
        ramp_up: The ramp's length, as a share of the run.
    """

    tasks = ("segmentation",)
    prior: Tensor

    def __init__(
        self,
        weight: float = 3.0,
        prior_weight: float = 0.03,
        rebuild_weight: float = 1.0,
        ramp_up: float = 0.5,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.weight, self.prior_weight, self.rebuild_weight = weight, prior_weight, rebuild_weight
        self.ramp_up = ramp_up

    def branches(self) -> dict[str, nn.Module]:
        rebuild = Painter(self.network.widths[-1], self.description.channels, 8)
        return {"auxiliary": self.network.another_decoder(), "rebuild": rebuild}

    def build(self) -> None:
        super().build()
        self.register_buffer("prior", torch.ones(2, self.classes))

    def study_data(self) -> None:
        super().study_data()
        shares = to_shares(self.data.counts_per_image(500).double())
        deviation, mean = torch.std_mean(shares, 0, correction=0)
        self.prior.copy_(torch.stack([mean, deviation.clamp(min=LEAST_DEVIATION)]))

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        pool, view, network = batch.unlabelled, self.weak(batch.unlabelled), self.network
        maps = network.encode(view)
        noisy = [own * torch.empty_like(own).uniform_(0.7, 1.3) for own in maps]
        p = network.decode(maps, view)[0].softmax(1)
        second = network.decode(noisy, view, network.branches["auxiliary"])[0].softmax(1)
        rebuilt = network.branches["rebuild"](noisy[-1], view).sigmoid()

        (mean, deviation), weight = self.prior, ramp(self.progress, self.ramp_up)
        consensus = weighted_mean(squared_difference(second, p.detach()), pool.valid)
        prior = ((image_means(p, pool.valid) - mean) / (2 * deviation)).square().mean()
        return {
            "supervised": self.supervised(batch),
            "consensus": weight * self.weight * consensus,
            "class_prior": weight * self.prior_weight * prior,
            "rebuild": weight * self.rebuild_weight * F.mse_loss(rebuilt, view),
        }
