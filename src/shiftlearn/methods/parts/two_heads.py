"""The base of the methods with two decoders on one encoder."""

from torch import Tensor, nn

from shiftlearn.methods.parts.levels import ThreeLevels
from shiftlearn.networks import Network


def both_heads(network: Network, maps: list[Tensor], images: Tensor) -> list[Tensor]:
    return [network.decode(maps, images, own)[0] for own in (None, network.branches["second"])]


class TwoHeads(ThreeLevels):
    """The sum of both heads' logits is scored."""

    abstract = True

    def branches(self) -> dict[str, nn.Module]:
        return {"second": self.network.another_decoder()}

    def predictions(self, images: Tensor) -> dict[str, Tensor]:
        first, second = both_heads(self.scored, self.scored.encode(images), images)
        return {"": first + second}

    def classify(self, features: Tensor) -> Tensor:
        first, second = both_heads(self.scored, [features], features)
        return first + second
