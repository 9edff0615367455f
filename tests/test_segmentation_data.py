from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pytest
import torch
import torch.nn.functional as F
import yaml
from helpers import ROOT, cli, everything, fit, loaded, metrics, pictures
from PIL import Image
from sklearn.metrics import f1_score, jaccard_score

from shiftlearn import DADA, PiModel, Samples, SegmentationData, Supervised, Views
from shiftlearn.errors import InputError

IDS = np.repeat(np.arange(16)[None] // 4 % 3, 16, 0).astype(np.uint8)
BINARY = (np.arange(16) >= 8).astype(np.uint8)[None].repeat(16, 0)
COLOURS = np.array([[0, 0, 0], [128, 0, 0], [0, 128, 64]], np.uint8)
TABLE = {"sea": [0, 0, 0], "land": "#800000", "007": [0, 128, 64]}
SMALL = {"network_args": {"width": 2, "depth": 1}}


def save(path, content):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, np.ndarray) and content.ndim == 3 and content.dtype == np.uint16:
        cv2.imwrite(str(path), content[..., ::-1])
    else:
        (content if isinstance(content, Image.Image) else Image.fromarray(content)).save(path)


def pair(folder, mask, name="a", suffix=".png", size=16):
    save(f"{folder}/images/{name}.jpg", pictures(1, size, seed=len(name))[0])
    save(f"{folder}/masks/{name}{suffix}", mask)
    return folder


def paletted(ids, colours):
    image = Image.fromarray(ids)
    image.putpalette(np.array(colours, np.uint8).tobytes())
    return image


def target(data, role="labelled"):
    return everything(loaded(data).sets[role]).target.numpy()


@pytest.mark.parametrize(
    ("mask", "suffix", "settings", "expected"),
    [
        (IDS, ".png", {}, IDS),
        (IDS, "_mask.PNG", {}, IDS),
        (IDS.astype(np.uint16), ".png", {}, IDS),
        (IDS.astype(np.float32), ".tif", {}, IDS),
        (paletted(IDS, COLOURS), ".png", {}, IDS),
        (paletted(2 - IDS, COLOURS[::-1]), ".png", {"palette": TABLE}, IDS),
        (COLOURS[IDS], ".png", {"palette": TABLE}, IDS),
        (COLOURS[IDS], ".bmp", {"palette": "colours.csv"}, IDS),
        (IDS[..., None].repeat(3, 2), ".png", {}, IDS),
        (IDS[..., None] * np.array([1, 0, 0], np.uint8), ".png", {}, IDS),
        (IDS[..., None] * np.array([0, 1, 0], np.uint16), ".png", {}, IDS),
        (IDS * 100, ".png", {"palette": {"a": 0, "b": 100, "c": 200}}, IDS),
        (IDS, ".png", {"ignore_index": 2}, np.where(IDS == 2, 255, IDS)),
        (np.where(IDS == 2, 255, IDS), ".png", {}, np.where(IDS == 2, 255, IDS)),
        (BINARY, ".png", {}, BINARY),
        (BINARY * 255, ".png", {}, BINARY),
        (BINARY * 255, ".png", {"classes": ["skin", "mole"]}, BINARY),
        (BINARY * 255, ".jpg", {}, BINARY),
        (BINARY.astype(bool), ".png", {}, BINARY),
        (BINARY.astype(np.uint16) * 65535, ".png", {}, BINARY),
        (paletted(1 - BINARY, [[255] * 3, [0] * 3]), ".png", {}, BINARY),
        (COLOURS[2 * BINARY], ".png", {}, BINARY),
    ],
)
def test_masks_as_people_have_them(mask, suffix, settings, expected):
    table = "Our colours\r\n\r\nName;R;G;B\r\nsea;0;0;0\r\n;;;\r\nland; 128;0;0\r\n007;0;128;64\r\n"
    Path("colours.csv").write_text(table, "utf-8-sig")
    data = SegmentationData(pair("set", mask, suffix=suffix), **settings)
    assert np.array_equal(target(data)[0], expected)
    assert len(data.roles.classes) == len(set(expected.flat) - {255})


@pytest.mark.parametrize(
    ("mask", "suffix", "settings", "message"),
    [
        (IDS * 40, ".png", {}, "masks/b.png has 80"),
        (IDS * 2, ".png", {"classes": 3}, "masks/b.png has 4"),
        (COLOURS[IDS], ".png", {}, "Give --data.palette"),
        (IDS, ".jpg", {}, "b.jpg: a JPEG mask must be black and white"),
        (IDS[:8], ".png", {}, "b.png: it is 16 x 8, and its image 16 x 16"),
        (pictures(1, 32)[0], ".png", {}, "like a photo"),
        (IDS, "2.png", {}, "have no mask in .*: b.jpg"),
    ],
)
def test_bad_masks_are_named(mask, suffix, settings, message):
    pair("set", IDS)
    with pytest.raises(InputError, match=message):
        loaded(SegmentationData(pair("set", mask, "b", suffix), **settings))


