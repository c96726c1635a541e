"""Names as single words, for the formats that separate their fields by spaces."""

import os
import re
import unicodedata
from collections.abc import Iterable, Sequence

from earmark.core.files import PathLike

# The characters of Chinese and Japanese, which put no spaces between their words.
UNSPACED = re.compile("[\u3040-\u30ff\u3400-\u9fff]")
UNDECOMPOSED = str.maketrans(
    {"ø": "o", "ł": "l", "đ": "d", "æ": "ae", "œ": "oe", "\N{LATIN SMALL LETTER DOTLESS I}": "i"}
)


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


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def listed(words: Sequence[str]) -> str:
    """As in "a, b and c". A long list is cut short."""
    words = [*words[:3], f"{len(words) - 3:,} more"] if len(words) > 4 else words
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def ascii_word(text: str) -> str:
    """Accents are dropped, and other letters are given by their code points."""
    plain = "".join(char for char in unicodedata.normalize("NFKD", text) if not unicodedata.combining(char))
    return re.sub(
        r"[^\x00-\x7f]", lambda char: f"u{ord(char[0]):04x}", re.sub(r"\W", "_", plain.translate(UNDECOMPOSED))
    )


def search_key(text: str) -> str:
    """The form in which text is searched: it ignores letter case and accents."""
    if not text.isascii():  # this is slow, and the page does it for every call
        plain = "".join(char for char in unicodedata.normalize("NFKD", text) if not unicodedata.combining(char))
        text = plain.casefold().translate(UNDECOMPOSED)
    return text.casefold().replace("_", " ")
