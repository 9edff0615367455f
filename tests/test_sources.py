import os
import pickle
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import assert_same, everything, fit, loaded, pictures, write_folder
from PIL import Image
from torch.utils.data import TensorDataset
from torchvision import datasets

from shiftlearn import UASD, ClassificationData, PiModel
from shiftlearn.data import cache, image_set, named
from shiftlearn.description import Shape
from shiftlearn.errors import InputError
from shiftlearn.files import decoding, workers


def test_folders_fill_the_five_roles():
    data = ClassificationData(
        write_folder("train"),
        write_folder("pool", ["", "deep/er"]),
        write_folder("val", ["Dog"], count=2),
        write_folder("test", ["dog", "cat"], count=3),
        write_folder("ood", [""], count=5),
    )
    method = fit(PiModel(), data)
    assert list(data.description.counts.values()) == [8, 8, 2, 6, 5]
    assert everything(data.roles.sets["val"]).target.tolist() == [1, 1], "matched by name"
    assert data.description.flip
    assert "test/ood_auroc" in method.metrics


def test_val_is_held_out_only_for_a_method_that_needs_it():
    folders = write_folder("train", count=10), write_folder("pool")
    assert fit(PiModel(), ClassificationData(*folders)).description.counts["labelled"] == 20
    method = fit(UASD(), ClassificationData(*folders))
    assert method.description.counts == {"labelled": 16, "unlabelled": 8, "val": 4}
    assert "4 labelled images were held out" in (method.run_folder / "report.html").read_text()


GREY = pictures(6, channels=1)
LABELS = np.array([0, 1, 0, 1, 1, 0])


@pytest.mark.parametrize(
    ("images", "labels"),
    [
        (GREY[..., 0], LABELS[:, None].astype(np.uint8)),
        (GREY.transpose(0, 3, 1, 2), LABELS.astype(float)),
        (GREY / 255, LABELS + 1),
        (GREY.astype(np.float32), np.array(["no", "yes"])[LABELS]),
        (GREY.astype(np.uint16) * 257, LABELS.astype(bool)),
        (GREY.astype(np.int64), LABELS),
    ],
)
def test_arrays_in_any_usual_layout(images, labels):
    np.savez("set.npz", images=images, labels=labels)
    samples = everything(loaded(ClassificationData("set.npz")).sets["labelled"])
    assert_same(samples.images, torch.tensor(GREY).permute(0, 3, 1, 2))
    assert samples.target.tolist() == LABELS.tolist()


def test_a_data_set_with_parts():
    parts = {f"{part}_images": pictures(6, seed=i) for i, part in enumerate(["train", "test"])}
    labels = {"train_labels": np.arange(6) % 3, "test_labels": np.arange(6) % 3}
    np.savez("set.npz", **parts, **labels, classes=["x", "y", "z"])
    data = ClassificationData(dataset="set.npz", classes=["x", 2], labels_per_class=1)
    assert loaded(data).classes == ["x", "z"]
    assert data.description.counts == {"labelled": 2, "unlabelled": 2, "test": 4, "ood": 2}
    assert not data.description.flip
    swapped = loaded(ClassificationData("set.npz:test")).sets["labelled"]
    assert np.array_equal(swapped.images, parts["test_images"])


def test_torch_datasets():
    images = torch.tensor(GREY).permute(0, 3, 1, 2)
    data = ClassificationData(
        TensorDataset(images / 255, torch.tensor(LABELS)), TensorDataset(images)
    )
    for role in ("labelled", "unlabelled"):
        assert_same(everything(loaded(data).sets[role]).images, images)
    folder = datasets.ImageFolder(write_folder("train"))
    assert loaded(ClassificationData(folder)).classes == ["cat", "dog"]


