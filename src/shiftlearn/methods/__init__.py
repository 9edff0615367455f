"""One LightningModule per method."""

from shiftlearn.methods.adaptation.adabn import AdaBN
from shiftlearn.methods.adaptation.advent import AdvEnt
from shiftlearn.methods.adaptation.cycada import CyCADA
from shiftlearn.methods.adaptation.minent import MinEnt
from shiftlearn.methods.base import Method
from shiftlearn.methods.consistency.pi_model import PiModel
from shiftlearn.methods.consistency.temporal_ensembling import TemporalEnsembling
from shiftlearn.methods.cotraining.deep_co_training import DeepCoTraining
from shiftlearn.methods.linear_probe import LinearProbe
from shiftlearn.methods.loading import load
from shiftlearn.methods.mismatch.d3sl import D3SL
from shiftlearn.methods.mismatch.uasd import UASD
from shiftlearn.methods.pseudo_label.fixmatch import FixMatch
from shiftlearn.methods.supervised import Supervised

__all__ = [
    "D3SL",
    "UASD",
    "AdaBN",
    "AdvEnt",
    "CyCADA",
    "DeepCoTraining",
    "FixMatch",
    "LinearProbe",
    "Method",
    "MinEnt",
    "PiModel",
    "Supervised",
    "TemporalEnsembling",
    "load",
]
