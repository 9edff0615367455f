"""Many runs on the same splits, and the statistics that compare them."""

from shiftlearn.studies.compare import compare
from shiftlearn.studies.study import Study

__all__ = ["Study", "compare"]