@pytest.mark.parametrize("name", [name for name in named.PARTS if name != "digits"])
def test_torchvisions_data_sets(name, monkeypatch):
    """Through torchvision's own readers, on small files in each data set's format."""
    import bz2

    from scipy.io import savemat

    side = {"mnist": 28, "fashion-mnist": 28, "usps": 16, "stl10": 96}.get(name, 32)
    images = pictures(4, side, channels=1 if side < 32 else 3)
    labels = np.array([0, 1, 0, 1], np.uint8)

    def write(path, content):
        Path("downloads", path).parent.mkdir(parents=True, exist_ok=True)
        Path("downloads", path).write_bytes(content)

    for cls in (datasets.CIFAR10, datasets.STL10, datasets.SVHN):
        monkeypatch.setattr(cls, "_check_integrity", lambda self: True)
        monkeypatch.setattr(cls, "download", lambda self: None)
    monkeypatch.setattr(datasets.cifar, "check_integrity", lambda *args: True)
    if name.startswith("cifar"):
        cls = getattr(datasets, name.upper())
        batch = {"data": images.transpose(0, 3, 1, 2).reshape(4, -1), "labels": labels.tolist()}
        write(f"{cls.base_folder}/{cls.test_list[0][0]}", pickle.dumps(batch))
        write(
            f"{cls.base_folder}/{cls.meta['filename']}", pickle.dumps({cls.meta["key"]: ["p", "q"]})
        )
    elif name == "svhn":
        write("test_32x32.mat", b"")
        savemat(
            "downloads/test_32x32.mat", {"X": images.transpose(1, 2, 3, 0), "y": [10, 1, 10, 1]}
        )
    elif name == "stl10":
        write("stl10_binary/test_X.bin", images.transpose(0, 3, 2, 1).tobytes())
        write("stl10_binary/test_y.bin", (labels + 1).tobytes())
        write("stl10_binary/class_names.txt", b"p\nq\n")
    elif name == "usps":
        cells = (" ".join(f"0:{(v + 0.2) / 127.5 - 1}" for v in image.flat) for image in images)
        lines = "\n".join(f"{label + 1} {row}" for label, row in zip(labels, cells, strict=True))
        write("usps.t.bz2", bz2.compress(lines.encode()))
    else:
        raw = "FashionMNIST/raw" if "fashion" in name else "MNIST/raw"
        for part in ("train", "t10k"):
            header = np.array([2051, 4, 28, 28], ">i4").tobytes()
            write(f"{raw}/{part}-images-idx3-ubyte", header + images.tobytes())
            header = np.array([2049, 4], ">i4").tobytes()
            write(f"{raw}/{part}-labels-idx1-ubyte", header + labels.tobytes())

    data = ClassificationData(f"{name.upper()}:test", classes=[0, 1], download_dir="downloads")
    found = loaded(data).sets["labelled"]
    assert np.array_equal(found.images, images)
    assert found.targets.tolist() == labels.tolist()


RAMP = np.tile(np.arange(0, 256, 17, dtype=np.uint8), (8, 1))


def turned(image):
    exif = Image.Exif()
    exif[0x0112] = 6
    return image.transpose(Image.Transpose.ROTATE_90), {"exif": exif}


@pytest.mark.parametrize(
    ("suffix", "change"),
    [
        (".PNG", lambda image: (image.convert("RGBA"), {})),
        (".png", lambda image: (image.convert("LA"), {})),
        (".png", lambda image: (image.convert("P"), {})),
        (".png", lambda image: (Image.fromarray(RAMP.astype(np.uint16) * 257), {})),
        (".tif", lambda image: (Image.fromarray((RAMP * (4095 / 255)).astype(np.uint16)), {})),
        (".tif", lambda image: (Image.fromarray(RAMP / np.float32(255)), {})),
        (".tiff", lambda image: (image.convert("CMYK"), {})),
        (".webp", lambda image: (image, {"lossless": True})),
        (".png", turned),
        (".tif", turned),
    ],
)
def test_images_as_people_save_them(suffix, change):
    image, options = change(Image.fromarray(RAMP))
    image.save(f"ünï{suffix}", **options)
    [file] = decoding.image_files(Path())
    with decoding.open_image(file) as opened:
        assert decoding.shape_of(opened)[:2] == RAMP.shape
    with decoding.open_image(file) as opened:
        assert np.array_equal(decoding.pixels(opened, Shape(8, 16, 3))[..., 1], RAMP)


