"""One call's turns, as the text of a file."""

import json
from collections.abc import Callable
from dataclasses import asdict
from itertools import pairwise

from earmark.corpus.filters import Kept
from earmark.options import ExportFormat
from earmark.rttm import to_rttm


def as_rttm(kept: Kept) -> str:
    return to_rttm(kept.call.id, [turn for _, turn in kept.turns])


def as_json(kept: Kept) -> str:
    call = kept.call
    about: dict[str, object] = {"call": call.id, "path": call.recording.source.path, "seconds": call.analysis.seconds}
    about |= {"status": call.status, "confidence": call.analysis.confidence, "log": call.log}
    turns = [asdict(turn) | {"side": n + 1, "role": call.members[n].role.word} for n, turn in kept.turns]
    return json.dumps(about | {"turns": turns}) + "\n"


def as_audacity(kept: Kept) -> str:
    return "".join(f"{turn.start:.6f}\t{turn.end:.6f}\t{turn.speaker}\n" for _, turn in kept.turns)


def as_textgrid(kept: Kept) -> str:
    """Praat's long text format, with a tier for each side, whose intervals must cover the whole call."""
    sides, end = sorted({n for n, _ in kept.turns}), max(kept.call.analysis.seconds, *(t.end for _, t in kept.turns))
    lines = ['File type = "ooTextFile"', 'Object class = "TextGrid"', "", "xmin = 0", f"xmax = {end}"]
    lines += ["tiers? <exists>", f"size = {len(sides)}", "item []:"]
    for tier, side in enumerate(sides, 1):
        label = kept.call.speakers[side].replace('"', '""')
        name = label if kept.call.speakers.count(kept.call.speakers[side]) == 1 else f"{label} {side + 1}"
        edges = [0, *(at for n, turn in kept.turns if n == side for at in (turn.start, turn.end)), end]
        intervals = [(a, b, label * (n % 2)) for n, (a, b) in enumerate(pairwise(edges)) if b > a]
        lines += [f"    item [{tier}]:", '        class = "IntervalTier"', f'        name = "{name}"']
        lines += ["        xmin = 0", f"        xmax = {end}", f"        intervals: size = {len(intervals)}"]
        for number, (start, stop, text) in enumerate(intervals, 1):
            lines += [f"        intervals [{number}]:"]
            lines += [f"            {line}" for line in (f"xmin = {start}", f"xmax = {stop}", f'text = "{text}"')]
    return "\n".join(lines) + "\n"


WRITERS: dict[ExportFormat, tuple[str, Callable[[Kept], str]]] = {
    ExportFormat.RTTM: (".rttm", as_rttm),
    ExportFormat.JSON: (".json", as_json),
    ExportFormat.TEXTGRID: (".TextGrid", as_textgrid),
    ExportFormat.AUDACITY: (".txt", as_audacity),
}
