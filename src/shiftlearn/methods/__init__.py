"""One LightningModule per method."""

from shiftlearn.methods.adaptation.adabn import AdaBN
from shiftlearn.methods.adaptation.adaptsegnet import AdaptSegNet
from shiftlearn.methods.adaptation.adr import ADR
from shiftlearn.methods.adaptation.advent import AdvEnt
from shiftlearn.methods.adaptation.bdl import BDL
from shiftlearn.methods.adaptation.cbst import CBST
from shiftlearn.methods.adaptation.clan import CLAN
from shiftlearn.methods.adaptation.confidence_self_training import ConfidenceSelfTraining
from shiftlearn.methods.adaptation.crst import CRST
from shiftlearn.methods.adaptation.curriculum import CurriculumDA
from shiftlearn.methods.adaptation.cycada import CyCADA
from shiftlearn.methods.adaptation.dacs import DACS
from shiftlearn.methods.adaptation.dada import DADA
from shiftlearn.methods.adaptation.dance import DANCE
from shiftlearn.methods.adaptation.dann import DANN
from shiftlearn.methods.adaptation.dcan import DCAN
from shiftlearn.methods.adaptation.dlow import DLOW
from shiftlearn.methods.adaptation.fda import FDA
from shiftlearn.methods.adaptation.max_square import MaxSquare
from shiftlearn.methods.adaptation.mcd import MCD
from shiftlearn.methods.adaptation.mic import MIC
from shiftlearn.methods.adaptation.minent import MinEnt
from shiftlearn.methods.adaptation.patch_alignment import PatchAlignment
from shiftlearn.methods.adaptation.pycda import PyCDA
from shiftlearn.methods.adaptation.reconstruction import ReconstructionAlignment
from shiftlearn.methods.auto.auto import Auto
from shiftlearn.methods.base import Method
from shiftlearn.methods.consistency.cct import CCT
from shiftlearn.methods.consistency.mean_teacher import MeanTeacher
from shiftlearn.methods.consistency.memory_assisted import MemoryAssisted
from shiftlearn.methods.consistency.metm import METM
from shiftlearn.methods.consistency.pi_model import PiModel
from shiftlearn.methods.consistency.prior_consensus import PriorConsensus
from shiftlearn.methods.consistency.sesemi import SESEMI
from shiftlearn.methods.consistency.sntg import SNTG
from shiftlearn.methods.consistency.tcsm import TCSM
from shiftlearn.methods.consistency.temporal_ensembling import TemporalEnsembling
from shiftlearn.methods.consistency.tssdl import TSSDL
from shiftlearn.methods.consistency.vat import VAT
from shiftlearn.methods.cotraining.cps import CPS
from shiftlearn.methods.cotraining.deep_co_training import DeepCoTraining
from shiftlearn.methods.generative.bad_gan import BadGAN
from shiftlearn.methods.generative.catgan import CatGAN
from shiftlearn.methods.generative.feature_matching import FeatureMatchingGAN
from shiftlearn.methods.generative.triple_gan import TripleGAN
from shiftlearn.methods.linear_probe import LinearProbe
from shiftlearn.methods.loading import load
from shiftlearn.methods.mismatch.adanet import ADANet
from shiftlearn.methods.mismatch.d3sl import D3SL
from shiftlearn.methods.mismatch.iomatch import IOMatch
from shiftlearn.methods.mismatch.mtcf import MTCF
from shiftlearn.methods.mismatch.openmatch import OpenMatch
from shiftlearn.methods.mismatch.realmix import RealMix
from shiftlearn.methods.mismatch.t2t import T2T
from shiftlearn.methods.mismatch.uasd import UASD
from shiftlearn.methods.mismatch.weighted_ssl import WeightedSSL
from shiftlearn.methods.parts.self_training import SelfTraining
from shiftlearn.methods.parts.translation import Translation
from shiftlearn.methods.pseudo_label.fixmatch import FixMatch
from shiftlearn.methods.pseudo_label.flexmatch import FlexMatch
from shiftlearn.methods.pseudo_label.freematch import FreeMatch
from shiftlearn.methods.pseudo_label.mixmatch import MixMatch
from shiftlearn.methods.pseudo_label.pseudo_label import PseudoLabel
from shiftlearn.methods.pseudo_label.remixmatch import ReMixMatch
from shiftlearn.methods.pseudo_label.softmatch import SoftMatch
from shiftlearn.methods.pseudo_label.unimatch import UniMatch
from shiftlearn.methods.supervised import Supervised
from shiftlearn.methods.uncertainty.duq import DUQ
from shiftlearn.ood.density import PoolFilter

__all__ = [
    "ADR",
    "BDL",
    "CBST",
    "CCT",
    "CLAN",
    "CPS",
    "CRST",
    "D3SL",
    "DACS",
    "DADA",
    "DANCE",
    "DANN",
    "DCAN",
    "DLOW",
    "DUQ",
    "FDA",
    "MCD",
    "METM",
    "MIC",
    "MTCF",
    "SESEMI",
    "SNTG",
    "T2T",
    "TCSM",
    "TSSDL",
    "UASD",
    "VAT",
    "ADANet",
    "AdaBN",
    "AdaptSegNet",
    "AdvEnt",
    "Auto",
    "BadGAN",
    "CatGAN",
    "ConfidenceSelfTraining",
    "CurriculumDA",
    "CyCADA",
    "DeepCoTraining",
    "FeatureMatchingGAN",
    "FixMatch",
    "FlexMatch",
    "FreeMatch",
    "IOMatch",
    "LinearProbe",
    "MaxSquare",
    "MeanTeacher",
    "MemoryAssisted",
    "Method",
    "MinEnt",
    "MixMatch",
    "OpenMatch",
    "PatchAlignment",
    "PiModel",
    "PoolFilter",
    "PriorConsensus",
    "PseudoLabel",
    "PyCDA",
    "ReMixMatch",
    "RealMix",
    "ReconstructionAlignment",
    "SelfTraining",
    "SoftMatch",
    "Supervised",
    "TemporalEnsembling",
    "Translation",
    "TripleGAN",
    "UniMatch",
    "WeightedSSL",
    "load",
]
