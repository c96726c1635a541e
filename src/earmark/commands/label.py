"""`label`: put the archive's speakers on transcripts."""

from collections import Counter
from collections.abc import Iterable, Mapping
from copy import deepcopy
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, overload

from earmark.archive.database import open_for_changing, open_for_reading
from earmark.archive.records import Call
from earmark.archive.transcripts import save_words
from earmark.archive.voices import all_names
from earmark.core.diarization import Diarization
from earmark.core.errors import InputError
from earmark.core.files import PathLike, as_paths, replacing
from earmark.core.timeline import format_duration
from earmark.formats.call_paths import CallFinder
from earmark.formats.transcripts import (
    OVERRUN,
    SUFFIXES,
    UNKNOWN_SPEAKER,
    Transcript,
    Who,
    is_same_transcript,
    label_document,
    labelled,
    speaker_at,
)


@dataclass(frozen=True)
class Labelled:
    written: dict[Path, str]  # the call of each new file
    skipped: dict[Path, str]  # why, by transcript
    kept: dict[str, int] = field(default_factory=dict)  # the number of words or lines that were stored, by call


@overload
def label(  # type: ignore[overload-overlap]  # a dictionary is also an iterable of strings
    archive: PathLike | Diarization, transcripts: Mapping[str, Any], *, call: str | None = None, keep: bool = False
) -> dict[str, Any]: ...


@overload
def label(
    archive: PathLike,
    transcripts: PathLike | Iterable[PathLike],
    output: PathLike | None = None,
    *,
    call: str | None = None,
    keep: bool = False,
) -> Labelled: ...


def label(
    archive: PathLike | Diarization,
    transcripts: PathLike | Iterable[PathLike] | Mapping[str, Any],
    output: PathLike | None = None,
    *,
    call: str | None = None,
    keep: bool = False,
) -> Labelled | dict[str, Any]:
    """Write each transcript to the folder `output`, with speakers on it. Its file name says which call it is of.

    `keep` stores the words in the archive. Given Whisper's or WhisperX's dictionary, it returns a labelled copy. The
    speakers are then those of `call` in the archive, or those of a result of `diarize`.
    """
    if isinstance(transcripts, Mapping):
        return _label_dictionary(archive, deepcopy(dict(transcripts)), call, keep=keep)
    if isinstance(archive, Diarization):
        raise InputError("with a result of diarize, give the transcript as a dictionary")
    if not (output or keep):
        raise InputError("give a folder for the labelled transcripts with -o, or store their words with --keep")
    targets, done = _targets(transcripts, Path(output or archive)), Labelled({}, {})
    if call and len(targets) > 1:
        raise InputError("--call is for one transcript")
    with (open_for_changing if keep else open_for_reading)(Path(archive)) as store, store.transaction():
        finder, names = CallFinder({} if call else store.call_paths()), list(all_names(store).values())
        for path, target in targets.items():
            try:
                own = store.call(
                    call or _call_of(path, finder.find_transcript(path, target.relative_to(output or archive)))
                )
                transcript = _checked(labelled(path, _who(own, path), names), own, path)
                if output:
                    _write(transcript, path, target, names)
                    done.written[target] = own.id
                # Of several transcripts of one call, the one with the finest times is kept.
                if keep and len(transcript.words) >= done.kept.get(own.id, 0):
                    save_words(store, own, transcript.words)
                    done.kept[own.id] = len(transcript.words)
            except InputError as error:
                done.skipped[path] = str(error)
    if not (done.written or done.kept):
        raise InputError(next(iter(done.skipped.values())))
    return done


def _label_dictionary(
    archive: PathLike | Diarization, document: dict[str, Any], call: str | None, *, keep: bool
) -> dict[str, Any]:
    if isinstance(archive, Diarization):
        if keep:
            raise InputError("words can be kept only in an archive")
        label_document(document, speaker_at(archive.turns) if archive.turns else lambda *_: UNKNOWN_SPEAKER)
        return document
    if not call:
        raise InputError("say which of the archive's calls the transcript is of, with call=")
    with (open_for_changing if keep else open_for_reading)(Path(archive)) as store, store.transaction():
        own, title = store.call(call), "the transcript"
        transcript = _checked(label_document(document, _who(own, title)), own, title)
        if keep:
            save_words(store, own, transcript.words)
    return document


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


def _who(call: Call, source: object) -> Who:
    forgotten = call.analysis.forgotten.turns(UNKNOWN_SPEAKER) if call.analysis.forgotten else []
    if not (turns := call.turns() + forgotten):
        raise InputError(f"{source} is of {call.id}, which has no speakers, since {call.reason}")
    return speaker_at(turns)


def _checked(transcript: Transcript, call: Call, source: object) -> Transcript:
    if min(transcript.starts[-2:], default=0) > call.analysis.seconds + OVERRUN:  # one line alone may be a wild time
        length = format_duration(call.analysis.seconds)
        raise InputError(f"{source} runs past the {length} of {call.id}: give its own call with --call")
    return transcript


def _write(transcript: Transcript, source: Path, target: Path, names: list[str]) -> None:
    if target.exists() and not is_same_transcript(source, target, names):
        raise InputError(f"{target} holds something else, which would be lost: choose another folder")
    target.parent.mkdir(parents=True, exist_ok=True)
    with replacing(target) as partial:
        partial.write_text(transcript.text, "utf-8", "surrogateescape")
