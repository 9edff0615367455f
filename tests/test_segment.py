"""`shiftlearn segment`."""

import csv
import json
import sys
from pathlib import Path

import numpy as np
import pytest
from helpers import cli, failure, metrics, start
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from PIL import Image
from scipy import ndimage
from sklearn.metrics import mutual_info_score

from shiftlearn import segment
from shiftlearn.classic import FuzzyCMeans, GraphCut, Kirsch, KMeans, running
from shiftlearn.classic.algorithm import built_in
from shiftlearn.classic.cosegmentation import CoSand, CoSegmentation, CoShortestPath
from shiftlearn.classic.group import Group, colour_and_texture
from shiftlearn.classic.scores import boundaries, score
from shiftlearn.classic.seeds import from_box
from shiftlearn.inference.crf import BilateralBlur, refine

TOGETHER = [name for name, own in built_in().items() if issubclass(own, CoSegmentation)]
ALONE = {name: own for name, own in built_in().items() if name not in TOGETHER}


def disc(seed=0, size=(48, 60), ground=(30, 60, 90), noise=4):
    """A bright disc, and its mask."""
    random = np.random.default_rng(seed)
    y, x = np.indices(size) - (np.array(size) / 2 + random.uniform(-3, 3, 2))[:, None, None]
    mask = np.hypot(y, x) < min(size) / 3.5
    image = np.where(mask[..., None], (230, 180, 60), ground) + random.normal(0, noise, (*size, 3))
    return image.clip(0, 255).astype(np.uint8), mask


def save(array, path):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(array).save(path)


def read(path):
    return np.asarray(Image.open(path))


def discs(count=4):
    for i in range(count):
        image, mask = disc(
            i, (48 + 4 * (i % 4), 60), ((30, 60, 90), (20, 110, 40), (70, 30, 80))[i % 3]
        )
        save(image, f"images/{i}.png")
        save(mask, f"truth/{i}.png")


def jaccard(mask, truth):
    return ((mask > 0) & truth).sum() / ((mask > 0) | truth).sum()


@pytest.mark.parametrize("name", ALONE)
def test_each_algorithm_finds_a_disc(name):
    (image, truth), algorithm = disc(), ALONE[name]()
    if algorithm.seeds != "never":
        assert jaccard(algorithm(image, from_box((8, 4, 52, 44), 48, 60)), truth) > 0.8
        strokes = np.full(truth.shape, -1)
        strokes[2:-2, 3], strokes[2:-2, -3], strokes[20:28, 30] = 0, 0, 1
        assert jaccard(algorithm(image, strokes), truth) > 0.7
    if algorithm.seeds == "required":
        return
    mask = algorithm(image)
    if algorithm.kind == "edges":
        near = ndimage.distance_transform_edt(~boundaries(truth)) <= 3
        assert mask[near].sum() > 60 and not mask[~near].any()
    elif algorithm.kind == "objects":
        assert jaccard(mask, truth) > 0.8
    else:
        inside = np.bincount(mask.ravel(), truth.ravel() - 0.5) > 0
        assert jaccard(inside[mask], truth) > 0.8
        assert mask.max() < 500


@pytest.mark.parametrize("name", ALONE)
def test_odd_images_get_a_mask_of_their_size(name):
    image = disc()[0]
    speck = np.zeros((20, 20), np.uint8)
    speck[3, 3] = 1
    odd = {"blank": 0 * image, "grey": image[..., 0], "small": image[20:28, 14:22], "speck": speck}
    for stem, own in (odd | {"strip": np.tile(image[20:29], (1, 12, 1))}).items():
        save(own, f"images/{stem}.png")
    done = segment(name, "images", box=(0, 0, 0.9, 1) if ALONE[name].seeds == "required" else None)
    assert [mask.shape for _, mask in done.masks] == [
        (48, 60),
        (48, 60),
        (8, 8),
        (20, 20),
        (9, 720),
    ]
    assert not done.masks[0].mask.any()


@pytest.mark.parametrize("name", TOGETHER)
def test_cosegmentation_finds_what_recurs(name):
    discs(6)
    save(np.zeros((30, 30), np.uint8), "images/blank.png")
    save(np.zeros((30, 30), np.uint8), "truth/blank.png")
    done = segment(built_in()[name](features="colour"), "images", truth="truth")
    assert min(own["jaccard"] for own in done.scores.values()) > 0.6


