"""Giving every side of an archive its speaker."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from earmark.archive.corrections import Fact, load_facts
from earmark.archive.index import Index
from earmark.archive.roster import Roster
from earmark.archive.store import Store
from earmark.arrays import Floats, Ints
from earmark.linking.crowding import handicaps
from earmark.linking.growth import link_fresh
from earmark.linking.identity import carry_ids, successors
from earmark.linking.linkage import EXACT_UP_TO, link
from earmark.linking.rules import Rules, components, joined
from earmark.linking.stopping import Stopping
from earmark.linking.trust import link_trusted_first
from earmark.options import Linkage, Status

WHOLE_UP_TO = EXACT_UP_TO  # sides: so few are linked afresh in about a second
WHOLE_FROM_SHARE = 0.5


def link_archive(store: Store, roster: Roster) -> None:
    """Link what is new, or else everything. `roster` is brought up to date too."""
    sides = roster.sides
    if not (sides["fresh"].any() or store.value("SELECT relink FROM archive")):
        return
    facts = load_facts(store)
    rules, linked, previous = rules_of(roster, facts), roster.linked, sides["speaker"].copy()
    clusters, handicap = np.arange(len(sides)), sides["handicap"].copy()
    found, handicap[linked] = _link(store, roster, _among(rules, linked))
    clusters[linked] = len(sides) + found
    # Sides of an earlier model cannot be compared with these, so only a correction moves them.
    corrected = np.bincount(rules.together)[rules.together] > 1
    corrected[roster.side_rows(np.array([side for fact in facts if fact.others for side in fact.sides], int))] = True
    moving = roster.calls["comparable"][roster.call_of] | (previous == 0) | corrected
    ids, first_free = previous.copy(), store.value("SELECT next_speaker FROM archive")
    ids[moving] = carry_ids(joined(clusters, rules.together)[moving], previous[moving], first_free)
    with store.changing(voices=bool((ids != previous).any())) as database:
        roster.update(store, {"speaker": ids, "handicap": handicap, "fresh": np.zeros(len(sides), bool)})
        database.executemany("INSERT OR REPLACE INTO successors VALUES (?, ?)", successors(previous, ids).items())
        database.execute(
            "UPDATE archive SET relink = 0, next_speaker = ?", [max(first_free, int(ids.max(initial=0)) + 1)]
        )


def links_whole(store: Store) -> bool:
    """Whether the next linking starts afresh."""
    sides, fresh = (store.value(f"SELECT count(*) FROM sides {which}") for which in ("", "WHERE fresh"))
    return bool(store.value("SELECT relink FROM archive") or sides <= WHOLE_UP_TO or fresh > WHOLE_FROM_SHARE * sides)


def rules_of(roster: Roster, facts: Sequence[Fact]) -> Rules:
    """For every side of the roster."""
    ties, parted = [np.empty((0, 2), int)], [np.empty((0, 2), int)]
    for fact in facts:
        if fact.joins and fact.sides:
            ties.append(np.column_stack(np.broadcast_arrays(fact.sides[0], fact.sides)))
            parted.append(np.column_stack(np.broadcast_arrays(fact.sides[0], np.array(fact.others, int))))
    together, apart = (roster.side_rows(np.concatenate(pairs)) for pairs in (ties, parted))
    return Rules(components(together, len(roster.sides)), np.vstack([Rules.from_calls(roster.call_of).apart, apart]))


def _among(rules: Rules, linked: Ints) -> Rules:
    """What is said of a side that takes no part holds for one that does and is the same person."""
    stand_in = np.full(len(rules.together), -1)
    stand_in[rules.together[linked]] = linked
    apart = stand_in[rules.together[rules.apart]]
    return replace(rules, apart=apart[(apart >= 0).all(axis=1)])[linked]


def _link(store: Store, roster: Roster, rules: Rules) -> tuple[Ints, Floats]:
    scorer, sides = store.scorer(), roster.sides[roster.linked]
    points, stopping = Index(store, roster).points(roster.linked), Stopping.of(scorer)
    trusted = roster.having(Status.OK)[roster.call_of[roster.linked]]
    if roster.settings.linkage is Linkage.SINGLE:
        return link(points, rules, Linkage.SINGLE, scorer.single_threshold), np.zeros(len(points))
    if links_whole(store) or sides["fresh"].all():
        handicap = handicaps(points, rules, stopping)
        return link_trusted_first(replace(points, handicap=handicap), rules, trusted, stopping), handicap
    points = replace(points, handicap=sides["handicap"].copy())
    return link_fresh(points, rules, trusted, stopping, sides["speaker"], sides["fresh"])
