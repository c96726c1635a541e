"""Transcripts from Whisper and its kin, as JSON, SRT or VTT, written back with speakers and otherwise as they were."""

import html
import io
import json
import math
import re
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from earmark.core.errors import InputError
from earmark.core.files import load_bytes, load_text
from earmark.core.options import MAX_VOICES
from earmark.core.timeline import Seconds, Turn, Word
from earmark.core.words import UNSPACED

SUFFIXES = (".json", ".srt", ".vtt")
TIME = r"(?:(\d{1,3}):)?(\d\d?):(\d\d?)(?:[.,](\d{1,6}))?"
CUE = re.compile(rf"\s*{TIME}\s*-->\s*{TIME}(\s|$)")
EARLIER_LABEL = r"\[?(?:SPEAKER_\d+|S\d{4,}|unknown%s)\]?: "
ANY_LABEL = re.compile(r"(.{1,100}?): ")
STRAY_IN_WORD = re.compile("[A-Za-z][\udc80-\udcff]|[\udc80-\udcff][A-Za-z]")
SEGMENT_KEYS = ("segments", "transcription", "chunks")
LONGEST_WORD, OPEN_END = 0.6, 2.0  # seconds
OVERRUN = 30  # seconds, by which Whisper's last window may run past the end
UNKNOWN_SPEAKER = "unknown"

type Who = Callable[[Seconds, Seconds], str]


def speaker_at(turns: Sequence[Turn]) -> Who:
    """Whoever speaks most in a span or, if nobody does, nearest to it."""
    starts, ends = np.array([[turn.start, turn.end] for turn in turns]).T
    labels, own = np.unique([turn.speaker for turn in turns], return_inverse=True)

    def who(start: Seconds, end: Seconds) -> str:
        # A recogniser may write one wild time. The line then lies by its other one.
        if end > ends.max() + OVERRUN or end < start:
            start, end = (
                (start, start + OPEN_END) if start <= ends.max() else (min(start, end) - OPEN_END, min(start, end))
            )
        shared = np.minimum(ends, end) - np.maximum(starts, start)
        return str(labels[np.bincount(own, shared.clip(0)).argmax() if shared.max() > 0 else own[shared.argmax()]])

    return who


@dataclass
class Transcript:
    """A transcript with speakers on it."""

    text: str = ""
    starts: list[Seconds] = field(default_factory=list)  # of its lines
    words: list[Word] = field(default_factory=list, compare=False)


def labelled(path: Path, who: Who, names: Collection[str] = ()) -> Transcript:
    """Earlier labels are replaced: WhisperX's, speakers' ids, `names`, and any that are on every line."""
    if path.suffix.lower() not in SUFFIXES:
        raise InputError(f"{path} is not a transcript: give JSON, SRT or VTT")
    text = _load(path)
    return _label_json(text, path, who) if path.suffix.lower() == ".json" else _label_cues(text, path, who, names)


def is_same_transcript(source: Path, target: Path, names: Collection[str]) -> bool:
    """Whether `target` is `source` with some labels on it."""
    try:
        names = [*names, *(match[1] for match in map(ANY_LABEL.match, _load(target).split("\n")) if match)]
        return labelled(source, lambda *_: "S0001", names) == labelled(target, lambda *_: "S0001", names)
    except InputError:
        return False


def _load(path: Path) -> str:
    """whisper.cpp may cut a character in two. Such stray bytes are kept, and the rest is still UTF-8."""
    text = load_bytes(path).decode("utf-8-sig", "surrogateescape")
    is_other = "\0" in text or (STRAY_IN_WORD.search(text) and text.encode("utf-8", "ignore").isascii())
    return load_text(path) if is_other else io.StringIO(text, newline=None).read()


def _label_json(text: str, path: Path, who: Who) -> Transcript:
    try:
        document = json.loads(text, strict=False)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid JSON ({error})") from None
    transcript = label_document(document, who, path)
    # JSON may also spell out half of a character, which cannot be written as a byte.
    text = re.sub(
        "[\ud800-\udc7f\udd00-\udfff]", lambda half: ascii(half[0])[1:-1], json.dumps(document, ensure_ascii=False)
    )
    return replace(transcript, text=text + "\n")


def label_document(document: Any, who: Who, path: object = "the transcript") -> Transcript:
    """Put speakers into a recogniser's result, in place."""
    parts, starts, words = document if isinstance(document, dict) else {"segments": document}, [], []
    if not any(isinstance(parts.get(key), list) for key in (*SEGMENT_KEYS, "words")):
        raise InputError(f"{path} has no 'segments': give JSON from Whisper, WhisperX, whisper.cpp or transformers")
    for number, segment in enumerate(_items(parts, *SEGMENT_KEYS), 1):
        if not (span := _span(segment)):
            raise InputError(f"{path}: segment {number} has no 'start' and 'end' in seconds")
        # The words vote, since a segment's own times include its pauses, in which the other person may speak.
        speakers = _label_words(list(_items(segment, "words")), who, who(*span))
        segment["speaker"] = max(speakers, key=speakers.count) if speakers else who(*span)
        starts.append(span[0])
        words += _words(list(_items(segment, "words"))) or [_line(*span, str(segment.get("text", "")))]
    for key in ("word_segments", "words"):
        _label_words(list(_items(parts, key)), who, "")
    if listed := _words(list(_items(parts, "words"))):  # OpenAI's service lists them apart from the segments
        starts, words = starts or [word.start for word in listed], listed
    return Transcript("", starts, words)


