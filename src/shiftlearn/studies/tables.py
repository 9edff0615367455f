"""A study's tables, in Markdown and LaTeX."""

import re
from typing import NamedTuple

from shiftlearn.studies.statistics import Estimate
from shiftlearn.studies.summary import Row

_LATEX = {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
_LATEX |= {"<": "$<$", ">": "$>$", "|": "$|$", "±": r"$\pm$", "[": "{[}"}
_LATEX |= {character: "\\" + character for character in "&%$#_{}"}


class Table(NamedTuple):
    header: list[str]
    rows: list[list[str]]

    def markdown(self) -> str:
        def line(cells: list[str]) -> str:
            escaped = (re.sub(r"([\\|<>`*\[\]&])", r"\\\1", " ".join(c.split())) for c in cells)
            return f"| {' | '.join(escaped)} |\n"

        return line(self.header) + "|---" * len(self.header) + "|\n" + "".join(map(line, self.rows))

    def latex(self) -> str:
        def line(cells: list[str]) -> str:
            return " & ".join(cell.translate(str.maketrans(_LATEX)) for cell in cells) + " \\\\\n"

        return (
            f"\\begin{{tabular}}{{{'l' * len(self.header)}}}\n\\hline\n{line(self.header)}\\hline\n"
            f"{''.join(map(line, self.rows))}\\hline\n\\end{{tabular}}\n"
        )


def _number(value: float, style: str) -> str:
    return format(value, style) if value == value else ""


def points(estimate: Estimate, sign: str = "") -> str:
    margin = _number(100 * estimate.margin, ".1f")
    return f"{100 * estimate.mean:{sign}.1f}" + (margin and f" ± {margin}")


def _table(rows: list[Row], header: list[str], cells: list[list[str]]) -> Table:
    varied = any(row.cell for row in rows)
    labelled = [
        [*[row.setting] * varied, row.name, *own] for row, own in zip(rows, cells, strict=True)
    ]
    return Table([*["Setting"] * varied, "Method", *header], labelled)


def main_table(rows: list[Row], metric: str) -> Table:
    def gain(row: Row) -> list[str]:
        if not row.gain:
            return ["", "", ""]
        return [points(row.gain, "+"), f"{row.p_holm:.2g}", _number(row.gain.effect, ".1f")]

    return _table(
        rows,
        [f"{metric}, %", "Gain", "Holm p", "Effect d", "Verdict", "Splits", "Seconds a run"],
        [
            [points(r.score), *gain(r), r.verdict, str(r.score.splits), f"{r.seconds:.0f}"]
            for r in rows
        ],
    )


def class_table(rows: list[Row]) -> Table:
    classes = list(dict.fromkeys(name for row in rows for name in row.per_class))
    values = [[100 * row.per_class.get(name, float("nan")) for name in classes] for row in rows]
    return _table(rows, classes, [[_number(value, ".1f") for value in own] for own in values])
