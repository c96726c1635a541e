"""Names as single words, for the formats that separate their fields by spaces."""

import unicodedata
from collections.abc import Iterable


def one_word(name: str) -> str:
    return "_".join(unicodedata.normalize("NFC", name).split())


def as_list(words: str | Iterable[str]) -> list[str]:
    return [words] if isinstance(words, str) else list(words)


def name_key(name: str) -> str:
    """Names with the same key are one name."""
    return one_word(name).casefold()
