"""Which of the archive's calls each file is. A call is its sound; a file's path, size and date are the quick test."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from itertools import chain, count

from earmark.archive import forgotten
from earmark.archive.records import Call, Recording
from earmark.archive.repeats import is_one_call
from earmark.archive.store import Store
from earmark.audio.envelope import Relation, relation
from earmark.audio.source import Source
from earmark.core.progress import Progress, counted
from earmark.core.results import Analysis
from earmark.core.timeline import Seconds
from earmark.ingest.reading import measure_sound
from earmark.ingest.workers import in_workers

STAGE = "Recognising files"
SAME_LENGTH = 0.03  # seconds. Past that, the turns may have moved, and the call is read again


@dataclass(frozen=True)
class Identified:
    new: Recording  # the file as it is now, with its call's id
    old: Recording | None = None  # what the archive has under that id
    same: bool = False  # whether the stored analysis is of all this sound


@dataclass
class Identities:
    calls: list[Identified] = field(default_factory=list)
    displaced: list[Recording] = field(default_factory=list)  # calls whose file's name another recording has taken
    forgotten: list[Recording] = field(default_factory=list)  # with their sound, if they had to be decoded
    cut_short: list[str] = field(default_factory=list)  # calls whose files now hold only part of them


def identify(recordings: Sequence[Recording], store: Store | None, jobs: int, progress: Progress) -> Identities:
    if store and store.settings():
        return _Identifier(recordings, store).identify(jobs, progress)
    return Identities([Identified(new) for new in with_free_ids(recordings, None, set())])


def moved_call(store: Store, new: Recording) -> Recording | None:
    """The call that a recording turns out to be, once it is decoded: one of the same sound, whose file has gone."""
    for digest in store.digests_holding(new.sound):
        if relation(new.sound or (), store.sound(digest) or ()) is Relation.SAME:
            for old in store.recordings("digest", digest):
                if old.source.has_gone():
                    return old
    return None


def is_another_call(store: Store, stored: Call, new: Recording, analysis: Analysis) -> bool:
    """Whether a recording that was read under the id of `stored` is not that call after all."""
    if not stored.analysis.readable or new.digest == stored.recording.digest:
        return False
    if (sound := store.sound(stored.recording.digest)) is not None:
        return relation(new.sound or (), sound) is Relation.OTHER
    both = stored.analysis, analysis
    return not is_one_call(*both, same_people=True) if all(own.sides for own in both) else bool(stored.members)


def without_file(recording: Recording) -> Recording:
    return replace(recording, source=Source(""))


class _Identifier:
    def __init__(self, recordings: Sequence[Recording], store: Store) -> None:
        self._recordings, self._store, self._found = recordings, store, Identities()
        self._present = {path for new in recordings for path in new.source.paths}
        self._at = store.recordings_at(self._present)
        self._claimed = set[str]()  # the calls whose files have been found
        self._seconds = dict[str, Seconds]()  # of the files that were decoded, by path

    def identify(self, jobs: int, progress: Progress) -> Identities:
        others = [new for new in self._recordings if not self._passes_quick_test(new)]
        of_size = cache(lambda size: any(map(self._is_adrift, self._store.recordings("size", size))))
        others = [replace(new, digest=new.source.digest()) if of_size(new.size) else new for new in others]
        others = self._decoded([new for new in others if not self._is_moved_file(new, by_name=True)], jobs, progress)
        # A file is first tried against its own call, so that copies of one recording do not take each other's.
        for recognises in (self._is_own_call, self._is_moved_sound, self._is_unfinished):
            others = [new for new in others if not recognises(new)]
        others = [self._absorbing(new) for new in others if not self._is_forgotten(new)]
        self._found.calls += [Identified(new) for new in with_free_ids(others, self._store, set())]
        left = {old.call: old for old in self._at.values() if old.call not in self._claimed}
        self._found.displaced = list(map(without_file, left.values()))
        return self._found

    def _passes_quick_test(self, new: Recording) -> bool:
        old = self._at.get(new.source.path)
        if old and (old.source.paths, old.size, old.modified) == (new.source.paths, new.size, new.modified):
            return self._claim(replace(new, digest=old.digest), old, same=bool(old.digest))
        if not old and self._wary and forgotten.is_forgotten_file(self._store, new):
            if forgotten.lacks_forgotten_sound(self._store, new):
                return False
            self._found.forgotten.append(new)
            return True
        return False

    @cached_property
    def _wary(self) -> bool:
        return forgotten.has_forgotten(self._store)

    def _decoded(self, others: list[Recording], jobs: int, progress: Progress) -> list[Recording]:
        """`others`, with the sound of those that may be known calls. A new call is decoded only once, to be read."""
        others = [new for new in others if not self._is_moved_file(new)]
        # A call from before envelopes were kept gets one while its file is still as it was.
        calls = self._found.calls
        lacking = self._store.digests_without_sound(own.old.digest for own in calls if own.old and own.old.method)
        wanted = [own.new for own in calls if own.same and own.new.digest in lacking]
        wanted += [new for new in others if self._may_be_known(new)]
        results = counted(in_workers(measure_sound, wanted, jobs), STAGE, len(wanted), progress) if wanted else ()
        decoded = {new.source.path: result for new, result in results if result}
        self._seconds = {path: seconds for path, (_, seconds) in decoded.items()}

        def heard(new: Recording) -> Recording:
            own, _ = decoded.get(new.source.path, (new, 0))
            return replace(new, digest=own.digest, sound=own.sound) if own.digest else new

        self._found.calls = [replace(own, new=heard(own.new)) for own in calls] if lacking else calls
        return list(map(heard, others))

    def _may_be_known(self, new: Recording) -> bool:
        had_a_call = any(path in self._at for path in new.source.paths)
        return had_a_call or bool(self._suspects(new)) or forgotten.is_forgotten_file(self._store, new)

    def _suspects(self, new: Recording) -> list[Recording]:
        """The calls that had this file's path, or that have its id and have lost their file."""
        olds = [old for path in new.source.paths if (old := self._at.get(path))]
        olds += self._store.recordings("call", new.call)
        return [old for old in olds if self._is_adrift(old) and old not in self._halves(new)]

    def _halves(self, new: Recording) -> list[Recording]:
        """The calls that this pair's files were taken for, one by one."""
        olds = (self._at.get(path) for path in new.source.paths if new.source.partner)
        return [old for old in olds if old and not old.source.partner and old.call not in self._claimed]

    def _is_adrift(self, old: Recording) -> bool:
        """Whether the call's file has changed or gone."""
        changed = not self._present.isdisjoint(old.source.paths)
        return old.call not in self._claimed and (changed or old.source.has_gone())

    def _is_moved_file(self, new: Recording, *, by_name: bool = False) -> bool:
        """With `by_name`, only a call of this path or id counts, and its old file may still exist elsewhere."""
        if by_name:
            olds = [*filter(None, [self._at.get(new.source.path)]), *self._store.recordings("call", new.call)]
            olds = [old for old in olds if old.size == new.size and old.call not in self._claimed]
            new = replace(new, digest=new.digest or new.source.digest()) if olds else new
        else:
            olds = [old for old in self._store.recordings("digest", new.digest) if new.digest and self._is_adrift(old)]
            olds.sort(key=lambda old: old.source.name != new.source.name)
        return any(old.digest and old.digest == new.digest and self._claim(new, old, same=True) for old in olds)

    def _is_own_call(self, new: Recording) -> bool:
        return any(
            self._relation(new, old) is Relation.SAME and self._claim_sound(new, old) for old in self._suspects(new)
        )

    def _is_moved_sound(self, new: Recording) -> bool:
        olds = (old for own in self._store.digests_holding(new.sound) for old in self._store.recordings("digest", own))
        return any(
            self._is_adrift(old) and self._relation(new, old) is Relation.SAME and self._claim_sound(new, old)
            for old in olds
        )

    def _is_unfinished(self, new: Recording) -> bool:
        """Whether the file holds more of its call than it did, or less."""
        old = next((old for old in self._suspects(new) if self._continues(new, old)), None)
        if old and (self._relation(new, old) is Relation.PART or set(new.source.paths) < set(old.source.paths)):
            self._found.cut_short.append(old.call)
            return self._claim(old, old, same=True)
        return bool(old and self._claim(new, old))

    def _continues(self, new: Recording, old: Recording) -> bool:
        """If either sound is not known, it is taken to, and `is_another_call` judges again once it has been read."""
        in_place = not set(new.source.paths).isdisjoint(old.source.paths)
        found = self._relation(new, old)
        return found is None or (in_place and found is not Relation.OTHER)

    def _relation(self, new: Recording, old: Recording) -> Relation | None:
        """None if either sound is not known."""
        stored = self._store.sound(old.digest)
        return None if new.sound is None or stored is None else relation(new.sound, stored)

    def _is_forgotten(self, new: Recording) -> bool:
        if is_gone := bool(new.digest) and forgotten.is_forgotten(self._store, new):
            self._found.forgotten.append(new)
        return is_gone

    def _claim_sound(self, new: Recording, old: Recording) -> bool:
        (seconds,) = self._store.lengths([old.call]) or [0]
        return self._claim(
            new, old, same=bool(old.given) or abs(self._seconds[new.source.path] - seconds) <= SAME_LENGTH
        )

    def _claim(self, new: Recording, old: Recording, *, same: bool = False) -> bool:
        self._claimed.add(old.call)
        new = new if new.call == old.call else replace(new, call=old.call)
        self._found.calls.append(Identified(self._absorbing(new), old, same))
        return True

    def _absorbing(self, new: Recording) -> Recording:
        absorbed = tuple(old.call for old in self._halves(new) if self._continues(new, old))
        self._claimed.update(absorbed)
        return replace(new, absorbs=absorbed) if absorbed else new


def with_free_ids(recordings: Sequence[Recording], store: Store | None, taken: set[str]) -> Iterator[Recording]:
    """A recording whose id is stored or `taken` gets a number after it. The ids are added to `taken`."""
    for new in recordings:
        ids = chain([new.call], (f"{new.call}~{number}" for number in count(2)))
        call = next(own for own in ids if own not in taken and not (store and store.recordings("call", own)))
        taken.add(call)
        yield replace(new, call=call)
