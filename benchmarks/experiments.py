"""The experiments behind the accuracy tables in `docs/results.md`."""

from dataclasses import dataclass
from pathlib import Path


@dataclass
class Experiment:
    shared: list[str]
    rows: dict[str, str]
    """Each row's own flags."""
    metrics: list[str]
    seeds: range

    def flags(self, row: str, seed: int) -> list[str]:
        seeds = [f"--seed_everything={seed}", f"--data.split_seed={seed}"]
        return [*self.shared, *self.rows[row].split(), *seeds]


def probe(data: Path) -> Experiment:
    rows = {f"{10 * count} labels": f"--data.labels_per_class={count}" for count in (4, 25)}
    shared = [
        "--model=LinearProbe",
        "--trainer.precision=32-true",
        f"--data.dataset={data}/cifar10.npz",
    ]
    return Experiment(shared, rows, ["test/accuracy"], range(10))


def camvid(data: Path) -> Experiment:
    day, dusk = f"{data}/camvid/day/train", f"{data}/camvid/dusk"
    rows = {
        f"{name}, {views}": f"--model={name} --data.labelled={day} --model.views.jitter={jitter}"
        for views, jitter in (("no jitter", 0), ("jitter", 0.3))
        for name in ("Supervised", "AdaBN", "MinEnt", "AdvEnt", "CyCADA")
    }
    rows["Supervised on dusk labels"] = f"--model=Supervised --data.labelled={dusk}/train"
    settings = """--data=SegmentationData --data.ignore_index=11 --data.image_size=[180,240]
        --data.batch_size=4 --trainer.max_steps=1200 --model.network=fpn/resnet18.a1_in1k
        --model.network_args={"decoder_pyramid_channels":64,"decoder_segmentation_channels":32}
        --model.lr=0.003 --model.dice=1 --model.views.crop=128 --model.views.scale=0.25
        --model.views.rotate=0 --model.views.shift=0"""
    shared = [*settings.split(), f"--data.unlabelled={dusk}/train", f"--data.test={dusk}/test"]
    return Experiment(shared, rows, ["test/miou"], range(3))


def digits(data: Path) -> Experiment:
    own = "--model.stages=[0.04,0.09,0.03,0.84] --model.feature_weight=0.3 --model.statistics=joint"
    rows = {
        f"{name}, {source} to {target}": f"--model={name} {flags} "
        f"--data.labelled={data}/{source}.npz --data.unlabelled={data}/{target}.npz "
        f"--data.test={data}/{target}.npz"
        for name, flags in (("CyCADA", own), ("Supervised", ""))
        for source, target in (("mnist", "usps"), ("usps", "mnist"))
    }
    return Experiment(
        ["--data.image_size=28", "--trainer.max_steps=8000"], rows, ["test/accuracy"], range(3)
    )


def shifted(data: Path) -> Experiment:
    """The classifiers that adapt, from USPS to MNIST: with the same classes, and with others."""
    names = "Supervised", "DANN", "MCD", "ADR", "MaxSquare", "CBST", "CRST", "DANCE"
    rows = {name: f"--model={name}" for name in names}
    for split, kept in (
        ("partial", "0,1,2"),
        ("open", "0,1,2,3,4,5,6,7,8,9"),
        ("both", "3,4,5,6,7,8,9"),
    ):
        classes = f"--data.classes=[0,1,2,3,4,5] --data.target_classes=[{kept}]"
        rows |= {f"{name}, {split}": f"{rows[name]} {classes}" for name in ("Supervised", "DANCE")}
    shared = f"""--data.labelled={data}/usps.npz --data.unlabelled={data}/mnist.npz
        --data.test={data}/mnist.npz --data.image_size=28 --model.unlabelled_ratio=1
        --trainer.max_steps=600"""
    return Experiment(shared.split(), rows, ["test/accuracy", "test/h_score"], range(1))


def acdc(data: Path) -> Experiment:
    both, alone = "--model=DeepCoTraining", "--model.diversity_weight=0"
    rows = {
        "DeepCoTraining": both,
        "Agreement only": f"{both} {alone}",
        "Independent networks": f"{both} {alone} --model.agreement_weight=0",
        "Supervised": "--model=Supervised",
    }
    settings = """--data=SegmentationData --data.group=patient[0-9]+ --data.labelled_groups=3
        --data.image_size=96 --data.batch_size=4 --model.dice=1 --trainer.max_steps=1000"""
    shared = [
        *settings.split(),
        f"--data.labelled={data}/acdc/train",
        f"--data.test={data}/acdc/test",
    ]
    metrics = [
        "test/foreground_dice",
        "test/network_1/foreground_dice",
        "test/network_2/foreground_dice",
    ]
    return Experiment(shared, rows, metrics, range(3))


EXPERIMENTS = {make.__name__: make for make in (probe, camvid, digits, shifted, acdc)}
