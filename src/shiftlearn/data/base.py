"""The DataModule that every task shares: five roles, served from the device."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import ClassVar, Protocol, cast

import numpy as np
import torch
from lightning import LightningDataModule
from lightning.pytorch.utilities import rank_zero_info
from torch import Tensor

from shiftlearn import ranks
from shiftlearn.data import checks
from shiftlearn.data.batch import Batch, Draw, Samples
from shiftlearn.data.folds import hold_out_fold
from shiftlearn.data.image_set import ImageSet, Store, settle
from shiftlearn.data.roles import Roles
from shiftlearn.data.stream import OrderedPass, Stream, TrainingStream
from shiftlearn.description import ROLES, Description, Role, Task
from shiftlearn.errors import InputError, require
from shiftlearn.settings import Configurable

SCORED: dict[str, tuple[Role, ...]] = {"validate": ("val",), "test": ("test", "ood")}
PRESENT = 0.0015
"""An image has a class if that fills this share of it: DAFormer's 3,000 pixels of GTA5."""


class Consumer(Protocol):
    """All that the data knows about a method."""

    description: Description
    seed: int

    @property
    def built(self) -> bool: ...
    @property
    def total_steps(self) -> int: ...
    def streams(self, batch_size: int) -> dict[str, Draw]: ...
    def check(self, task: Task) -> None: ...
    def pool_positions(self) -> np.ndarray | None: ...


