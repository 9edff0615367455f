"""The detectors on CIFAR-10 classifiers, against CIFAR-100 and SVHN, beside pytorch-ood's.

python benchmarks/detectors.py DATA_FOLDER
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import torch
from lightning import seed_everything
from pytorch_ood import detector as peer
from pytorch_ood.metrics import OODMetrics

from shiftlearn import ClassificationData, Supervised, Trainer, Views

folder, root = Path(sys.argv[1]).absolute(), tempfile.TemporaryDirectory()
quiet = {
    "default_root_dir": root.name,
    "enable_progress_bar": False,
    "devices": 1,
    "accelerator": "cpu",
}


def data(**roles):
    return ClassificationData(dataset=folder / "cifar10.npz", batch_size=64, **roles)


def train(seed):
    seed_everything(seed)
    method = Supervised(network_args={"width": 32}, views=Views(rotate=0, scale=0))
    Trainer(max_steps=4000, **quiet).fit(method, data())
    return method.eval()


def over(images, function):
    batches = (images.take(part) for part in np.array_split(np.arange(len(images)), 40))
    return torch.cat([function(samples.images / 255).detach() for samples in batches])


def encoder(images):
    return method.network.with_features(images)[1]


method = train(0)
accuracy, labelled = method.metrics["test/accuracy"], method.data.roles.sets["labelled"]
method.peers = [train(1)]
bank = over(labelled, encoder), labelled.labels()
references = {
    "softmax": peer.MaxSoftmax(lambda x: method.outputs(x)[""]),
    "ensemble": peer.Entropy(lambda x: method.outputs(x)[""]),
    "energy": peer.EnergyBased(method.network),
    "odin": peer.ODIN(method.network),
    "mahalanobis": peer.Mahalanobis(encoder).fit_features(*bank),
    "mahalanobis_odin": peer.MahalanobisODIN(encoder, eps=0.0014).fit_features(*bank),
    "knn": peer.KNN(encoder).fit_features(*bank),
}
known, rows = {}, {name: [] for name in (*references, "dropout")}
for name in ("cifar100", "svhn"):
    scored = data(ood=f"{folder}/{name}.npz:test")
    Trainer(**quiet).test(method, scored, verbose=False)
    for detector, cells in rows.items():
        ours = [method.metrics[f"test/ood/{detector}/{key}"] for key in ("auroc", "aupr", "fpr95")]
        cells += [f"{100 * value:.1f}" for value in ours] + [""]
        if detector in references:
            if detector not in known:
                known[detector] = over(scored.roles.sets["test"], references[detector])
            foreign, judge = over(scored.roles.sets["ood"], references[detector]), OODMetrics()
            judge.update(known[detector], torch.zeros(len(known[detector])).long())
            judge.update(foreign, -torch.ones(len(foreign)).long())
            cells[-1] = f"{abs(judge.compute()['AUROC'] - ours[0]):.0e}"

print(f"Accuracy {accuracy:.1%}, and {method.metrics['test/accuracy']:.1%} for two networks\n")
print(
    "| | CIFAR-100: AUROC | AUPR | FPR95 | Gap | SVHN: AUROC | AUPR | FPR95 | Gap |\n"
    + "|---" * 9
    + "|"
)
for detector, cells in rows.items():
    print(f"| `{detector}` | {' | '.join(cells)} |")
