"""The stored call log."""

import json
from collections.abc import Collection, Mapping

from earmark.archive.store import Store
from earmark.formats.call_log import Entry, Joined
from earmark.formats.tables import title_key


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


def log_layout(store: Store) -> dict[str, str]:
    """The titles that the user has given for a log's columns, by their meaning."""
    layout: dict[str, str] = json.loads(store.value("SELECT log_layout FROM archive") or "{}")
    return layout


def save_layout(store: Store, layout: Mapping[str, str]) -> None:
    with store.transaction() as database:
        database.execute(
            "UPDATE archive SET log_layout = ?1 WHERE log_layout != ?1", [json.dumps({**log_layout(store), **layout})]
        )


def logged_ids(store: Store, key: str) -> list[tuple[str, str]]:
    """Each value in the stored column with this key, and its call."""
    titles = [title for title in store.log_columns() if title_key(title) == key] if store.settings() else []
    query = "SELECT value, call FROM log, json_each(fields) WHERE key = ?"
    return [row for title in titles for row in store.database.execute(query, [title])]


def has_log(store: Store) -> bool:
    return bool(store.value("SELECT 1 FROM log"))