def test_cosegmentation_on_a_backbone_takes_each_folder_as_a_group(capsys):
    for folder in "ab":
        for i in range(2):
            save(disc(i)[0], f"images/{folder}/{i}.png")
    flags = (
        "segment --algorithm CoMRF --input images --algorithm.features test_vit --output".split()
    )
    cli(*flags, "out")
    assert read("out/masks/b/1.png").shape == (48, 60)
    Path("images/b/0.png").unlink()
    assert "images/b gives 1" in failure(capsys, *flags, "again")
    assert not Path("again").exists()


def test_the_shortest_path_is_the_best_of_all():
    random = np.random.default_rng(0)
    looks, fits = random.normal(size=(3, 4, 5)), random.random((3, 4))
    a, b, c = np.indices((4, 4, 4))
    links = (looks[0] @ looks[1].T)[a, b] + (looks[1] @ looks[2].T)[b, c]
    total = fits[0][a] + fits[1][b] + fits[2][c] + 0.5 * links
    assert tuple(CoShortestPath().pick(looks, fits)) == np.unravel_index(
        total.argmax(), total.shape
    )


def test_each_heat_source_warms_the_most():
    member = Group([disc(i, (16, 16))[0] for i in range(2)], colour_and_texture).members[0]
    n, placed = len(member.areas), []

    def warmth(sources):
        system = member.laplacian + 0.02 * np.eye(n)
        system[sources] = np.eye(n)[sources]
        return member.areas @ np.linalg.solve(system, np.isin(range(n), sources))

    for _ in range(2):
        placed.append(max(range(n), key=lambda node: warmth([*placed, node])))
    assert CoSand(sources=2).place(member, np.ones(n)) == placed


def test_kirsch_is_the_strongest_of_eight_turns():
    values = np.random.default_rng(0).random((3, 3), np.float32)
    ring = values.ravel()[[0, 1, 2, 5, 8, 7, 6, 3]]
    expected = max(8 * np.roll(ring, turn)[:3].sum() - 3 * ring.sum() for turn in range(8))
    assert Kirsch().strength(values)[1, 1] == pytest.approx(expected, abs=1e-5)


def test_spatial_fuzzy_c_means_withstands_noise():
    image, truth = disc(noise=70)
    plain, spatial = (jaccard(FuzzyCMeans(count=2, window=w)(image), truth) for w in (0, 5))
    assert spatial > plain + 0.1
    u = FuzzyCMeans().memberships(np.zeros((1, 1, 1)), np.array([[1.0], [2.0]]))
    assert u.ravel() == pytest.approx([0.8, 0.2])


@given(*[arrays(np.int64, (5, 6), elements=st.integers(0, 3))] * 2)
def test_the_region_scores_match_their_definitions(mask, truth):
    found, a, b = score(mask, truth, "regions"), mask.ravel(), truth.ravel()
    overlaps = [
        (b == t).mean() * max(jaccard(a == m, b == t) for m in set(a)) for t in set(b.tolist())
    ]
    information = mutual_info_score(a, a) + mutual_info_score(b, b) - 2 * mutual_info_score(a, b)
    assert found["covering"] == pytest.approx(sum(overlaps))
    assert found["rand"] == pytest.approx(((a == a[:, None]) == (b == b[:, None])).mean())
    assert found["variation"] == pytest.approx(information / np.log(2), abs=1e-9)


def test_the_masks_are_scored_and_then_train_a_network(capsys):
    discs()
    Path("images/cut.png").write_bytes(Path("images/0.png").read_bytes()[:30])
    save(disc()[1], "truth/cut_mask.png")
    command = (
        "segment --algorithm grab-cut --input images --output out --box 0.1,0.1,0.9,0.9".split()
    )
    cli(*command, "--truth", "truth", "--algorithm.steps=2")
    said = capsys.readouterr()
    assert "4 segmented, 1 skipped" in said.out and "cut.png" in said.err
    assert json.loads(Path("out/metrics.json").read_text())["jaccard"] > 0.95
    assert len(list(csv.DictReader(Path("out/scores.csv").read_text().splitlines()))) == 4
    assert read("out/overlays/3.jpg").shape == (60, 60, 3)
    assert "--overwrite" in failure(capsys, *command)

    Path("images/cut.png").unlink()
    roles = (
        "--data.labelled=[images,out/masks]",
        "--data.test=[images,truth]",
        "--data.image_size=16",
    )
    run = cli(
        "fit", "--model=Supervised", "--data=SegmentationData", *roles, "--trainer.max_steps=40"
    )
    assert metrics(run)["test/miou"] > 0.7


