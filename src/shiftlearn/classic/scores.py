"""How well a mask matches a true one."""

import cv2
import numpy as np
from scipy import sparse
from scipy.special import entr

from shiftlearn.classic.algorithm import Kind, renumbered
from shiftlearn.description import IGNORE
from shiftlearn.files.masks import (
    COLOUR,
    MAX_VALUES,
    MaskReader,
    as_ids,
    check_proportions,
    distinct,
    shrink,
)

TOLERANCE = 0.0075
"""How far a boundary may be off, as a share of the diagonal, as in BSDS."""


def read_truth(file: str, height: int, width: int) -> np.ndarray:
    """Regions counted from black, at the image's size. Among three or more ids, 255 becomes -1."""
    values = MaskReader()(file)
    check_proportions(values, height, width)
    distinct(values, 2**16 if values.max() < COLOUR else MAX_VALUES)
    found, places = np.unique(shrink(values, height, width), return_inverse=True)
    ids = np.array(list(as_ids(found.tolist()).values()))
    numbers = np.arange(len(ids)) + (ids[0] not in (0, COLOUR))
    return np.where((ids == IGNORE) & (len(ids) > 2), -1, numbers)[places]


def boundaries(labels: np.ndarray) -> np.ndarray:
    below, right = (np.diff(labels, axis=k, append=labels.take([-1], k)) != 0 for k in (0, 1))
    return below | right


def boundary_f(found: np.ndarray, true: np.ndarray) -> float:
    """Each boundary pixel may match any near one, where BSDS matches them one to one."""

    def matched(own: np.ndarray, other: np.ndarray) -> float:
        distance = cv2.distanceTransform((~other).astype(np.uint8), cv2.DIST_L2, 5)
        return float((distance[own] <= max(1, TOLERANCE * np.hypot(*own.shape))).mean())

    if not (found.any() and true.any()):
        return float(found.any() == true.any())
    precision, recall = matched(found, true), matched(true, found)
    return 2 * precision * recall / (precision + recall or 1)


def score(mask: np.ndarray, truth: np.ndarray, kind: Kind) -> dict[str, float]:
    scores = {
        "boundary_f": boundary_f(
            mask > 0 if kind == "edges" else boundaries(mask), boundaries(truth)
        )
    }
    if kind == "edges":
        return scores
    found, true = mask[truth >= 0], truth[truth >= 0]
    if kind == "objects":
        either = ((found > 0) | (true > 0)).sum()
        scores["jaccard"] = ((found > 0) & (true > 0)).sum() / either if either else 1.0
    table = sparse.coo_array((np.ones(len(true)), (renumbered(true), renumbered(found))))
    table.sum_duplicates()
    joint, rows, columns = (own / len(true) for own in (table.data, table.sum(1), table.sum(0)))
    best = np.zeros(len(rows))
    np.maximum.at(best, table.row, joint / (rows[table.row] + columns[table.col] - joint))
    scores |= {
        "covering": rows @ best,
        "rand": 1 + 2 * joint @ joint - rows @ rows - columns @ columns,
        "variation": (2 * entr(joint).sum() - entr(rows).sum() - entr(columns).sum()) / np.log(2),
    }
    return {name: float(value) for name, value in scores.items()}
