"""Transcripts from Whisper and WhisperX, as JSON, SRT or VTT, written back with speakers and otherwise as they were."""

import html
import json
import math
import re
from collections.abc import Callable, Collection, Iterator, Sequence
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from earmark.core.errors import InputError
from earmark.core.files import load_text
from earmark.core.timeline import Seconds, Turn

SUFFIXES = (".json", ".srt", ".vtt")
TIME = r"(?:(\d{1,3}):)?(\d\d?):(\d\d?)(?:[.,](\d{1,6}))?"
CUE = re.compile(rf"\s*{TIME}\s*-->\s*{TIME}(\s|$)")
EARLIER_LABEL = r"\[?(?:SPEAKER_\d+|S\d{4,}%s)\]?: "
LONGEST_WORD = 0.6  # seconds

Who: TypeAlias = Callable[[Seconds, Seconds], str]


def speaker_at(turns: Sequence[Turn]) -> Who:
    """Whoever speaks most in a span or, if nobody does, nearest to it."""
    starts, ends = np.array([[turn.start, turn.end] for turn in turns]).T
    labels, own = np.unique([turn.speaker for turn in turns], return_inverse=True)

    def who(start: Seconds, end: Seconds) -> str:
        shared = np.minimum(ends, end) - np.maximum(starts, start)
        return str(labels[np.bincount(own, shared.clip(0)).argmax() if shared.max() > 0 else own[shared.argmax()]])

    return who


def labelled(path: Path, who: Who, names: Collection[str] = ()) -> str:
    """The transcript with speakers on it. Earlier labels are replaced: WhisperX's, speakers' ids, and `names`."""
    if path.suffix.lower() not in SUFFIXES:
        raise InputError(f"{path} is not a transcript: give JSON from Whisper or WhisperX, SRT or VTT")
    text = load_text(path)
    return _label_json(text, path, who) if path.suffix.lower() == ".json" else _label_cues(text, path, who, names)


def _label_json(text: str, path: Path, who: Who) -> str:
    try:
        document = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid JSON ({error})") from None
    parts = document if isinstance(document, dict) else {"segments": document}
    if not any(isinstance(parts.get(key), list) for key in ("segments", "words")):
        raise InputError(f"{path} has no 'segments': give JSON as Whisper or WhisperX writes it")
    for number, segment in enumerate(_items(parts, "segments"), 1):
        if not (span := _span(segment)):
            raise InputError(f"{path}: segment {number} has no 'start' and 'end' in seconds")
        # The words vote, since a segment's own times include its pauses, in which the other person may speak.
        speakers = _label_words(list(_items(segment, "words")), who, who(*span))
        segment["speaker"] = max(speakers, key=speakers.count) if speakers else who(*span)
    for key in ("word_segments", "words"):
        _label_words(list(_items(parts, key)), who, "")
    return json.dumps(document, ensure_ascii=False) + "\n"


def _label_words(words: Sequence[dict[str, Any]], who: Who, otherwise: str) -> list[str]:
    """Give each word a speaker. WhisperX gives numerals no times, so those take the previous word's speaker."""
    speakers = [span and _word_speaker(*span, who) for span in map(_span, words)]
    last = next(filter(None, speakers), otherwise)
    for word, speaker in zip(words, speakers, strict=True):
        word["speaker"] = last = speaker or last
    return [word["speaker"] for word in words]


def _word_speaker(start: Seconds, end: Seconds, who: Who) -> str:
    return who(max(start, end - LONGEST_WORD), end)  # Whisper stretches a word back over the pause before it


def _items(parent: dict[str, Any], key: str) -> Iterator[dict[str, Any]]:
    items = parent.get(key)
    return (item for item in (items if isinstance(items, list) else ()) if isinstance(item, dict))


def _span(item: dict[str, Any]) -> tuple[Seconds, Seconds] | None:
    try:
        start, end = float(item["start"]), float(item["end"])
    except (KeyError, TypeError, ValueError, OverflowError):
        return None
    return (start, max(start, end)) if math.isfinite(start + end) else None


def _label_cues(text: str, path: Path, who: Who, names: Collection[str]) -> str:
    lines, speaker, is_vtt = text.split("\n"), "", path.suffix.lower() == ".vtt"
    earlier = re.compile(EARLIER_LABEL % "".join(f"|{re.escape(name)}" for name in names))
    cues = [CUE.match(line) for line in lines]
    if not any(cues) and text.strip() not in ("", "WEBVTT"):
        raise InputError(f"{path} has no times like 00:00:01,000 --> 00:00:02,500")
    for number, (line, cue, following) in enumerate(zip(lines, cues, [*cues[1:], None], strict=True)):
        if cue:
            speaker = who(_seconds(*cue.groups()[:4]), _seconds(*cue.groups()[4:8]))
        elif re.match(r"\s*[\d:.,]+\s*-+>", line):
            raise InputError(f"{path}, line {number + 1}: expected times like 00:00:01,000 --> 00:00:02,500")
        elif not line.strip() or (following and line.strip().isdigit()):
            speaker = ""
        elif speaker:
            line = re.sub(r"</?v(?:[ .][^>]*)?>", "", line) if is_vtt else line
            line = line[match.end() :] if (match := earlier.match(line)) else line
            lines[number] = f"<v {html.escape(speaker, False)}>{line}</v>" if is_vtt else f"{speaker}: {line}"
    return "\n".join(lines)


def _seconds(hours: str | None, minutes: str, seconds: str, fraction: str | None) -> Seconds:
    return int(hours or 0) * 3600 + int(minutes) * 60 + float(f"{seconds}.{fraction or 0}")
