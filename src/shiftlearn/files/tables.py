"""CSV files as spreadsheets save them."""

import csv
import io
from collections.abc import Iterable, Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

from shiftlearn.errors import InputError, require

DELIMITERS = ",;\t|"
TITLE_ROWS = 50
"""The header may stand this far down."""


def read_table(
    path: Path, columns: Mapping[str, Sequence[str]], required: Sequence[str]
) -> list[tuple[int, dict[str, str]]]:
    """Each row that is not blank, with its line number. Every cell stays text.

    Args:
        path: The file, in UTF-8.
        columns: Each column's name here, and the names that it may have in the file, best first.
        required: The columns that mark the header row.
    """
    try:
        text = path.read_text(encoding="utf-8-sig")
        best: tuple[int, str, int] | None = None
        for delimiter in DELIMITERS:  # The header is the row that names the most columns.
            for position, header in enumerate(islice(_rows(text, delimiter), TITLE_ROWS)):
                places = _places(path, header, columns)
                if set(required) <= set(places) and (not best or len(places) > best[0]):
                    best = len(places), delimiter, position
        if best:
            reader = _rows(text, best[1])
            header = [cell.strip() for cell in next(islice(reader, best[2], None))]
            places = _places(path, header, columns)
            rows = ((reader.line_num, [cell.strip() for cell in row]) for row in reader)
            return [
                (line, _cells(path, line, row, header, places))
                for line, row in rows
                if any(row) and row != header
            ]
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as 'CSV UTF-8'.") from None
    except (OSError, csv.Error) as error:
        raise InputError(f"Cannot read {path}: {error}") from None
    raise InputError(f"{path} has no header row with the columns {', '.join(required)}.")


def _rows(text: str, delimiter: str) -> Any:
    return csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)


def _places(path: Path, header: list[str], columns: Mapping[str, Sequence[str]]) -> dict[str, int]:
    names = ["".join(filter(str.isalnum, cell.casefold())) for cell in header]
    places = {}
    for column, spellings in columns.items():
        if name := next((name for name in spellings if name in names), None):
            require(names.count(name) == 1, f"{path} has two columns named '{name}'.")
            places[column] = names.index(name)
    return places


def _cells(
    path: Path, line: int, row: list[str], header: list[str], places: dict[str, int]
) -> dict[str, str]:
    require(
        not any(row[len(header) :]),
        f"{path}, line {line}: more cells than the header. Quote a cell that holds a separator.",
    )
    cells = {column: row[place] if place < len(row) else "" for column, place in places.items()}
    return {k: c[1:] if c[:1] == "'" and _is_formula(c[1:]) else c for k, c in cells.items()}


def _is_formula(cell: str) -> bool:
    return cell.lstrip(" ").startswith(tuple("=+-@\t\r")) and not (
        cell[0] == "-" and cell[1:].isdecimal()
    )


def write_table(path: Path, header: Sequence[str], rows: Iterable[Iterable[object]]) -> None:
    """Text that a spreadsheet would run gets a leading apostrophe, which `read_table` removes."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.partial")
    with partial.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(header)
        for row in rows:
            writer.writerow(f"'{c}" if isinstance(c, str) and _is_formula(c) else c for c in row)
    partial.replace(path)
