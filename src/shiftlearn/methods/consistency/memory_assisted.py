from typing import Any

import torch
from torch import Tensor

from shiftlearn import ranks
from shiftlearn.data import Batch
from shiftlearn.losses import divergence, entropy, one_hot, ramp, to_shares
from shiftlearn.methods.base import Method


class MemoryAssisted(Method):
    """Predictions should agree with a memory of each class's features and outputs (MA-DNN).

        k_c <- k_c - rate sum_{i in c} (k_c - f_i) / (1 + n_c),  and v_c likewise towards p_i
        m = v_y on L, and sum_c softmax_c(-|f - k_c|_1) v_c on U
        loss = CE(y, p) + weight ramp(t) mean_{L, U} (H(m) + max(m) KL(p || m))

    Only labelled images write to the memory. m is not detached.

    Chen, Zhu and Gong, "Semi-Supervised Deep Learning with Memory", ECCV 2018.
    Departures: the distance and the KL's direction are those of the authors' code, and the paper
    has no ramp.

    Args:
        weight: The memory term's weight after the ramp.
        rate: How fast the memory follows the batch.
        ramp_up: The ramp's length, as a share of the run.
    """

    class_keys: Tensor
    class_values: Tensor

    def __init__(
        self, weight: float = 0.2, rate: float = 0.5, ramp_up: float = 0.5, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.weight, self.rate, self.ramp_up = weight, rate, ramp_up

    def build(self) -> None:
        super().build()
        classes = self.classes
        self.register_buffer("class_keys", torch.zeros(classes, self.network.width))
        self.register_buffer("class_values", torch.full((classes, classes), 1 / classes))

    @torch.no_grad()
    def write(self, labels: Tensor, features: Tensor, p: Tensor) -> None:
        labels = ranks.concatenate(labels)
        counts = one_hot(labels, len(self.class_keys)).sum(0)[:, None]
        for memory, seen in ((self.class_keys, features), (self.class_values, p)):
            sums = torch.zeros_like(memory).index_add_(0, labels, ranks.concatenate(seen))
            memory -= self.rate * (counts * memory - sums) / (1 + counts)
        self.class_values.copy_(to_shares(self.class_values))

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        n, labels = len(batch.labelled), batch.labelled.labels
        logits, features = self.embed(self.weak(batch.labelled), self.weak(batch.unlabelled))
        p = logits.softmax(1)
        self.write(labels, features[:n], p[:n])

        with torch.autocast(self.device.type, enabled=False):
            address = (-torch.cdist(features[n:], self.class_keys, p=1)).softmax(1)
            m = torch.cat([self.class_values[labels], address @ self.class_values])
        self.observe(batch.unlabelled, m[n:], m[n:].amax(1))
        log_m = m.clamp(min=1e-8).log()
        memory = (entropy(log_m) + m.amax(1) * divergence(log_m, p)).mean()
        return {
            "supervised": self.supervised(batch, logits[:n]),
            "memory": self.weight * ramp(self.progress, self.ramp_up) * memory,
        }
