"""What `Auto` picks from the data where the user has not."""

from dataclasses import replace

from shiftlearn.data import Description
from shiftlearn.errors import require
from shiftlearn.methods.parts.probing import LR, WEIGHT_DECAY
from shiftlearn.networks import BACKBONE, Architecture
from shiftlearn.networks.catalogue import DEFAULTS
from shiftlearn.settings import Settings
from shiftlearn.training.optimizers import Recipe

LARGEST_GLYPH = 32
"""On grey images up to this side, such as digits, a small network beats a backbone for photos."""
INPUT_SIZE = 168
"""The most that lets two cores read 10,000 images in five minutes. Neighbours improve with size."""
SEGMENTER, SEGMENTER_LR = "attention-unet/resnet18.a1_in1k", 0.004


def architecture(given: Architecture, data: Description) -> Architecture:
    side = max(data.height, data.width)
    if data.task == "segmentation":
        default = DEFAULTS[data.task] if given.weights is False else SEGMENTER
        return replace(given, network=default) if given.network is None else given
    if given.network is None:
        photos = data.channels == 3 or side > LARGEST_GLYPH
        pretrained = photos if given.weights is None else given.weights
        given = replace(given, network=BACKBONE if pretrained else DEFAULTS[data.task])
    if given.pretrained and not given.input_size:
        given = replace(given, input_size=max(INPUT_SIZE, side))
    return given


def recipe(
    given: Recipe, network: Architecture, backbone_rate: float | None, data: Description
) -> Recipe:
    """A classifier's pretrained backbone is frozen, unless the user gave it a rate."""
    if data.task == "segmentation":
        require(backbone_rate != 0, "Auto trains a segmenter's encoder: backbone_rate cannot be 0.")
        rate = backbone_rate or (None if network.pretrained else 1.0)
        return replace(given, lr=SEGMENTER_LR, backbone_rate=rate)
    if backbone_rate or not (network.pretrained or backbone_rate == 0):
        return given
    return replace(given, optimizer="nesterov", lr=LR, weight_decay=WEIGHT_DECAY, backbone_rate=0.0)


def settings(network: Architecture, optimizer: Recipe) -> Settings:
    """The choices as arguments, so that a checkpoint opens alike whatever the defaults become."""
    named = {"network": network.network} if isinstance(network.network, str) else {}
    keys = ("optimizer", "lr", "weight_decay", "backbone_rate")
    return (
        named | {"input_size": network.input_size} | {key: getattr(optimizer, key) for key in keys}
    )
