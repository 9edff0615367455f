"""Will this pool help? An answer from a frozen backbone's features, before any training."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from shiftlearn.data import checks, locations
from shiftlearn.data.image_set import ImageSet
from shiftlearn.data.locations import Location
from shiftlearn.data.mask_sets import as_source
from shiftlearn.data.roles import Roles
from shiftlearn.data.sources import Source
from shiftlearn.description import Role, Size, as_size
from shiftlearn.errors import require
from shiftlearn.evaluation import figures
from shiftlearn.evaluation.report import PAGES
from shiftlearn.evaluation.scores import Picture
from shiftlearn.files import pairs
from shiftlearn.files.tables import write_table
from shiftlearn.networks import BACKBONE
from shiftlearn.networks.features import cached_features, frozen_backbone
from shiftlearn.ood import structure
from shiftlearn.ood.distances import Distance, distances
from shiftlearn.ood.foreignness import Share, foreign_share, foreignness, subset

FEWEST_LABELLED = 6
TO_LABEL = 24
SHOWN = 12


@dataclass
class Pool:
    """What the audit found in one candidate pool."""

    name: str
    images: ImageSet
    features: Tensor
    scores: np.ndarray
    share: Share
    distances: dict[str, Distance]
    cluster: np.ndarray
    """From 1 for the images that the share counts as foreign, and 0 for the others."""
    duplicates: dict[int, str]
    to_label: list[int]

    def pictures(self, positions: Sequence[int] | np.ndarray, most: int = SHOWN) -> list[Picture]:
        index = np.array(positions[:most], np.int64)
        return [
            Picture(image, f"{self.scores[at]:.2f}\n{self.images.name(at)}")
            for at, image in zip(index, self.images.take(index).images, strict=True)
        ]

    def cluster_pictures(self) -> dict[int, list[Picture]]:
        """Each cluster's most typical images."""
        found = {}
        for number in np.unique(self.cluster[self.cluster > 0]).tolist():
            members = np.flatnonzero(self.cluster == number)
            typical = self.features[members] @ self.features[members].mean(0)
            found[number] = self.pictures(members[(-typical).argsort().numpy()], 6)
        return found


def audit(
    labelled: Location,
    unlabelled: Location | Sequence[Location],
    output: str | Path,
    network: str = BACKBONE,
    image_size: Size | None = None,
    device: str = "cpu",
) -> dict[str, float]:
    """Write `audit.csv`, `metrics.json` and `report.html` into `output`, and return the metrics.

    Args:
        labelled: The labelled images. Their labels or masks are not read.
        unlabelled: The pool, or several candidates. The first is under the plain metric names.
        output: A folder.
        network: The backbone, by any name that `--model.network` takes for classification.
        image_size: The working size. By default the labelled images', at most 112 a side.
        device: Where the backbone runs.
    """
    places: Any = unlabelled if isinstance(unlabelled, list | tuple) else [unlabelled]
    own, *candidates = (
        _read(labelled, "labelled"),
        *(_read(place, "unlabelled") for place in places),
    )
    shape = own.working_shape(as_size(image_size), None, 112)
    shape = shape._replace(
        channels=max(s.working_shape(None, None, 112).channels for s in [own, *candidates])
    )
    known, notes, loaded = own.load(shape), [], []
    for source in candidates:
        roles = Roles({"labelled": known, "unlabelled": source.load(shape)}, [], shape)
        checks.drop_unreadable(roles)
        notes += roles.notes
        loaded.append(roles.sets["unlabelled"])
    # A copy among the labelled images would make them look more alike than they are.
    known = known.select(np.sort(np.unique(known.hashes(), return_index=True)[1]))
    require(
        len(known) >= FEWEST_LABELLED,
        f"{own.origin} has {len(known)} different images. The audit needs {FEWEST_LABELLED}.",
    )

    backbone = frozen_backbone(network, shape).to(device)
    features = cached_features(backbone, known)
    pools = [
        _examine(source.origin, known, features, images, cached_features(backbone, images))
        for source, images in zip(candidates, loaded, strict=True)
    ]
    metrics = _metrics(pools[0])
    for number, pool in enumerate(pools if len(pools) > 1 else (), 1):
        metrics |= {f"pool_{number}/{key}": value for key, value in _metrics(pool).items()}

    output = Path(output)
    _write_scores(output / "audit.csv", pools)
    (output / "metrics.json").write_text(json.dumps(metrics, indent=2) + "\n")
    page = PAGES.get_template("audit.html").render(
        labelled=own.origin,
        count=len(known),
        network=network,
        shape=shape,
        notes=notes,
        pools=[(pool, _map(F.normalize(features), pool)) for pool in pools],
    )
    (output / "report.html").write_text(page, encoding="utf-8", errors="replace")
    return metrics


