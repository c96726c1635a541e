"""Enrolled voices: the names in an archive, with the samples and sides that define them."""

import difflib
import hashlib
import json
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from earmark.archive.records import Role, Sample, speaker_label, speaker_number
from earmark.archive.scrub import mark_unscrubbed
from earmark.archive.store import AMONG, Store, to_side, to_vector
from earmark.core.errors import InputError
from earmark.core.results import Side
from earmark.core.words import name_key
from earmark.voice.scorer import ProjectedEmbeddings, Scorer, Voiceprinted

LONGEST_NAME = 100
MAX_SIDES = 200  # of a speaker with more sides, only the longest are used


@dataclass(frozen=True)
class Voice:
    """A known person, as their samples and their sides in the archive."""

    name: str
    samples: Sequence[Sample] = ()
    sides: Sequence[tuple[int, int, Side]] = ()  # in the archive, the longest first: call number, place, side
    # Other sides with its name, to score a call that holds all of `sides`.
    fallback: Sequence[tuple[int, int, Side]] = ()

    def embedding(self, scorer: Scorer) -> ProjectedEmbeddings | None:
        """Its mean embedding, or None if no sample or side has a voiceprint of the archive's present model."""
        parts: list[Voiceprinted] = [*self.samples, *(side for *_, side in self.sides)]
        usable = [part for part in parts if part.voiceprint is not None]
        return scorer.project_all(usable).pooled() if usable else None


def checked_name(name: str) -> str:
    tidy = " ".join(name.split())
    if not tidy or not tidy.isprintable() or len(tidy) > LONGEST_NAME:
        raise InputError(f"a name needs 1 to {LONGEST_NAME} printable characters")
    if speaker_number(tidy) is not None or re.fullmatch("<na>", tidy, re.IGNORECASE):
        raise InputError(f"'{tidy}' cannot be a name, since it would be taken for a speaker's id")
    return tidy


def all_names(store: Store) -> dict[int, str]:
    return dict(store.database.execute("SELECT name, text FROM names ORDER BY text"))


def name_number(store: Store, name: str) -> int | None:
    """The number of an enrolled name, in whatever letter case and spacing it is typed."""
    return {name_key(text): number for number, text in all_names(store).items()}.get(name_key(name))


def logged_name_numbers(store: Store, agents: Iterable[str]) -> dict[str, int | None]:
    """The name of each agent in the call log, which the user may have changed."""
    rows = store.database.execute(
        "SELECT text, name FROM names UNION ALL SELECT former_name, name FROM corrections WHERE former_name != ''"
    )
    numbers = {name_key(text): number for text, number in rows}
    return {agent: numbers.get(name_key(agent)) for agent in agents}


def set_former_name(store: Store, correction: int, text: str) -> None:
    store.database.execute("UPDATE corrections SET former_name = ? WHERE correction = ?", (text, correction))


def set_name_text(store: Store, number: int, text: str) -> None:
    """Within a transaction."""
    store.database.execute("UPDATE names SET text = ? WHERE name = ?", (text, number))
    store.database.execute(
        "INSERT OR IGNORE INTO stale SELECT call FROM sides JOIN calls USING (number) WHERE name = ?", [number]
    )


def add_name(store: Store, name: str, *, from_log: bool = False) -> int:
    """The name's number, adding it if it is new. Call it within a transaction.

    Once the user has given a name, it stays even if the call log no longer has it.
    """
    if (number := name_number(store, name)) is None:
        return (
            store.database.execute("INSERT INTO names (text, from_log) VALUES (?, ?)", (name, from_log)).lastrowid or 0
        )
    store.database.execute("UPDATE names SET from_log = from_log AND ? WHERE name = ?", (from_log, number))
    return number


def remove_name(store: Store, number: int) -> None:
    """Delete a name with its samples and corrections. Call it within a transaction."""
    mark_unscrubbed(store)
    store.database.execute("DELETE FROM names WHERE name = ?", [number])
    store.database.execute("UPDATE sides SET name = 0, pin = 0 WHERE name = ?", [number])


def release_name(store: Store, number: int) -> None:
    """Within a transaction. Once no correction and no sample says whose a name is, only the log can keep it."""
    query = "SELECT 1 FROM corrections WHERE name = ?1 UNION SELECT 1 FROM samples WHERE name = ?1"
    if not store.value(query, number):
        store.database.execute("UPDATE names SET from_log = 1 WHERE name = ?", [number])


