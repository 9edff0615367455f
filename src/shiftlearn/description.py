"""What a method may know about its data."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

from shiftlearn.errors import require

Task = Literal["classification", "segmentation"]
Role = Literal["labelled", "unlabelled", "val", "test", "ood"]

ROLES: tuple[Role, ...] = ("labelled", "unlabelled", "val", "test", "ood")
IGNORE = 255
"""The label of a pixel that is neither trained on nor scored."""
BACKBONE = "vit_small_patch14_dinov2.lvd142m"
"""The pretrained network for photos, where none is named."""

Size = int | tuple[int, int]


def as_size(size: Size | None) -> tuple[int, int] | None:
    """(height, width)."""
    if size is None:
        return None
    height, width = (size, size) if isinstance(size, int) else size
    require(min(height, width) > 1, f"An image size needs at least 2 pixels a side, not {size}.")
    return height, width


class Shape(NamedTuple):
    height: int
    width: int
    channels: int


@dataclass
class Description:
    """Enough to build the networks again without the data. Checkpoints store it."""

    task: Task
    classes: list[str]
    height: int
    width: int
    channels: int
    flip: bool
    counts: dict[Role, int]
    fingerprints: dict[Role, str]
    target_size: tuple[int, int] | None = None
    """The working size of the pool and of new images, where it differs."""
    scale: float = 1.0
    """The working size, as a share of a typical file's."""
    largest: int = 0
    """The pixels of the largest file seen, or 0 without files."""

    def batch_size(self) -> int:
        """How many images to score at once."""
        room = 2**20 if self.task == "classification" else 2**18
        return max(1, min(256, room // (self.height * self.width)))

    @property
    def shape(self) -> Shape:
        return Shape(self.height, self.width, self.channels)
