"""Tables as people save them: any usual separator, a title above the header, and columns under several names."""

import csv
import io
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from functools import cached_property
from itertools import chain, islice, repeat
from pathlib import Path
from typing import Any, Self

from earmark.core.errors import InputError
from earmark.core.files import load_bytes, load_text

SEPARATORS = ",;\t|"
WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
HEADER_WITHIN = 200  # lines
FORMULA_START = re.compile(r"[' ]*[=+\-@\t]")
NEEDS_ESCAPING = re.compile(rf'[\x00-\t\v-\x1f\x7f,"]|\n{FORMULA_START.pattern}')  # in cells that each start a line
TOTAL = re.compile(r"(?i)((grand |sub-?)?total(s|e)?|sum(me)?|gesamt)(:|\s|$)")
TITLE = re.compile(r"(?!.*(\d\d|\.\w{2,4}$)).*[^\W\d]")  # it has a letter, and is no date, id or file name
END = "\ue000"  # a private character, put after the text to show whether a quote is open there

type Aliases = Mapping[str, Sequence[str]]
type Line = tuple[int, list[str]]  # its number and its cells


class MissingColumnError(InputError):
    """No row of a table names the columns that are needed."""

    @classmethod
    def of(cls, path: Path, needed: Collection[str], found: Collection[str]) -> Self:
        wanted = " and ".join(f"'{name}'" for name in needed)
        has = f"its columns are {', '.join(map(repr, filter(None, found)))[:600]}" if any(found) else "it is empty"
        return cls(f"{path} needs a header row with the column{'s' * (len(needed) > 1)} {wanted}: {has}")


@dataclass(frozen=True)
class Row:
    place: str  # the file and line, for messages
    cells: dict[str, str]  # of the columns that were asked for, by their names
    separator: str
    by_title: dict[str, str] = field(default_factory=dict)  # every cell

    def number(self, column: str) -> str:
        """The cell with a decimal point, if it has a decimal comma."""
        cell = self.cells.get(column, "")
        return cell if self.separator == "," else cell.replace(",", ".")


def read_table(path: Path, aliases: Aliases, needed: Collection[str], text: str = "") -> list[Row]:
    """The rows below a header that names the `needed` columns. A workbook gives those of every sheet that has one."""
    is_workbook = path.suffix.lower() in WORKBOOKS
    readings = list(_sheets(path)) if is_workbook else _separated(path, text or load_text(path))
    headers = [(own, line) for own in readings for line in own.top if titles_of(line[1], aliases).keys() >= set(needed)]
    if not headers:
        _, found = max((line for own in readings for line in own.top), key=_rank, default=(0, []))
        raise MissingColumnError.of(path, needed, found)
    headers.sort(key=lambda header: _rank(header[1]))
    best = dict(headers) if is_workbook else dict(headers[-1:])
    return [row for own in readings if own in best for row in _rows(own, best[own], aliases)]


def titles_of(header: Iterable[str], aliases: Aliases) -> dict[str, list[str]]:
    """For each name, the titles in the header that stand for it, the likeliest first."""
    by_key = {title_key(title): title for title in reversed(list(header))}
    found = {name: [by_key[alias] for alias in own if alias in by_key] for name, own in aliases.items()}
    return {name: titles for name, titles in found.items() if titles}


def title_key(title: str) -> str:
    return re.sub(r"[\W_]", "", title).lower()


