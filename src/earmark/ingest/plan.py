"""Work out which recordings a run has to read."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from earmark.archive.erasure import erase_stragglers
from earmark.archive.records import Recording
from earmark.archive.store import Store
from earmark.core.files import stamp_of
from earmark.core.progress import Notify
from earmark.core.settings import Settings
from earmark.ingest.identity import Identities


@dataclass
class Plan:
    to_read: list[Recording] = field(default_factory=list)
    to_note: list[Recording] = field(default_factory=list)  # known sound, whose file is to be stored again
    unchanged: int = 0
    moved: int = 0  # of the unchanged calls


def plan_run(found: Identities, store: Store, settings: Settings, given: Mapping[str, str], *, rebuild: bool) -> Plan:
    """`given` holds, by call, what the user supplied for it in this run."""
    plan, method = Plan(to_note=list(found.displaced)), settings.method
    for own in found.calls:
        new, old, supplied = own.new, own.old, given.get(own.new.call, "")
        if old and own.same:
            supplied = old.given if old.is_checked else supplied or old.given
            moved = (old.source.paths, old.digest) != (new.source.paths, new.digest)
            if moved or old.modified != new.modified or new.sound is not None or new.absorbs:
                plan.to_note.append(new)
            if not rebuild and (old.method, old.given, old.source.raw) == (method, supplied, new.source.raw):
                plan.unchanged += 1
                plan.moved += moved
                continue
        plan.to_read.append(replace(new, method=method, given=supplied, sound=None))
    # After a change of method, the archive's other calls are read again too.
    if earlier := set(store.methods()) - {method, ""}:
        named = {call for own in found.calls for call in (own.new.call, *own.new.absorbs)}
        named |= {old.call for old in found.displaced}
        others = (old for own in earlier for old in store.recordings("method", own) if old.call not in named)
        plan.to_read += [replace(_as_it_is(old), method=method) for old in others if old.source.path]
    # The longest first, so that no worker is left alone with one at the end.
    plan.to_read.sort(key=lambda recording: (-recording.size, recording.call))
    return plan


def note_files(found: Identities, plan: Plan, store: Store, notify: Notify) -> None:
    """Store where the known calls, and the forgotten ones, are now."""
    erase_stragglers(store, [own for own in found.forgotten if own.digest])
    store.move(plan.to_note)
    if cut_short := sorted(set(found.cut_short) - {own.call for own in plan.to_read}):
        notify(
            f"{len(cut_short):,} of the calls, such as {cut_short[0]}, have lost an end or a partner. "
            "They keep their results, unless you pass --rebuild."
        )


def _as_it_is(old: Recording) -> Recording:
    sizes, dates = zip(*map(stamp_of, old.source.paths), strict=True)
    new = replace(old, size=sum(sizes), modified=max(dates))
    return old if not new.size else new if new == old or new.source.digest() == old.digest else replace(new, given="")
