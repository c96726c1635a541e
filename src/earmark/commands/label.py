"""`label`: put the archive's speakers on transcripts."""

import os
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from earmark.archive.database import open_for_reading
from earmark.archive.store import Store
from earmark.archive.voices import all_names
from earmark.core.errors import InputError
from earmark.core.files import PathLike, replacing
from earmark.core.timeline import Seconds, format_duration
from earmark.formats.call_log import CallFinder
from earmark.formats.transcripts import SUFFIXES, labelled, speaker_at

OVERRUN_SECONDS = 30  # Whisper's last window may run past the end


@dataclass(frozen=True)
class Labelled:
    written: dict[Path, str]  # the call of each new file
    skipped: dict[Path, str]  # why, by transcript


def label(
    archive: PathLike, transcripts: PathLike | Iterable[PathLike], output: PathLike, *, call: str | None = None
) -> Labelled:
    """Write each transcript to the folder `output`, with speakers on it. Its file name says which call it is of."""
    targets, done = _targets(transcripts, Path(output)), Labelled({}, {})
    if call and len(targets) > 1:
        raise InputError("--call is for one transcript")
    with open_for_reading(Path(archive)) as store:
        finder = CallFinder([] if call else store.call_ids())
        names = list(all_names(store).values())
        for path, target in targets.items():
            try:
                done.written[target] = _label_one(store, path, target, call or _call_of(path, finder), names)
            except InputError as error:
                done.skipped[path] = str(error)
    if not done.written:
        raise InputError(next(iter(done.skipped.values())))
    return done


def _targets(transcripts: PathLike | Iterable[PathLike], output: Path) -> dict[Path, Path]:
    """The output path of each transcript. Those that are found in a folder keep their path below it."""
    targets: dict[Path, Path] = {}
    for given in map(Path, [transcripts] if isinstance(transcripts, str | os.PathLike) else transcripts):
        if given.is_dir():
            inside = (p for p in sorted(given.rglob("[!.]*")) if p.suffix.lower() in SUFFIXES and p.is_file())
            own_output = output.resolve() if output.resolve() != given.resolve() else None
            targets |= {p: output / p.relative_to(given) for p in inside if own_output not in p.resolve().parents}
        else:
            targets[given] = output / given.name
    if not targets:
        raise InputError("no transcripts were found: they end in .json, .srt or .vtt")
    if (commonest := Counter(targets.values()).most_common(1)[0])[1] > 1:
        raise InputError(f"two transcripts would both be {commonest[0]}: give the folder that holds them")
    return targets


def _call_of(path: Path, finder: CallFinder) -> str:
    found = finder.find(str(path.absolute()))
    if len(found) > 1:
        raise InputError(f"{path} could be of {' or '.join(found[:4])}: say which with --call")
    if not found:
        raise InputError(f"{path} matches no call: name it after its recording, or give the id with --call")
    return found[0]


def _label_one(store: Store, path: Path, target: Path, call_id: str, names: list[str]) -> str:
    if not (calls := store.calls(store.call_numbers([call_id]))):
        raise InputError(f"there is no call '{call_id}': the ids are in calls.csv")
    if not (turns := (call := calls[0]).turns()):
        raise InputError(f"{path} is of {call.id}, which has no speakers, since {call.reason}")
    speaker = speaker_at(turns)

    def who(start: Seconds, end: Seconds) -> str:
        if start > call.analysis.seconds + OVERRUN_SECONDS:
            length = format_duration(call.analysis.seconds)
            raise InputError(f"{path} runs past the {length} of {call.id}: give its own call with --call")
        return speaker(start, end)

    text = labelled(path, who, names)
    if target.exists() and not _is_same_transcript(path, target, names):
        raise InputError(f"{target} holds something else, which would be lost: choose another folder")
    target.parent.mkdir(parents=True, exist_ok=True)
    with replacing(target) as partial:
        partial.write_text(text, "utf-8", "backslashreplace")
    return call.id


def _is_same_transcript(one: Path, other: Path, names: list[str]) -> bool:
    try:
        return labelled(one, lambda *_: "S0001", names) == labelled(other, lambda *_: "S0001", names)
    except InputError:
        return False
