"""What the commands share."""

import argparse
import gc
import sys
import warnings
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from shiftlearn.methods import Method

ENSEMBLE = "further checkpoints, whose probabilities are averaged with the first's"


def prepare() -> None:
    sys.path.append(str(Path.cwd()))  # The user's own classes, as `python -m` would find them.
    warnings.filterwarnings("ignore", ".*(LeafSpec|jit.script)")  # The libraries' own deprecations.


@cache
def import_torch() -> None:
    """Out of the garbage collector's sight, which saves a quarter of a short command's time."""
    gc.disable()
    import_module("shiftlearn.methods")
    gc.freeze()
    gc.enable()


def parser(command: str, summary: str | None) -> argparse.ArgumentParser:
    made = argparse.ArgumentParser(f"shiftlearn {command}", description=summary)
    made.add_argument("--overwrite", action="store_true", help="replace an existing output")
    return made


def add_checkpoint(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--ckpt_path", required=True, help="a checkpoint, or its run's folder")
    parser.add_argument("--model", help="the method's class path, if it is your own")
    parser.add_argument("--model.network", dest="network", help="likewise for the network")


def load_checkpoint(args: argparse.Namespace) -> "Method":
    from shiftlearn.methods import Method, load
    from shiftlearn.methods.loading import find

    cls = find(Method, args.model) if args.model else None
    peers = vars(args).get("ensemble", ())
    return load(args.ckpt_path, cls, peers, **({"network": args.network} if args.network else {}))


def best_device() -> str:
    import torch

    return "cuda" if torch.cuda.is_available() else "cpu"