def test_a_test_mask_outside_the_training_classes_is_named():
    with pytest.raises(InputError, match=r"test/masks/a.png has 3"):
        loaded(SegmentationData(pair("train", IDS), test=pair("test", IDS + 1)))


def test_folders_of_other_names_and_a_pool_without_masks():
    for folder, content in (("set/CameraRGB", COLOURS[IDS]), ("set/CameraSeg", IDS)):
        save(f"{folder}/0.png", content)
    save("pool/deep/0.png", pictures(1, 20)[0])
    for labelled in ("set", ["set/CameraRGB", "set/CameraSeg"]):
        for pool in ("set", "pool"):
            data = SegmentationData(labelled, pool, image_size=(8, 4), target_size=12)
            assert np.array_equal(target(data)[0], IDS[::2, ::4])
            assert everything(data.roles.sets["unlabelled"]).images.shape == (1, 3, 12, 12)


def stripes(*ids):
    return np.repeat(np.array(ids)[None], 4, 0)


LAYOUTS = {
    "cityscapes": (
        "leftImg8bit/train/ulm/ulm_0_leftImg8bit.png",
        "gtFine/train/ulm/ulm_0_gtFine_labelIds.png",
        stripes(7, 26, 33, 0).astype(np.uint8),
        [0, 13, 18, 255],
    ),
    "gta5": (
        "images/00001.png",
        "labels/00001.png",
        paletted(stripes(7, 26, 33, 34).astype(np.uint8), pictures(1, 6)[0]),
        [0, 13, 18, 255],
    ),
    "synthia": (
        "RGB/0000000.png",
        "GT/LABELS/0000000.png",
        np.dstack([stripes(3, 8, 11, 16), stripes(900, 901, 0, 0), stripes(0, 0, 0, 0)]).astype(
            np.uint16
        ),
        [0, 12, 15, 255],
    ),
    "mapillary": (
        "training/images/x.jpg",
        "training/v1.2/labels/x.png",
        stripes(24, 55, 21, 65).astype(np.uint8),
        [0, 13, 12, 255],
    ),
    "voc": (
        "VOC2012/JPEGImages/x.jpg",
        "VOC2012/SegmentationClass/x.png",
        stripes(0, 1, 20, 255).astype(np.uint8),
        [0, 1, 20, 255],
    ),
    "ade20k": (
        "images/training/x.jpg",
        "annotations/training/x.png",
        stripes(1, 2, 150, 0).astype(np.uint8),
        [0, 1, 149, 255],
    ),
    "camvid": (
        "train/x.png",
        "trainannot/x.png",
        stripes(0, 3, 10, 11).astype(np.uint8),
        [0, 3, 10, 255],
    ),
}


def write_layout(name, root, part="train"):
    image, mask, values, _ = LAYOUTS[name]
    save(Path(root, image.replace("train", part)), pictures(1, 4)[0])
    save(Path(root, mask.replace("train", part)), values)


@pytest.mark.parametrize("name", LAYOUTS)
def test_native_layouts(name):
    write_layout(name, "root")
    if name == "voc":
        Path("root/VOC2012/ImageSets/Segmentation").mkdir(parents=True)
        Path("root/VOC2012/ImageSets/Segmentation/train.txt").write_text("x\n")
    assert target(SegmentationData(f"{name}:root"))[0, 0].tolist() == LAYOUTS[name][3]


def test_synthia_with_13_classes():
    write_layout("synthia", "root")
    assert target(SegmentationData("synthia:root", classes="synthia13"))[0, 0].tolist() == [
        0,
        9,
        12,
        255,
    ]


@pytest.mark.parametrize(("name", "root"), [("gta5", "GTA5"), ("synthia", "RAND_CITYSCAPES")])
def test_the_cityscapes_configs(name, root):
    write_layout(name, f"data/{root}")
    for part in ("train", "val"):
        write_layout("cityscapes", "data/Cityscapes", part)
    folder = cli(
        *("fit", "-c", ROOT / "configs/methods/advent.yaml"),
        *("-c", ROOT / f"configs/data/{name}_to_cityscapes.yaml", "--trainer.max_steps=1"),
        *("--model.network=deeplab-v2/resnet10t", "--data.image_size=40", "--data.target_size=32"),
    )
    assert ("test/miou_13" in metrics(folder)) == (name == "synthia")
    assert not any(key.startswith("val/") for key in metrics(folder)), "no target label picks"
    saved = yaml.safe_load((folder / "config.yaml").read_text())["data"]["init_args"]
    assert saved["test"] == f"cityscapes:{Path('data/Cityscapes').absolute()}"
    assert metrics(cli("test", "--ckpt_path", folder)) == metrics(folder)


