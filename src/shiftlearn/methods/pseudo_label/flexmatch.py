import torch
from torch import Tensor

from shiftlearn import ranks
from shiftlearn.data import Samples
from shiftlearn.methods.pseudo_label.fixmatch import FixMatch


class FlexMatch(FixMatch):
    """FixMatch with a lower threshold for the classes that it has learned less.

        n_c = the pool images whose last label of confidence >= threshold was c
        beta_c = n_c / max(max n, the images without such a label)
        keep u if max q >= threshold beta_c / (2 - beta_c),  c = argmax q

    Every threshold starts at 0, so foreign images get in early.

    Zhang, Wang, Hou, Wu, Wang, Okumura and Shinozaki, "FlexMatch: Boosting Semi-Supervised
    Learning with Curriculum Pseudo Labeling", NeurIPS 2021. The departures are `FixMatch`'s.
    """

    tasks = ("classification",)
    confident_labels: Tensor
    """Each pool image's label plus 1, or 0 without one."""

    def build(self) -> None:
        super().build()
        count = self.description.counts["unlabelled"]
        self.register_buffer("confident_labels", torch.zeros(count, dtype=torch.long))

    def trust(self, pool: Samples, q: Tensor) -> Tensor:
        (confidence, label), stored = q.max(1), self.confident_labels
        counts = stored.new_zeros(1 + q.shape[1]).index_add_(0, stored, torch.ones_like(stored))
        beta = (counts[1:] / counts.max())[label]

        index, new = map(
            ranks.concatenate, (pool.index, (label + 1) * (confidence >= self.threshold))
        )
        # The maximum settles a repeated index alike on every rank.
        new = torch.zeros_like(stored).scatter_reduce_(0, index, new, "amax")
        stored.copy_(new.where(new > 0, stored))
        return confidence >= self.threshold * beta / (2 - beta)
