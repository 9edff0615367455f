"""The experiments behind the accuracy tables in `docs/results.md`."""

from dataclasses import dataclass
from pathlib import Path

CONFIGS = Path(__file__).absolute().parent.parent / "configs"
SEMI_SUPERVISED = ["PiModel", "TemporalEnsembling", "FixMatch", "UASD", "D3SL"]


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


def mnist(data: Path) -> Experiment:
    rows = {
        "Supervised": "--model=Supervised",
        "Supervised, strong views": "--model=Supervised --model.view=strong",
        "Supervised, 1,000 steps": "--model=Supervised --trainer.max_steps=1000",
    }
    for share in (0, 60):
        for name in SEMI_SUPERVISED:
            rows[f"{name}, {share}% foreign"] = f"--model={name} --data.mismatch={share / 100}"
    shared = [f"--config={CONFIGS}/data/mnist_mismatch.yaml", f"--data.dataset={data}/mnist.npz"]
    return Experiment(shared, rows, ["test/accuracy", "test/ood_auroc"], range(5))


def cifar10(data: Path) -> Experiment:
    """Sized for a GPU."""
    short = "--trainer.max_steps=1000"
    rows = {"D3SL, 1,000 steps": f"--model=D3SL {short}"}
    rows |= {name: f"--model={name}" for name in SEMI_SUPERVISED[:-1]}
    rows |= {
        "Supervised": "--model=Supervised",
        "Supervised, strong views": "--model=Supervised --model.view=strong",
        "Supervised, 1,000 steps": f"--model=Supervised {short}",
    }
    settings = "--model.network=wrn-28-2 --model.views.rotate=0 --model.views.scale=0"
    rows = {row: f"{flags} {settings}" for row, flags in rows.items()}
    shared = [f"--config={CONFIGS}/data/cifar10.yaml", f"--data.dataset={data}/cifar10.npz"]
    shared += ["--data.val_per_class=100", "--data.batch_size=64", "--trainer.max_steps=4000"]
    return Experiment(shared, rows, ["test/accuracy", "test/calibration_error"], range(1))


EXPERIMENTS = {"mnist": mnist, "cifar10": cifar10}