def to_csv(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    return to_lines(chain([header], rows))


def to_lines(rows: Iterable[Sequence[object]]) -> str:
    """CSV with a line for each row. Text that a spreadsheet would run as a formula gets an apostrophe."""
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(
        [_as_text(c) if isinstance(c, str) else c for c in row] for row in rows
    )
    return text.getvalue()


def columns_to_csv(columns: Mapping[str, Sequence[object]]) -> str:
    """As `to_csv`, and several times as quick for many rows. There must be two columns or more."""
    return "\n".join([*map(",".join, zip(*(_csv_cells(*own) for own in columns.items()), strict=True)), ""])


def _csv_cells(title: str, cells: Sequence[Any]) -> list[str]:
    header = to_lines([[title]])[:-1]
    if set(map(type, cells)) == {str}:
        text = "\n".join(["", *cells])
        if text.count("\n") == len(cells) and not NEEDS_ESCAPING.search(text):
            return [header, *cells]
    distinct = list(dict.fromkeys(cells))
    written = dict(zip(distinct, to_lines((cell, "") for cell in distinct).split(",\n"), strict=False))
    return [header, *map(written.__getitem__, cells)]


def first_cell(line: str) -> str:
    return without_apostrophe(next(csv.reader([line]))[0] if line.startswith('"') else line.partition(",")[0])


def without_apostrophe(cell: str) -> str:
    """Undo what `to_csv` does."""
    return cell[1:] if cell.startswith("'") and FORMULA_START.match(cell) else cell


def _as_text(cell: str) -> str:
    cell = cell if cell.isprintable() else re.sub(r"[\x00-\x1f\x7f]+", " ", cell)
    return f"'{cell}" if FORMULA_START.match(cell) else cell


@dataclass(frozen=True, eq=False)
class _Reading:
    """A sheet, or a text file as it reads with one separator."""

    place: str  # to be followed by a line's number
    separator: str = ","
    text: Sequence[str] = ()
    sheet: Sequence[list[str]] = ()

    @cached_property
    def top(self) -> list[Line]:
        """The lines that may be the header. Each is split alone, since a title may leave a quote open."""
        rows = self.sheet[:HEADER_WITHIN] or [self._split(line) for line in self.text[:HEADER_WITHIN]]
        return list(enumerate(rows, 1))

    def lines(self, header: Line) -> Iterator[Line]:
        number, width = header[0], len(header[1])
        if self.sheet:
            yield from islice(enumerate(self.sheet, 1), number, None)
            return
        reader = self._reader([*self.text[number:], "\n", END])
        try:
            for cells in reader:
                start, number = number + 1, header[0] + reader.line_num
                if cells != [END]:
                    if number > start and any(self._has_swallowed_rows(cell, width) for cell in cells):
                        raise InputError(f"{self.place} {start}: a quote is left open")
                    yield start, _tidy(cells)
        except csv.Error as error:
            raise InputError(f"{self.place} {number + 1}: {error}; is a quote left open?") from None

    def _has_swallowed_rows(self, cell: str, width: int) -> bool:
        """Whether a cell of several lines runs to the end, or holds a row. In prose, a space follows a comma."""
        rows = (re.findall(rf"{re.escape(self.separator)}(?! )", line) for line in cell.split("\n")[1:])
        return cell.endswith(END) or any(len(row) >= max(width - 1, 1) for row in rows)

    def _split(self, line: str) -> list[str]:
        return _tidy(next(self._reader([line[: csv.field_size_limit()]]), []))

    def _reader(self, lines: Iterable[str]) -> Any:
        return csv.reader(lines, delimiter=self.separator, skipinitialspace=True)


def _separated(path: Path, text: str) -> list[_Reading]:
    lines = io.StringIO(text, newline=None).readlines()
    return [_Reading(f"{path}, line", separator, lines) for separator in reversed(SEPARATORS)]


def _sheets(path: Path) -> Iterator[_Reading]:
    from python_calamine import CalamineError, load_workbook

    try:
        book = load_workbook(io.BytesIO(load_bytes(path)))
        for name in book.sheet_names:
            rows = book.get_sheet_by_name(name, load_merged_cells=False).to_python(skip_empty_area=False)
            yield _Reading(f"{path}, sheet {name}, row", sheet=[_tidy(map(_shown, row)) for row in rows])
    except CalamineError as error:
        raise InputError(f"{path} is not a workbook that can be read ({error}): save it again, or as CSV") from None


def _shown(value: object) -> str:
    if isinstance(value, timedelta):
        minutes, seconds = divmod(round(value.total_seconds()), 60)
        return f"{minutes // 60}:{minutes % 60:02d}:{seconds:02d}"
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def _tidy(cells: Iterable[str]) -> list[str]:
    """A spreadsheet is given ="007" to keep the zeros."""
    return [cell[2:-1] if cell[:2] == '="' and cell[-1] == '"' else cell for cell in map(str.strip, cells)]


def _rank(line: Line) -> tuple[int, int]:
    """A title above the header may hold a column's name too, but the header has more."""
    return sum(bool(TITLE.match(cell)) for cell in line[1]), -line[0]


def _rows(reading: _Reading, header: Line, aliases: Aliases) -> Iterator[Row]:
    # Files that were joined repeat the header.
    lines = [(number, cells) for number, cells in reading.lines(header) if any(cells) and cells != header[1]]
    width = max(at for at, title in enumerate(header[1], 1) if title)
    lines = [line for line in lines if not (len(line[1]) == 1 < width and line[1][0].startswith("#"))]
    while lines and (TOTAL.match(next(filter(None, lines[-1][1]))) or len(lines[-1][1]) == 1 < width):
        lines.pop()  # totals and a footer
    usual = max([len(header[1]), *(length for length, _ in Counter(len(cells) for _, cells in lines).most_common(1))])
    titles = [
        title or f"column {at + 1}" * any(own[at : at + 1] > [""] for _, own in lines)
        for at, title in enumerate(header[1])
    ]
    titles = [f"{t} {titles[:at].count(t) + 1}" if t and t in titles[:at] else t for at, t in enumerate(titles)]
    known = {name: own[0] for name, own in titles_of(titles, aliases).items()}
    for number, cells in lines:
        if not width <= len(cells) <= usual or any(cells[len(titles) :]):
            hint = f": put quotes around a cell that holds '{reading.separator}'" * (len(cells) > width)
            raise InputError(f"{reading.place} {number}: it has {len(cells)} cells, and the header has {width}{hint}")
        by_title = {title: cell for title, cell in zip(titles, chain(cells, repeat("")), strict=False) if title}
        if any((named := {name: by_title[title] for name, title in known.items()}).values()):
            yield Row(f"{reading.place} {number}", named, reading.separator, by_title)
