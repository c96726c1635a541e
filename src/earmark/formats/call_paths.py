"""Finding the call that a path in a log, or a transcript, is about. Its folders must not contradict the call's."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from functools import cached_property
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

from earmark.core.files import stamp_of
from earmark.core.words import call_id, name_key

TOKEN = re.compile(r"[^\W_]+(?:(?<=\d)\.\d+)?")  # Asterisk's 1719741600.42 is one
ID = re.compile(r"(?=.{5})(?=.*\d)[\w-]+(\.\d+)?")  # a shorter number could be an extension's
ROOTED = re.compile(r"/|~/|[A-Za-z][A-Za-z0-9+]*:/")
MONTHS = (
    "jan(uary)?|feb(ruary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?|sep(t|tember)?|oct(ober)?|(nov|dec)(ember)?"
)
DATED = re.compile(rf"^\d\d?$|(?<!\d)(19|20)\d\d|(?<![a-z])({MONTHS})(?![a-z])")

type Folders = tuple[str, ...]
type RootPair = tuple[Folders, Folders]


class Roots(NamedTuple):
    """What is left of two paths' folders without the ending that they share."""

    theirs: Folders
    ours: Folders
    shared: int


class CallFinder:
    """A call is known by its file's path and, since the file may have been renamed, by its id."""

    def __init__(self, paths: Mapping[str, str], recent: Collection[str] = ()) -> None:
        """`paths` has each call's. Where a name fits several calls, those whose paths are `recent` are preferred."""
        self._paths, self._recent = paths, recent
        self._by_name, self._by_id = defaultdict[str, list[str]](list), defaultdict[str, list[str]](list)
        for call, path in paths.items():
            self._by_id[name_key(call.rpartition("/")[2])].append(call)
            if "/" in path:
                self._by_name[name_key(call_id(path.rpartition("/")[2]))].append(call)

    def find_rows(self, files: Iterable[str], beside: Path) -> dict[str, list[str]]:
        """The calls that each file in a log may be. The log is in the folder `beside`."""
        plain = {file: _plain(file) for file in files}
        rooted = self._find_rooted({path for path in plain.values() if ROOTED.match(path)})
        home = _folders(f"{beside.resolve().as_posix()}/")
        found = {
            file: rooted[path] if path in rooted else self._find_relative(path, home) for file, path in plain.items()
        }
        return found | self._find_ids([file for file, calls in found.items() if not calls and ID.fullmatch(file)])

    def add_ids(self, ids: Iterable[tuple[str, str]]) -> None:
        """Other ids for calls. Twilio's list of calls knows a recording only by the CallSid in its list of those."""
        for own, call in ids:
            if call not in self._by_id[name_key(own)]:
                self._by_id[name_key(own)].append(call)

    def _find_ids(self, ids: Collection[str]) -> dict[str, list[str]]:
        """An id may be part of a file's name, as whole tokens."""
        wanted = {tuple(TOKEN.findall(own.casefold())): own for own in ids}
        found, lengths = defaultdict[str, list[str]](list), set(map(len, wanted))
        for name, calls in self._by_name.items() if ids else ():
            tokens = tuple(TOKEN.findall(name))
            for part in wanted.keys() & {tokens[at : at + length] for length in lengths for at in range(len(tokens))}:
                found[wanted[part]] += calls
        return found

    def find_transcript(self, path: Path, below: Path) -> list[str]:
        """`below` is the transcript's path below the folder that the user gave."""
        own = _folders(path.resolve().as_posix())
        calls = self._named(path.name) or self._named(call_id(path.name))  # as in call.wav.srt and call.en.srt
        shared = {call: _roots(own, self._folders(call)).shared for call in calls if self._may_be_in(path, below, call)}
        return [call for call in shared if shared[call] == max(shared.values())]

    def _named(self, name: str) -> list[str]:
        """The calls whose files have this name, or else whose ids do."""
        for stem in dict.fromkeys(name_key(call_id(own)) for own in (f"{name}.x", name)):
            # A pair of files is stored under the path of its first, and its id lacks the ending.
            first = self._by_name.get(f"{stem.removesuffix('-out')}-in", ())
            paired = [call for call in first if not call.lower().endswith("-in")]
            if calls := self._by_name.get(stem) or paired or self._by_id.get(stem):
                return calls if len(calls) == 1 else self._by_extension(calls, name)
        return []

    def _by_extension(self, calls: list[str], name: str) -> list[str]:
        """Of x.wav and x.mp3 in one folder, only the one that is named."""
        exact = [call for call in calls if self._paths[call].lower().endswith(f"/{name.lower()}")]
        folders = set(map(self._folders, exact))
        return exact + [call for call in calls if self._folders(call) not in folders]

    def _folders(self, call: str) -> Folders:
        return _folders(self._paths[call])

    def _find_relative(self, path: str, home: Folders) -> list[str]:
        own, calls = _folders(path), self._named(path.rpartition("/")[2])
        calls = [call for call in calls if not _roots(own, self._folders(call)).theirs or _folders(call) == own]
        if len(calls) < 2:
            return calls
        by_place = [call for call in calls if self._folders(call) == home + own]
        return by_place or [call for call in calls if self._paths[call] in self._recent] or calls

    def _find_rooted(self, paths: Collection[str]) -> dict[str, list[str]]:
        """A path from another machine has another root, and one mapping of roots holds for them all."""
        found, mappings = {path: list[str]() for path in paths}, defaultdict[RootPair, list[tuple[str, str]]](list)
        agreeing = set[RootPair]()  # the mappings under which some folders have the same names
        for path in paths:
            for call in self._named(path.rpartition("/")[2]):
                roots = _roots(_folders(path), self._folders(call))
                if not (roots.theirs or roots.ours):
                    found[path].append(call)
                elif _may_be_mapped(roots) and not _is_other_file(Path(path), self._paths[call]):
                    mappings[roots[:2]].append((path, call))
                    agreeing.update([roots[:2]] * bool(roots.shared))
        if any(found.values()) or not mappings:
            return found

        def rank(roots: RootPair) -> tuple[bool, bool]:
            return roots in agreeing, any(self._paths[call] in self._recent for _, call in mappings[roots])

        best = max(mappings, key=lambda roots: (rank(roots), len(mappings[roots])))
        taken = {own for pair in mappings[best] for own in pair}
        rivals = (
            pair for roots, own in mappings.items() if roots != best and rank(roots) == rank(best) for pair in own
        )
        if all(taken.isdisjoint(pair) for pair in rivals):
            for path, call in mappings[best]:
                found[path].append(call)
        return found

    def _may_be_in(self, transcript: Path, below: Path, call: str) -> bool:
        """A transcript may be kept in any folder, but not in one that stands for other calls."""
        theirs, ours, shared = _roots(own := _folders(transcript.resolve().as_posix()), self._folders(call))
        if not (theirs and ours):
            return True
        beside = transcript.with_name(Path(self._paths[call]).name)
        if _differ_in_date(theirs[-1], ours[-1]) or _is_other_file(beside, self._paths[call]):
            return False
        if shared or ours[-1] in own:
            return True
        is_sorted = len(below.parts) > 1 and "/" in call
        return not (is_sorted or theirs[-1] in self._call_folders)

    @cached_property
    def _call_folders(self) -> set[str]:
        return {folder for call in self._paths for folder in self._folders(call)[-1:]}


