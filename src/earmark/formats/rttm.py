"""NIST's RTTM format, of which only SPEAKER lines matter here."""

import math
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from earmark.core.errors import InputError
from earmark.core.files import load_text
from earmark.core.timeline import Turn
from earmark.core.words import one_word

OTHER_LINE_TYPES = frozenset(
    "SPKR-INFO SEGMENT NOSCORE NO_RT_METADATA LEXEME NON-LEX NON-SPEECH FILLER EDIT IP SU CB A/P".split()
)


def load_rttm(path: Path) -> dict[str, list[Turn]]:
    """Turns by call, in time order."""
    calls = defaultdict(list)
    for number, line in enumerate(load_text(path).splitlines(), 1):
        fields = line.split()
        if not fields or fields[0].startswith((";", "#")) or fields[0].upper() in OTHER_LINE_TYPES:
            continue
        try:
            turn = _parse_turn(fields)
        except ValueError as error:
            if fields[-1].lower().endswith("target"):
                raise InputError(f"{path} is a trial list, not RTTM: give it with --trials") from None
            raise InputError(f"{path}, line {number}: {error}") from None
        calls[fields[1]].append(turn)
    if not calls:
        raise InputError(f"{path} has no SPEAKER lines")
    return {call: sorted(turns) for call, turns in calls.items()}


def to_rttm(call: str, turns: Iterable[Turn]) -> str:
    return rows_to_rttm(call, [(turn.start, turn.end, one_word(turn.speaker), turn.confidence) for turn in turns])


def rows_to_rttm(call: str, rows: Iterable[tuple[float, float, str, float | None]]) -> str:
    """RTTM from plain tuples, whose speakers are single words. An archive has too many turns to build objects for."""
    return "".join(
        [
            f"SPEAKER {call} 1 {start:.3f} {end - start:.3f} <NA> <NA> {speaker} "
            f"{'<NA>' if sure is None else format(sure, '.3f')} <NA>\n"
            for start, end, speaker, sure in rows
        ]
    )


def _parse_turn(fields: list[str]) -> Turn:
    if fields[0].upper() != "SPEAKER" or not 8 <= len(fields) <= 10:
        raise ValueError("expected 'SPEAKER call 1 start duration <NA> <NA> speaker <NA> <NA>', no spaces in names")
    if fields[8:9] not in ([], ["<NA>"]) and fields[8][0].isalpha():
        raise ValueError(f"the speaker name '{fields[7]} {fields[8]}' has a space in it")
    try:
        start, duration = float(fields[3]), float(fields[4])
    except ValueError:
        start = duration = math.nan
    if not (0 <= start < math.inf and 0 <= duration < math.inf):
        raise ValueError(f"start and duration must be seconds like 1.25, not '{fields[3]}' and '{fields[4]}'")
    return Turn(start, start + duration, fields[7])
