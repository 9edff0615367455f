"""Whether the pool helped `Auto`, and what its report says."""

from copy import deepcopy
from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor
from tqdm import tqdm

from shiftlearn import ranks
from shiftlearn.data import Batch, Role, Samples
from shiftlearn.data.folds import deal
from shiftlearn.evaluation.classification import EXAMPLES
from shiftlearn.evaluation.scores import Findings, Picture, Scores
from shiftlearn.methods.auto.labelling import LEAST_COVERAGE
from shiftlearn.methods.parts.modes import evaluating
from shiftlearn.training.optimizers import Optimizers, descend

if TYPE_CHECKING:
    from shiftlearn.methods.auto.auto import Auto

LEVEL = 0.05


def cross_validate(method: "Auto", folds: int) -> Tensor:
    """`Auto.held_out`, from a whole run per fold. The method is left as it was found."""
    labelled, labels = method.data.roles.sets["labelled"], method.labels
    # With more folds than a class has images, the folds could not be stratified.
    folds = min(folds, len(set(labelled.units())), int(labels.sum(0).median()))
    right = method.held_out.clone()
    if folds < 2:
        return right
    start, optimizer = deepcopy(method.state_dict()), method.optimizer

    def marks(samples: Samples) -> Tensor:
        logits = method.test_step(Batch(0, {"labelled": samples}))["labelled"]
        return torch.stack([logits[k].argmax(1) == samples.labels for k in ("", "labels_alone")], 1)

    quiet = ranks.rank() > 0 or not method.trainer.progress_bar_callback
    with tqdm(
        total=folds * method.total_steps, desc="Cross-validation", delay=1, disable=quiet
    ) as bar:
        for _, positions in deal(labelled, folds, method.seed):
            held = torch.from_numpy(positions).to(labels.device)
            method.labels = labels.index_fill(0, held, 0)
            method.optimizer = Optimizers(method.make_optimizers())
            for batch in method.data.train_dataloader():
                with method.trainer.precision_plugin.train_step_context():
                    loss = method.training_step(batch)["loss"]
                descend(loss, method.optimizer)
                bar.update()
            with torch.no_grad(), evaluating(method):
                right[:, held] = method.data.map("labelled", marks)[held].T.long()
            method.load_state_dict(start)
    method.labels, method.optimizer = labels, optimizer
    return right


def _changes(right: Tensor) -> tuple[int, int]:
    """The images that only the pool got right, and those that only the labels alone did."""
    return int((right[0] > right[1]).sum()), int((right[0] < right[1]).sum())


def shows_harm(right: Tensor) -> bool:
    """By over one standard error. A stricter test would let harm pass among few labels."""
    won, lost = _changes(right)
    return lost - won > (won + lost) ** 0.5


def sign_test(scores: Tensor, units: str = "images") -> str:
    """The verdict, from (2, N) scores with the pool and without."""
    from scipy.stats import binomtest  # Slow to import.

    won, lost = _changes(scores)
    p = binomtest(won, won + lost).pvalue if won + lost else 1.0
    effect = f"The pool {'helped' if won > lost else 'hurt'}"
    answer = "That is too close to tell" if p >= LEVEL else effect
    return f"{answer} ({won} {units} gained, {lost} lost, p = {p:.2g})."


def _compared(right: Tensor, where: str) -> str:
    pooled, alone = right.double().mean(1).tolist()
    scores = f"{pooled:.1%} with the pool, and {alone:.1%} from the labels alone"
    return f"{where}: {scores}. {sign_test(right)}"


def findings(method: "Auto", scores: dict[Role, Scores]) -> Findings:
    pool, classes = method.data.roles.sets["unlabelled"], method.description.classes
    confidence, label = method.targets.cpu().max(1)
    used, held_out = (confidence > 0) & method.inliers.cpu(), method.held_out.cpu()
    found = Findings(
        [f"{int(used.sum())} of {len(pool)} pool images were used. pool.csv lists them."]
    )
    found.metrics["pool/used"] = float(used.double().mean())
    if method.coverage < LEAST_COVERAGE:
        found.notes.append(
            "The pool was set aside: to this network, it does not seem to hold the classes."
        )
    elif shows_harm(held_out):
        found.notes.append("The pool was set aside, since it did harm in cross-validation.")

    for role, score in list(scores.items())[:1]:
        right = torch.stack([s.per_image[:, 0, 0] for s in (score, score.members["labels_alone"])])
        found.notes.append(_compared(right, f"On {right.shape[1]} {role} images"))
    if (held_out >= 0).all():
        found.notes.append(
            _compared(held_out, f"In cross-validation on {held_out.shape[1]} labelled images")
        )
        means = held_out.double().mean(1).tolist()
        found.metrics |= {"cv/accuracy": means[0], "cv/labels_alone/accuracy": means[1]}
    elif not scores:
        found.notes.append(
            "Whether the pool helped is unknown: that takes test images, or two labels a class."
        )

    rows = zip(used.tolist(), label.tolist(), confidence.tolist(), strict=True)
    found.tables["pool.csv"] = (
        ("path", "used", "label", "confidence"),
        (
            (pool.name(i), int(kept), classes[k] if kept else "", round(p, 4) if kept else "")
            for i, (kept, k, p) in enumerate(rows)
        ),
    )
    for title, chosen in (
        ("Pool images that were used", used),
        ("Pool images that were set aside", ~used),
    ):
        index = np.flatnonzero(chosen)
        index = index[:: max(1, len(index) // (2 * EXAMPLES))][: 2 * EXAMPLES]
        captions = [f"{classes[label[i]]}\n" * bool(used[i]) + pool.name(i) for i in index.tolist()]
        found.galleries[title] = list(map(Picture, pool.take(index).images, captions))
    return found
