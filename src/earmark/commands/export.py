"""`export`: a speaker-labelled corpus, in the formats that other tools read."""

import math
from collections.abc import Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from itertools import batched
from pathlib import Path

import numpy as np

from earmark.archive.corpus.filters import BATCH, Filters
from earmark.archive.corpus.ledger import Ledger
from earmark.archive.corpus.redaction import Redaction
from earmark.archive.corpus.splits import PARTS, assign_parts, is_beyond_doubt, parse_shares, splittable_sides
from earmark.archive.corpus.writing import WITH_AUDIO, CorpusPlan, CorpusWriter
from earmark.archive.database import open_for_reading
from earmark.archive.selection import choose_calls
from earmark.archive.side_table import SideTable
from earmark.archive.store import Store
from earmark.archive.transcripts import load_words
from earmark.archive.voices import sides_of
from earmark.core.arrays import Floats, Mask
from earmark.core.errors import InputError
from earmark.core.files import PathLike, refuse_used_folder
from earmark.core.options import ExportFormat, parse_choice
from earmark.core.progress import Notify, Progress, silent, warn
from earmark.core.scratch import scratch_beside
from earmark.core.timeline import Seconds
from earmark.core.words import as_list, count

STAGE = "Exporting"
ONLY_IF_NAMED = {ExportFormat.REDACTED, ExportFormat.VOICEPRINTS}


@dataclass(frozen=True)
class Exported:
    folder: Path
    calls: int
    speakers: int
    seconds: Seconds  # of speech
    lost: dict[str, int]  # the speakers that each filter removed entirely
    missing: list[str]  # calls whose recordings have gone or changed, and which the formats with audio lack
    parts: dict[str, tuple[int, Seconds]] = field(default_factory=dict)  # of a split: each one's speakers and speech
    redacted: int = 0  # calls
    listen: dict[str, str] = field(default_factory=dict)  # the redacted calls that deserve it, each with the reason


