"""The logs of phone systems that are not a table with a header: Asterisk's Master.csv, and records in JSON."""

import csv
import io
import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from earmark.core.errors import InputError
from earmark.formats.tables import Row

# As Asterisk's cdr_csv.c writes them. All after amaflags are optional.
CDR_COLUMNS = """accountcode src dst dcontext clid channel dstchannel lastapp lastdata start answer end duration billsec
    disposition amaflags uniqueid userfield peeraccount linkedid sequence""".split()
CDR_LEAST = CDR_COLUMNS.index("uniqueid")
CDR_ROW = re.compile(r'.*,"?(ANSWERED|NO ANSWER|BUSY|FAILED|CONGESTION|CANCEL|UNKNOWN)"?,"?[A-Za-z]+"?(,|$)')
JSON_START = re.compile(r'\s*(\{\s*"|\[\s*[{\]])')
LISTS = ("recordings", "calls", "Contacts")  # the keys under which Twilio and Amazon Connect list their records


def is_master_csv(text: str) -> bool:
    first = text.lstrip().partition("\n")[0]
    return bool(CDR_ROW.match(first)) and first.count(",") >= CDR_LEAST - 1


def master_csv_rows(text: str, path: Path) -> Iterator[Row]:
    for number, line in enumerate(io.StringIO(text), 1):
        cells = next(csv.reader([line[: csv.field_size_limit()]]), [])
        if len(cells) >= CDR_LEAST:
            by_title = dict(zip(CDR_COLUMNS, map(str.strip, cells), strict=False))
            yield Row(f"{path}, line {number}", {}, ",", by_title)
        elif cells and line.endswith("\n"):  # the last line may still be being written
            raise InputError(
                f"{path}, line {number}: it has {len(cells)} cells, and Asterisk writes {CDR_LEAST} or more"
            )


def json_rows(text: str, path: Path) -> Iterator[Row]:
    """A row for each record, whose nested keys become titles such as Agent.Username."""
    records = (record for document in _documents(text, path) for record in _records(document))
    for number, record in enumerate(records, 1):
        yield Row(f"{path}, record {number}", {}, ",", dict(_flattened(record)))


def _documents(text: str, path: Path) -> Iterator[Any]:
    """Kinesis delivers Amazon Connect's records end to end, with or without line breaks."""
    decoder, more, at = json.JSONDecoder(parse_float=str, parse_int=str), re.compile(r"\S"), 0
    while start := more.search(text, at):
        try:
            document, at = decoder.raw_decode(text, start.start())
        except (ValueError, RecursionError) as error:
            raise InputError(f"{path} is not valid JSON ({error})") from None
        yield document


def _records(document: Any) -> list[dict[str, Any]]:
    if isinstance(document, dict):
        document = next(
            (document[key] for key in LISTS if isinstance(document.get(key), list)), [document.get("Contact", document)]
        )
    return [record for record in document if isinstance(record, dict)] if isinstance(document, list) else []


def _flattened(record: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    for key, value in record.items():
        if isinstance(value, dict):
            # Twilio's are the addresses of other resources, and the keys of an encrypted recording.
            yield from () if re.match("subresource|encryption", key) else _flattened(value, f"{prefix}{key}.")
        elif value is not None and not isinstance(value, list):
            yield prefix + key, str(value).strip()
