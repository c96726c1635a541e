"""Speech regions or whole turns that the user supplies in place of ours."""

import json
from collections.abc import Collection
from pathlib import Path

from earmark.core.errors import InputError
from earmark.core.progress import Notify
from earmark.core.results import Layout
from earmark.core.timeline import Turn
from earmark.diarization.pipeline import Given
from earmark.formats.rttm import load_rttm


def load_given(speech: Path | None, turns: Path | None, calls: Collection[str], notify: Notify) -> dict[str, str]:
    """What is given for each of `calls`, in the form that the archive stores."""
    if speech and turns:
        raise InputError("give either speech regions or turns, not both")
    if not (path := speech or turns):
        return {}
    listed = load_rttm(path)
    missing = sorted(set(calls) - set(listed))
    if len(missing) == len(calls):
        raise InputError(
            f"{path} names none of these calls: it has '{min(listed)}', and they have ids like '{missing[0]}'"
        )
    if missing:
        notify(f"{path} leaves out {len(missing)} of the calls, such as '{missing[0]}'; they are diarized as usual")
    return {
        call: json.dumps({"whole": bool(turns), "turns": [[t.start, t.end, t.speaker if turns else ""] for t in own]})
        for call, own in listed.items()
    }


def as_checked(given: Given) -> str:
    """A reviewer's turns, in the form that the archive stores."""
    turns = [[turn.start, turn.end, turn.speaker] for turn in given.turns]
    return json.dumps({"whole": True, "turns": turns, "layout": given.layout, "tracks": given.tracks, "checked": True})


def parse_given(stored: str) -> Given | None:
    if not stored:
        return None
    fields = json.loads(stored)
    return Given(
        [Turn(*turn) for turn in fields["turns"]],
        fields["whole"],
        Layout(fields.get("layout", Layout.GIVEN)),
        fields.get("tracks", ()),
    )
