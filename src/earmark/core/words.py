"""Names as single words, for the formats that separate their fields by spaces."""

import os
import re
import unicodedata
from collections.abc import Iterable

from earmark.core.files import PathLike


def one_word(name: str) -> str:
    return "_".join(unicodedata.normalize("NFC", name).split())


def as_list(words: str | Iterable[str]) -> list[str]:
    return [words] if isinstance(words, str) else list(words)


def name_key(name: str) -> str:
    """The form in which names are compared: it ignores letter case and spacing."""
    return one_word(name).casefold()


def call_id(relative: PathLike) -> str:
    """The path without its extension, as one printable word."""
    # Asterisk names calls like 1700000000.42, where the digits are no extension.
    stem = re.sub(r"(?<=[^/])\.(?![0-9]+\Z)[^./]+\Z", "", os.fspath(relative).replace(os.sep, "/"))
    return re.sub(r"\s+", "_", stem if stem.isprintable() else "".join(c if c.isprintable() else " " for c in stem))
