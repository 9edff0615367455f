"""Cross-validation: a part of the labelled images stands in for a test role."""

import numpy as np

from shiftlearn.data.image_set import ImageSet
from shiftlearn.data.roles import Roles
from shiftlearn.errors import require


def deal(labelled: ImageSet, folds: int, seed: int) -> list[tuple[np.ndarray, np.ndarray]]:
    """Each fold's kept and held-out positions.

    Stratified by class, and by group. Copies of one image count as one group.
    """
    from sklearn.model_selection import GroupKFold, StratifiedGroupKFold  # Slow to import.

    units, labels = labelled.units(), np.zeros(len(labelled), int)
    require(
        len(set(units)) >= folds,
        f"{len(set(units))} labelled images or groups cannot make {folds} folds.",
    )
    if labelled.targets is not None and len(labelled.targets.shape) == 1:
        labels = labelled.labels().numpy()
    splitter = (
        StratifiedGroupKFold if labels.any() and np.bincount(labels).max() >= folds else GroupKFold
    )
    return list(splitter(folds, shuffle=True, random_state=seed).split(labels, labels, units))


def hold_out_fold(roles: Roles, fold: int, folds: int, seed: int) -> None:
    require("test" not in roles.sets, "Cross-validation is for data without a test role.")
    labelled = roles.sets["labelled"]
    kept, held = deal(labelled, folds, seed)[fold]
    require(len(held), f"The groups are too uneven for {folds} folds.")
    roles.sets |= {"labelled": labelled.select(kept), "test": labelled.select(held)}

    if "unlabelled" in roles.sets:  # The held-out images and groups must not come back unlabelled.
        pool, test = roles.sets["unlabelled"], roles.sets["test"]
        clash = np.isin(pool.hashes(), test.hashes()) | np.isin(pool.units(), test.units())
        roles.keep_in_pool(np.flatnonzero(~clash))
