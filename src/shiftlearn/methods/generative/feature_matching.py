from typing import Any

import torch.nn.functional as F
from torch import Tensor

from shiftlearn import ranks
from shiftlearn.data import Batch
from shiftlearn.methods.parts.gan import Generative, for_generator


class FeatureMatchingGAN(Generative):
    """The classifier also tells real from fake, and fakes match the pool's mean feature.

        s = logsumexp of the logits, which is the log-odds of "real"
        classifier: CE(y, p) + weight (mean_U softplus(-s) + mean_fake softplus(s)) / 2
        generator:  mean_k |mean_U f_k - mean_fake f_k|

    Salimans, Goodfellow, Zaremba, Cheung, Radford and Chen, "Improved Techniques for Training
    GANs", NeurIPS 2016.
    Departures: the two networks step at once. The distance is the authors' code's, not squared.

    Args:
        weight: The weight of the real-or-fake term.
    """

    def __init__(
        self, weight: float = 1.0, input_noise: float = 0.5, lr: float = 0.002, **kwargs: Any
    ) -> None:
        super().__init__(input_noise=input_noise, lr=lr, **kwargs)
        self.weight = weight

    def generator_loss(self, real: Tensor, fake: Tensor) -> Tensor:
        """From the pool's features and the fakes'."""
        return ranks.mean(real.detach().mean(0) - fake.mean(0)).abs().mean()

    def further_terms(self, noise: Tensor, fakes: Tensor, pool: Tensor) -> dict[str, Tensor]:
        return {}

    def foreignness(self, logits: Tensor, features: Tensor) -> Tensor:
        return -logits.logsumexp(1)

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        sizes = [len(batch.labelled), len(batch.unlabelled), len(batch.unlabelled)]
        noise = self.noise(sizes[2])
        fakes = self.generator(noise)
        shown = fakes.detach().requires_grad_()
        logits, features = self.embed(self.weak(batch.labelled), self.weak(batch.unlabelled), shown)
        labelled, pool, fake = logits.split(sizes)
        self.observe(batch.unlabelled, pool)

        errors = F.softplus(-pool.logsumexp(1)) + F.softplus(fake.logsumexp(1))
        matching = self.generator_loss(*features.split(sizes)[1:])
        return {
            "supervised": self.supervised(batch, labelled),
            "real_or_fake": self.weight * errors.mean() / 2,
            "generator": for_generator(matching, shown, fakes),
        } | self.further_terms(noise, fakes, pool)
