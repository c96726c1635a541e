"""Tables as people save them: any usual separator, a title above the header, and columns under several names."""

import csv
import io
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path

from earmark.core.errors import InputError
from earmark.core.files import load_text

SEPARATORS = ",;\t|"
HEADER_WITHIN = 20  # lines
FORMULA_START = re.compile(r"[' ]*[=+\-@\t]")


@dataclass(frozen=True)
class Row:
    place: str  # the file and line, for messages
    cells: dict[str, str]
    separator: str
    titles: dict[str, str] = field(default_factory=dict)  # of the columns in `cells`, as the file has them
    by_title: dict[str, str] = field(default_factory=dict)  # every cell

    def number(self, column: str) -> str:
        """The cell with a decimal point, if it has a decimal comma."""
        cell = self.cells.get(column, "")
        return cell if self.separator == "," else cell.replace(",", ".")


def read_table(path: Path, aliases: Mapping[str, Sequence[str]], needed: Collection[str]) -> list[Row] | None:
    """The rows below a header that names the `needed` columns, or None if there is no such header."""
    lines = io.StringIO(load_text(path)).readlines()
    for number, line in enumerate(lines[:HEADER_WITHIN], 1):
        for separator in SEPARATORS:
            columns = _columns(split_line(line, separator), aliases)
            if columns.keys() >= set(needed):
                return list(_rows(path, lines, number, separator, columns))
    return None


def split_line(line: str, separator: str) -> list[str]:
    try:
        return [cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])]
    except csv.Error:
        return []


def to_csv(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    return to_lines(chain([header], rows))


def to_lines(rows: Iterable[Sequence[object]]) -> str:
    """CSV with a line for each row. Text that a spreadsheet would run as a formula gets an apostrophe."""
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(
        [_as_text(c) if isinstance(c, str) else c for c in row] for row in rows
    )
    return text.getvalue()


def first_cell(line: str) -> str:
    return without_apostrophe(next(csv.reader([line]))[0])


def without_apostrophe(cell: str) -> str:
    """Undo what `to_csv` does."""
    return cell[1:] if cell.startswith("'") and FORMULA_START.match(cell) else cell


def _as_text(cell: str) -> str:
    cell = cell if cell.isprintable() else re.sub(r"[\x00-\x1f\x7f]+", " ", cell)
    return f"'{cell}" if FORMULA_START.match(cell) else cell


def _rows(path: Path, lines: list[str], header: int, separator: str, columns: dict[str, int]) -> Iterator[Row]:
    reader = csv.reader(lines[header - 1 :], delimiter=separator, skipinitialspace=True)
    try:
        titles = _unique([title.strip() for title in next(reader)])
        known = {name: titles[at] for name, at in columns.items()}
        for row in reader:
            by_title = {title: "".join(row[at : at + 1]).strip() for at, title in enumerate(titles) if title}
            cells = {name: by_title[title] for name, title in known.items()}
            if any(cells.values()) and cells != known:  # joined files repeat the header
                yield Row(f"{path}, line {header - 1 + reader.line_num}", cells, separator, known, by_title)
    except csv.Error as error:
        raise InputError(f"{path}, line {header - 1 + reader.line_num}: {error}; is a quote left open?") from None


def _unique(titles: list[str]) -> list[str]:
    return [f"{t} {titles[:at].count(t) + 1}" if t and t in titles[:at] else t for at, t in enumerate(titles)]


def _columns(row: list[str], aliases: Mapping[str, Sequence[str]]) -> dict[str, int]:
    titles = [re.sub(r"[\W_]", "", title).lower() for title in row]
    return {name: titles.index(title) for name, own in aliases.items() for title in own[::-1] if title in titles}
