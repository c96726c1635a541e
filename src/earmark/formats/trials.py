"""Trial lists and score files, in the styles of NIST and Kaldi."""

import math
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TypeVar

from earmark.core.errors import InputError
from earmark.core.files import load_text
from earmark.core.words import one_word
from earmark.formats.tables import MissingColumnError, Row, read_table, without_apostrophe

type Trial = tuple[str, str, str]  # voice, call, and the channel if the file gives one
Value = TypeVar("Value")

PAIR_COLUMNS = {
    "voice": ("voice", "modelid", "model", "enrollment", "enrolment", "enroll", "enrol", "speaker", "name"),
    "call": ("call", "segmentid", "segment", "test", "testid"),
    "channel": ("channel", "side"),
}
KEY_COLUMNS = PAIR_COLUMNS | {"value": ("targettype", "target", "label", "key", "answer", "truth")}
SCORE_COLUMNS = PAIR_COLUMNS | {"value": ("score", "llr")}
NUMBER = re.compile(r"[-+]?[\d.,]+([eE][-+]?\d+)?")
ANSWERS = dict.fromkeys(("target", "tgt", "true", "yes", "1"), True) | dict.fromkeys(
    ("nontarget", "impostor", "imposter", "imp", "false", "no", "0"), False
)


def load_trials(path: Path) -> dict[Trial, bool]:
    """Whether each trial is a target."""
    return _load(path, KEY_COLUMNS, _answer, "target|nontarget")


def load_scores(path: Path) -> dict[Trial, float]:
    return _load(path, SCORE_COLUMNS, _score, "score")


def _load[Value](
    path: Path, columns: dict[str, tuple[str, ...]], parse: Callable[[Row], Value], last: str
) -> dict[Trial, Value]:
    values: dict[Trial, Value] = {}
    try:
        rows = read_table(path, columns, ("voice", "call", "value"))
    except MissingColumnError:
        rows = list(_without_header(path, columns, last))
    for row in rows:
        voice, call, channel = (one_word(without_apostrophe(row.cells.get(name, ""))) for name in PAIR_COLUMNS)
        if not (voice and call):
            raise InputError(f"{row.place}: it needs both a voice and a call")
        # Our own `side` column is a number that says where the voice was found, and is no part of the trial.
        trial, value = (voice, call, channel.lower() if channel.isalpha() else ""), parse(row)
        if values.setdefault(trial, value) != value:
            raise InputError(f"{row.place}: '{voice}' and '{call}' are listed before, with another value")
    if not values:
        raise InputError(f"{path} lists no trials")
    return values


def _without_header(path: Path, columns: dict[str, tuple[str, ...]], last: str) -> Iterator[Row]:
    lines = load_text(path).splitlines()
    # VoxCeleb's lists, and the scores for them, have the label or the score first.
    firsts, lasts = zip(*((own[0], own[-1]) for own in map(str.split, lines) if own), ("0", ""), strict=True)
    is_label_first = all(map(NUMBER.fullmatch, firsts)) and not any(
        NUMBER.fullmatch(own) or re.sub(r"\W|_", "", own.lower()) in ANSWERS for own in lasts
    )
    for number, line in enumerate(lines, 1):
        fields = line.split() if len(line.split()) >= 3 and not re.search(",\\s|;", line) else _separated(line)
        fields = fields[1:] + fields[:1] if is_label_first else fields
        if not any(fields) or line.lstrip().startswith("#"):
            continue
        if len(fields) > 2 and fields[0].lower() in columns["voice"] and fields[1].lower() in columns["call"]:
            continue  # a header with spaces between its names
        if len(fields) not in (3, 4):
            raise InputError(f"{path}, line {number}: expected 'voice call {last}', with _ for any space in a name")
        names = ("voice", "call", "value") if len(fields) == 3 else ("voice", "call", "channel", "value")
        if len(fields) == 4 and len(fields[2]) != 1:
            raise InputError(f"{path}, line {number}: '{fields[2]}' is no channel; write _ for any space in a name")
        yield Row(f"{path}, line {number}", dict(zip(names, fields, strict=True)), " ")


def _separated(line: str) -> list[str]:
    return [field.strip().strip('"') for field in line.split(";" if ";" in line else ",")]


def _answer(row: Row) -> bool:
    word = re.sub(r"[\s_-]", "", row.cells["value"].lower()) if row.cells["value"] != "-1" else "0"
    if word not in ANSWERS:
        raise InputError(f"{row.place}: expected target or nontarget, not '{row.cells['value']}'")
    return ANSWERS[word]


def _score(row: Row) -> float:
    try:
        score = float(row.number("value").replace("\N{MINUS SIGN}", "-"))
    except ValueError:
        score = math.nan
    if not math.isfinite(score):
        raise InputError(f"{row.place}: expected a score like -1.25, not '{row.cells['value']}'")
    return score
