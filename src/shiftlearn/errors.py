"""Failures that the command line shows as one message, without a traceback."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from difflib import get_close_matches


class ShiftlearnError(Exception):
    """A failure whose message says everything that the user needs."""


class InputError(ShiftlearnError, ValueError):
    """A file, name or setting cannot be used."""


class Diverged(ShiftlearnError, ArithmeticError):
    """The loss or the weights stopped being finite."""


def unknown(kind: str, name: str, known: Iterable[str], hint: str = "") -> InputError:
    """The error for a mistyped name, with the nearest known names."""
    by_lower = {option.lower(): option for option in known}
    if near := get_close_matches(name.lower(), by_lower, n=3):
        advice = f"Did you mean {' or '.join(by_lower[match] for match in near)}?"
    else:
        advice = hint or f"Choose from {listing(list(by_lower.values()), most=30)}."
    return InputError(f"Unknown {kind} '{name}'. {advice}")


def listing(items: Sequence[object], most: int = 10) -> str:
    more = f" and {len(items) - most} more" if len(items) > most else ""
    return ", ".join(map(str, items[:most])) + more


def require(condition: object, message: str) -> None:
    if not condition:
        raise InputError(message)


def require_known(kind: str, name: str, known: Iterable[str]) -> None:
    if name not in (known := list(known)):
        raise unknown(kind, name, known)


@contextmanager
def downloading(weights: str, otherwise: str) -> Iterator[None]:
    """`otherwise` says how to do without them."""
    try:
        yield
    except OSError as error:
        raise InputError(
            f"Could not download the weights of {weights}: {str(error).strip()[:200]}\n"
            f"Connect to huggingface.co once, or {otherwise}"
        ) from None
