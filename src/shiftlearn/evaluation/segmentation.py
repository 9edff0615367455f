"""IoU and Dice from one confusion matrix over the role, at the masks' own resolution."""

import torch
import torch.nn.functional as F
from matplotlib import colormaps
from torch import Tensor

from shiftlearn import ranks
from shiftlearn.data import Role, Samples
from shiftlearn.data.layouts import CLASS_SETS
from shiftlearn.data.roles import Roles
from shiftlearn.evaluation.figures import overlay
from shiftlearn.evaluation.scores import Picture, Scores, confusion_matrix
from shiftlearn.losses import IGNORE, entropy

EXAMPLES = 6


def label_map(logits: Tensor, size: tuple[int, ...]) -> Tensor:
    """(C, h, w) logits to (H, W) labels, a few classes at a time to bound the memory."""
    top = torch.full(size, -torch.inf, device=logits.device)
    labels = torch.zeros(size, dtype=torch.long, device=logits.device)
    step = max(1, 2**26 // top.numel())
    for first in range(0, len(logits), step):
        part = logits[None, first : first + step].contiguous(memory_format=torch.channels_last)
        best, label = F.interpolate(part, size, mode="bilinear")[0].max(0)
        labels, top = labels.where(top >= best, label + first), top.maximum(best)
    return labels


class SegmentationScorer:
    def __init__(self, roles: Roles, role: Role) -> None:
        self.classes, self.images = roles.classes, roles.sets[role]
        self.confusion = torch.zeros(len(self.classes), len(self.classes), dtype=torch.long)
        self.per_image = torch.zeros(len(self.images), 2, len(self.classes), dtype=torch.long)
        self.shown = set(torch.linspace(0, len(self.images) - 1, EXAMPLES).long().tolist())
        self.pictures: dict[int, Picture] = {}

    def update(self, role: str, samples: Samples, logits: Tensor) -> None:
        full = self.images.full_mask
        for i, index in enumerate(samples.index.tolist()):
            truth = full(self.images.rows[index]).to(logits.device) if full else samples.labels[i]
            predicted, scored = label_map(logits[i], truth.shape), truth != IGNORE
            counts = confusion_matrix(predicted[scored], truth[scored], len(self.classes))
            self.confusion += (counts := counts.cpu())
            hits = counts.diagonal()
            self.per_image[index] = torch.stack([hits, counts.sum(0) + counts.sum(1) - hits])
            if index in self.shown:
                panels = _panels(samples.images[i].cpu(), samples.labels[i].cpu(), logits[i].cpu())
                self.pictures[index] = Picture(panels, self.images.name(index))

    def compute(self) -> Scores:
        confusion = torch.stack(ranks.collect(self.confusion)).sum(0)
        hits, both = confusion.diagonal().double(), confusion.sum(0) + confusion.sum(1)
        iou, dice = hits / (both - hits), 2 * hits / both
        metrics = {
            "miou": iou.nanmean(),
            "dice": dice.nanmean(),
            "foreground_dice": dice[1:].nanmean(),
            "pixel_accuracy": hits.sum() / confusion.sum(),
        }
        if self.classes == CLASS_SETS["synthia16"]:
            thirteen = [self.classes.index(name) for name in CLASS_SETS["synthia13"]]
            metrics["miou_13"] = iou[thirteen].nanmean()
        pictures = {i: p for theirs in ranks.collect(self.pictures) for i, p in theirs.items()}
        return Scores(
            {name: float(value.nan_to_num()) for name, value in metrics.items()},
            {"iou": iou.tolist(), "dice": dice.tolist()},
            confusion,
            torch.stack(ranks.collect(self.per_image)).sum(0),
            {"Image, truth, prediction and entropy": [pictures[i] for i in sorted(pictures)]},
        )


def _panels(image: Tensor, truth: Tensor, logits: Tensor) -> Tensor:
    image = image.expand(3, -1, -1)
    doubt = entropy(logits[None])[0] / torch.tensor(len(logits)).log()
    heat = torch.from_numpy(colormaps["magma"](doubt.numpy(), bytes=True)).permute(2, 0, 1)[:3]
    return torch.cat([image, overlay(image, truth), overlay(image, logits.max(0).indices), heat], 2)
