"""Bringing an archive up to date after any change: its links, repeats and names, and then every output file."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import asdict, dataclass

import numpy as np

from earmark.archive import alerting, index, links, naming, repeats, voices
from earmark.archive.corrections import Kind, StoredCorrection
from earmark.archive.database import EXPORTS
from earmark.archive.obeying import corrected_speakers
from earmark.archive.outputs import exports
from earmark.archive.part import Part, save_speaker_sizes
from earmark.archive.saved_table import remove_old_tables
from earmark.archive.side_table import STATUSES, SideTable
from earmark.archive.store import Store
from earmark.core.files import stamp_of
from earmark.core.options import Status
from earmark.core.progress import Notify, warn
from earmark.link.constraints import renumbered

LARGE_FROM_CALLS = 20_000  # settling so many takes about a second

_postponing = ContextVar("postponing", default=False)


@dataclass(frozen=True)
class Totals:
    statuses: dict[Status, int]
    speakers: int
    returning_speakers: int  # those heard in more than one call


def is_behind(store: Store) -> bool:
    return bool(store.value("SELECT changed FROM archive") or held_exports(store))


def is_settled(store: Store) -> bool:
    return not is_behind(store) and _is_intact(store) and index.is_current(store)


def publish(store: Store, notify: Notify = warn, jobs: int | None = None) -> Totals:
    """Do whatever is out of date. It can be interrupted and done again."""
    if not is_settled(store):
        with store.changing():  # a reader sees the links and the names change together
            _settle(store, table := SideTable.load(store))
        _write_outputs(store, table, notify, jobs)
    index.remove_old_indexes(store)
    remove_old_tables(store)
    totals = json.loads(store.value("SELECT published FROM archive"))["totals"]
    return Totals(**totals | {"statuses": {Status(status): count for status, count in totals["statuses"].items()}})


def publish_correction(store: Store, fact: StoredCorrection) -> None:
    """After it was made or undone. In a large archive, only the speakers whom it is about are settled.

    The next `publish` adds what follows for others: a changed voice's matches elsewhere, and new alerts. A name is
    given in order to find such matches, so that is published whole, unless the caller is `postponing`.
    """
    is_ready = store.value(
        "SELECT saved_table != '' AND NOT relink AND NOT EXISTS (SELECT 1 FROM sides WHERE fresh) FROM archive"
    )
    if not is_ready or not (_postponing.get() or fact.joins or fact.kind is Kind.TURNS):
        publish(store)
        return
    with store.transaction():
        # A call is pending if an edit has just given it a new voice.
        new = store.sides_of_calls(store.column("SELECT number FROM calls WHERE pending"))
        _settle_part(store, Part.around(store, new.union(fact.sides, fact.others)))
    if not _postponing.get():
        _write_outputs(store, SideTable.load(store), warn, None)


@contextmanager
def postponing() -> Iterator[None]:
    """Within it, a correction to a large archive leaves the output files to a later `publish`."""
    with _postponing.set(True):
        yield


def _settle(store: Store, table: SideTable) -> None:
    if not index.has_file(store):
        index.update(store, table)  # or each step would read every voiceprint from the database
    links.link_archive(store, table)
    with index.updating(store, table):
        repeats.mark_repeats(store, table)
        naming.name_speakers(store, table)
        links.rate_links(store, table)
        alerting.update_alerts(store, table)
    _show_pending(store)
    store.database.execute("DELETE FROM touched")
    store.database.execute("UPDATE archive SET local_corrections = 0, saved_table = ''")
    if len(table.calls) >= LARGE_FROM_CALLS:
        table.save(store)
        save_speaker_sizes(store, np.bincount(renumbered(table.labels()[table.linked])))


def _settle_part(store: Store, part: Part) -> None:
    table = part.table
    names, moved = set(table.sides["name"][part.own].tolist()), corrected_speakers(store, table, part.facts)
    table.update(store, {"speaker": np.where(part.own, moved, table.sides["speaker"])})
    naming.name_speakers(store, table, part)
    # A link is rated against all the sides with its name, and other speakers may bear that too.
    own, names = table.sides["id"][part.own].tolist(), names.union(table.sides["name"][part.own].tolist()) - {0}
    if others := {side for name in names for side in voices.sides_named(store, name)}.difference(own):
        part = Part.around(store, others.union(own))
    links.rate_links(store, part.table, part)
    alerting.check_alerts(store, part)
    _show_pending(store)
    store.database.execute("UPDATE archive SET local_corrections = local_corrections + 1")


def _show_pending(store: Store) -> None:
    store.add_talk_figures()
    store.database.execute("UPDATE calls SET pending = 0 WHERE pending")


def _write_outputs(store: Store, table: SideTable, notify: Notify, jobs: int | None) -> None:
    intact = _is_intact(store)
    people, held = exports.write_exports(store, table, jobs, intact=intact)
    for name in held:
        notify(f"{name} is open in another program, so it is out of date. Close it, and the next run will write it.")
    counts = zip(STATUSES, np.bincount(table.statuses).tolist(), strict=False)
    totals = Totals({status: count for status, count in counts if count}, len(people), int((people.calls > 1).sum()))
    published = {"stamps": _stamps(store) if intact or not held else [], "totals": asdict(totals), "held": held}
    with store.transaction() as database:
        if not held:
            database.execute("DELETE FROM stale")
        database.execute("UPDATE archive SET published = ?, changed = local_corrections > 0", [json.dumps(published)])


def held_exports(store: Store) -> list[str]:
    """Those that could not be replaced last time."""
    return list(json.loads(store.value("SELECT published FROM archive")).get("held", ()))


def _is_intact(store: Store) -> bool:
    """Whether the exports are as they were left."""
    return bool(json.loads(store.value("SELECT published FROM archive")).get("stamps") == _stamps(store))


def _stamps(store: Store) -> list[list[int]]:
    return [list(stamp_of(str(store.folder / name))) for name in EXPORTS]