def test_no_group_is_in_two_roles():
    for patient in range(6):
        for part in range(3):
            pair("set", IDS, f"patient{patient}_{part}")
    settings = {"group": r"patient\d+", "labelled_groups": 2, "val_groups": 1, "test_groups": 1}
    data = SegmentationData("set", split_seed=3, **settings)
    folder = fit(PiModel(**SMALL), data, steps=1).run_folder
    sets = data.roles.sets
    patients = {role: {Path(s.name(i)).name[:8] for i in range(len(s))} for role, s in sets.items()}
    assert list(map(len, patients.values())) == [2, 2, 1, 1]
    assert len(set.union(*patients.values())) == 6
    assert sets["unlabelled"].targets is None
    again = SegmentationData("set", split=folder / "split.json")
    again.setup()
    assert again.description == data.description

    with pytest.raises(InputError, match="labelled and test share the groups patient2"):
        loaded(SegmentationData("set", test=pair("test", IDS, "patient2_9"), group=r"patient\d+"))
    with pytest.raises(InputError, match="6 groups, too few for 7"):
        loaded(SegmentationData("set", group=r"patient\d+", labelled_groups=7))


def test_scores_come_from_one_confusion_matrix_at_the_masks_own_size():
    random, masks = np.random.default_rng(0), []
    for name, size in (("a", 24), ("bb", 40), ("ccc", 9)):
        masks.append(random.choice(np.array([0, 1, 2, 255], np.uint8), (size, size)))
        pair("test", masks[-1], name, size=size)
    data = SegmentationData(pair("train", IDS), test="test")
    method = fit(Supervised(**SMALL), data, steps=30).eval()
    with torch.no_grad():
        logits = method(everything(data.roles.sets["test"]).images / 255)
    maps = [
        F.interpolate(z[None], m.shape, mode="bilinear").argmax(1)
        for z, m in zip(logits, masks, strict=True)
    ]
    predicted, truth = (np.concatenate([np.ravel(x) for x in part]) for part in (maps, masks))
    scored = truth[truth != 255], predicted[truth != 255]
    assert len(set(scored[1])) > 1
    assert method.metrics["test/miou"] == pytest.approx(jaccard_score(*scored, average="macro"))
    assert method.metrics["test/dice"] == pytest.approx(f1_score(*scored, average="macro"))
    assert method.metrics["test/iou/1"] == pytest.approx(jaccard_score(*scored, average=None)[1])
    assert "prediction and entropy" in (method.run_folder / "report.html").read_text()


@pytest.mark.parametrize("views", [Views(rotate=40, crop=24), Views(rotate=0, scale=0, crop=21)])
def test_masks_move_with_their_images_and_borders_are_ignored(views):
    torch.manual_seed(0)
    labels = torch.randint(1, 4, (16, 4, 4)).repeat_interleave(8, 1).repeat_interleave(8, 2).byte()
    framed = views.frame(
        Samples(labels[:, None] * 60, torch.arange(16), labels), torch.rand(16) < 0.5
    )
    assert framed.images.shape[2:] == framed.target.shape[1:] == (views.crop, views.crop)
    assert framed.target.unique().tolist() == [1, 2, 3, 255]
    assert torch.equal(framed.valid, framed.target != 255)
    agree = (framed.images[:, 0] * 255 / 60).round() == framed.target
    assert agree[framed.valid].float().mean() > (0.95 if views.rotate else 0.9999)


DEPTH = np.tile(np.array([0, 100, 100, 400], np.uint16).repeat(4), (16, 1))


@pytest.mark.parametrize(
    ("content", "name"),
    [
        (DEPTH, "depth/a.png"),
        (np.dstack([DEPTH] * 3), "Depth/Depth/A.png"),  # As SYNTHIA has it.
        (np.where(DEPTH, DEPTH / 100, np.nan).astype(np.float32), "depths/a_depth.tif"),
        ((DEPTH // 4).astype(np.uint8).repeat(2, 0).repeat(2, 1), "depth/a.png"),
    ],
)
def test_depth_in_any_unit_is_the_same_nearness(content, name):
    data = SegmentationData(pair("set", IDS))
    save(f"set/{name}", content)
    labelled = loaded(data).sets["labelled"]
    samples = everything(replace(labelled, nearness=data.nearness(labelled)))
    assert samples.nearness[0, 0, ::4].tolist() == pytest.approx([0, 4 / 3, 4 / 3, 1 / 3], abs=1e-3)
    flipped = Views(shift=0, rotate=0, scale=0).frame(samples, torch.tensor([True]))
    assert flipped.nearness.equal(samples.nearness.flip(2).float())


def test_missing_or_bad_depth_is_named_before_training():
    def train():
        fit(DADA(**SMALL), SegmentationData(pair("set", IDS, size=32), "set"), 1)

    with pytest.raises(InputError, match="needs depth: a folder named depth"):
        train()
    save("set/depth/other.png", DEPTH)
    with pytest.raises(InputError, match=r"no depth map in .*a\.jpg"):
        train()
    save("set/depth/a.png", COLOURS[IDS])
    with pytest.raises(InputError, match=r"a\.png: it is in colour"):
        train()
    assert not Path("runs").exists()
    assert len(loaded(SegmentationData("set", "set")).sets["unlabelled"]) == 1