def _words(items: Sequence[dict[str, Any]]) -> list[Word]:
    """A word without times goes with the one before it. Whisper puts spaces in its words, and WhisperX does not."""
    words, texts = list[Word](), [str(item.get("word", item.get("text", ""))) for item in items]
    is_spaced, early = any(text.startswith(" ") for text in texts), ""
    for item, text in zip(items, texts, strict=True):
        text = text if is_spaced or UNSPACED.match(text) else f" {text}"
        if span := _span(item):
            words.append(Word(max(span[0], span[1] - LONGEST_WORD), span[1], early + text))
            early = ""
        elif words:
            words[-1] = replace(words[-1], text=words[-1].text + text)
        else:
            early += text
    return words


def _line(start: Seconds, end: Seconds, text: str) -> Word:
    return Word(start, end, f" {text.strip()}")


def _label_words(words: Sequence[dict[str, Any]], who: Who, otherwise: str) -> list[str]:
    """Give each word a speaker. WhisperX gives numerals no times, so those take the previous word's speaker."""
    speakers = [span and _word_speaker(*span, who) for span in map(_span, words)]
    last = next(filter(None, speakers), otherwise)
    for word, speaker in zip(words, speakers, strict=True):
        word["speaker"] = last = speaker or last
    return [word["speaker"] for word in words]


def _word_speaker(start: Seconds, end: Seconds, who: Who) -> str:
    return who(max(start, end - LONGEST_WORD), end)  # Whisper stretches a word back over the pause before it


def _items(parent: dict[str, Any], *keys: str) -> Iterator[dict[str, Any]]:
    lists = (items for key in keys if isinstance(items := parent.get(key), list))
    return (item for items in lists for item in items if isinstance(item, dict))


def _span(item: dict[str, Any]) -> tuple[Seconds, Seconds] | None:
    try:
        if "offsets" in item:  # whisper.cpp's, in milliseconds
            start, end = (float(item["offsets"][key]) / 1000 for key in ("from", "to"))
        else:  # transformers leaves the last end open
            first, last = item["timestamp"] if "timestamp" in item else (item["start"], item["end"])
            start, end = float(first), float(first) + OPEN_END if last is None else float(last)
    except KeyError, TypeError, ValueError, OverflowError:
        return None
    return (start, end) if math.isfinite(start + end) else None


def _label_cues(text: str, path: Path, who: Who, names: Collection[str]) -> Transcript:
    lines, speaker, is_vtt = text.split("\n"), "", path.suffix.lower() == ".vtt"
    cues, spans, speakers = [CUE.match(line) for line in lines], [], dict[int, tuple[str, int]]()
    if not any(cues) and text.strip() not in ("", "WEBVTT"):
        raise InputError(f"{path} has no times like 00:00:01,000 --> 00:00:02,500")
    for number, (line, cue, following) in enumerate(zip(lines, cues, [*cues[1:], None], strict=True)):
        if cue:
            spans.append((_seconds(*cue.groups()[:4]), _seconds(*cue.groups()[4:8])))
            speaker = who(*spans[-1])
        elif re.match(r"\s*[\d:.,]+\s*-+>", line):
            raise InputError(f"{path}, line {number + 1}: expected times like 00:00:01,000 --> 00:00:02,500")
        elif not line.strip() or (following and line.strip().isdigit()):
            speaker = ""
        elif speaker:
            lines[number] = re.sub(r"</?v(?:[ .][^>]*)?>", "", line) if is_vtt else line
            speakers[number] = speaker, len(spans) - 1
    names = [*names, *_labels_on_every_line([lines[number] for number in speakers])]
    earlier = re.compile(EARLIER_LABEL % "".join(f"|{re.escape(name)}" for name in names))
    texts = [""] * len(spans)
    for number, (speaker, place) in speakers.items():
        line = lines[number][match.end() :] if (match := earlier.match(lines[number])) else lines[number]
        lines[number] = f"<v {html.escape(speaker, False)}>{line}</v>" if is_vtt else f"{speaker}: {line}"
        texts[place] += " " + html.unescape(re.sub(r"</?[a-z\d][^>]*>", "", line))
    words = [_line(*span, text) for span, text in zip(spans, texts, strict=True)]
    return Transcript("\n".join(lines), [start for start, _ in spans], words)


def _labels_on_every_line(lines: Sequence[str]) -> set[str]:
    """A name that was changed or forgotten is known only by this: a few labels, which recur, begin every line."""
    labels = [match[1] for match in map(ANY_LABEL.match, lines) if match]
    others = {label for label in labels if not re.fullmatch(EARLIER_LABEL % "", f"{label}: ")}
    return others if len(labels) == len(lines) and len(others) < min(len(lines), MAX_VOICES + 1) else set()


def _seconds(hours: str | None, minutes: str, seconds: str, fraction: str | None) -> Seconds:
    return int(hours or 0) * 3600 + int(minutes) * 60 + float(f"{seconds}.{fraction or 0}")
