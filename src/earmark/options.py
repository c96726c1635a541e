"""The choices that commands offer. This module loads nothing heavy, so that --help is quick."""

from enum import StrEnum
from typing import TypeVar

from earmark.errors import InputError

CAMPPLUS = "campplus"
BUILTIN = "builtin"
COLLAR = 0.25
DOUBTFUL_BELOW = 0.5
SIMULATED_CALLS = 160
SIMULATED_SECONDS = 120
UNKNOWN = "unknown*"

Choice = TypeVar("Choice", bound=StrEnum)


class DiarizerName(StrEnum):
    NEURAL = "neural"
    BUILTIN = "builtin"
    FACTORS = "factors"
    SIMPLIFIED = "simplified"
    BIC = "bic"


class Linkage(StrEnum):
    AVERAGE = "average"
    SINGLE = "single"


class PresetName(StrEnum):
    SMALL = "small"
    MEDIUM = "medium"
    STANDARD = "standard"
    PAPER = "paper"


def parse_choice(kind: type[Choice], value: str | None) -> Choice | None:
    if value is not None and value not in list(kind):
        raise InputError(f"'{value}' is not one of: {', '.join(kind)}")
    return None if value is None else kind(value)