def test_clutter_is_passed_over():
    write_folder("train")
    for name in (".DS_Store", "cat/Thumbs.db", "cat/._0.png", "__MACOSX/cat/0.png", ".git/a.png"):
        Path("train", name).parent.mkdir(parents=True, exist_ok=True)
        Path("train", name).write_bytes(b"x")
    Path("train/cat/loop").symlink_to(Path("train").absolute())
    assert len(loaded(ClassificationData("train")).sets["labelled"]) == 8


def test_the_cache_decodes_once_notices_changes_and_survives_a_failure():
    write_folder("train")
    files, calls = decoding.image_files(Path("train")), []

    def decode(file):
        calls.append(file)
        return np.array([Path(file).stat().st_size % 256])

    with pytest.raises(ZeroDivisionError):
        cache.decode_once(files, lambda file: 1 / 0, (1,), "train")
    cache.decode_once(files, decode, (1,), "train")
    cache.decode_once(files, decode, (1,), "train")
    assert len(calls) == 8
    Path(files[0]).write_bytes(b"new")
    assert cache.decode_once(files, decode, (1,), "train")[0][np.array([0])].item() == 3
    assert len(list(Path(os.environ["SHIFTLEARN_CACHE"]).rglob("*.npy"))) == 1


def test_processes_decode_as_threads_do(monkeypatch):
    write_folder("train", count=20)
    files = decoding.image_files(Path("train").absolute())
    Path(files[21]).write_bytes(b"damaged")
    decode = partial(decoding.read, shape=Shape(12, 12, 3))
    threads = cache.decode_once(files, decode, (12, 12, 3), "threads", light=True)
    monkeypatch.setattr(workers, "PROCESSES_FROM", 2)
    monkeypatch.delattr(workers, "ahead")
    processes = cache.decode_once(files, decode, (12, 12, 3), "processes", light=True)
    assert list(processes[1]) == [21]
    assert processes[1] == threads[1]
    assert_same(*(rows[np.arange(40)] for rows, _ in (threads, processes)))


def test_data_left_on_disk_trains_to_the_same_weights(monkeypatch):
    folders = write_folder("train"), write_folder("pool")
    resident = fit(PiModel(), ClassificationData(*folders))
    monkeypatch.setattr(image_set, "HOST_BYTES", 0)
    on_disk = fit(PiModel(), ClassificationData(*folders))
    assert isinstance(on_disk.data.roles.sets["labelled"].images, image_set.OnDisk)
    assert_same(on_disk.state_dict(), resident.state_dict())


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"x": GREY}, "no array 'images'"),
        ({"images": GREY}, "has no labels"),
        ({"images": GREY, "labels": LABELS[:5]}, "6 images and labels of shape"),
        ({"images": GREY, "labels": LABELS - 1}, "labels start at 0"),
        ({"images": GREY, "labels": LABELS + 1, "classes": ["a", "b"]}, "names only 2"),
        ({"images": GREY - 0.5 * GREY.max(), "labels": LABELS}, "0-1 or 0-255"),
        ({"images": GREY.reshape(6, -1), "labels": LABELS}, "have shape"),
        ({"images": np.array([object()]), "labels": LABELS}, "Cannot read"),
    ],
)
def test_bad_arrays_are_named(arrays, message):
    np.savez("bad.npz", **arrays)
    with pytest.raises(InputError, match=message) as error:
        loaded(ClassificationData("bad.npz"))
    assert "bad.npz" in str(error.value)
