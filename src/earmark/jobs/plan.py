"""Work out which recordings a run has to read, and under which ids."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import chain, count
from pathlib import Path

from earmark.archive.records import Recording
from earmark.files import sha256


@dataclass
class Plan:
    to_read: list[Recording] = field(default_factory=list)
    moved: list[Recording] = field(default_factory=list)  # the same content in a new place, or with a new date
    unchanged: int = 0


def plan_run(
    wanted_ids: Mapping[Path, str], stored: Mapping[str, Recording], method: str, given: Mapping[str, str]
) -> Plan:
    """`given` holds, by call, what the user supplied for it in this run."""
    plan = Plan()
    ids = assign_ids(wanted_ids, stored)
    named = set(ids.values())
    # After a change of method, the archive's other calls are read again too.
    ids |= {old.path: call for call, old in stored.items() if call not in named and old.method not in (method, "")}
    for path, call in ids.items():
        old, new = stored.get(call), _stat(Recording(call, path, method=method, given=given.get(call, "")))
        if old and _has_same_content(old, new):
            new = replace(new, digest=old.digest, given=new.given or old.given)
            if (old.path, old.modified) != (new.path, new.modified):
                plan.moved.append(new)
            if (old.method, old.given) == (new.method, new.given):
                plan.unchanged += 1
                continue
        plan.to_read.append(new)
    # The longest first, so that no worker is left alone with one at the end.
    plan.to_read.sort(key=lambda recording: -recording.size)
    return plan


def assign_ids(wanted_ids: Mapping[Path, str], stored: Mapping[str, Recording]) -> dict[Path, str]:
    """A known file keeps its id, even after a move. Another file that wants that id gets a number after it."""
    known = {recording.path: call for call, recording in stored.items()}
    ids = {path: known[path] for path in wanted_ids if path in known}
    taken = set(ids.values())
    for path, wanted in wanted_ids.items():
        if path not in ids:
            for call in chain([wanted], (f"{wanted}~{n}" for n in count(2))):
                if call not in taken and (
                    call not in stored or _has_same_content(stored[call], _stat(Recording(call, path)))
                ):
                    break
            ids[path] = call
            taken.add(call)
    return ids


def _stat(recording: Recording) -> Recording:
    with suppress(OSError):  # reading it will fail too, and say why
        status = recording.path.stat()
        return replace(recording, size=status.st_size, modified=status.st_mtime_ns)
    return recording


def _has_same_content(old: Recording, new: Recording) -> bool:
    if not old.digest or old.size != new.size:
        return False
    with suppress(OSError):
        return (old.path, old.modified) == (new.path, new.modified) or sha256(new.path) == old.digest
    return False
