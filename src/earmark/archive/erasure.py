"""Choosing what to forget, and removing it for good."""

import json
from collections import defaultdict
from collections.abc import Collection, Sequence
from datetime import datetime

from earmark.archive.edits import drop_edits
from earmark.archive.forgotten import is_spoken_by, note_forgotten_call, without_sides
from earmark.archive.records import Call, Recording, Repair
from earmark.archive.scrub import mark_unscrubbed
from earmark.archive.store import AMONG, Store
from earmark.archive.transcripts import erase_words, load_words, purge_index, save_words
from earmark.core.errors import InputError
from earmark.core.results import Side
from earmark.formats.dates import UNKNOWN_DAY

# A call and its duplicates are one conversation, which goes by the id of the first.
CONVERSATION = "iif(duplicate_of = '', call, duplicate_of)"


def named_calls(store: Store, calls: Sequence[str]) -> list[int]:
    """The numbers of these calls and of their duplicates."""
    if unknown := [call for call in calls if not store.call_numbers([call])]:
        raise InputError(f"there is no call '{unknown[0]}': the ids are in calls.csv")
    return store.column(
        f"""WITH chosen AS (SELECT digest, {CONVERSATION} AS conversation FROM calls WHERE call {AMONG})
        SELECT number FROM calls WHERE {CONVERSATION} IN (SELECT conversation FROM chosen)
        OR digest IN (SELECT digest FROM chosen WHERE digest != '')""",
        json.dumps(calls),
    )


def calls_before(store: Store, day: str) -> list[int]:
    """By the day in a call's row of the log, or else in a duplicate's, or else by the oldest of their files."""
    return store.column(
        f"""WITH dated AS (
            SELECT number, nullif(day, '') AS own, max(nullif(day, '')) OVER copies AS logged,
                min(nullif(first_modified, 0)) OVER copies AS oldest
            FROM calls LEFT JOIN log USING (call) WINDOW copies AS (PARTITION BY {CONVERSATION}))
        SELECT number FROM dated WHERE iif(logged IS NULL, oldest / 1e9 < ?2, nullif(ifnull(own, logged), ?3) < ?1)""",
        *(day, datetime.fromisoformat(day).timestamp(), UNKNOWN_DAY),
    )


def undated_calls(store: Store) -> list[str]:
    """Those whose row in the log has a placeholder for its date."""
    return store.column("SELECT call FROM log JOIN calls USING (call) WHERE day = ? ORDER BY call", UNKNOWN_DAY)


def with_duplicate_sides(store: Store, sides: Collection[int]) -> set[int]:
    """These sides, and the same turns in the duplicates of their calls."""
    chosen = [call.id for call in store.each_call(store.calls_with_sides(sides))]
    calls = list(store.each_call(named_calls(store, chosen)))
    every = [
        (c.duplicate_of or c.id, c.id, *own) for c in calls for own in zip(c.analysis.sides, c.members, strict=True)
    ]
    gone = defaultdict[str, list[tuple[str, Side]]](list)
    for conversation, call, side, member in every:
        gone[conversation] += [(call, side)] * (member.side_id in sides)
    return set(sides) | {
        member.side_id
        for conversation, call, side, member in every
        if any(other != call and is_spoken_by(side, turns) for other, turns in gone[conversation])
    }


def hand_on_names(store: Store, going: Collection[int]) -> None:
    """A name that the user gave only to these sides passes to the others that bear it. Within a transaction."""
    store.database.execute(
        """WITH going AS (SELECT value FROM json_each(?)), orphans AS (
            SELECT max(correction) AS correction, corrections.name FROM corrections JOIN members USING (correction)
            JOIN sides USING (id) WHERE kind = 'name' GROUP BY corrections.name HAVING min(id IN going))
        INSERT OR IGNORE INTO members SELECT correction, id, 0, speaker FROM orphans JOIN sides USING (name)""",
        [json.dumps(list(going))],
    )


def erase_calls(store: Store, recordings: Sequence[Recording]) -> None:
    """Within a transaction."""
    for recording in recordings:
        note_forgotten_call(store, recording)
        drop_edits(store, recording.call)
        store.database.execute("UPDATE log_rows SET call = '' WHERE call = ?", [recording.call])
        for table in ("calls", "log"):
            store.database.execute(f"DELETE FROM {table} WHERE call = ?", [recording.call])
    erase_words(store, [recording.call for recording in recordings])
    _tidy(store)


def erase_stragglers(store: Store, recordings: Sequence[Recording]) -> None:
    """Note other files of forgotten calls. One may have been stored as unreadable, while it was being copied."""
    with store.transaction():
        for recording in recordings:
            note_forgotten_call(store, recording)
        stored = store.recordings_at(own.source.path for own in recordings).values()
        if unreadable := [old for old in stored if not store.lengths([old.call])]:
            with store.changing():
                erase_calls(store, unreadable)


def erase_sides(store: Store, calls: Sequence[Call], ids: Collection[int]) -> None:
    """Within a transaction. Their calls' rows in the log may name the person, so only the day of each is kept."""
    for call in calls:
        gone = [side for side, member in zip(call.analysis.sides, call.members, strict=True) if member.side_id in ids]
        drop_edits(store, call.id)  # they hold the voiceprints of before. The turns stay as they were corrected
        store.database.execute("UPDATE log SET agent = '', account = '', fields = '{}' WHERE call = ?", [call.id])
        store.replace_call(*without_sides(store, call.recording, call.analysis, gone), Repair.TRIED)
        for words in load_words(store, [call.id]).values():
            save_words(store, store.call(call.id), words)
    _tidy(store)


def _tidy(store: Store) -> None:
    mark_unscrubbed(store)
    purge_index(store)
    store.database.execute("DELETE FROM alerts WHERE side NOT IN (SELECT id FROM sides)")
    store.database.execute("DELETE FROM members WHERE id NOT IN (SELECT id FROM sides)")
    store.database.execute(
        """DELETE FROM corrections WHERE kind NOT IN ('rename', 'turns')
        AND correction NOT IN (SELECT correction FROM members)"""
    )
