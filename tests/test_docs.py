"""The docs' commands and examples, run for two steps on made-up files of the names they use."""

import ast
import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest
import timm
from helpers import ROOT, cli, fit, pictures, write_folder
from PIL import Image
from test_segmentation_data import pair, write_layout

import shiftlearn
from shiftlearn.data import named
from shiftlearn.data.sources import from_arrays

pytestmark = pytest.mark.usefixtures("no_plots")
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r"^```(\w+)\n(.*?)^```", re.M | re.S)
CIFAR = "airplane automobile bird cat deer dog frog horse ship truck".split()
SMALLER = {
    "cifar10": "--model.network small-cnn",
    "gta5": "--model.network deeplab-v2/test_resnet --data.image_size 32 --data.target_size 32",
    "compare": "--workers 0 --seeds 1 --folds 2",
    "--data Scenes": "--data.count 4 --data.image_size 32",
    "--ckpt_path RUN/last.ckpt$": "--trainer.max_steps 3",
    "--trainer.num_nodes": "--trainer.num_nodes 1 --trainer.devices 1",
}
"""The flags that are added to a command which matches the pattern."""


def blocks(page):
    return BLOCK.findall(page.read_text())


@pytest.fixture
def workplace(monkeypatch):
    def shallow(name, pretrained, **arguments):
        return create(name, **arguments | ({"depth": 3, "embed_dim": 24} if "vit" in name else {}))

    def cifar(name, part, root):
        count = 10_000 if part == "train" else 20
        return from_arrays(name, pictures(count, size=4), np.arange(count) % 10, CIFAR)

    create, read = timm.create_model, named.read
    monkeypatch.setattr(timm, "create_model", shallow)
    monkeypatch.setattr(named, "read", lambda *at: (cifar if at[0] == "cifar10" else read)(*at))
    monkeypatch.setattr(shiftlearn.Method, "total_steps", property(two_steps))
    monkeypatch.syspath_prepend(Path.cwd())

    for seed, folder in enumerate("train test pool other other_pool".split()):
        write_folder(folder, count=10 if seed < 3 else 2, seed=10 * seed)
    Path("images").mkdir()
    for number, image in enumerate(pictures(3, size=24) // 8):
        image[8:16, 8:16] += 200
        Image.fromarray(image).save(f"images/{number}.png")
    shutil.copytree("images", "photos_of_cows")
    for folder in ("day/train", "dusk/train", "dusk/test"):
        for name in ("a", "bb"):
            pair(folder, np.tri(32, dtype=np.uint8), name, size=32)
    write_layout("gta5", "data/GTA5")
    for part in ("train", "val"):
        write_layout("cityscapes", "data/Cityscapes", part)
    Path("configs").symlink_to(ROOT / "configs")
    data = shiftlearn.ClassificationData("train", "pool", val="test", test="test")
    shutil.move(fit(shiftlearn.Supervised(), data).run_folder, "RUN")
    shutil.copy("RUN/config.yaml", "run.yaml")


def two_steps(method):
    return 3 if method.trainer.max_steps == 3 else 2


def run(line):
    words = shlex.split(line, comments=True)
    if words[0] == "make":
        assert re.search(rf"^{words[1]}:", (ROOT / "Makefile").read_text(), re.M)
    else:
        words = words[words.index("shiftlearn") + 1 :]
        for pattern, flags in SMALLER.items():
            words += flags.split() if re.search(pattern, " ".join(words)) else []
        cli(*words)


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if blocks(page) and page.stem != "results"],  # It needs real data.
    ids=lambda page: page.stem,
)
def test_a_pages_examples_run(page, workplace, subtests):
    for language, text in blocks(page):
        with subtests.test(text.splitlines()[0]):
            if language == "bash":
                Path("predictions.csv").unlink(missing_ok=True)
                for line in text.replace("\\\n", " ").splitlines():
                    run(line)
            elif language == "python":
                exec(text, {"__name__": "example"})
                Path("my_file.py").write_text(text)
            elif language == "yaml":
                Path("my_file.py").write_text("from shiftlearn import PiModel as MyMethod")
                shutil.copytree(ROOT / "configs/data", "data", dirs_exist_ok=True)
                Path("studies").mkdir()
                Path("studies/study.yaml").write_text(text)
                study = shiftlearn.Study.read("studies/study.yaml")
                study.check()
                assert study.data_settings()[1]
                assert len(study.entries()) == 4
            else:
                assert language == "csv"
                Path("scans").mkdir()
                for number, image in enumerate(pictures(9)):
                    Image.fromarray(image).save(f"scans/00{number}.png")
                Path("manifest.csv").write_text(text)
                data = shiftlearn.ClassificationData("manifest.csv")
                data.setup()
                assert set(data.roles.sets) == {"labelled", "unlabelled", "test"}


def anchors(page):
    titles = re.findall(r"^#+ (.*)", page.read_text(), re.M)
    return {re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_and_named_files_exist(page):
    text = page.read_text()
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
        target = page.parent / file if file else page
        assert target.exists(), file
        assert not anchor or anchor in anchors(target), f"{file}#{anchor}"
    for path in re.findall(r"\b(?:benchmarks|configs|tests)/[\w/]+\.\w+", text):
        assert (ROOT / path).is_file(), path


def test_what_the_benchmarks_import_exists():
    """They need real data, so no test runs them."""
    for script in ROOT.glob("benchmarks/*.py"):
        for node in ast.walk(ast.parse(script.read_text())):
            if isinstance(node, ast.ImportFrom) and node.module.startswith("shiftlearn"):
                exec(ast.unparse(node), {})
