"""The stored envelopes, by which a file is known whatever its bytes are."""

import json
from collections.abc import Iterable
from heapq import nsmallest
from sqlite3 import Connection

from earmark.audio.envelope import Envelope, Sound, is_within

NEAR = 1.5  # steps, by which the moments of one sound differ between its files
MAX_RANKED, MAX_COMPARED = 300, 6
NEARBY = """
    SELECT digest, levels FROM envelopes
    WHERE centre BETWEEN :centre - :near AND :centre + :near AND spread BETWEEN :spread - :near AND :spread + :near
"""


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
    window = {"centre": centre, "spread": spread, "near": NEAR, "most": MAX_RANKED}
    ranked = database.execute(f"{NEARBY} ORDER BY abs(centre - :centre) + abs(spread - :spread) LIMIT :most", window)
    # The full comparison is slow, so only the likeliest get it. A forgotten call must never be missed.
    likeliest = nsmallest(MAX_COMPARED, ranked, key=lambda row: sound[0].distance(Envelope(row[1])))
    forgotten = database.execute(f"{NEARBY} AND digest IN (SELECT digest FROM forgotten)", window)
    digests = dict.fromkeys(digest for digest, _ in (*likeliest, *forgotten))
    return [digest for digest in digests if is_within(sound, load_sound(database, digest) or ())]
