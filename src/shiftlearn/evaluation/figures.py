"""Pictures and plots as `data:` addresses, so that a page needs no other file."""

from base64 import b64encode
from collections.abc import Callable
from io import BytesIO
from typing import Any

import numpy as np
import torch
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from PIL import Image
from torch import Tensor

from shiftlearn.files.outputs import TINT, class_colours
from shiftlearn.losses import IGNORE

STYLE: Any = {"svg.fonttype": "none", "text.parse_math": False, "font.size": 9}
Curves = dict[str, list[tuple[float, float]]]


def _address(kind: str, buffer: BytesIO) -> str:
    return f"data:image/{kind};base64,{b64encode(buffer.getvalue()).decode()}"


def to_pil(image: Tensor) -> Image.Image:
    return Image.fromarray(image.permute(1, 2, 0).squeeze(2).cpu().numpy())


def overlay(image: Tensor, labels: Tensor) -> Tensor:
    """The (C, H, W) uint8 image, tinted by class except where the label is ignored."""
    tinted = (1 - TINT) * image + TINT * torch.from_numpy(class_colours())[labels.long()].permute(
        2, 0, 1
    )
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


def svg(figure: Figure) -> str:
    buffer = BytesIO()
    with rc_context(STYLE):
        figure.savefig(buffer, format="svg")
    return _address("svg+xml", buffer)


def _svg(draw: Callable[[Axes], None], size: tuple[float, float]) -> str:
    with rc_context(STYLE):
        figure = Figure(size)
        draw(axes := figure.add_axes((0.12, 0.14, 0.85, 0.66)))
        axes.spines[["top", "right"]].set_visible(False)
        figure.legend(frameon=False, ncols=3, loc="upper left", columnspacing=1, handlelength=1)
    return svg(figure)


def plot(curves: Curves) -> str:
    def draw(axes: Axes) -> None:
        axes.set_xlabel("step")
        for name, points in curves.items():
            axes.plot(*zip(*points, strict=True), label=name, marker="." * (len(points) < 20))

    return _svg(draw, (4.6, 3.4))


def scatter(groups: dict[str, np.ndarray]) -> str:
    def draw(axes: Axes) -> None:
        axes.set(position=(0, 0, 1, 0.9), frame_on=False, xticks=[], yticks=[])
        for name, points in groups.items():
            axes.scatter(points[:, 0], points[:, 1], s=10, alpha=0.7, linewidths=0, label=name)

    return _svg(draw, (5, 4))
