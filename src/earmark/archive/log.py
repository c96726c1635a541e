"""The stored call log."""

import json
from collections.abc import Collection

from earmark.archive.store import Store
from earmark.formats.call_log import Entry, Joined


def owners_of_rows(store: Store, digests: Collection[bytes]) -> dict[bytes, str]:
    """The call that each of these rows was joined to, if it was. An empty id is a forgotten call's."""
    query = "SELECT call FROM log_rows WHERE digest = ?"
    return {digest: call for digest in digests if (call := store.value(query, digest)) is not None}


def save_log(store: Store, log: Joined) -> None:
    """Merge the log's rows into the stored ones. A call with a forgotten speaker takes only its day."""
    partly_forgotten = set(
        store.column("SELECT call FROM forgotten CROSS JOIN calls USING (digest) WHERE spans NOT NULL")
    )
    rows, columns = [], dict.fromkeys(store.log_columns())
    for call, entry in log.entries.items():
        entry = Entry(entry.day, None, None, {}) if call in partly_forgotten else entry
        old = store.database.execute("SELECT day, agent, account, fields FROM log WHERE call = ?", [call]).fetchone()
        *known, fields = old or ("", "", "", "{}")
        known = [
            was if new is None else new for new, was in zip((entry.day, entry.agent, entry.account), known, strict=True)
        ]
        columns |= dict.fromkeys(entry.fields)
        if (row := (*known, json.dumps(json.loads(fields) | entry.fields))) != old:
            rows.append((call, *row))
    with store.changing() if rows else store.transaction() as database:
        database.executemany("INSERT OR IGNORE INTO log_rows VALUES (?, ?)", log.owners.items())
        database.executemany("INSERT OR REPLACE INTO log VALUES (?, ?, ?, ?, ?)", rows)
        query = "UPDATE archive SET log_columns = ?1, published = '{}' WHERE log_columns != ?1"
        database.execute(query, [json.dumps(list(columns))])


def logged_days(store: Store) -> tuple[str, str] | None:
    """The first and the last."""
    first, last = store.database.execute("SELECT min(day), max(day) FROM log WHERE day GLOB '[0-9]*'").fetchone()
    return (first, last) if first else None


def has_log(store: Store) -> bool:
    return bool(store.value("SELECT 1 FROM log"))


def accounts_by_call(store: Store) -> dict[str, str]:
    return dict(store.database.execute("SELECT call, account FROM log WHERE account != ''"))
