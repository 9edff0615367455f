from typing import Any

import torch.nn.functional as F
from torch import Tensor

from shiftlearn.losses import entropy, ramp
from shiftlearn.methods.generative.feature_matching import FeatureMatchingGAN
from shiftlearn.methods.parts.gan import NOISE
from shiftlearn.networks.adversarial import ImageEncoder


class BadGAN(FeatureMatchingGAN):
    """A feature-matching GAN whose fakes are spread out, to fill the gaps between classes.

        generator:  feature matching + encoder_weight mean -log N(z; mu(G z), sigma(G z))
                    + pull_away_weight mean_{i != j} cos(f_i, f_j)^2
        classifier: as in `FeatureMatchingGAN`, + entropy_weight ramp(t) mean_U H(p)

    An encoder that recovers the noise z bounds the generator's entropy from below.

    Dai, Yang, Yang, Cohen and Salakhutdinov, "Good Semi-supervised Learning That Requires a Bad
    GAN", NeurIPS 2017.
    Departures: as in the authors' CIFAR-10 code there is no PixelCNN density term, and the paper
    has no ramp.

    Args:
        encoder_weight: The weight of the noise's negative log-likelihood.
        pull_away_weight: The weight of the fakes' squared cosine similarity.
        entropy_weight: The weight of the pool's entropy after the ramp.
        ramp_up: The ramp's length, as a share of the run.
    """

    def __init__(
        self,
        encoder_weight: float = 0.01,
        pull_away_weight: float = 0.0,
        entropy_weight: float = 0.3,
        ramp_up: float = 0.5,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.encoder_weight, self.pull_away_weight = encoder_weight, pull_away_weight
        self.entropy_weight, self.ramp_up = entropy_weight, ramp_up

    def build(self) -> None:
        super().build()
        self.helpers["encoder"] = ImageEncoder(
            self.description.channels, 2 * NOISE, self.generator_width
        )

    def generator_loss(self, real: Tensor, fake: Tensor) -> Tensor:
        unit, count = F.normalize(fake), len(fake)
        similarity = (
            (unit @ unit.T).float().triu(1).square().sum() * 2 / max(1, count * (count - 1))
        )
        return super().generator_loss(real, fake) + self.pull_away_weight * similarity

    def further_terms(self, noise: Tensor, fakes: Tensor, pool: Tensor) -> dict[str, Tensor]:
        mean, spread = self.helpers["encoder"](fakes).chunk(2, 1)
        sigma = spread.sigmoid() + 1e-3  # An unbounded one would let the entropy grow for ever.
        surprise = (((noise - mean) / sigma).square() / 2 + sigma.log()).mean()
        weight = self.entropy_weight * ramp(self.progress, self.ramp_up)
        return {"encoder": self.encoder_weight * surprise, "entropy": weight * entropy(pool).mean()}
