"""Semi-supervised learning and domain adaptation for a pool that does not quite match."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from shiftlearn.classic import segment as segment
    from shiftlearn.data import *  # noqa: F403
    from shiftlearn.methods import *  # noqa: F403
    from shiftlearn.ood.audit import audit as audit
    from shiftlearn.studies import *  # noqa: F403
    from shiftlearn.training import *  # noqa: F403
    from shiftlearn.views import *  # noqa: F403


def __getattr__(name: str) -> Any:
    """Export the layers' public names. Importing torch on first use keeps `--help` quick."""
    if name == "audit":
        return import_module("shiftlearn.ood.audit").audit
    if name == "segment":
        return import_module("shiftlearn.classic").segment
    if name[0].isupper() or name in ("compare", "load"):
        for layer in ("data", "views", "training", "methods", "studies"):
            module = import_module(f"shiftlearn.{layer}")
            if name in module.__all__:
                return getattr(module, name)
    raise AttributeError(f"module 'shiftlearn' has no attribute '{name}'")
