"""Marking what is heard more than once: recorded greetings, and calls that were saved twice."""

from collections.abc import Iterator

import numpy as np

from earmark.archive.side_table import SideTable
from earmark.archive.store import CALLS_AT_ONCE, Store
from earmark.audio.fingerprint import MIN_AGREEMENT, agreement
from earmark.core.arrays import Floats, Ints, Mask
from earmark.core.results import Analysis, Side
from earmark.link.constraints import components, first_of_each

NEIGHBOURS = 3
MIN_LENGTH_RATIO = 0.7  # the shorter over the longer, for two sides to be the same recording
DUPLICATE_SECONDS = 0.5
MIN_TURNS, SAME_START_FRAMES, SAME_START_SHARE = 8, 12, 0.6
# CROSS makes SQLite start from `touched`.
CHANGED_CALLS = "SELECT number, call, digest FROM touched CROSS JOIN calls USING (number) WHERE moved"


def mark_repeats(store: Store, table: SideTable) -> None:
    """Compare the new and moved sides with those of similar length. A duplicate points to the first copy by id."""
    query = "SELECT id FROM touched CROSS JOIN sides USING (number) WHERE moved AND moved >> min(side, 63) & 1"
    found = list(_repeats(store, table, np.isin(table.sides["id"], store.column(query))))
    with store.changing() as database:
        database.executemany("INSERT OR IGNORE INTO repeats VALUES (?, ?, ?)", found)
        rows = np.array(database.execute("SELECT early, late, whole FROM repeats").fetchall(), int).reshape(-1, 3)
        pairs, whole = table.side_rows(rows[:, :2]), rows[:, 2] == 1
        original = first_of_each(components(table.call_of[pairs[whole]], len(table.calls)))
        origins = original[table.call_of[pairs]]
        heard = pairs[~whole & (origins[:, 0] != origins[:, 1])].ravel()
        places = original[table.call_of] * (table.sides["side"].max(initial=0) + 1) + table.sides["side"]
        table.update(store, {"recorded": np.isin(places, places[heard])})

        is_copy, calls = original != np.arange(len(original)), table.calls
        database.executemany(
            "UPDATE calls SET duplicate_of = ?1 WHERE number = ?2 AND duplicate_of != ?1",
            [
                (calls["id"][original[row]] if is_copy[row] else "", int(calls["number"][row]))
                for row in np.flatnonzero(is_copy | calls["duplicate"])
            ],
        )
        calls["duplicate"] = is_copy


def repeated_sides(store: Store) -> Ints:
    """Pairs of ids of sides that are one recording: greetings, and the sides in one place of duplicate calls."""
    query = """SELECT early, late FROM repeats WHERE NOT whole UNION SELECT one.id, other.id
        FROM calls AS copy JOIN calls AS original ON original.call = copy.duplicate_of
        JOIN sides AS one ON one.number = copy.number
        JOIN sides AS other ON other.number = original.number AND other.side = one.side"""
    return np.array(store.database.execute(query).fetchall(), int).reshape(-1, 2)


def _repeats(store: Store, table: SideTable, changed: Mask) -> Iterator[tuple[int, int, bool]]:
    """Each repeat that is found, as two sides' ids and whether their whole calls are duplicates."""
    yield from store.database.execute(
        f"""SELECT one.id, other.id, 1 FROM ({CHANGED_CALLS}) AS late
        CROSS JOIN sides AS other ON other.number = late.number AND other.side = 0
        CROSS JOIN sides AS one ON one.side = 0 AND one.number = (
            SELECT number FROM calls WHERE digest = late.digest AND call != late.call ORDER BY call LIMIT 1)"""
    )
    seconds, sides = table.calls["seconds"][table.call_of], table.sides
    by_call, by_side = (_neighbours(table, lengths, changed) for lengths in (seconds, sides["frames"]))
    by_call = by_call[np.ptp(seconds[by_call], axis=1) <= DUPLICATE_SECONDS]
    for whole, pairs in ((True, by_call), (False, by_side)):
        for start in range(0, len(pairs), CALLS_AT_ONCE):
            batch = sides[pairs[start : start + CALLS_AT_ONCE]]
            calls = {call.number: call for call in store.calls(np.unique(batch["number"]))}
            for ids, numbers, places in zip(*(batch[key].tolist() for key in ("id", "number", "side")), strict=True):
                one, other = calls[numbers[0]], calls[numbers[1]]
                if (
                    is_one_call(one.analysis, other.analysis, same_people=one.ids == other.ids)
                    if whole
                    else _is_one_recording(one.analysis.sides[places[0]], other.analysis.sides[places[1]])
                ):
                    yield min(ids), max(ids), whole


def _neighbours(table: SideTable, lengths: Floats, changed: Mask) -> Ints:
    """The pairs of sides to compare. A repeat has the same speaker and length, so only the nearest in length are."""
    speakers = table.sides["cluster"]
    order = np.flatnonzero(np.isin(speakers, speakers[changed]))
    order = order[np.lexsort((lengths[order], speakers[order]))]
    pairs = np.vstack([np.column_stack([order[:-gap], order[gap:]]) for gap in range(1, NEIGHBOURS + 1)])
    alike = (np.ptp(speakers[pairs], axis=1) == 0) & (np.ptp(table.call_of[pairs], axis=1) > 0)
    return pairs.compress(alike & changed[pairs].any(axis=1), axis=0)


def is_one_call(one: Analysis, other: Analysis, *, same_people: bool) -> bool:
    """Whether two calls are duplicates.

    Their turns start at the same times, or their speakers and fingerprints agree.
    """
    both = [np.sort(np.concatenate([side.spans[:, 0] for side in own.sides])) for own in (one, other)]
    starts, others = sorted(both, key=len)
    near = others.searchsorted(starts + SAME_START_FRAMES, "right") > others.searchsorted(starts - SAME_START_FRAMES)
    in_step = len(starts) >= MIN_TURNS and near.mean() >= SAME_START_SHARE
    return bool(in_step) or (
        same_people and 2 * sum(map(_is_one_recording, one.sides, other.sides, strict=False)) > len(one.sides)
    )


def _is_one_recording(one: Side, other: Side) -> bool:
    shorter, longer = sorted([one.seconds, other.seconds])
    if not (one.fingerprint and other.fingerprint and shorter >= MIN_LENGTH_RATIO * longer):
        return False
    return agreement(one.fingerprint, other.fingerprint) >= MIN_AGREEMENT
