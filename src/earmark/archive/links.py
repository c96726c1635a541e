"""Giving every side of an archive its speaker."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from earmark.archive.corrections import Fact, load_facts
from earmark.archive.index import Index
from earmark.archive.records import NO_LINK
from earmark.archive.side_table import Roster
from earmark.archive.store import Store
from earmark.core.arrays import Ints
from earmark.core.options import Linkage
from earmark.link.clustering import Links, link_speakers
from earmark.link.constraints import Rules, components, joined, renumbered
from earmark.link.growth import link_fresh
from earmark.link.identity import carry_ids, successors
from earmark.link.linkage import EXACT_UP_TO, link
from earmark.link.probability import link_probabilities

WHOLE_UP_TO = EXACT_UP_TO  # sides: so few are linked afresh in about a second
WHOLE_FROM_SHARE = 0.5
SUREST = 0.99  # only the user's word is certain
DRIFT, DRIFT_FROM_SIDES = 0.025, 20_000  # in a smaller archive, the exports are soon written again


def link_archive(store: Store, roster: Roster) -> None:
    """Link what is new, or else everything. `roster` is brought up to date too."""
    sides = roster.sides
    if not (sides["fresh"].any() or store.value("SELECT relink FROM archive")):
        return
    facts = load_facts(store)
    rules, linked, previous = rules_of(roster, facts), roster.linked, sides["speaker"].copy()
    links = _link(store, roster, _among(rules, linked))
    clusters, terms = np.arange(len(sides)), sides["archive_term"].copy()
    clusters[linked], terms[linked] = len(sides) + links.clusters, links.terms
    # Sides of an earlier model cannot be compared with these, so only a correction moves them.
    corrected = np.bincount(rules.together)[rules.together] > 1
    corrected[roster.side_rows(np.array([side for fact in facts if fact.others for side in fact.sides], int))] = True
    moving = roster.calls["comparable"][roster.call_of] | (previous == 0) | corrected
    ids, first_free = previous.copy(), store.value("SELECT next_speaker FROM archive")
    ids[moving] = carry_ids(joined(clusters, rules.together)[moving], previous[moving], first_free)
    with store.changing(voices=bool((ids != previous).any())) as database:
        roster.update(store, {"speaker": ids, "archive_term": terms, "fresh": np.zeros(len(sides), bool)})
        database.executemany("INSERT OR REPLACE INTO successors VALUES (?, ?)", successors(previous, ids).items())
        database.execute(
            "UPDATE archive SET relink = 0, next_speaker = ?", [max(first_free, int(ids.max(initial=0)) + 1)]
        )


def rate_links(store: Store, roster: Roster) -> None:
    """Store the probability that each side belongs with the others of its name, or else of its speaker."""
    chances, linked, people = np.full(len(roster.sides), np.nan), roster.linked, renumbered(roster.labels())
    points = Index(store, roster).points(linked).shifted(roster.sides["archive_term"][linked])
    chances[linked] = link_probabilities(points, people[linked]).round(2).clip(max=SUREST)
    # Sides that the user said are one person share the best of their chances, and are certain if they are the most.
    tied = rules_of(roster, load_facts(store)).together
    best, count = np.full(len(tied), np.nan), np.bincount(tied)[tied]
    np.fmax.at(best, tied, chances)
    chances = np.where((count > 1) & (2 * count > np.bincount(people)[people]), 1, best[tied])
    if len(chances) > DRIFT_FROM_SIDES:
        # Each new call moves thousands a little, and every change is a call to write again in the exports.
        stored = roster.sides["link_probability"]
        chances = np.where((np.abs(chances - stored) < DRIFT) & (np.maximum(chances, stored) < 1), stored, chances)
    with store.database:
        roster.update(store, {"link_probability": np.nan_to_num(chances, nan=NO_LINK)})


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
    partners = Rules.from_calls(roster.call_of).partners
    return Rules(components(together, len(roster.sides)), np.vstack([partners, apart]), partners)


def _among(rules: Rules, linked: Ints) -> Rules:
    """What is said of a side that takes no part holds for one that does and is the same person."""
    stand_in = np.full(len(rules.together), -1)
    stand_in[rules.together[linked]] = linked
    apart = stand_in[rules.together[rules.apart]]
    return replace(rules, apart=apart[(apart >= 0).all(axis=1)])[linked]


def _link(store: Store, roster: Roster, rules: Rules) -> Links:
    sides, points = roster.sides[roster.linked], Index(store, roster).points(roster.linked)
    if roster.settings.linkage is Linkage.SINGLE:
        return Links(link(points, rules, Linkage.SINGLE, store.scorer().single_threshold), np.zeros(len(points)))
    if links_whole(store) or sides["fresh"].all():
        return link_speakers(points, rules)
    return link_fresh(points, rules, Links(sides["speaker"], sides["archive_term"]), sides["fresh"])
