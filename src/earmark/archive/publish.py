"""Bringing an archive up to date after any change: its links, repeats and names, and then every output file."""

import json
from dataclasses import asdict, dataclass

import numpy as np

from earmark.archive import alerting, index, links, naming, repeats, speakers, voices
from earmark.archive.database import EXPORTS
from earmark.archive.outputs import exports, report
from earmark.archive.side_table import STATUSES, SideTable
from earmark.archive.store import Store
from earmark.core.files import stamp_of
from earmark.core.options import Status


@dataclass(frozen=True)
class Totals:
    statuses: dict[Status, int]
    speakers: int
    returning_speakers: int  # those heard in more than one call


def is_settled(store: Store) -> bool:
    return not store.value("SELECT changed FROM archive") and _is_intact(store) and index.is_current(store)


def publish(store: Store) -> Totals:
    """Do whatever is out of date. It can be interrupted and done again."""
    if not is_settled(store):
        with store.transaction():  # a reader sees the links and the names change together
            _settle(store, SideTable.load(store))
    index.remove_old_indexes(store)
    totals = json.loads(store.value("SELECT published FROM archive"))["totals"]
    return Totals(**totals | {"statuses": {Status(status): count for status, count in totals["statuses"].items()}})


def _settle(store: Store, table: SideTable) -> None:
    links.link_archive(store, table)
    with index.updating(store, table):
        repeats.mark_repeats(store, table)
    naming.name_speakers(store, table)
    links.rate_links(store, table)
    alerting.update_alerts(store, table)
    store.add_talk_figures()
    people = speakers.Speakers(table, voices.all_names(store))
    exports.write_calls(store, table, intact=_is_intact(store))
    exports.write_speakers(store, people)
    exports.write_text(store, "report.html", report.render_report(store, table, people))
    counts = zip(STATUSES, np.bincount(table.statuses).tolist(), strict=False)
    totals = Totals({status: count for status, count in counts if count}, len(people), int((people.calls > 1).sum()))
    store.database.execute("DELETE FROM stale")
    store.database.execute("UPDATE calls SET pending = 0 WHERE pending")
    published = json.dumps({"stamps": _stamps(store), "totals": asdict(totals)})
    store.database.execute("UPDATE archive SET changed = 0, published = ?", [published])


def _is_intact(store: Store) -> bool:
    """Whether the exports are as they were left."""
    return bool(json.loads(store.value("SELECT published FROM archive")).get("stamps") == _stamps(store))


def _stamps(store: Store) -> list[list[int]]:
    return [list(stamp_of(str(store.folder / name))) for name in EXPORTS]
