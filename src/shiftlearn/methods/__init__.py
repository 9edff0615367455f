"""One LightningModule per method."""

from shiftlearn.methods.base import Method
from shiftlearn.methods.consistency.pi_model import PiModel
from shiftlearn.methods.consistency.temporal_ensembling import TemporalEnsembling
from shiftlearn.methods.loading import load
from shiftlearn.methods.mismatch.d3sl import D3SL
from shiftlearn.methods.mismatch.uasd import UASD
from shiftlearn.methods.pseudo_label.fixmatch import FixMatch
from shiftlearn.methods.supervised import Supervised

__all__ = [
    "D3SL",
    "UASD",
    "FixMatch",
    "Method",
    "PiModel",
    "Supervised",
    "TemporalEnsembling",
    "load",
]
