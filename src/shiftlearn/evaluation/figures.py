"""Pictures and plots as `data:` addresses, so that a page needs no other file."""

from base64 import b64encode
from io import BytesIO

import torch
from matplotlib import rc_context
from matplotlib.figure import Figure
from PIL import Image
from torch import Tensor

Curves = dict[str, list[tuple[float, float]]]


def _address(kind: str, buffer: BytesIO) -> str:
    return f"data:image/{kind};base64,{b64encode(buffer.getvalue()).decode()}"


def to_pil(image: Tensor) -> Image.Image:
    return Image.fromarray(image.permute(1, 2, 0).squeeze(2).cpu().numpy())


def picture(image: Tensor) -> str:
    """From (C, H, W) uint8."""
    buffer, small = BytesIO(), to_pil(image)
    small.thumbnail((960, 320))
    small.save(buffer, "png")
    return _address("png", buffer)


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
