"""Images with one label each."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch

from shiftlearn import seeds
from shiftlearn.data import checks, locations, splits
from shiftlearn.data.base import Data
from shiftlearn.data.class_names import relabel, seen_positions
from shiftlearn.data.image_set import ImageSet
from shiftlearn.data.locations import Location
from shiftlearn.data.noise import NOISES, noise
from shiftlearn.data.roles import FOREIGN, Roles
from shiftlearn.data.sources import Source
from shiftlearn.description import ROLES, Description, Role, Shape, Size, as_size
from shiftlearn.errors import InputError, listing, require
from shiftlearn.settings import Settings

MAX_DEFAULT_SIDE = 128


class ClassificationData(Data):
    """Fills the five roles from locations, or by carving one labelled set.

    A location is a folder, a CSV manifest, an `.npz` file, a torch `Dataset` or a name such as
    `cifar10`. Add `:test` or another part to choose one.

    Args:
        labelled: Training images with labels. The split settings below carve this set. A
            manifest given here also fills the other roles that it lists.
        unlabelled: The pool. It may hold foreign images.
        val: Labelled images that may pick settings and checkpoints.
        test: Labelled images that are only scored.
        ood: Foreign images, for scoring rejection.
        dataset: Shorthand that fills `labelled`, `val` and `test` from one location's parts.
        classes: The seen classes, by name or position. The others are foreign.
        labels_per_class: How many images of each class keep their label. The rest may be pooled.
        val_per_class: How many images of each class to hold out as `val`.
        test_per_class: How many images of each class to hold out as `test`.
        pool_size: The size of the carved pool. By default, as large as `mismatch` allows.
        mismatch: The foreign share of the carved pool.
        imbalance: How many times as many pool images the largest seen class has as the smallest.
        protocol: `ratio` mixes images, and `class-swap` exchanges whole classes.
        contaminant: Foreign images in place of unseen classes: a location, `gaussian` or `uniform`.
        labelled_in_pool: Whether the labelled images may also be in the carved pool.
        drop_foreign: Delete the carved pool's foreign images, as a control.
        split_seed: Seeds the carving, apart from the run's seed.
        split: A run's `split.json`, used in place of the split settings.
        image_size: The working size, as a side or [height, width]. By default, the labelled
            images' median size, at most 128 a side.
        channels: 1 or 3. By default, 1 only if the labelled images are greyscale.
        balanced: Draw every class equally often, however many labelled images it has.
        target_classes: The only classes that `unlabelled` and `test` keep, by name or
            position. With fewer than `classes`, more or both, the target is partial, open or both.
        download_dir: Where named data sets are kept.
    """

    task = "classification"

    def __init__(
        self,
        labelled: Location | None = None,
        unlabelled: Location | None = None,
        val: Location | None = None,
        test: Location | None = None,
        ood: Location | None = None,
        dataset: Location | None = None,
        classes: Sequence[int | str] | None = None,
        labels_per_class: int | None = None,
        val_per_class: int = 0,
        test_per_class: int = 0,
        pool_size: int | None = None,
        mismatch: float = 0.0,
        protocol: splits.Protocol = "ratio",
        contaminant: Location | None = None,
        labelled_in_pool: bool = False,
        drop_foreign: bool = False,
        split_seed: int = 0,
        split: str | Path | None = None,
        image_size: Size | None = None,
        channels: int | None = None,
        balanced: bool = False,
        download_dir: str | Path | None = None,
        imbalance: float = 1.0,
        target_classes: Sequence[int | str] | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.given = dict(zip(ROLES, (labelled, unlabelled, val, test, ood), strict=True))
        self.drop_foreign, self.target_classes = drop_foreign, target_classes
        self.dataset, self.classes, self.contaminant = dataset, classes, contaminant
        self.saved_split, self.download_dir, self.channels = split, download_dir, channels
        self.image_size, self.balanced = as_size(image_size), balanced
        self.split = splits.Split(
            labels_per_class,
            val_per_class,
            test_per_class,
            pool_size,
            mismatch,
            protocol,
            labelled_in_pool,
            split_seed,
            imbalance,
        )
        require(
            target_classes is None or None not in (unlabelled, test),
            "target_classes chooses among the classes of `unlabelled` and `test`. Give both.",
        )
        require(labelled is None or dataset is None, "Give `labelled` or `dataset`, not both.")
        require(channels in (None, 1, 3), f"channels must be 1 or 3, not {channels}.")
        require(
            contaminant is None or mismatch or split or pool_size,
            "A contaminant needs `mismatch`, its share of the pool.",
        )
        require(
            unlabelled is None or not (mismatch or pool_size or contaminant),
            "mismatch, pool_size and contaminant carve a pool. They cannot go with `unlabelled`.",
        )

    def settings(self) -> Settings:
        paths = {*ROLES, "dataset", "contaminant", "split", "download_dir"}
        settings = super().settings()
        return settings | {key: locations.absolute(settings[key]) for key in paths & set(settings)}

    def load(self, wanted: set[Role], needed: set[Role], trained: Description | None) -> Roles:
        places = self._places(wanted)
        # Scoring a trained network on images of their own does not need the training data.
        if trained and "labelled" not in needed and needed <= set(places) and not self.contaminant:
            roles = Roles({}, trained.classes, trained.shape)
        else:
            roles = self._carve(places, needed, trained)
        for role, place in places.items():
            if role in wanted and role != "labelled":
                self._fill(roles, role, place)
        if self.drop_foreign and "unlabelled" in roles.sets:
            require(roles.pool_truth is not None, "drop_foreign needs a carved pool.")
            roles.keep_in_pool(np.flatnonzero(np.asarray(roles.pool_truth) != FOREIGN))
        return roles

    def read_role(self, role: Role, place: Location, trained: Description) -> ImageSet:
        """One location's images, in the classes and shape of a trained network."""
        roles = Roles({}, trained.classes, trained.shape)
        self._fill(roles, role, place)
        checks.drop_unreadable(roles)
        return roles.sets[role]

    def sampling_weights(self) -> np.ndarray | None:
        if not self.balanced:
            return None
        return (1 / self.class_counts())[self.roles.sets["labelled"].labels()].numpy()

    def _places(self, wanted: set[Role]) -> dict[Role, Location]:
        places = {role: place for role, place in self.given.items() if place is not None}
        whole = places.get("labelled") if self.dataset is None else self.dataset
        scoring_only = "labelled" not in wanted and not self.contaminant
        if whole is None or (scoring_only and min(wanted, key=ROLES.index) in places):
            return places
        places["labelled"] = whole
        carved = {"val": self.split.val_per_class, "test": self.split.test_per_class}
        manifest = locations.is_manifest(whole)
        for role in locations.parts(whole) if manifest or self.dataset is not None else ():
            if role in (ROLES if manifest else carved) and not carved.get(role):
                places.setdefault(role, whole)
        return places

    def _read(self, place: Location, role: Role, labelled: bool = False) -> Source:
        labelled |= role not in ("unlabelled", "ood")
        source = locations.read(place, role, self.download_dir, labelled)
        require(source.labels is not None or not labelled, f"{source.origin} has no labels.")
        return source

    def _fill(self, roles: Roles, role: Role, place: Location) -> None:
        """Fill one role from a location of its own."""
        in_target = self.target_classes is not None and role in ("unlabelled", "test")
        source = self._read(place, role, in_target)
        if role == "ood" or (role == "unlabelled" and not in_target):
            roles.sets[role] = source.load(roles.shape)
            return
        chose_classes = in_target or self.classes is not None or self.saved_split is not None
        labels = relabel(source, roles.classes, allow_foreign=chose_classes)
        images = replace(source.load(roles.shape), targets=torch.from_numpy(labels))
        kept = np.ones(len(labels), bool)
        if in_target:
            kept = np.isin(np.asarray(source.labels), seen_positions(source, self.target_classes))
        if role == "unlabelled":
            order = seeds.generator("pool order").permutation(np.flatnonzero(kept))
            roles.sets[role] = images.select(order).without_targets()
            roles.pool_truth = torch.tensor(labels[order])
            return
        roles.sets[role] = images.select(np.flatnonzero(kept & (labels != FOREIGN)))
        require(len(roles.sets[role]), f"{source.origin} has no images of the seen classes.")
        if role == "test" and len(foreign := np.flatnonzero(kept & (labels == FOREIGN))):
            roles.sets["ood"] = images.select(foreign).without_targets()

    def _carve(
        self, places: dict[Role, Location], needed: set[Role], trained: Description | None
    ) -> Roles:
        require("labelled" in places, "There are no labelled images. Give --data.labelled.")
        source = self._read(places["labelled"], "labelled")
        assert source.labels is not None
        shape = (
            trained.shape
            if trained
            else source.working_shape(self.image_size, self.channels, MAX_DEFAULT_SIDE)
        )
        images, contaminant = source.load(shape), self._contaminant(shape, len(source.labels))
        identity = splits.identity(images.files or [], source.labels)

        notes = []
        if self.saved_split:
            rows, classes = splits.from_saved(self.saved_split, identity, source.origin)
        else:
            seen = seen_positions(source, self.classes)
            classes = [source.classes[position] for position in seen]
            pool, strangers = "unlabelled" not in places, contaminant and len(contaminant)
            try:
                rows = self.split.carve(
                    source.labels, source.classes, seen, pool, strangers or None
                )
            except InputError as error:
                raise InputError(f"{source.origin}: {error}") from None
        if "val" in needed and "labelled" in needed and "val" not in {*rows, *places}:
            group = np.array(source.groups or range(len(source.labels)))[rows["labelled"]]
            held = splits.hold_out(source.labels[rows["labelled"]], group, self.split.seed)
            require(held.any(), "This method needs val images, and no class has a label to spare.")
            rows["labelled"], rows["val"] = rows["labelled"][~held], rows["labelled"][held]
            notes.append(f"There is no val role, so {held.sum()} labelled images were held out.")
        require(
            trained is None or trained.classes == classes,
            f"The network has the classes {trained and trained.classes}, and the data {classes}.",
        )

        labels = relabel(source, classes, allow_foreign=True)
        images = replace(images, targets=torch.from_numpy(labels))
        sets = {role: images.select(rows[role]) for role in ROLES if role in rows}
        roles = Roles(sets, classes, shape, splits.to_saved(rows, classes, identity), notes=notes)
        if "ood" in sets:
            sets["ood"] = sets["ood"].without_targets()
        if "unlabelled" not in places and {"unlabelled", "contaminant"} & set(rows):
            self._mix_pool(roles, images, labels, rows, contaminant)
        return roles

    def _mix_pool(
        self,
        roles: Roles,
        images: ImageSet,
        labels: np.ndarray,
        rows: splits.Rows,
        contaminant: ImageSet | None,
    ) -> None:
        own = rows.get("unlabelled", np.empty(0, np.int64))
        pool, truth = images.select(own).without_targets(), labels[own]
        if "contaminant" in rows:
            require(
                not pool.unreadable(),
                f"Cannot read {listing([pool.name(i) for i in pool.unreadable()])}.",
            )
            require(contaminant, "This split was made with a contaminant. Give it again.")
            assert contaminant
            parts = pool.copy().images, contaminant.select(rows["contaminant"]).copy().images
            pool = ImageSet.whole(torch.cat(parts))  # type: ignore[arg-type]
            truth = np.concatenate([truth, np.full(len(rows["contaminant"]), FOREIGN)])
            roles.sets = {role: found.copy() for role, found in roles.sets.items()}
            if len(unused := np.setdiff1d(np.arange(len(contaminant)), rows["contaminant"])):
                roles.sets.setdefault("ood", contaminant.select(unused[:2000]).copy())
        # In carving order, an image's index would give its class away.
        order = seeds.generator("pool order").permutation(len(pool))
        roles.sets["unlabelled"], roles.pool_truth = pool.select(order), torch.tensor(truth[order])

    def _contaminant(self, shape: Shape, available: int) -> ImageSet | None:
        if self.contaminant is None:
            return None
        if isinstance(self.contaminant, str) and self.contaminant.lower() in NOISES:
            count = (self.split.pool_size or available) + 2000  # The spare ones become `ood`.
            return ImageSet.whole(noise(self.contaminant.lower(), count, shape))
        images = self._read(self.contaminant, "unlabelled").load(shape)
        require(
            not images.failures,
            f"Cannot read {listing([images.name(i) for i in images.failures])}.",
        )
        return images


class Digits(ClassificationData):
    """scikit-learn's 1,797 digits, which need no download: 0-5 are seen and 6-9 are foreign."""

    def __init__(
        self,
        classes: Sequence[int | str] | None = (0, 1, 2, 3, 4, 5),
        labels_per_class: int | None = 5,
        val_per_class: int = 10,
        test_per_class: int = 50,
        mismatch: float = 0.3,
        image_size: Size | None = 16,
        **kwargs: Any,
    ) -> None:
        super().__init__(
            labelled=None,
            dataset="digits",
            classes=classes,
            labels_per_class=labels_per_class,
            val_per_class=val_per_class,
            test_per_class=test_per_class,
            mismatch=mismatch,
            image_size=image_size,
            **kwargs,
        )
