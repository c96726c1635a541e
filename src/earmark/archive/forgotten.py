"""What an archive keeps of forgotten calls and speakers: just enough to stop a later run from bringing them back."""

import hashlib
import json
import os
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from earmark.archive.records import Recording, Repair
from earmark.archive.sounds import digests_holding, digests_without_sound, load_sound, save_sound
from earmark.archive.store import AMONG, Store, to_blobs, to_spans
from earmark.audio.envelope import Relation, relation
from earmark.core.results import Analysis, Side

MAX_SHARED = 0.5  # a side is a forgotten person's if this share of it overlaps their turns


def note_forgotten_call(store: Store, recording: Recording) -> None:
    """Within a transaction."""
    save_sound(store.database, recording.digest, recording.sound)
    row = recording.digest, _place(recording), _hashed(recording.source.path)
    store.database.execute(
        "INSERT INTO forgotten SELECT ?, ?, NULL, ? EXCEPT SELECT * FROM forgotten WHERE digest = ?1", row
    )


def note_forgotten_sides(store: Store, digest: str, sides: Sequence[Side]) -> None:
    """Within a transaction."""
    query = "INSERT INTO forgotten SELECT ?1, '', ?2, '' EXCEPT SELECT * FROM forgotten WHERE digest = ?1"
    store.database.execute(query, (digest, to_blobs(sides)[0]))


def has_forgotten(store: Store) -> bool:
    return bool(store.value("SELECT 1 FROM forgotten"))


def is_forgotten_file(store: Store, recording: Recording) -> bool:
    """The quick test, by path, size and date."""
    return bool(store.value("SELECT 1 FROM forgotten WHERE place = ?", _place(recording)))


def lacks_forgotten_sound(store: Store, recording: Recording) -> bool:
    """Whether this forgotten file should be decoded once, so that it is known in another form too."""
    digests = store.column("SELECT digest FROM forgotten WHERE place = ? AND digest != ''", _place(recording))
    return bool(digests_without_sound(store.database, digests))


def is_forgotten(store: Store, recording: Recording) -> bool:
    """Whether a decoded recording is a forgotten call, or one of its channels, or the rest of it."""
    if not has_forgotten(store):
        return False
    query = f"SELECT 1 FROM forgotten WHERE spans IS NULL AND digest {AMONG}"
    if store.value(query, json.dumps(_same_sound(store, recording))):
        return True
    paths = json.dumps([_hashed(path) for path in recording.source.paths])
    digests = store.column(f"SELECT digest FROM forgotten WHERE path_digest {AMONG}", paths) if recording.sound else []
    sounds = filter(None, (load_sound(store.database, digest) for digest in digests))
    return any(relation(recording.sound or (), old) is not Relation.OTHER for old in sounds)


def forgotten_turns(store: Store, recording: Recording) -> Side | None:
    """When forgotten people speak in this recording, whichever file they were forgotten from."""
    if not has_forgotten(store):
        return None
    earlier = store.column(
        f"SELECT digest FROM calls WHERE call {AMONG}", json.dumps([recording.call, *recording.absorbs])
    )
    query = f"SELECT DISTINCT spans FROM forgotten WHERE spans IS NOT NULL AND digest {AMONG}"
    blobs = store.column(query, json.dumps([*earlier, *_same_sound(store, recording)]))
    return Side(np.unique(to_spans(b"".join(blobs)), axis=0), None) if blobs else None


def is_spoken_by(side: Side, turns: Side) -> bool:
    """Whether the side is the person of these turns. Either may come from a file that was not yet whole."""
    within = Side(side.spans.clip(max=turns.spans.max()), None)
    shared = side.shared_frames(turns)
    return shared >= MAX_SHARED * side.frames or shared >= MAX_SHARED * max(within.frames, turns.frames)


def save_without_forgotten(store: Store, recording: Recording, analysis: Analysis, repair: Repair) -> None:
    with store.changing(voices=True):
        if gone := forgotten_turns(store, recording):
            dropped = [side for side in analysis.sides if is_spoken_by(side, gone)]
            recording, analysis = without_sides(store, recording, analysis, dropped)
        store.replace_call(recording, analysis, repair)


def without_sides(
    store: Store, recording: Recording, analysis: Analysis, gone: Sequence[Side]
) -> tuple[Recording, Analysis]:
    """Within a transaction: note that these sides are forgotten, and return the rest of the call."""
    if gone:
        note_forgotten_sides(store, recording.digest, gone)
    kept = tuple(side for side in analysis.sides if not any(side is other for other in gone))
    if gone and not kept:
        analysis = replace(analysis, reason="its speakers were forgotten", confidence=None)
    return _without_labels(recording), replace(analysis, sides=kept, segments=())


def _same_sound(store: Store, recording: Recording) -> list[str]:
    return [*filter(None, [recording.digest]), *digests_holding(store.database, recording.sound)]


def _without_labels(recording: Recording) -> Recording:
    """The recording, with numbers in place of the speakers' names in any turns that the user gave."""
    if not recording.given:
        return recording
    given = json.loads(recording.given)
    labels = sorted({label for *_, label in given["turns"]})
    turns = [[start, end, label and f"{labels.index(label):04d}"] for start, end, label in given["turns"]]
    return replace(recording, given=json.dumps(given | {"turns": turns}))


def _place(recording: Recording) -> str:
    return _hashed(f"{recording.size} {recording.modified} {recording.source.path}")


def _hashed(text: str) -> str:
    return hashlib.sha256(os.fsencode(text)).hexdigest()
