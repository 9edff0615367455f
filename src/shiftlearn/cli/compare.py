"""Compare methods with Supervised on the same splits. Also takes the --model.*, --data.* and
--trainer.* flags of `fit`."""

import argparse
from dataclasses import replace
from pathlib import Path

from shiftlearn.cli import common
from shiftlearn.errors import ShiftlearnError, require


def main(arguments: list[str]) -> None:
    parser = argparse.ArgumentParser("shiftlearn compare", description=__doc__, allow_abbrev=False)
    parser.add_argument("-c", "--config", help="a study's YAML file; flags override it")
    parser.add_argument("--methods", nargs="+", help="names or class paths")
    parser.add_argument("--baseline", help="the method to compare them with (Supervised)")
    parser.add_argument("--data", help="a data config file, or a DataModule's name")
    parser.add_argument("--seeds", type=int, help="how many splits (5)")
    parser.add_argument("--folds", type=int, help="for data without a test role (5)")
    parser.add_argument("--output", help="the study's folder (study)")
    parser.add_argument("--workers", type=int, help="runs at a time (one per GPU, or per core)")
    parser.add_argument("--wandb", metavar="PROJECT", help="log to Weights & Biases")
    args, rest = parser.parse_known_args(arguments[1:])
    common.import_torch()

    from shiftlearn.studies import Study, compare

    if args.methods:  # Also as one comma-separated or bracketed list.
        args.methods = " ".join(args.methods).strip("[]").replace(",", " ").split()
    study = Study.read(args.config) if args.config else Study()
    given = {
        key: value for key, value in vars(args).items() if value is not None and key != "config"
    }
    flags = _settings(rest)
    vary = {axis: values for axis, values in study.vary.items() if axis not in flags}
    study = replace(study, **given, settings=study.settings | flags, vary=vary)
    rows = compare(study)

    output = Path(study.output).expanduser().absolute()
    print((output / "results.md").read_text(encoding="utf-8"))
    print(f"Report: {output / 'report.html'}")
    if len({row.method for row in rows}) < len(study.entries()):
        raise ShiftlearnError("A method failed on every split. The report has the causes.")


def _settings(words: list[str]) -> dict[str, str]:
    settings, rest = {}, iter(words)
    for word in rest:
        key, equals, value = word.partition("=")
        found = value if equals else next(rest, None)
        require(
            key.startswith("--") and found is not None, f"Cannot read {word}. Give --NAME VALUE."
        )
        settings[key[2:]] = found or ""
    return settings
