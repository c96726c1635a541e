"""`label`: put the archive's speakers on transcripts."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from earmark.archive.database import open_for_reading
from earmark.archive.store import Store
from earmark.archive.voices import all_names
from earmark.core.errors import InputError
from earmark.core.files import PathLike, as_paths, replacing
from earmark.core.timeline import format_duration
from earmark.formats.call_paths import CallFinder
from earmark.formats.transcripts import OVERRUN, SUFFIXES, UNKNOWN_SPEAKER, is_same_transcript, labelled, speaker_at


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
        finder, names = CallFinder({} if call else store.call_paths()), list(all_names(store).values())
        for path, target in targets.items():
            try:
                call_id = call or _call_of(path, finder.find_transcript(path, target.relative_to(output)))
                done.written[target] = _label_one(store, path, target, call_id, names)
            except InputError as error:
                done.skipped[path] = str(error)
    if not done.written:
        raise InputError(next(iter(done.skipped.values())))
    return done


def _targets(transcripts: PathLike | Iterable[PathLike], output: Path) -> dict[Path, Path]:
    """The output path of each transcript. Those that are found in a folder keep their path below it."""
    targets: dict[Path, Path] = {}
    for given in as_paths(transcripts):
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


def _call_of(path: Path, found: list[str]) -> str:
    if len(found) > 1:
        raise InputError(f"{path} could be of {' or '.join(found[:4])}: say which with --call")
    if not found:
        raise InputError(
            f"{path} matches no call by its name and folder: name it after its recording, or give the id with --call"
        )
    return found[0]


def _label_one(store: Store, path: Path, target: Path, call_id: str, names: list[str]) -> str:
    call = store.call(call_id)
    if not (
        turns := call.turns() + (call.analysis.forgotten.turns(UNKNOWN_SPEAKER) if call.analysis.forgotten else [])
    ):
        raise InputError(f"{path} is of {call.id}, which has no speakers, since {call.reason}")
    transcript = labelled(path, speaker_at(turns), names)
    if min(transcript.starts[-2:], default=0) > call.analysis.seconds + OVERRUN:  # one line alone may be a wild time
        length = format_duration(call.analysis.seconds)
        raise InputError(f"{path} runs past the {length} of {call.id}: give its own call with --call")
    if target.exists() and not is_same_transcript(path, target, names):
        raise InputError(f"{target} holds something else, which would be lost: choose another folder")
    target.parent.mkdir(parents=True, exist_ok=True)
    with replacing(target) as partial:
        partial.write_text(transcript.text, "utf-8", "surrogateescape")
    return call.id
