from typing import Any

import torch
from torch import Tensor

from shiftlearn.data import Batch, Draw, Samples
from shiftlearn.errors import require
from shiftlearn.losses import cross_entropy, divergence, entropy, ramp, weighted_mean
from shiftlearn.methods.parts.modes import evaluating, untracked
from shiftlearn.methods.parts.voting import Voting
from shiftlearn.networks import Network
from shiftlearn.networks.committee import vote


class DeepCoTraining(Voting):
    """K networks agree on the pool, and stay different by resisting each other's attacks.

        agreement = mean_U H(mean_k p_k) - mean_k H(p_k)                  (Jensen-Shannon)
        diversity = mean KL(sg p_i(x) || p_j(g_i(x))),  g_i = an FGSM attack on network i
        loss = sum_k CE_k + ramps (agreement_weight agreement + diversity_weight diversity)

    Each network has its own labelled batch. Diversity takes one random pair per step, in both
    directions, on network i's labelled batch and on the pool. The vote, the mean of p, is scored,
    and so is each network.

    Peng, Estrada, Pedersoli and Desrosiers, "Deep Co-Training for Semi-Supervised Image
    Segmentation", Pattern Recognition 2020; for classification, Qiao et al., ECCV 2018.
    Departures: as in Peng's code, the pool is attacked by FGSM on the predicted labels and not by
    VAT. Attacked images stay out of the stored batch-norm statistics.

    Args:
        networks: K.
        agreement_weight: The agreement term's weight after the ramp.
        diversity_weight: The diversity term's weight after the ramp.
        epsilon: The attack's step, on images in [0, 1].
        warm_up: The share of the run without the diversity term.
        ramp_up: The share of the run after which both weights are full.
    """

    tasks = ("classification", "segmentation")

    def __init__(
        self,
        networks: int = 2,
        agreement_weight: float = 2.0,
        diversity_weight: float = 0.5,
        epsilon: float = 0.03,
        warm_up: float = 0.1,
        ramp_up: float = 0.4,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        require(networks > 1, "Co-training needs at least two networks.")
        self.voters = networks
        self.names = ["labelled", *(f"labelled_{k}" for k in range(2, networks + 1))]
        self.agreement_weight, self.diversity_weight = agreement_weight, diversity_weight
        self.epsilon, self.warm_up, self.ramp_up = epsilon, warm_up, ramp_up

    def streams(self, batch_size: int) -> dict[str, Draw]:
        return super().streams(batch_size) | dict.fromkeys(self.names, Draw("labelled", batch_size))

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        members, pool = self.network.members, batch.unlabelled
        own = [batch[name] for name in self.names]
        views, pool_view = [self.weak(samples) for samples in own], self.weak(pool)
        levels = [member.levels(view) for member, view in zip(members, views, strict=True)]
        supervised = [self.criterion(lv, s.labels) for lv, s in zip(levels, own, strict=True)]
        terms = {"supervised": torch.stack(supervised).sum()}
        if not (self.agreement_weight or self.diversity_weight):
            return terms

        pooled = [member(pool_view) for member in members]
        disagreement = entropy(vote(pooled)) - torch.stack(list(map(entropy, pooled))).mean(0)
        weight = self.agreement_weight * ramp(self.progress, self.ramp_up)
        terms["agreement"] = weight * weighted_mean(disagreement, pool.valid)
        self.observe(pool, pooled[0])
        if self.diversity_weight and self.progress >= self.warm_up:
            pair = torch.randperm(len(members))[:2].tolist()
            parts = [
                self.resist(members[i], members[j], *case)
                for i, j in (pair, pair[::-1])
                for case in ((own[i], views[i], levels[i][0]), (pool, pool_view, pooled[i]))
            ]
            weight = ramp(self.progress - self.warm_up, self.ramp_up - self.warm_up)
            terms["diversity"] = self.diversity_weight * weight * torch.stack(parts).mean()
        return terms

    def resist(
        self, victim: Network, other: Network, samples: Samples, view: Tensor, clean: Tensor
    ) -> Tensor:
        """How far `other`, on images made to fool `victim`, is from the victim's `clean` logits."""
        view, clean = view.detach().requires_grad_(), clean.detach()
        with evaluating(victim):
            logits = victim(view)
        labels = logits.argmax(1) if samples.target is None else samples.target
        known = labels < logits.shape[1]
        [slope] = torch.autograd.grad((cross_entropy(logits, labels * known) * known).sum(), view)
        with untracked(other):
            answer = other((view.detach() + self.epsilon * slope.sign()).clamp(0, 1))
        return weighted_mean(divergence(answer, clean.softmax(1)), samples.valid)
