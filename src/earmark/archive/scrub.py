"""Clearing the last copies of erased rows from the database file.

SQLite's secure_delete zeroes a row that is deleted. But a row that was moved to another page earlier may have left a
copy in the unused middle of its old one. VACUUM would clear those, by copying the whole database twice.
"""

import os
from typing import IO

from earmark.archive.store import Store

FILE_HEADER = 100
# By the first byte of a b-tree page, the size of its header: https://www.sqlite.org/fileformat.html#b_tree_pages
PAGE_HEADERS = {2: 12, 5: 12, 10: 8, 13: 8}
PAGES_AT_ONCE = 4096
MAX_PAGES = 2 << 24  # from here on, an overflow page could begin as a b-tree page does
PATIENCE_SECONDS = 10


def mark_unscrubbed(store: Store) -> None:
    """Call it within the transaction that erases something."""
    store.database.execute("UPDATE archive SET unscrubbed = 1")


def is_unscrubbed(store: Store) -> bool:
    return bool(store.value("SELECT unscrubbed FROM archive"))


def scrub(store: Store, file: IO[bytes]) -> None:
    """`file` is the database's. Nothing is done while a reader still needs the old pages."""
    if store.value("PRAGMA page_count") >= MAX_PAGES or store.value("PRAGMA auto_vacuum"):
        store.database.executescript("VACUUM; UPDATE archive SET unscrubbed = 0")  # its pages cannot be told apart
        return
    store.database.execute(f"PRAGMA busy_timeout = {1000 * PATIENCE_SECONDS}")
    if store.value("PRAGMA wal_checkpoint(TRUNCATE)"):
        return
    size, done = store.value("PRAGMA page_size"), 0
    with store.transaction():
        store.database.execute("BEGIN IMMEDIATE")
        while pages := file.read(size * PAGES_AT_ONCE):
            for page in range(0, len(pages), size):
                start, end = _unused(pages[page : page + FILE_HEADER + 8], is_first=done + page == 0)
                if pages.count(0, page + start, page + end) < end - start:
                    file.seek(done + page + start)
                    file.write(bytes(end - start))
            done = file.seek(done + len(pages))
        os.fsync(file.fileno())
    # SQLite's own copies of those pages are stale now, and must not be written back.
    store.database.execute("PRAGMA shrink_memory")
    with store.transaction():
        store.database.execute("UPDATE archive SET unscrubbed = 0")


def _unused(page: bytes, *, is_first: bool) -> tuple[int, int]:
    """The span between a b-tree page's cell pointers and its cells. Any other page has none."""
    at = FILE_HEADER * is_first
    if page[at] not in PAGE_HEADERS:
        return 0, 0
    cells, content = int.from_bytes(page[at + 3 : at + 5]), int.from_bytes(page[at + 5 : at + 7])
    return at + PAGE_HEADERS[page[at]] + 2 * cells, content
