"""The stored envelopes, by which a file is known whatever its bytes are."""

import json
from collections.abc import Iterable
from sqlite3 import Connection

from earmark.audio.envelope import Envelope, Sound, is_within

NEAR = 1.5  # steps, by which the moments of one sound differ between its files


def save_sound(database: Connection, digest: str, sound: Sound | None) -> None:
    if sound is not None and load_sound(database, digest) is None:
        rows = [(digest, *own.moments(), own.levels) for own in sound] or [(digest, -1, -1, b"")]
        database.executemany("INSERT INTO envelopes VALUES (?, ?, ?, ?)", rows)


def load_sound(database: Connection, digest: str) -> Sound | None:
    """None if the file could not be decoded, or was last read by an earmark that kept no envelopes."""
    rows = database.execute("SELECT levels FROM envelopes WHERE digest = ?", [digest]).fetchall()
    return [Envelope(levels) for (levels,) in rows if levels] if rows else None


def digests_without_sound(database: Connection, digests: Iterable[str]) -> set[str]:
    query = "SELECT value FROM json_each(?) WHERE NOT EXISTS (SELECT 1 FROM envelopes WHERE digest = value)"
    return {digest for (digest,) in database.execute(query, [json.dumps(list(digests))])}


def digests_holding(database: Connection, sound: Sound | None) -> list[str]:
    """The digests of the files that have every channel of `sound`. Silence is like no other file."""
    if not sound:
        return []
    centre, spread = sound[0].moments()
    near = database.execute(
        "SELECT DISTINCT digest FROM envelopes WHERE centre BETWEEN ? AND ? AND spread BETWEEN ? AND ?",
        (centre - NEAR, centre + NEAR, spread - NEAR, spread + NEAR),
    ).fetchall()
    return [digest for (digest,) in near if is_within(sound, load_sound(database, digest) or ())]