@pytest.mark.parametrize(
    ("canvas", "background", "foreground"),
    [
        (0, 1, 2),
        ((0, 0, 0), (0, 0, 255), (255, 0, 0)),
        ((255, 255, 255), (0, 0, 0), (255, 0, 0)),
        ((0, 0, 0, 0), (0, 0, 0, 255), (255, 255, 255, 255)),
        (0, 0, 255),  # The object alone is marked.
    ],
)
def test_scribbles_as_people_draw_them(canvas, background, foreground):
    image, truth = disc()
    strokes = np.full((96, 120, *np.shape(canvas)), canvas, np.uint8)  # At twice the size.
    strokes[5:-5, 5], strokes[40:56, 61] = background, foreground
    save(image, "a.png")
    save(strokes, "seeds/A_scribble.png")
    assert jaccard(segment(GraphCut(), "a.png", seeds="seeds").masks[0].mask, truth) > 0.95


def test_many_regions_are_written_whole():
    save(np.random.default_rng(0).integers(256, size=(120, 120), dtype=np.uint8), "a.png")
    flags = "--algorithm.count=900", "--algorithm.compactness=500"
    cli("segment", "--algorithm=slic", "--input=a.png", "--output=out", *flags)
    assert len(np.unique(read("out/masks/a.png"))) > 800


def test_processes_give_the_same_masks_as_threads(monkeypatch):
    discs()
    threads = segment(KMeans(count=3), "images").masks
    monkeypatch.setattr(running, "PROCESSES_FROM", 2)
    np.testing.assert_equal(segment(KMeans(count=3), "images").masks, threads)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--algorithm SLICC", "Did you mean SLIC"),
        ("--algorithm SLIC --algorithm.cuont 3", "cuont"),
        ("--algorithm SLIC --algorithm.count 0", "count must be positive"),
        ("--algorithm SLIC --box 0 0 9 9", "takes no seeds"),
        ("--algorithm GrabCut", "needs --seeds or --box"),
        ("--algorithm GrabCut --box 9 9 0 0", "left, top, right and bottom"),
        ("--algorithm GrabCut --box 90 90 99 99", "the box holds none"),
        ("--algorithm GrabCut --seeds images", "0.png: it is not hard strokes"),
        ("--algorithm GrabCut --seeds truth/0.png", "Give a folder"),
        ("--algorithm Otsu --truth images", "images/0.png: it has"),
        ("--algorithm Otsu --output . --overwrite", "would overwrite the input"),
        ("--algorithm CoSand --algorithm.features dino", "`colour` or a timm name"),
        ("--algorithm GraphCut --box 0 0 9 9", "pip install PyMaxflow"),
    ],
)
def test_bad_input_gets_a_message(capsys, monkeypatch, flags, message):
    discs(2)
    monkeypatch.setitem(sys.modules, "maxflow", None)
    assert message in failure(capsys, "segment", "--input=images", "--output=out", *flags.split())
    assert not list(Path().glob("out/masks/*"))


def test_segment_does_not_import_torch():
    discs(1)
    script = (
        "from shiftlearn.cli import main; import sys; main(); assert 'torch' not in sys.modules"
    )
    process = start("-c", script, "segment", "--algorithm=Otsu", "--input=images", "--output=out")
    assert "1 segmented" in process.communicate(timeout=60)[0] and process.returncode == 0


def test_the_bilateral_grid_is_near_the_exact_kernel():
    image, truth = disc(size=(24, 24))
    values = (truth + np.indices(truth.shape)[1] / 24)[..., None].astype(np.float32)
    points = np.hstack([np.argwhere(truth | True) / 6, image.reshape(-1, 3) / 10])
    kernel = np.exp(-np.square(points - points[:, None]).sum(2) / 2)
    exact = kernel @ values.ravel() / kernel.sum(1)
    assert abs(BilateralBlur(image, 6, 10)(values).ravel() - exact).mean() < 0.05


def test_the_crf_moves_a_blurred_border_onto_the_edge():
    image, truth = disc(size=(200, 200), noise=2)
    odds = 6 * ndimage.gaussian_filter(np.roll(truth, 3, 1) - 0.5, 4)
    logits = np.dstack([0 * odds, odds]).astype(np.float32)
    before, after = (jaccard(own.argmax(2), truth) for own in (logits, refine(logits, image)))
    assert 1 - after < (1 - before) / 2
