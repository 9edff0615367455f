"""The built-in methods, as their files and docstrings describe them."""

import inspect
import re
from typing import NamedTuple

from shiftlearn.methods.base import Method
from shiftlearn.methods.loading import built_ins

FAMILIES = {
    "auto": "Default",
    "methods": "General",
    "consistency": "Consistency",
    "pseudo_label": "Pseudo-labels",
    "generative": "Generative",
    "mismatch": "Mismatch",
    "uncertainty": "Uncertainty",
    "cotraining": "Co-training",
    "adaptation": "Adaptation",
}
"""By the folder that holds a method's file."""
_REFERENCE = re.compile(r'^(?P<authors>[A-Z][^"]*), "(?P<title>[^"]+)",.*?(?P<year>\d{4})')


class Entry(NamedTuple):
    name: str
    family: str
    tasks: str
    paper: str
    idea: str


def _paper(paragraphs: list[str]) -> str:
    """The first author and the year of the paragraph that cites a paper."""
    for found in filter(None, map(_REFERENCE.match, paragraphs)):
        first, *others = re.split(", | and ", found["authors"])
        rest = " et al." if len(others) > 1 else "".join(f" and {name}" for name in others)
        return f"{first}{rest} {found['year']}"
    return ""


def entries() -> list[Entry]:
    """By family, and then by name."""
    found = []
    for name, method in built_ins(Method).items():
        paragraphs = [
            " ".join(part.split()) for part in (inspect.getdoc(method) or "").split("\n\n")
        ]
        family = FAMILIES[method.__module__.split(".")[-2]]
        tasks = "both" if len(method.tasks) > 1 else method.tasks[0]
        found.append(
            Entry(name, family, tasks, _paper(paragraphs), paragraphs[0].removesuffix("."))
        )
    return sorted(found, key=lambda e: (list(FAMILIES.values()).index(e.family), e.name.lower()))
