"""Segment images with a classic algorithm, which needs no labels and no training."""

import argparse
import inspect
import sys
import warnings
from pathlib import Path

from shiftlearn import classic
from shiftlearn.classic.algorithm import Algorithm, built_in, named
from shiftlearn.cli import common
from shiftlearn.errors import InputError


def _listing() -> str:
    ideas = {name: (inspect.getdoc(own) or "").splitlines()[0] for name, own in built_in().items()}
    lines = "\n".join(f"  {name:<17}{idea}" for name, idea in sorted(ideas.items()))
    return f"algorithms:\n{lines}\n\nsettings: shiftlearn segment --algorithm SLIC --algorithm.help"


def _configured(kind: type[Algorithm], flags: list[str]) -> Algorithm:
    if not flags:
        return kind()
    from jsonargparse import ArgumentError, ArgumentParser, set_parsing_settings

    set_parsing_settings(docstring_parse_attribute_docstrings=True)
    parser = ArgumentParser("shiftlearn segment", exit_on_error=False)
    parser.add_class_arguments(kind, "algorithm")
    try:
        parsed = parser.parse_args([flag.replace("--algorithm.help", "--help") for flag in flags])
    except ArgumentError as error:
        raise InputError(f"{kind.__name__}: {error}") from None
    return kind(**parsed.algorithm.as_dict())


def main(arguments: list[str]) -> None:
    parser = common.parser("segment", __doc__)
    parser.epilog, parser.formatter_class = _listing(), argparse.RawDescriptionHelpFormatter
    parser.allow_abbrev, needed = False, "--algorithm.help" not in arguments
    parser.add_argument("--algorithm", required=True, help="its settings are --algorithm.NAME")
    parser.add_argument("--input", required=needed, nargs="+", help="folders, images or manifests")
    parser.add_argument("--output", required=needed, type=Path, help="a folder")
    parser.add_argument("--seeds", help="a scribble image, or a folder with one per image")
    parser.add_argument("--box", nargs="+", help="LEFT TOP RIGHT BOTTOM, in pixels or in shares")
    parser.add_argument("--truth", help="a true mask, or a folder with one per image")
    args, flags = parser.parse_known_args(arguments[1:])
    algorithm = _configured(named(args.algorithm), flags)
    try:
        box = args.box and list(
            map(float, " ".join(args.box).strip("[]()").replace(",", " ").split())
        )
    except ValueError:
        raise InputError(f"--box takes four numbers, not {' '.join(args.box)}.") from None

    warnings.filterwarnings("ignore", "Skipped ")  # They are listed below.
    done = classic.segment(
        algorithm, args.input, args.output, args.seeds, box, args.truth, args.overwrite
    )
    for file, cause in done.skipped.items():
        print(f"Skipped {file}: {cause}", file=sys.stderr)
    for name, value in done.metrics.items():
        print(f"{name}: {value:.3f}")
    print(f"{done.count} segmented, {len(done.skipped)} skipped. Output: {args.output}")
