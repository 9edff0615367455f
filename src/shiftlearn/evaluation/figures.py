"""Pictures and plots as `data:` addresses, so that a page needs no other file."""

from base64 import b64encode
from io import BytesIO

import numpy as np
import torch
from matplotlib import rc_context
from matplotlib.colors import hsv_to_rgb
from matplotlib.figure import Figure
from PIL import Image
from torch import Tensor

from shiftlearn.losses import IGNORE

Curves = dict[str, list[tuple[float, float]]]


def _address(kind: str, buffer: BytesIO) -> str:
    return f"data:image/{kind};base64,{b64encode(buffer.getvalue()).decode()}"


def to_pil(image: Tensor) -> Image.Image:
    return Image.fromarray(image.permute(1, 2, 0).squeeze(2).cpu().numpy())


def class_colours() -> Tensor:
    """(256, 3) uint8. Neighbouring classes get distant hues."""
    position = np.arange(256)
    hsv = np.stack([position * 0.618 % 1, 0.9 - position // 8 % 2 * 0.4, 1 - position % 3 * 0.2], 1)
    return torch.from_numpy(255 * hsv_to_rgb(hsv)).to(torch.uint8)


def overlay(image: Tensor, labels: Tensor) -> Tensor:
    """The (C, H, W) uint8 image, tinted by class except where the label is ignored."""
    tinted = 0.45 * image + 0.55 * class_colours()[labels.long()].permute(2, 0, 1)
    return tinted.to(torch.uint8).where(labels != IGNORE, image)


def picture(image: Tensor) -> str:
    """From (C, H, W) uint8."""
    buffer, small = BytesIO(), to_pil(image)
    small.thumbnail((960, 320))
    kind = "png" if small.height <= 64 or small.mode == "L" else "jpeg"
    small.save(buffer, kind, quality=90)
    return _address(kind, buffer)


def heat_map(shares: Tensor) -> str:
    return picture((255 * (1 - shares[None])).to(torch.uint8))


def plot(curves: Curves) -> str:
    with rc_context({"svg.fonttype": "none", "text.parse_math": False, "font.size": 9}):
        figure = Figure((4.6, 3))
        axes = figure.add_axes((0.12, 0.15, 0.85, 0.82), xlabel="step")
        for name, points in curves.items():
            axes.plot(*zip(*points, strict=True), label=name, marker="." * (len(points) < 20))
        axes.spines[["top", "right"]].set_visible(False)
        axes.legend(frameon=False)
        buffer = BytesIO()
        figure.savefig(buffer, format="svg")
    return _address("svg+xml", buffer)