def export(
    archive: PathLike,
    output: PathLike,
    *,
    formats: str | Iterable[str] = (),
    speaker: str | Iterable[str] = (),
    where: str | Iterable[str] = (),
    min_confidence: float = 0,
    min_seconds: Seconds = 0,
    max_seconds: Seconds | None = None,
    skip_repeats: bool = False,
    split: str | Sequence[float] | None = None,
    seed: int = 0,
    original: bool = False,
    relative: bool = False,
    redact: str | Iterable[str] = (),
    jobs: int | None = None,
    progress: Progress = silent,
    notify: Notify = warn,
) -> Exported:
    """Write a folder for each of `formats` into the new folder `output`.

    By default that is all but the voiceprints or, if people are named in `redact`, only the redacted calls.
    """
    folder, longest = Path(output), math.inf if max_seconds is None else max_seconds
    speakers, where, redact = as_list(speaker), as_list(where), as_list(redact)
    kinds, shares = _formats(as_list(formats), redact), parse_shares(split) if split else None
    if not (0 <= min_confidence <= 1 and 0 <= min_seconds <= longest and seed >= 0):
        raise InputError(
            "the confidence must lie between 0 and 1, the lengths be seconds, the least first, and the seed 0 or more"
        )
    refuse_used_folder(folder)
    filters = Filters(min_confidence, min_seconds, longest, skip_repeats, for_split=bool(shares))
    with open_for_reading(Path(archive)) as store:
        table = SideTable.load(store)
        calls, ids = choose_calls(store, table, where, notify), table.sides["id"]
        choices = {"where": calls[table.call_of]}
        if speakers:
            choices["speaker"] = np.isin(ids, [side for label in speakers for side in sides_of(store, label)])
        if redaction := Redaction.of(store, table, redact) if redact else None:
            choices["redaction"] = ~np.fromiter(map(redaction.silences, ids.tolist()), bool)
        parts = groups = np.zeros(len(ids), int)
        if shares:
            choices["split"] = splittable_sides(table)
            assigned = assign_parts(store, table, _seconds(store, table, filters, choices), shares, seed)
            parts, groups, choices["split"] = assigned.parts, assigned.groups, choices["split"] & ~assigned.left_out
            filters = Filters(
                min_confidence, min_seconds, longest, skip_repeats, True, set(ids[assigned.guarded].tolist())
            )
        elif ExportFormat.TRIALS in kinds:
            groups = assign_parts(store, table, np.ones((2, len(ids))), [1], seed).groups
        rows = table.side_rows(np.arange(ids.max(initial=0) + 1))
        home = Path() if relative else folder.absolute()
        plan = CorpusPlan(
            kinds,
            home,
            original,
            lambda side: PARTS[parts[rows[side]]] * bool(shares),
            lambda side: int(groups[rows[side]]),
        )

        # The folder appears only once it is complete.
        with scratch_beside(folder, noted_in=Path(archive)) as scratch, closing(Ledger(scratch / "ledger")) as ledger:
            (draft := scratch / "export").mkdir(0o700)
            writer = CorpusWriter(draft, ledger, plan, jobs)
            for batch in filters.apply(store, table, choices):
                writer.add(batch)
                progress(STAGE, writer.totals["calls"], int(calls.sum()))
            if redaction:
                for numbers in batched(table.calls["number"][calls & table.calls["readable"]], BATCH, strict=False):
                    whole = store.calls(numbers)
                    writer.add_redacted(whole, load_words(store, (call.id for call in whole)), redaction)
            if not (writer.totals["seconds"] or writer.totals["redacted"]):
                raise InputError("no speech passes these filters")
            options = {
                "speaker": ", ".join(speakers),
                "where": " and ".join(where),
                "min-confidence": min_confidence,
                "min-seconds": min_seconds,
                "max-seconds": max_seconds,
                "skip-repeats": skip_repeats,
                "split": split and f"{split}, with seed {seed}",
                "redact": redact and count(len(redact), "speaker"),
            }
            written = writer.finish(
                table.settings, folder.resolve().name, {n: own for n, own in options.items() if own}, seed
            )
            if folder.exists():
                folder.rmdir()  # Windows cannot replace even an empty one
            draft.replace(folder)
    missing = {call.id: call for call in writer.missing}
    if missing:
        notify(
            str(writer.missing[0].recording.source.gone_error())
            + f" ({len(missing):,} calls lack audio)" * (len(missing) > 1)
        )
    left, lost = filters.losses(utterances=kinds <= WITH_AUDIO)
    calls_done, seconds, redacted = (writer.totals[name] for name in ("calls", "seconds", "redacted"))
    return Exported(
        folder,
        int(calls_done),
        left,
        seconds,
        lost,
        list(missing),
        written if shares else {},
        int(redacted),
        writer.to_hear,
    )


def _formats(named: Sequence[str], redact: Sequence[str]) -> set[ExportFormat]:
    kinds = {own for text in named for word in text.split(",") if (own := parse_choice(ExportFormat, word))}
    if redact:
        return kinds | {ExportFormat.REDACTED}
    if ExportFormat.REDACTED in kinds:
        raise InputError("say whom to silence, with --redact")
    return kinds or set(ExportFormat) - ONLY_IF_NAMED


def _seconds(store: Store, table: SideTable, filters: Filters, choices: dict[str, Mask]) -> Floats:
    """(2, side): the length of the utterances that each side will give, and of those that are beyond doubt."""
    seconds = np.zeros((2, table.sides["id"].max(initial=0) + 1))
    for own in (own for batch in filters.apply(store, table, choices) for own in batch):
        for part in own.utterances:
            seconds[: 1 + is_beyond_doubt(part.turn), own.call.side_ids[part.side]] += part.turn.end - part.turn.start
    return seconds.take(table.sides["id"], axis=1)
