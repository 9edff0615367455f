"""What a method may know about its data."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

Task = Literal["classification", "segmentation"]
Role = Literal["labelled", "unlabelled", "val", "test", "ood"]

ROLES: tuple[Role, ...] = ("labelled", "unlabelled", "val", "test", "ood")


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

    @property
    def shape(self) -> Shape:
        return Shape(self.height, self.width, self.channels)
