import json

import numpy as np
import pytest
import torch
from helpers import assert_same, everything, fit, loaded, pictures, tiny_data
from hypothesis import given
from hypothesis import strategies as st

from shiftlearn import ClassificationData, Supervised
from shiftlearn.data.splits import Split
from shiftlearn.data.stream import indices
from shiftlearn.errors import InputError

LABELS = np.repeat(np.arange(10), 60)
NAMES = list("abcdefghij")
ANIMALS = [2, 3, 4, 5, 6, 7]


@given(st.integers(0, 99), st.integers(1, 10), st.integers(1, 150), st.floats(0, 1))
def test_ratio_split_is_exact_even_and_disjoint(seed, labels, size, mismatch):
    split = Split(labels, 5, 5, size, mismatch, seed=seed)
    rows = split.carve(LABELS, NAMES, ANIMALS)
    together = np.concatenate(list(rows.values()))
    assert len(set(together)) == len(together)
    assert np.bincount(LABELS[rows["labelled"]])[2:].tolist() == [labels] * 6
    pool = np.bincount(LABELS[rows["unlabelled"]], minlength=10)
    foreign = pool[[0, 1, 8, 9]]
    assert (pool.sum(), foreign.sum()) == (size, round(size * mismatch))
    assert max(np.ptp(foreign), np.ptp(pool[ANIMALS])) <= 1
    assert np.array_equal(
        Split(labels, 5, 5, seed=seed).carve(LABELS, NAMES, ANIMALS)["labelled"], rows["labelled"]
    )


@pytest.mark.parametrize(
    ("mismatch", "classes"),
    [
        (0, [4, 5, 6, 7]),
        (0.25, [0, 5, 6, 7]),
        (0.5, [0, 1, 6, 7]),
        (0.75, [0, 1, 7, 8]),
        (1, [0, 1, 8, 9]),
    ],
)
def test_class_swap_follows_olivers_table(mismatch, classes):
    rows = Split(4, 10, mismatch=mismatch, protocol="class-swap").carve(LABELS, NAMES, ANIMALS)
    assert sorted(LABELS[rows["unlabelled"]]) == sorted(classes * 50)
    assert not set(rows["val"]) & set(rows["unlabelled"])


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"labels_per_class": 61}, "has 60 images, too few for 61"),
        (
            {"labels_per_class": 5, "pool_size": 300, "mismatch": 1},
            "needs 75 images of 'a', and 60",
        ),
        ({"labels_per_class": 5, "mismatch": 0.3, "protocol": "class-swap"}, "multiple of 1/4"),
    ],
)
def test_a_split_never_shrinks(settings, message):
    with pytest.raises(InputError, match=message):
        Split(**settings).carve(LABELS, NAMES, ANIMALS)


@pytest.mark.parametrize("contaminant", ["gaussian", "uniform", "other.npz"])
def test_contaminants(contaminant):
    np.savez("other.npz", images=pictures(30, size=20))
    roles = loaded(tiny_data(classes=None, contaminant=contaminant, mismatch=0.25))
    foreign = roles.pool_truth == -1
    pool = everything(roles.sets["unlabelled"])
    assert (len(pool), foreign.sum(), pool.target) == (40, 10, None)
    corners = pool.images[:, 0, :, 0].float().mean(1)  # Digits are black at the edge.
    assert corners[foreign].min() > corners[~foreign].max()
    assert not foreign[-10:].all(), "the order must not give the truth away"
    seen = {image.numpy().tobytes() for image in pool.images}
    assert not seen & {image.numpy().tobytes() for image in everything(roles.sets["ood"]).images}


def test_roles_share_one_uint8_array():
    sets = fit(Supervised()).data.roles.sets.values()
    assert len({images.images.data_ptr() for images in sets}) == 1
    assert {images.images.dtype for images in sets} == {torch.uint8}


def test_a_saved_split_loads():
    data = tiny_data(split_seed=7)
    path = fit(Supervised(), data).run_folder / "split.json"
    again = tiny_data(split=path, labels_per_class=2, classes=None)
    assert_same(loaded(again).pool_truth, data.roles.pool_truth)
    assert again.description == data.description
    assert len(json.loads(path.read_text())["rows"]["labelled"]) == 30

    np.savez("other.npz", images=pictures(4), labels=[0, 0, 1, 1])
    with pytest.raises(InputError, match="made from other images"):
        loaded(ClassificationData("other.npz", split=path))


@given(st.integers(0, 99), st.integers(1, 30), st.integers(1, 50))
def test_a_stream_walks_whole_permutations(seed, count, size):
    walk = np.concatenate([indices(seed, "pool", count, size, step) for step in range(count)])
    assert all(sorted(lap) == list(range(count)) for lap in walk.reshape(size, count))
    assert np.array_equal(walk, indices(seed, "pool", count, count * size, 0))


def test_an_imbalanced_pool():
    data = ClassificationData(
        labelled="digits", classes=[0, 1, 2], labels_per_class=2, pool_size=210, imbalance=16
    )
    assert sorted(loaded(data).pool_truth.bincount().tolist()) == [10, 40, 160]