def _plain(file: str) -> str:
    return (unquote(file.partition("?")[0]) if "://" in file else file).replace("\\", "/")


def _folders(path: str) -> Folders:
    return tuple(name_key(part) for part in path.split("/")[:-1] if part.strip("."))


def _roots(theirs: Folders, ours: Folders) -> Roots:
    pairs = list(zip(reversed(theirs), reversed(ours), strict=False))
    shared = next((count for count, (one, other) in enumerate(pairs) if one != other), len(pairs))
    return Roots(theirs[: len(theirs) - shared], ours[: len(ours) - shared], shared)


def _may_be_mapped(roots: Roots) -> bool:
    """Folders that lie side by side, or that are named after different dates, hold different calls."""
    theirs, ours, _ = roots
    return not (
        theirs and ours and ((len(ours) > 1 and theirs[:-1] == ours[:-1]) or _differ_in_date(theirs[-1], ours[-1]))
    )


def _differ_in_date(one: str, other: str) -> bool:
    return one != other and bool(DATED.search(one) and DATED.search(other))


def _is_other_file(path: Path, call_path: str) -> bool:
    """Whether `path` is a file on this machine, and not a copy of the call's."""
    size, own_size = stamp_of(str(path))[0], stamp_of(call_path)[0]
    return bool(size) and size != own_size
