"""Tables as people save them: any usual separator, a title above the header, and columns under several names."""

import csv
import io
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from earmark.files import load_text

SEPARATORS = ",;\t|"
HEADER_WITHIN = 20  # lines
FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


@dataclass(frozen=True)
class Row:
    place: str  # the file and line, for messages
    cells: dict[str, str]
    separator: str

    def number(self, column: str) -> str:
        """The cell with a decimal point, if it has a decimal comma."""
        cell = self.cells.get(column, "")
        return cell if self.separator == "," else cell.replace(",", ".")


def read_table(path: Path, aliases: Mapping[str, Sequence[str]], needed: Collection[str]) -> list[Row] | None:
    """The rows below a header that names the `needed` columns, or None if there is no such header."""
    lines = load_text(path).splitlines(keepends=True)
    for number, line in enumerate(lines[:HEADER_WITHIN], 1):
        for separator in SEPARATORS:
            columns = _columns(split_line(line, separator), aliases)
            if columns.keys() >= set(needed):
                return list(_rows(path, lines, number, separator, columns))
    return None


def split_line(line: str, separator: str) -> list[str]:
    return [cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])]


def to_csv(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """A spreadsheet would run text that starts like a formula, so such text gets an apostrophe."""
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(header)
    writer.writerows(
        [f"'{c}" if isinstance(c, str) and c.startswith(FORMULA_STARTS) else c for c in row] for row in rows
    )
    return text.getvalue()


def without_apostrophe(cell: str) -> str:
    """Undo what `to_csv` does."""
    return cell[1:] if cell.startswith("'") and cell[1:].startswith(FORMULA_STARTS) else cell


def _rows(path: Path, lines: list[str], header: int, separator: str, columns: dict[str, int]) -> Iterator[Row]:
    reader = csv.reader(lines[header - 1 :], delimiter=separator, skipinitialspace=True)
    titles = None
    for row in reader:
        cells = {name: "".join(row[at : at + 1]).strip() for name, at in columns.items()}
        titles = titles or cells
        if any(cells.values()) and cells != titles:  # joined files repeat the header
            yield Row(f"{path}, line {header - 1 + reader.line_num}", cells, separator)


def _columns(row: list[str], aliases: Mapping[str, Sequence[str]]) -> dict[str, int]:
    titles = [re.sub(r"[\W_]", "", title).lower() for title in row]
    return {name: titles.index(title) for name, own in aliases.items() for title in own[::-1] if title in titles}
