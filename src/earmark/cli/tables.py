"""Lists of records as aligned text, CSV or JSON."""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import chain
from typing import Any

from earmark.cli.arguments import TableFormat
from earmark.cli.terminal import say, show
from earmark.formats.tables import columns_to_csv


def show_table(columns: Sequence[str], records: Sequence[Mapping[str, Any]], style: TableFormat) -> None:
    """Outside JSON, the call log's columns stand beside ours."""
    table = {name: [record[name] for record in records] for name in columns}
    if style is not TableFormat.JSON:
        logs = table.pop("log", [])
        table |= {
            f"log_{name}" if name.lower() in table else name: [log.get(name, "") for log in logs]
            for name in dict.fromkeys(name for log in logs for name in log)
        }
    show_columns(table, style)


def show_columns(columns: Mapping[str, Sequence[Any]], style: TableFormat) -> None:
    """Text leaves out the columns that are empty throughout."""
    if style is TableFormat.JSON:
        print(json.dumps([dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]))
        return
    cells = {title: _cells(values) for title, values in columns.items()}
    if style is TableFormat.CSV:
        show(columns_to_csv(cells).split("\n")[:-1])
    elif any(cells.values()):
        show(_aligned([[title, *own] for title, own in cells.items() if any(own)]))
    else:
        say("There are none.")


def aligned(rows: Sequence[Sequence[object]]) -> Iterator[str]:
    return _aligned(list(zip(*rows, strict=True)))


def _aligned(columns: Sequence[Sequence[object]]) -> Iterator[str]:
    texts = [_for_each(str, column) for column in columns]
    line = "  ".join(f"%-{max(map(len, column))}s" for column in texts)
    return map(str.rstrip, map(line.__mod__, zip(*texts, strict=True)))


def _cells(values: Sequence[Any]) -> Sequence[object]:
    kinds = set(map(type, values))
    if kinds <= {tuple, list} and set(map(type, chain.from_iterable(values))) <= {str}:
        return [", ".join(own) if any(own) else "" for own in values]
    return _for_each(_cell, values) if len(kinds - {type(None)}) < 2 and list not in kinds else list(map(_cell, values))


def _for_each(convert: Callable[[Any], Any], values: Sequence[Any]) -> Sequence[Any]:
    """Text is left as it is. Any other column has few distinct values, so each is converted once."""
    if set(map(type, values)) == {str}:
        return values
    return list(map({value: convert(value) for value in set(values)}.__getitem__, values))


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
