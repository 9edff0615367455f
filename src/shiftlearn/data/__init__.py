"""Sources, splits, the batch stream and the DataModules."""

from shiftlearn.data.base import Data
from shiftlearn.data.batch import Batch, Draw, Samples
from shiftlearn.data.classification import ClassificationData, Digits
from shiftlearn.data.scenes import Scenes
from shiftlearn.data.segmentation import SegmentationData
from shiftlearn.description import Description, Role, Task

__all__ = [
    "Batch",
    "ClassificationData",
    "Data",
    "Description",
    "Digits",
    "Draw",
    "Role",
    "Samples",
    "Scenes",
    "SegmentationData",
    "Task",
]
