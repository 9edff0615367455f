"""Segmentation heads on a timm encoder's feature maps, by name."""

from shiftlearn.networks.heads.attention import APCNet, DANet, PSANet, ReSeg
from shiftlearn.networks.heads.blocks import Head
from shiftlearn.networks.heads.dilated import DRN, DUCHDC, ContextAggregation, DeepLabV1
from shiftlearn.networks.heads.pyramids import CARAFE, EFPN, CARAFEPlusPlus, FPANet
from shiftlearn.networks.heads.skips import LRR, AttentionUNet, AttentionUWNet, FCN8s, SegNet

HEADS: dict[str, type[Head]] = {
    "fcn-8s": FCN8s,
    "segnet": SegNet,
    "attention-unet": AttentionUNet,
    "after-attention-uwnet": AttentionUWNet,
    "after-lrr": LRR,
    "deeplab-v1": DeepLabV1,
    "dilated-context": ContextAggregation,
    "drn": DRN,
    "duc-hdc": DUCHDC,
    "reseg": ReSeg,
    "psanet": PSANet,
    "apcnet": APCNet,
    "danet": DANet,
    "carafe": CARAFE,
    "after-carafe++": CARAFEPlusPlus,
    "after-efpn": EFPN,
    "after-fpanet": FPANet,
}
"""A head is `after` its paper where it has the outline, but not every part."""
