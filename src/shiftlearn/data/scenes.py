"""Generated street scenes in two domains, for running segmentation with no download."""

from typing import Any

import numpy as np
import torch

from shiftlearn import seeds
from shiftlearn.data.base import Data
from shiftlearn.data.depth import as_nearness
from shiftlearn.data.image_set import ImageSet, Store
from shiftlearn.data.roles import Roles
from shiftlearn.description import Description, Role, Shape, Size, as_size
from shiftlearn.errors import require

DAYLIGHT = {
    "sky": (0.55, 0.75, 0.95),
    "road": (0.4, 0.4, 0.42),
    "building": (0.7, 0.55, 0.45),
    "tree": (0.2, 0.55, 0.2),
    "car": (0.75, 0.2, 0.2),
}
SKY, ROAD, BUILDING, TREE, CAR = range(5)


def scene(random: np.random.Generator, shape: Shape, dusk: bool) -> tuple[np.ndarray, np.ndarray]:
    y, x = np.meshgrid(*(np.linspace(0, 1, side) for side in shape[:2]), indexing="ij")
    between, horizon = random.uniform, random.uniform(0.45, 0.65)
    mask = np.where(y < horizon, SKY, ROAD)
    for _ in range(2):
        within = abs(x - between()) < between(0.08, 0.2)
        mask[within & (y < horizon) & (y > between(0.1, 0.35))] = BUILDING
    for _ in range(2):
        mask[np.hypot(x - between(), y - horizon + 0.08) < between(0.07, 0.14)] = TREE
    mask[(abs(x - between()) < 0.14) & (abs(y - between(horizon + 0.1, 0.92)) < 0.06)] = CAR

    colours = np.array(list(DAYLIGHT.values())) + random.normal(0, 0.06, (len(DAYLIGHT), 3))
    image = colours[mask]
    image[(mask == BUILDING) & (np.sin(50 * x) > 0.3) & (np.sin(50 * y) > 0.3)] *= 0.6  # Windows.
    image += random.normal(0, 0.02, image.shape) * np.where(mask == TREE, 4, 1)[..., None]
    if dusk:
        image = image.clip(0, 1) ** 1.3 * np.array([0.8, 0.5, 0.55]) * between(0.6, 1)
    return (255 * image.clip(0, 1)).astype(np.uint8), mask.astype(np.uint8)


def distances(mask: np.ndarray) -> np.ndarray:
    """Of a flat road, on which the rest stands upright. The sky is far."""
    rows = np.linspace(0, 1, len(mask))[:, None]
    horizon = rows[(mask == ROAD).any(1).argmax()]
    base = np.where(mask == CAR, (rows * (mask == CAR)).max(), np.maximum(rows, horizon))
    return np.where(mask == SKY, 200, 1 / (base - horizon + 0.05))


class Scenes(Data):
    """`labelled` and `val` are by day, `unlabelled` and `test` at dusk. `labelled` has depth.

    Args:
        count: Training images per domain. `val` and `test` have a quarter as many.
        image_size: A side, or [height, width].
        split_seed: Seeds the scenes.
    """

    task = "segmentation"

    def __init__(
        self,
        count: int = 200,
        image_size: Size = 48,
        split_seed: int = 0,
        batch_size: int = 8,
        **kwargs: Any,
    ) -> None:
        super().__init__(batch_size=batch_size, **kwargs)
        require(count >= 4, "count must be at least 4.")
        self.count, self.split_seed = count, split_seed
        self.shape = Shape(*as_size(image_size) or (48, 48), 3)

    def load(self, wanted: set[Role], needed: set[Role], trained: Description | None) -> Roles:
        sets: dict[Role, ImageSet] = {}
        for role in wanted - {"ood"}:
            random = seeds.generator(self.split_seed, "scenes", role)
            count = self.count // 4 if role in ("val", "test") else self.count
            made = [scene(random, self.shape, role in ("unlabelled", "test")) for _ in range(count)]
            images, masks = (torch.from_numpy(np.stack(part)) for part in zip(*made, strict=True))
            sets[role] = ImageSet.whole(images, None if role == "unlabelled" else masks)
        return Roles(sets, list(DAYLIGHT), self.shape)

    def nearness(self, labelled: ImageSet) -> Store:
        masks = labelled.labels().numpy()
        return torch.from_numpy(np.stack([as_nearness(distances(mask)) for mask in masks]))
