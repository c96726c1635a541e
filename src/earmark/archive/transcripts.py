"""The words that `label --keep` stored, and the full-text index of them."""

import json
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import astuple, replace

import numpy as np

from earmark.archive.records import Call
from earmark.archive.scrub import mark_unscrubbed
from earmark.archive.store import AMONG, Store
from earmark.core.errors import InputError
from earmark.core.results import Side
from earmark.core.timeline import FRAME_RATE, Word, text_of
from earmark.core.words import UNSPACED

FOREIGN_SECONDS = 0.2  # a line with this much of a forgotten person's speech may hold their words


def save_words(store: Store, call: Call, words: Iterable[Word]) -> None:
    """Within a transaction, in place of any earlier ones. A forgotten person's are left out."""
    # Stray bytes cannot be stored as text, and wild times cannot be placed.
    kept = [replace(own, text=own.text.encode(errors="replace").decode()) for own in words if own.text.strip()]
    kept = [own for own in kept if 0 <= own.start <= min(own.end, call.analysis.seconds)]
    if gone := call.analysis.forgotten:
        kept = without_words_of(gone, call.analysis.sides, kept)
    erase_words(store, [call.id])
    query = "INSERT INTO transcripts VALUES (NULL, ?, ?) RETURNING id"
    row = store.value(query, call.id, json.dumps(list(map(astuple, kept)), ensure_ascii=False))
    store.database.execute("INSERT INTO said (rowid, text) VALUES (?, ?)", (row, _tokenised(text_of(kept))))


def load_words(store: Store, calls: Iterable[str]) -> dict[str, list[Word]]:
    rows = store.database.execute(f"SELECT call, words FROM transcripts WHERE call {AMONG}", [json.dumps(list(calls))])
    return {call: [Word(*word) for word in json.loads(words)] for call, words in rows}


def erase_words(store: Store, calls: Sequence[str]) -> None:
    """Within a transaction."""
    for row in store.column(f"DELETE FROM transcripts WHERE call {AMONG} RETURNING id", json.dumps(calls)):
        store.database.execute("DELETE FROM said WHERE rowid = ?", [row])
        mark_unscrubbed(store)


def purge_index(store: Store) -> None:
    """Within a transaction. The index keeps deleted words until its segments are merged."""
    store.database.execute("INSERT INTO said (said) VALUES ('optimize')")


def has_words(store: Store) -> bool:
    return bool(store.value("SELECT 1 FROM transcripts"))


def calls_saying(store: Store, phrase: str) -> list[int]:
    """The numbers of the calls in which these words follow one another, whatever their case and accents."""
    if not has_words(store):
        raise InputError("the archive holds no words", hint="store transcripts with 'earmark label --keep'")
    quoted = _tokenised("".join(filter(str.isprintable, phrase))).replace('"', " ")
    query = "SELECT number FROM said(?) JOIN transcripts ON id = said.rowid JOIN calls USING (call)"
    return store.column(query, f'"{quoted}"')


def place_words(sides: Sequence[Side], words: Sequence[Word]) -> list[tuple[int, int]]:
    """For each word: the side that speaks most during it, or else nearest to it, and which of that side's turns."""
    turns = np.array(
        [(*span, n, place) for n, side in enumerate(sides) for place, span in enumerate(side.spans.tolist())]
    )
    placed = []
    for word in words if len(turns) else ():
        shared = np.minimum(turns[:, 1], word.end * FRAME_RATE) - np.maximum(turns[:, 0], word.start * FRAME_RATE)
        own = turns[:, 2] == np.bincount(turns[:, 2], shared.clip(0)).argmax() if shared.max() > 0 else True
        side, turn = turns[np.where(own, shared, -np.inf).argmax(), 2:].tolist()
        placed.append((side, turn))
    return placed


def without_words_of(gone: Side, others: Sequence[Side], words: Sequence[Word]) -> list[Word]:
    spoken = (Side(np.array([[word.start, word.end]]) * FRAME_RATE, None).shared_frames(gone) for word in words)
    return [
        word
        for word, (side, _), frames in zip(words, place_words([gone, *others], words), spoken, strict=True)
        if side and frames < FOREIGN_SECONDS * FRAME_RATE
    ]


def texts_of_turns(call: Call, words: Sequence[Word]) -> dict[tuple[int, int], str]:
    """By the side, and the turn's place in it."""
    grouped = defaultdict[tuple[int, int], list[Word]](list)
    for place, word in zip(place_words(call.analysis.sides, words), words, strict=False):
        grouped[place].append(word)
    return {place: text_of(own) for place, own in grouped.items()}


def _tokenised(text: str) -> str:
    return UNSPACED.sub(r" \g<0> ", text)
