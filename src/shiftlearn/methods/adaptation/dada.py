from typing import Any

from torch import Tensor, nn

from shiftlearn.data import Batch, Draw
from shiftlearn.losses import weighted_mean
from shiftlearn.methods.adaptation.advent import AdvEnt, self_information
from shiftlearn.networks import Network
from shiftlearn.networks.network import resize


def berhu(errors: Tensor, known: Tensor) -> Tensor:
    """The mean of |e| up to c = 0.2 max |e|, and of (e^2 + c^2) / 2c beyond."""
    size = errors.abs() * known
    c = (0.2 * size.detach().amax()).clamp(min=1e-8)
    return weighted_mean(size.where(size <= c, (size.square() + c.square()) / (2 * c)), known)


def with_depth(network: Network, images: Tensor) -> list[Tensor]:
    """The main logits and the inverse depth."""
    *finer, f = network.encode(images)
    code = network.branches["depth"](f)
    logits = network.decode([*finer, f * network.branches["fusion"](code)], images)[0]
    return [logits, resize(code.float().mean(1, keepdim=True), images.shape[2:])]


class DADA(AdvEnt):
    """`AdvEnt` that also learns the source's depth, and attends to what is near.

    A branch on the encoder's last map gives the inverse depth z, and a factor for that map.

        loss = CE(source) + depth_weight berHu(z_s - inverse depth) + weight BCE(D(I_t z_t), 0)

    Vu, Jain, Bucher, Cord and Perez, "DADA: Depth-Aware Domain Adaptation in Semantic
    Segmentation", ICCV 2019.
    Departures: inverse depth is relative to its mean in each image, so any unit will do. The factor
    starts at 1, and D's loss is halved as in `AdvEnt`.

    Args:
        depth_weight: The depth term's weight.
    """

    def __init__(self, depth_weight: float = 0.1, **kwargs: Any) -> None:
        super().__init__(prior_weight=0.0, prior_slack=0.5, **kwargs)
        self.depth_weight = depth_weight

    def streams(self, batch_size: int) -> dict[str, Draw]:
        return super().streams(batch_size) | {"labelled": Draw("labelled", batch_size, depth=True)}

    def branches(self) -> dict[str, nn.Module]:
        width = self.network.widths[-1]
        middle, code = max(8, width // 4), max(4, width // 16)
        depth = nn.Sequential(
            *(nn.Conv2d(width, middle, 1), nn.ReLU()),
            *(nn.Conv2d(middle, middle, 3, padding=1), nn.ReLU(), nn.Conv2d(middle, code, 1)),
        )
        factor: Any = nn.Conv2d(code, width, 1)
        nn.init.zeros_(factor.weight)
        nn.init.ones_(factor.bias)
        return {"depth": depth, "fusion": nn.Sequential(factor, nn.ReLU())}

    def levels(self, images: Tensor) -> list[Tensor]:
        return with_depth(self.network, images)[:1]

    def predictions(self, images: Tensor) -> dict[str, Tensor]:
        return {"": with_depth(self.scored, images)[0]}

    def align(self, batch: Batch, source: Tensor, target: Tensor) -> dict[str, Tensor]:
        (own, z_s), (other, z_t) = self.both(source, target, lambda x: with_depth(self.network, x))
        nearness = batch.labelled.nearness
        assert nearness is not None
        adversary: Any = self.adversaries[0]
        shown = self_information(own) * z_s, self_information(other) * z_t
        return {
            "supervised": self.supervised(batch, own),
            "depth": self.depth_weight * berhu(z_s[:, 0] - nearness, nearness > 0),
            "adversarial": self.weight * adversary.fool(shown[1]),
            "discriminator": adversary.learn(*shown)[0],
        }