def count_calls_named(store: Store, number: int) -> int:
    return int(store.value("SELECT count(DISTINCT number) FROM sides WHERE name = ?", number))


def names_on_sides(store: Store, sides: Collection[int]) -> dict[int, bool]:
    """Each name that these sides bear, and whether any other side bears it too."""
    ids, elsewhere = json.dumps(sorted(sides)), f"SELECT 1 FROM sides WHERE name = ? AND id NOT {AMONG}"
    names = store.column(f"SELECT DISTINCT name FROM sides WHERE name > 0 AND id {AMONG}", ids)
    return {name: bool(store.value(elsewhere, name, ids)) for name in names}


def agents_among(store: Store, names: Collection[int]) -> list[int]:
    query = (
        "SELECT value FROM json_each(?) WHERE value AND EXISTS (SELECT 1 FROM sides WHERE name = value AND role = ?)"
    )
    return store.column(query, json.dumps(list(names)), Role.AGENT)


def set_watched(store: Store, name: int, *, watched: bool | None) -> None:
    """Within a transaction. The name is sought in every call again, since its voice may be better known now."""
    store.database.execute("UPDATE names SET watched = ifnull(?, watched), sought = 0 WHERE name = ?", (watched, name))


def watched_names(store: Store) -> dict[int, int]:
    """For each, the number of the last call in which it was sought."""
    return dict(store.database.execute("SELECT name, sought FROM names WHERE watched ORDER BY text"))


def has_samples(store: Store, name: int) -> bool:
    return bool(store.value("SELECT 1 FROM samples WHERE name = ?", name))


def names_with_stale_samples(store: Store) -> list[int]:
    """Those with a sample whose voiceprint is not of the archive's present model."""
    return store.column("SELECT DISTINCT name FROM samples WHERE model_digest != ?", store.made_with().model_digest)


def add_samples(store: Store, name: int, samples: Sequence[Sample]) -> None:
    """Within a transaction. A sample that the name already has gets the new voiceprint."""
    for sample in samples:
        audio, voiceprint = sample.audio.astype("<i2").tobytes(), np.array(sample.voiceprint, "<f4").tobytes()
        store.database.execute(
            "INSERT OR REPLACE INTO samples VALUES (?, ?, ?, ?, ?)",
            (name, hashlib.sha256(audio).hexdigest(), store.made_with().model_digest, voiceprint, audio),
        )


def samples_of(store: Store, name: int) -> list[Sample]:
    rows = store.database.execute(
        "SELECT audio, iif(model_digest = ?, voiceprint, NULL) FROM samples WHERE name = ? ORDER BY digest",
        (store.made_with().model_digest, name),
    )
    return [Sample(np.frombuffer(audio, "<i2"), to_vector(voiceprint)) for audio, voiceprint in rows]


def named_voice(store: Store, name: int, text: str) -> Voice:
    return Voice(text, samples_of(store, name), _longest_sides(store, "pin", name))


def name_embeddings(store: Store) -> dict[int, ProjectedEmbeddings]:
    """The mean embedding of each name that has one, in order of name. Any that is out of date is stored again."""
    scorer = store.scorer()
    for name in store.column("SELECT name FROM names WHERE embedding IS NULL"):
        own = named_voice(store, name, "").embedding(scorer)
        values = np.hstack([own.offsets, own.inverse_duration, own.vectors[0]], dtype="<f4") if own else np.empty(0)
        store.database.execute("UPDATE names SET embedding = ? WHERE name = ?", (values.tobytes(), name))
    rows = store.database.execute("SELECT name, embedding FROM names WHERE length(embedding) ORDER BY text")
    stored = {name: np.frombuffer(blob, "<f4") for name, blob in rows}
    return {
        name: ProjectedEmbeddings(own[None, 2:], own[:1], own[1:2], scorer.calibration) for name, own in stored.items()
    }


def load_penalties(store: Store) -> dict[int, float]:
    """What normalisation last took from the scores of each name."""
    return dict(store.database.execute("SELECT name, penalty FROM names"))


def save_penalties(store: Store, penalties: Mapping[int, float]) -> None:
    store.database.executemany("UPDATE names SET penalty = ?2 WHERE name = ?1", penalties.items())


