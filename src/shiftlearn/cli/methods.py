"""List every method with its family, tasks and paper."""

import argparse

from shiftlearn.cli import common


def main(arguments: list[str]) -> None:
    parser = argparse.ArgumentParser("shiftlearn methods", description=__doc__)
    parser.add_argument("--markdown", action="store_true", help="the docs' table, with each idea")
    args = parser.parse_args(arguments[1:])
    common.import_torch()

    from shiftlearn.methods.catalogue import Entry, entries

    headers = [field.capitalize() for field in Entry._fields]
    if args.markdown:
        rows = [
            headers,
            ["---"] * len(headers),
            *([f"`{name}`", *rest] for name, *rest in entries()),
        ]
        print(*(f"| {' | '.join(row)} |" for row in rows), sep="\n")
    else:
        for name, family, tasks, paper, _ in [headers, *entries()]:
            print(f"{name:<25}{family:<15}{tasks:<16}{paper}".rstrip())
        print("\nA method's formula and settings: shiftlearn fit --model.help NAME")
