"""Segmentation that needs no training: of one image, or of a group with an object in common."""

from shiftlearn.classic.algorithm import Algorithm
from shiftlearn.classic.clustering import LSC, SLIC, FuzzyCMeans, KMeans, MeanShift, Spectral
from shiftlearn.classic.cosegmentation import (
    CoActiveContour,
    CoClustering,
    CoMRF,
    CoObject,
    CoRandomWalk,
    CoSand,
    CoShortestPath,
)
from shiftlearn.classic.edges import Canny, Kirsch, Laplacian, Roberts, Sobel
from shiftlearn.classic.graphs import (
    MRF,
    Felzenszwalb,
    GrabCut,
    GraphCut,
    NormalisedCut,
    RandomWalker,
)
from shiftlearn.classic.regions import (
    ChanVese,
    Otsu,
    RegionGrowing,
    RegionMerging,
    Snake,
    Watershed,
)
from shiftlearn.classic.running import Segmented, segment

__all__ = [
    "LSC",
    "MRF",
    "SLIC",
    "Algorithm",
    "Canny",
    "ChanVese",
    "CoActiveContour",
    "CoClustering",
    "CoMRF",
    "CoObject",
    "CoRandomWalk",
    "CoSand",
    "CoShortestPath",
    "Felzenszwalb",
    "FuzzyCMeans",
    "GrabCut",
    "GraphCut",
    "KMeans",
    "Kirsch",
    "Laplacian",
    "MeanShift",
    "NormalisedCut",
    "Otsu",
    "RandomWalker",
    "RegionGrowing",
    "RegionMerging",
    "Roberts",
    "Segmented",
    "Snake",
    "Sobel",
    "Spectral",
    "Watershed",
    "segment",
]
