"""One call's turns, as the text of a file."""

import json
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass

from earmark.core.options import ExportFormat, Status
from earmark.core.timeline import Seconds, Turn, Word, text_of
from earmark.formats.rttm import to_rttm


@dataclass(frozen=True)
class Annotation:
    """What is exported of one call."""

    call: str
    path: str
    seconds: Seconds
    status: Status
    confidence: float | None
    log: dict[str, str]  # its row in the call log
    speakers: tuple[str, ...]  # of each side
    roles: tuple[str, ...]  # of each side
    turns: list[tuple[int, Turn]]  # each with its side, in order of time
    checked: bool = False
    words: Sequence[tuple[int, int, Word]] = ()  # each with its side, and the place of its turn in `turns`
    safe_id: str = ""  # md-eval and dscore cut an id at / and .

    def texts(self) -> list[str]:
        """Of each turn."""
        grouped: list[list[Word]] = [[] for _ in self.turns]
        for _, turn, word in self.words:
            grouped[turn].append(word)
        return list(map(text_of, grouped))


def as_rttm(annotation: Annotation) -> str:
    return to_rttm(annotation.safe_id, [turn for _, turn in annotation.turns])


def as_json(annotation: Annotation) -> str:
    about = {
        name: getattr(annotation, name)
        for name in ("call", "path", "seconds", "status", "confidence", "checked", "log")
    }
    turns = [asdict(turn) | {"side": side + 1, "role": annotation.roles[side]} for side, turn in annotation.turns]
    words = [
        {"start": word.start, "end": word.end, "word": word.text.strip(), "speaker": annotation.speakers[side]}
        for side, _, word in annotation.words
    ]
    if words:
        turns = [turn | {"text": text} for turn, text in zip(turns, annotation.texts(), strict=True)]
    return json.dumps(about | {"turns": turns} | ({"words": words} if words else {})) + "\n"


def as_audacity(annotation: Annotation) -> str:
    return "".join(f"{turn.start:.6f}\t{turn.end:.6f}\t{turn.speaker}\n" for _, turn in annotation.turns)


def as_textgrid(annotation: Annotation) -> str:
    """Praat's long text format. Each side has a tier of its turns and, if there are any, a tier of its words."""
    turns, speakers, tiers = annotation.turns, annotation.speakers, dict[str, list[tuple[float, float, str]]]()
    end = max([annotation.seconds, *(turn.end for _, turn in turns)])
    names = [name if speakers.count(name) == 1 else f"{name} {side}" for side, name in enumerate(speakers, 1)]
    for side, turn in sorted(turns):
        tiers.setdefault(names[side], []).append((turn.start, turn.end, speakers[side]))
    for side, _, word in sorted(annotation.words, key=lambda own: own[0]):
        tiers.setdefault(f"{names[side]} words", []).append((word.start, word.end, word.text.strip()))
    lines = ['File type = "ooTextFile"', 'Object class = "TextGrid"', "", "xmin = 0", f"xmax = {end}"]
    lines += ["tiers? <exists>", f"size = {len(tiers)}", "item []:"]
    for tier, (name, spans) in enumerate(tiers.items(), 1):
        intervals = _covering(spans, end)
        lines += [f"    item [{tier}]:", '        class = "IntervalTier"', f"        name = {_quoted(name)}"]
        lines += ["        xmin = 0", f"        xmax = {end}", f"        intervals: size = {len(intervals)}"]
        for number, (start, stop, text) in enumerate(intervals, 1):
            lines += [f"        intervals [{number}]:"]
            lines += [f"            {own}" for own in (f"xmin = {start}", f"xmax = {stop}", f"text = {_quoted(text)}")]
    return "\n".join(lines) + "\n"


def _covering(spans: Sequence[tuple[float, float, str]], end: float) -> list[tuple[float, float, str]]:
    """A tier's intervals must follow one another from 0 to the end. A word with no time of its own joins the last."""
    intervals: list[tuple[float, float, str]] = [(0, 0, "")]
    for start, stop, text in spans:
        last = intervals[-1]
        if (start := max(start, last[1])) < (stop := min(stop, end)):
            intervals += [(last[1], start, ""), (start, stop, text)]
        else:
            intervals[-1] = last[0], last[1], f"{last[2]} {text}"
    return [own for own in [*intervals, (intervals[-1][1], end, "")] if own[0] < own[1]]


def _quoted(text: str) -> str:
    return '"' + text.replace('"', '""') + '"'


WRITERS: dict[ExportFormat, tuple[str, Callable[[Annotation], str]]] = {
    ExportFormat.RTTM: (".rttm", as_rttm),
    ExportFormat.JSON: (".json", as_json),
    ExportFormat.TEXTGRID: (".TextGrid", as_textgrid),
    ExportFormat.AUDACITY: (".txt", as_audacity),
}
