"""Lists of records as aligned text, CSV or JSON."""

import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from earmark.cli.arguments import TableFormat
from earmark.cli.terminal import say, show
from earmark.formats.tables import to_csv


def show_table(columns: Sequence[str], records: Sequence[Mapping[str, Any]], style: TableFormat) -> None:
    """Outside JSON, the call log's columns stand beside ours. Text leaves out those that are empty throughout."""
    if style is TableFormat.JSON:
        print(json.dumps([{name: record[name] for name in columns} for record in records]))
        return
    own, logged = [c for c in columns if c != "log"], list(dict.fromkeys(c for r in records for c in r.get("log", ())))
    header = [*own, *(f"log_{name}" if name.lower() in own else name for name in logged)]
    rows = [[*(_cell(r[name]) for name in own), *(r["log"].get(name, "") for name in logged)] for r in records]
    if style is TableFormat.CSV:
        show(to_csv(header, rows).split("\n")[:-1])
    elif rows:
        show(
            aligned(list(zip(*(column for column in zip(header, *rows, strict=True) if any(column[1:])), strict=True)))
        )
    else:
        say("There are none.")


def aligned(rows: Sequence[Sequence[object]]) -> Iterator[str]:
    texts = [[str(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*texts, strict=True)]
    return ("  ".join(map(str.ljust, row, widths, strict=True)).rstrip() for row in texts)


def _cell(value: object) -> object:
    if isinstance(value, tuple | list):
        cells = [str(_cell(item)) for item in value]
        return ", ".join(cells) * any(cells)
    return (
        ""
        if value is None
        else int(value)
        if isinstance(value, bool)
        else round(value, 2)
        if isinstance(value, float)
        else value
    )