class Data(Configurable, LightningDataModule):
    """Subclass and write `load` to add a kind of data.

    Args:
        batch_size: Labelled images per step, over all devices.
        eval_batch_size: Images per pass when scoring. By default it follows the image size.
        flip: Whether views may mirror an image. By default they may, unless a classifier's
            classes are all named by one character, as digits and letters are.
        fold: [k, K] scores on the k-th of K parts of the labelled images, for want of a test role.
    """

    task: ClassVar[Task]
    roles: Roles
    description: Description

    def __init__(
        self,
        batch_size: int = 32,
        eval_batch_size: int | None = None,
        flip: bool | None = None,
        fold: tuple[int, int] | None = None,
    ) -> None:
        super().__init__()
        require(batch_size > 0, f"batch_size must be positive, not {batch_size}.")
        require(eval_batch_size is None or eval_batch_size > 0, "eval_batch_size must be positive.")
        self.batch_size, self.eval_batch_size, self.flip = batch_size, eval_batch_size, flip
        require(
            fold is None or 0 <= fold[0] < fold[1] > 1, "fold is [k, K], with k from 0 to K - 1."
        )
        self.fold = fold
        self._loaded: set[Role] = set()

    def load(self, wanted: set[Role], needed: set[Role], trained: Description | None) -> Roles:
        """Read the `wanted` roles that exist, in the classes and shape of `trained` if given.

        A `needed` role that was not supplied may be held out of the labelled images.
        """
        raise NotImplementedError

    def setup(self, stage: str = "fit") -> None:
        needed: set[Role] = {"labelled"} if stage == "fit" else {SCORED[stage][0]}
        trained = None
        if self.trainer:
            self._method.check(self.task)
            trained = self._method.description if self._method.built else None
            if stage == "fit":
                needed |= {draw.role for draw in self._draws().values()}
        wanted = set(SCORED[stage] if trained and stage != "fit" and not self.fold else ROLES)
        if self.fold:
            needed = needed - {"test"} | {"labelled"}
        if not self._serves(wanted, needed, trained):
            self.roles, self._loaded = self.load(wanted, needed, trained), wanted
            checks.drop_unreadable(self.roles)
            if self.fold:
                hold_out_fold(self.roles, *self.fold, self.settings().get("split_seed", 0))
            checks.check_groups(self.roles)
            self.description = self._describe()
            for note in self.roles.notes:
                lines = note.splitlines()
                rank_zero_info(
                    "\n".join(lines[:6] + ["  The report lists them all."] * (len(lines) > 6))
                )
        for role in sorted(needed):
            require(
                role in self.roles.sets,
                f"This run needs {role} images, and the data has none. Give --data.{role}.",
            )
        if self.trainer:
            if stage == "fit" and any(draw.depth for draw in self._draws().values()):
                labelled = self.roles.sets["labelled"]
                self.roles.sets["labelled"] = replace(labelled, nearness=self.nearness(labelled))
            self._settle()

    def nearness(self, labelled: ImageSet) -> Store:
        """`ImageSet.nearness` for the labelled images."""
        raise InputError(f"This method needs depth, and {type(self).__name__} has none.")

    def reference(self, role: Role, trained: Description) -> ImageSet:
        """The `labelled` or `val` images that a finished run had, read again if need be."""
        if self._loaded and role in self.roles.sets:
            return self.roles.sets[role]
        needed: set[Role] = {"labelled", "val"} if "val" in trained.counts else {"labelled"}
        roles = self.load({"labelled", "val"}, needed, trained)
        require(role in roles.sets, "The run had none.")
        roles.sets = {role: roles.sets[role]}
        checks.drop_unreadable(roles)
        return roles.sets[role]

    def _serves(self, wanted: set[Role], needed: set[Role], trained: Description | None) -> bool:
        """Whether what an earlier `setup` loaded will do."""
        if not (wanted <= self._loaded and needed <= set(self.roles.sets)):
            return False
        loaded = self.roles.classes, self.roles.shape
        return trained is None or (trained.classes, trained.shape) == loaded

    def _describe(self) -> Description:
        sets, classes = self.roles.sets, self.roles.classes
        glyphs = self.task == "classification" and all(len(name) == 1 for name in classes)
        hashes = {role: sets[role].hashes() for role in ROLES if role in sets}
        checks.note_overlap(self.roles, hashes)
        return Description(
            self.task,
            classes,
            *self.roles.shape,
            flip=not glyphs if self.flip is None else self.flip,
            counts={role: len(sets[role]) for role in ROLES if role in sets},
            fingerprints={role: sets[role].fingerprint(own) for role, own in hashes.items()},
            **self.roles.resolution,
        )

    def _settle(self) -> None:
        """Move each array to the device once, however many roles share it."""
        moved: dict[int, Store] = {}

        def move(store: Store) -> Store:
            if id(store) not in moved:
                moved[id(store)] = settle(store, self._device)
            return moved[id(store)]

        self.roles.sets = {
            role: replace(
                images,
                images=move(images.images),
                targets=None if images.targets is None else move(images.targets),
            )
            for role, images in self.roles.sets.items()
        }

    @property
    def _method(self) -> Consumer:
        assert self.trainer
        return cast(Consumer, self.trainer.lightning_module)

    @property
    def _device(self) -> torch.device:
        return self.trainer.strategy.root_device if self.trainer else torch.device("cpu")

    def _draws(self) -> dict[str, Draw]:
        return self._method.streams(self.batch_size)

    def counts_per_image(self, most: int | None = None) -> Tensor:
        """(N, C): the labels of each class, in up to `most` evenly spaced labelled images."""
        images, classes = self.roles.sets["labelled"], len(self.roles.classes)
        masks = (mask for part in images.sample(most or len(images)) for mask in part.labels)
        return torch.stack([own.flatten().bincount(minlength=classes)[:classes] for own in masks])

    def class_counts(self) -> Tensor:
        """Labels per class in the labelled set. Of a segmenter's masks, up to 500 are counted."""
        if self.task == "segmentation":
            return self.counts_per_image(500).sum(0).double()
        labels = self.roles.sets["labelled"].labels()
        return labels.bincount(minlength=len(self.roles.classes)).double()

    def rare_class_weights(self, temperature: float) -> np.ndarray:
        """How often `Draw.rare_classes` picks each labelled image."""
        counts = self.counts_per_image().double()
        has = counts > PRESENT * counts.sum(1, keepdim=True)
        rarity = (1 - counts.sum(0) / counts.sum()).where(has.any(0), -torch.inf)
        return (
            has.double() @ ((rarity / temperature).softmax(0) / has.sum(0).clamp(min=1))
        ).numpy()

    def sampling_weights(self) -> np.ndarray | None:
        """How often to draw each labelled image, if not equally."""
        return None

    def steps_per_epoch(self) -> int:
        """The steps in which every stream sees all of its images."""
        counts = self.description.counts
        return max(math.ceil(counts[draw.role] / draw.size) for draw in self._draws().values())

    def train_dataloader(self) -> TrainingStream:
        trainer, devices = self.trainer, ranks.count()
        assert trainer
        streams = {}
        for name, draw in self._draws().items():
            role, size = draw.role, draw.size
            if size % devices:
                size += -size % devices
                rank_zero_info(f"The {name} batch is rounded up to {size} for {devices} devices.")
            images = self.roles.sets[role]
            weights = self.sampling_weights() if role == "labelled" else None
            if draw.rare_classes:
                weights = self.rare_class_weights(draw.rare_classes)
            if role != "labelled" and not (role == "val" and draw.val_labels):
                images = images.without_targets()
            among = self._method.pool_positions() if role == "unlabelled" else None
            streams[name] = Stream(
                images, size, None if weights is None else weights.cumsum(), among
            )
        steps, seed = self._method.total_steps, self._method.seed
        return TrainingStream(streams, steps, seed, lambda: trainer.global_step, self._device)

    def ordered(self, *roles: Role) -> OrderedPass:
        """One pass over those of the roles that exist."""
        size = self.eval_batch_size or self.description.batch_size()
        sets = {role: self.roles.sets[role] for role in roles if role in self.roles.sets}
        return OrderedPass(sets, size, self._device)

    def map(self, role: Role, function: Callable[[Samples], Tensor]) -> Tensor:
        """One row per image of the role, in order and on every rank."""
        return self.ordered(role).map(function)

    def val_dataloader(self) -> OrderedPass | list[OrderedPass]:
        return self.ordered("val") if "val" in self.roles.sets else []

    def test_dataloader(self) -> OrderedPass:
        return self.ordered(*SCORED["test"])

    def transfer_batch_to_device(
        self, batch: Batch, device: torch.device, dataloader_idx: int
    ) -> Batch:
        return batch  # It was gathered there.
