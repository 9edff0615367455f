"""Augmentation on the device, with parameters drawn per image.

Parameters are drawn on the host, so that no view waits for the device.
"""

from shiftlearn.views.views import Views, to_float

__all__ = ["Views", "to_float"]
