"""report.html: one self-contained page about the archive, of a bounded size."""

import base64
from collections.abc import Sequence
from contextlib import suppress
from datetime import date

import numpy as np

from earmark.archive.outputs.listening import voice_sample
from earmark.archive.records import Call
from earmark.archive.side_table import SideTable
from earmark.archive.speakers import Speakers
from earmark.archive.store import Store
from earmark.audio.encode import Codec, encode
from earmark.core.arrays import Ints
from earmark.core.errors import InputError
from earmark.core.options import Status
from earmark.core.results import Side
from earmark.core.timeline import FRAME_RATE, format_duration, mask_from_runs, runs
from earmark.core.words import count

MAX_ROWS, MAX_LANES, MAX_PARTNERS, MAX_FIELDS, MAX_SAMPLES = 200, 3, 6, 4, 60
TIMELINE_STEPS = 400
BINS = 20
SAMPLE_CODEC = Codec("libmp3lame", "mp3", 16_000)


def render(template: str, **values: object) -> str:
    import jinja2  # a run that finds nothing to do has no need of it

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("earmark.archive.outputs"),
        autoescape=template.endswith(".html"),
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(duration=format_duration, outline=outline, hue=hue, figure="{:,}".format, count=count)
    environment.filters.update(brief=_brief, percent=_percent)
    return environment.get_template(template).render(today=date.today(), **values)


def voice_samples(store: Store, table: SideTable, people: Speakers) -> tuple[list[str], list[str]]:
    """A sample of each of the main speakers, and the calls whose recordings were needed and have gone."""
    sides = table.sides[np.array([people.longest_side(rank) for rank in range(min(len(people), MAX_SAMPLES))], int)]
    calls = [store.calls([number])[0] for number in sides["number"]]
    samples = list(map(encoded_sample, calls, sides["side"], strict=True))
    return samples, [call.id for call, sample in zip(calls, samples, strict=True) if not sample]


def render_report(
    store: Store, table: SideTable, people: Speakers, samples: Sequence[str] = (), missing: Sequence[str] = ()
) -> str:
    calls, spoken = table.calls, table.having(Status.OK) | table.having(Status.DOUBTFUL)
    urgency = np.select([~calls["readable"], spoken], [-1, calls["confidence"]], 2)
    troubled = np.flatnonzero(~table.having(Status.OK) | ~calls["comparable"])
    troubled = troubled[np.argsort(urgency[troubled], kind="stable")]
    shown = np.flatnonzero(spoken)
    # Where not all fit, the least certain calls matter most.
    shown = shown if len(shown) <= MAX_ROWS else shown[np.argsort(urgency[shown], kind="stable")]
    ranks = range(min(len(people), MAX_ROWS))
    days = [day for day in set(calls["day"].tolist()) if day[:1].isdecimal()]
    return render(
        "report.html",
        title=store.folder.resolve().name,
        settings=table.settings,
        totals={"calls": len(calls), "seconds": calls["seconds"].sum(), "speakers": len(people)},
        returning=int((people.calls > 1).sum()),
        statuses={status.value: int(table.having(status).sum()) for status in Status},
        histogram=np.histogram(calls["confidence"][spoken], BINS, (0, 1))[0].tolist(),
        troubled=_first_calls(store, table, troubled),
        calls=_first_calls(store, table, shown),
        counts={"troubled": len(troubled), "calls": len(shown)},
        speakers=people.describe(slice(MAX_ROWS)),
        partners=[[people.label(other) for other in people.partners(rank)[:MAX_PARTNERS]] for rank in ranks],
        samples=samples,
        missing=missing,
        days=(min(days), max(days)) if days else None,
        columns=store.log_columns()[:MAX_FIELDS],
        lanes=_lanes,
    )


def outline(side: Side, seconds: float) -> str:
    """An SVG path with a stroke for each turn, at the page's resolution however long the call is."""
    steps = (side.spans * TIMELINE_STEPS / (seconds * FRAME_RATE)).round().astype(int)
    steps[:, 1] = np.maximum(steps[:, 1], steps[:, 0] + 1)
    return "".join(f"M{start} 1h{end - start}" for start, end in runs(mask_from_runs(steps, TIMELINE_STEPS)).tolist())


def hue(label: str) -> int:
    """A speaker's colour. Hues step by the golden angle, so that neighbouring ids look different."""
    return round(137.5 * sum(ord(char) * 10**place for place, char in enumerate(label[:-6:-1]))) % 360


def _first_calls(store: Store, table: SideTable, rows: Ints) -> list[Call]:
    numbers = table.calls["number"][rows[:MAX_ROWS]].tolist()
    return sorted(store.calls(numbers), key=lambda call: numbers.index(call.number))


def _lanes(call: Call) -> list[int]:
    return sorted(sorted(range(len(call.members)), key=lambda n: -call.analysis.sides[n].frames)[:MAX_LANES])


def _percent(chance: float | None) -> str:
    return "" if chance is None else f"{chance:.0%}"


def _brief(text: str, most: int = 60) -> str:
    return text if len(text) <= most else f"{text[: most // 2]}…{text[-most // 2 :]}"


def encoded_sample(call: Call, side: int) -> str:
    """A few seconds of a side as base64 MP3, or an empty string if the recording has gone."""
    with suppress(InputError):
        return base64.b64encode(encode(voice_sample(call, side)[None].clip(-1, 1), SAMPLE_CODEC)).decode()
    return ""
