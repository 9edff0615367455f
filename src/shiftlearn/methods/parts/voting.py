"""The base of the methods that train several networks."""

from typing import Any

from torch import Tensor

from shiftlearn.methods.base import Method
from shiftlearn.networks import Network
from shiftlearn.networks.committee import Committee, vote


class Voting(Method):
    """The vote, the mean of p, is scored, and so is each network."""

    abstract = True
    network: Committee
    voters = 2

    def make_network(self) -> Network:
        build = self.architecture.build
        return Committee([build(self.description, self.fresh, k > 0) for k in range(self.voters)])

    def predictions(self, images: Tensor) -> dict[str, Tensor]:
        members: Any = self.scored.body
        logits = {f"network_{k}": member(images) for k, member in enumerate(members, 1)}
        return {"": vote(list(logits.values()))} | logits