def find_voice(store: Store, label: str) -> Voice | None:
    """The voice with this name, or the speaker with this id."""
    if name := name_number(store, label):
        voice = named_voice(store, name, all_names(store)[name])
        in_one_call = not voice.samples and len({number for number, *_ in voice.sides}) == 1
        return replace(voice, fallback=_longest_sides(store, "name", name)) if in_one_call else voice
    speaker = present_speaker(store, label)
    return Voice(label, sides=_longest_sides(store, "speaker", speaker)) if speaker else None


def present_speaker(store: Store, label: str) -> int | None:
    """The speaker with this id or, if it was merged away, its successor."""
    number, seen = speaker_number(label.strip()), set()
    while number and number not in seen:
        if store.value("SELECT 1 FROM sides WHERE speaker = ?", number):
            return number
        seen.add(number)
        number = store.value(
            """SELECT coalesce(
                (SELECT speaker FROM sides WHERE cluster = ?1 GROUP BY speaker ORDER BY count(*) DESC),
                (SELECT sides.speaker FROM corrections JOIN members USING (correction) JOIN sides USING (id)
                    WHERE spare_id = ?1 AND NOT others),
                (SELECT successor FROM successors WHERE speaker = ?1))""",
            number,
        )
    return None


def sides_of(store: Store, label: str) -> list[int]:
    """The ids of every side that bears this name, or is of the speaker with this id."""
    name, speaker = name_number(store, label), present_speaker(store, label)
    if name:
        return sides_named(store, name)
    if speaker:
        return store.column("SELECT id FROM sides WHERE speaker = ? ORDER BY id", speaker)
    if speaker_number(label.strip()) is not None:
        raise InputError(f"there is no speaker '{label}'", hint=f"the ids, like {speaker_label(7)}, are in sides.csv")
    raise InputError(f"there is no speaker '{label}': {near_names(store, label)}")


def sides_named(store: Store, name: int) -> list[int]:
    return store.column("SELECT id FROM sides WHERE name = ? ORDER BY id", name)


def sides_in_call(store: Store, call: str) -> list[int]:
    """The ids of a call's sides. `call:2` stands for its second side alone."""
    query = "SELECT id FROM sides JOIN calls USING (number) WHERE call = ?1 AND ?2 IN (0, side + 1)"
    one = re.fullmatch(r"(.+):([0-9]{1,4})", call)
    return store.column(query, call, 0) or (store.column(query, one[1], int(one[2])) if one else [])


def count_speakers(store: Store, sides: Sequence[int]) -> int:
    return int(store.value(f"SELECT count(DISTINCT speaker) FROM sides WHERE id {AMONG}", json.dumps(sides)))


def labels_of_sides(store: Store, sides: Collection[int]) -> dict[int, str]:
    """Each side's name, or else its speaker's id."""
    query = f"SELECT id, text, speaker FROM sides LEFT JOIN names USING (name) WHERE id {AMONG}"
    rows = store.database.execute(query, [json.dumps(list(sides))])
    return {side: name or speaker_label(speaker) for side, name, speaker in rows}


def near_names(store: Store, name: str) -> str:
    """The end of a message about a name that is not enrolled."""
    names = {name_key(known): known for known in all_names(store).values()}
    key = name_key(name)
    near = [known for known in names if key in known.split("_") or known.startswith(key)]
    near = list(dict.fromkeys(near + difflib.get_close_matches(key, names, 5)))
    if not names:
        return "nobody is enrolled yet"
    listed = ", ".join(f"'{names[known]}'" for known in (near or list(names))[:5])
    return f"did you mean {listed}?" if near else f"the names are {listed}{' and more' * (len(names) > 5)}"


def _longest_sides(store: Store, column: Literal["name", "pin", "speaker"], value: int) -> list[tuple[int, int, Side]]:
    """The longest sides with this value in `column`. Those of an earlier model come without their voiceprints."""
    rows = store.database.execute(
        f"""SELECT number, side, spans, iif(method GLOB ?, voiceprint, NULL), track
        FROM (SELECT * FROM sides WHERE {column} = ? AND {column} > 0 ORDER BY frames DESC LIMIT ?)
        JOIN prints USING (id) JOIN calls USING (number) ORDER BY frames DESC, digest, side""",
        (store.made_with().method_prefix + "*", value, MAX_SIDES),
    )
    return [(number, place, to_side(*side)) for number, place, *side in rows]
