"""Networks by name, behind one wrapper that takes images in [0, 1]."""

from shiftlearn.description import BACKBONE
from shiftlearn.networks.catalogue import Architecture, is_built_in
from shiftlearn.networks.network import Network, Segmenter
from shiftlearn.networks.normalisation import Normalisation

__all__ = ["BACKBONE", "Architecture", "Network", "Normalisation", "Segmenter", "is_built_in"]