def _read(place: Location, role: Role) -> Source:
    if isinstance(place, str | Path):
        folder, part = locations.parse(place)
        if isinstance(folder, Path) and folder.is_dir():  # It may hold masks, which are left out.
            return as_source(pairs.in_folder(locations.folder_part(folder, part, "train"), False))
    return locations.read(place, role if locations.is_manifest(place) else "unlabelled")


def _examine(name: str, known: ImageSet, own: Tensor, images: ImageSet, features: Tensor) -> Pool:
    apart = distances(own, features)
    own, features = F.normalize(own), F.normalize(features)
    small = torch.cat([structure.thumbnails(known), structure.thumbnails(images)])
    copies = structure.duplicates(small, np.concatenate([known.hashes(), images.hashes()]))
    duplicates = {
        at - len(known): known.name(first)
        if first < len(known)
        else images.name(first - len(known))
        for at, first in copies.items()
        if at >= len(known)
    }
    scores, held_out = (found.numpy() for found in foreignness(own, features))
    share = foreign_share(scores, held_out)

    order, cluster = scores.argsort(), np.zeros(len(images), int)
    familiar, foreign = np.split(order, [len(order) - round(share.estimate * len(order))])
    cluster[foreign] = structure.clusters(features[foreign])
    worth = np.setdiff1d(familiar if share.estimate < 0.9 else order, list(duplicates))
    picks = structure.to_label_next(own, features[worth], TO_LABEL) if len(worth) else []
    return Pool(
        name, images, features, scores, share, apart, cluster, duplicates, worth[picks].tolist()
    )


def _metrics(pool: Pool) -> dict[str, float]:
    return {
        "foreign_share": pool.share.estimate,
        "foreign_share_low": pool.share.low,
        "foreign_share_high": pool.share.high,
        "duplicates": len(pool.duplicates),
    } | {f"distance/{name}": distance.value for name, distance in pool.distances.items()}


def _write_scores(path: Path, pools: list[Pool]) -> None:
    rows = (
        (
            pool.images.name(at),
            round(score, 6),
            pool.cluster[at] or "",
            ranks.get(at, ""),
            pool.duplicates.get(at, ""),
            pool.name,
        )
        for pool in pools
        for ranks in [{at: rank for rank, at in enumerate(pool.to_label, 1)}]
        for at, score in enumerate(pool.scores.tolist())
    )
    header = "path", "foreignness", "foreign_cluster", "label_next", "duplicate_of", "pool"
    write_table(path, header, rows)


def _map(own: Tensor, pool: Pool) -> str:
    own, shown = own[subset(len(own), 300, "map")], subset(len(pool.features), 600, "map").numpy()
    points = structure.flatten(torch.cat([own, pool.features[shown]]))
    others, foreign = points[len(own) :], pool.cluster[shown] > 0
    groups = {
        "pool": others[~foreign],
        "pool, foreign": others[foreign],
        "labelled": points[: len(own)],
    }
    return figures.scatter(groups)
