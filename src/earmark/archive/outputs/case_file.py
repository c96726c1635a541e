"""A case file: one speaker's calls, with the strength of each link, for someone who has to act on them."""

from dataclasses import dataclass

import numpy as np

from earmark.archive import voices
from earmark.archive.corrections import Statements, load_corrections
from earmark.archive.index import Index
from earmark.archive.outputs.report import encoded_sample, render
from earmark.archive.records import Call
from earmark.archive.side_table import SideTable
from earmark.archive.store import Store
from earmark.core.errors import InputError
from earmark.core.evidence import SCALE, likelihood_ratio, strength
from earmark.core.timeline import format_spans
from earmark.detectors.hits import PLACES_TO_LISTEN
from earmark.link.neighbours import own_scores, pool

MAX_SAMPLES = 200


@dataclass(frozen=True)
class Exhibit:
    call: Call
    place: int
    link_score: float | None  # against the speaker's other calls
    sample_score: float | None  # against the enrolled samples
    confirmed: bool
    audio: str | None  # empty if the recording has gone, and None past MAX_SAMPLES


def render_case_file(store: Store, table: SideTable, speaker: str) -> tuple[str, list[str]]:
    """The page, and the calls whose recordings were not found."""
    if not (ids := voices.sides_of(store, speaker)):
        raise InputError(f"{speaker} is heard in no call")
    rows = np.intersect1d(table.side_rows(np.array(ids)), table.indexed)
    scored, plain = table.sides["id"][rows].tolist(), Index(store, table).embeddings(rows)
    links, matches = dict[int, float](), dict[int, float]()
    # A duplicate would confirm its own original.
    if (distinct := ~table.calls["duplicate"][table.call_of[rows]]).sum() > 1:
        own, count = plain.shifted(table.sides["archive_term"][rows])[distinct], int(distinct.sum())
        one = np.zeros(count, int)
        scores = own_scores(own, np.arange(count), pool(own, one), one, np.array([count]))
        links = dict(zip(np.compress(distinct, scored).tolist(), scores.tolist(), strict=True))
    name = voices.name_number(store, speaker)
    if enrolled := name and voices.Voice(speaker, voices.samples_of(store, name)).embedding(store.scorer()):
        matches = dict(zip(scored, enrolled.scores(plain)[0].tolist(), strict=True))
    calls = sorted(store.each_call(store.calls_with_sides(ids)), key=lambda call: (call.day, call.id))
    people, wanted = Statements.of(load_corrections(store)).people, set(ids)
    sides = [(call, place, side) for call in calls for place, side in enumerate(call.side_ids) if side in wanted]
    exhibits = [
        Exhibit(
            call,
            place,
            links.get(side),
            matches.get(side),
            len(people.get(side, ())) > 1,
            encoded_sample(call, place) if n < MAX_SAMPLES else None,
        )
        for n, (call, place, side) in enumerate(sides)
    ]
    page = render(
        "case.html",
        speaker=sides[0][0].speakers[sides[0][1]],
        exhibits=exhibits,
        accounts=sorted({call.account for call in calls} - {""}),
        archive=store.folder.resolve().name,
        settings=table.settings,
        searched=len(table.calls),
        scale=SCALE,
        strength=strength,
        ratio=likelihood_ratio,
        listen=lambda side: format_spans(side.longest_turns(PLACES_TO_LISTEN)),
    )
    return page, [own.call.id for own in exhibits if own.audio == ""]
