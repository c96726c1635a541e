"""Giving every side of an archive its speaker."""

from collections.abc import Sequence

import numpy as np

from earmark.archive.corrections import StoredCorrection, load_corrections
from earmark.archive.index import Index
from earmark.archive.obeying import corrected_speakers
from earmark.archive.part import Part
from earmark.archive.records import NO_LINK
from earmark.archive.side_table import SideTable
from earmark.archive.store import Store
from earmark.core.arrays import Ints
from earmark.core.options import Linkage
from earmark.link.clustering import Links, Speakers, link_speakers
from earmark.link.constraints import Constraints, components, renumbered
from earmark.link.growth import link_fresh
from earmark.link.identity import carry_ids, successors
from earmark.link.linkage import EXACT_UP_TO, link
from earmark.link.prior import Prior
from earmark.link.probability import link_probabilities

WHOLE_UP_TO = EXACT_UP_TO  # sides. An archive this small is linked afresh in about a second
WHOLE_FROM_SHARE = 0.5
STAYING = 1.5  # added to the score of a changed side against the cluster that it was in
SUREST = 0.99  # a probability of 1 is kept for links that the user confirmed
DRIFT, DRIFT_FROM_SIDES = 0.025, 20_000  # past that size, a smaller change of probability is not stored


def link_archive(store: Store, table: SideTable) -> None:
    """Link what is new, or else everything, and apply the corrections. `table` is brought up to date too."""
    with store.transaction():
        if table.sides["fresh"].any() or store.value("SELECT relink FROM archive"):
            _cluster(store, table)
        speakers = corrected_speakers(store, table, load_corrections(store))
        moved = store.value("SELECT local_corrections FROM archive") or (speakers != table.sides["speaker"]).any()
        with store.changing(voices=bool(moved)):
            table.update(store, {"speaker": speakers})


def place_sides(store: Store, table: SideTable, rows: Ints) -> None:
    """Within a transaction: find clusters for a few sides whose voiceprints have changed, and move no other side."""
    sides, clusters, terms = table.sides, table.sides["cluster"].copy(), table.sides["archive_term"].copy()
    rest, index = np.setdiff1d(table.linked, rows), Index(store, table)
    terms[rows[terms[rows] == 0]] = terms[rest].mean() if len(rest) else 0
    ids, known = (
        np.unique(clusters[rest]),
        Speakers.from_clusters(index.embeddings(rest).shifted(terms[rest]), clusters[rest]),
    )
    for row in np.intersect1d(rows, table.linked) if len(rest) else ():
        scores = index.embeddings(np.array([row])).shifted(terms[row]).scores(known.embeddings)[0]
        margins = scores - Prior.from_sizes(known.sizes).threshold(known.sizes) + STAYING * (ids == clusters[row])
        margins[
            np.isin(ids, clusters[(table.call_of == table.call_of[row]) & (np.arange(len(sides)) != row)])
        ] = -np.inf
        clusters[row] = ids[margins.argmax()] if margins.max() > 0 else clusters[row] * (clusters[row] not in ids)
    for row in rows[clusters[rows] == 0]:
        clusters[row] = store.new_speaker_id()
    table.update(
        store,
        {"cluster": clusters, "archive_term": terms, "fresh": sides["fresh"] & ~np.isin(np.arange(len(sides)), rows)},
    )


def _cluster(store: Store, table: SideTable) -> None:
    sides, linked, previous = table.sides, table.linked, table.sides["cluster"].copy()
    links = _link(store, table, Constraints.from_calls(table.call_of[linked]))
    clusters, terms = np.arange(len(sides)), sides["archive_term"].copy()
    clusters[linked], terms[linked] = len(sides) + links.clusters, links.terms
    # Sides of an earlier model cannot be scored against these, so they stay where they are.
    moving = table.calls["comparable"][table.call_of] | (previous == 0)
    ids, first_free = previous.copy(), store.value("SELECT next_speaker FROM archive")
    ids[moving] = carry_ids(clusters[moving], previous[moving], first_free)
    table.update(store, {"cluster": ids, "archive_term": terms, "fresh": np.zeros(len(sides), bool)})
    store.database.executemany("INSERT OR REPLACE INTO successors VALUES (?, ?)", successors(previous, ids).items())
    query = "UPDATE archive SET relink = 0, linkings = linkings + 1, next_speaker = ?"
    store.database.execute(query, [max(first_free, int(ids.max(initial=0)) + 1)])


def rate_links(store: Store, table: SideTable, part: Part | None = None) -> None:
    """Store the probability that each side belongs with the others of its name, or else of its speaker."""
    chances, linked, people = np.full(len(table.sides), np.nan), table.linked, renumbered(table.labels())
    embeddings = Index(store, table).linked().shifted(table.sides["archive_term"][linked])
    chances[linked] = (
        link_probabilities(embeddings, people[linked], part.prior if part else None).round(2).clip(max=SUREST)
    )
    # Sides that the user joined share their highest probability, or get 1 if they are most of the speaker's sides.
    tied = constraints_of(table, part.facts if part else load_corrections(store)).must_link
    best, count = np.full(len(tied), np.nan), np.bincount(tied)[tied]
    np.fmax.at(best, tied, chances)
    chances = np.where((count > 1) & (2 * count > np.bincount(people)[people]), 1, best[tied])
    stored = table.sides["link_probability"]
    if part or len(chances) > DRIFT_FROM_SIDES:
        # Each new call changes thousands of probabilities slightly, and each change means lines to rewrite in the
        # exports.
        chances = np.where((np.abs(chances - stored) < DRIFT) & (np.maximum(chances, stored) < 1), stored, chances)
    chances = np.where(part.own, chances, stored) if part else chances
    with store.transaction():
        table.update(store, {"link_probability": np.nan_to_num(chances, nan=NO_LINK)})


def links_whole(store: Store) -> bool:
    """Whether the next linking starts afresh."""
    sides, fresh = (store.value(f"SELECT count(*) FROM sides {which}") for which in ("", "WHERE fresh"))
    return bool(store.value("SELECT relink FROM archive") or sides <= WHOLE_UP_TO or fresh > WHOLE_FROM_SHARE * sides)


def constraints_of(table: SideTable, facts: Sequence[StoredCorrection]) -> Constraints:
    """The constraints from the calls and the corrections, over every side of the table."""
    ties, parted = [np.empty((0, 2), int)], [np.empty((0, 2), int)]
    for fact in facts:
        if fact.joins and fact.sides:
            ties.append(np.column_stack(np.broadcast_arrays(fact.sides[0], fact.sides)))
            parted.append(np.column_stack(np.broadcast_arrays(fact.sides[0], np.array(fact.others, int))))
    together, apart = (table.side_rows(np.concatenate(pairs)) for pairs in (ties, parted))
    return Constraints(components(together, len(table.sides)), np.vstack([table.partners, apart]), table.partners)


def _link(store: Store, table: SideTable, constraints: Constraints) -> Links:
    sides, embeddings = table.sides[table.linked], Index(store, table).linked()
    if table.settings.linkage is Linkage.SINGLE:
        return Links(
            link(embeddings, constraints, Linkage.SINGLE, store.scorer().single_threshold), np.zeros(len(embeddings))
        )
    if links_whole(store) or sides["fresh"].all():
        return link_speakers(embeddings, constraints)
    return link_fresh(embeddings, constraints, Links(sides["cluster"], sides["archive_term"]), sides["fresh"])
