"""Single-speaker speech with speaker labels, in the layouts that people keep it in."""

import math
import os
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from earmark.audio.discover import find_recordings
from earmark.core.errors import InputError
from earmark.core.files import load_text
from earmark.core.options import ExportFormat
from earmark.core.timeline import Seconds
from earmark.core.words import one_word
from earmark.formats.tables import read_table

LIBRISPEECH_NAME = re.compile(r"(\d+)-(\d+)-\d+")
GENDERS = dict.fromkeys(("f", "female", "woman"), "f") | dict.fromkeys(("m", "male", "man"), "m")
COLUMN_NAMES = {
    "path": ("path", "file", "filename", "audio", "wav"),
    "speaker": ("speaker", "speakerid", "spk", "spkid"),
    "session": ("session", "sessionid"),
    "gender": ("gender", "sex"),
    "start": ("start",),
    "end": ("end",),
}


@dataclass(frozen=True, order=True)
class Clip:
    path: Path
    start: Seconds = 0
    end: Seconds = math.inf


@dataclass(frozen=True, order=True)
class Session:
    """One speaker on one occasion."""

    speaker: str
    name: str
    clips: tuple[Clip, ...]
    gender: str = ""  # "f", "m", or empty if the list does not say


Entry = tuple[str, str, Clip]  # speaker, session, clip


def load_corpus(source: Path) -> list[Session]:
    """Sessions in sorted order, from a CSV file, a Kaldi data directory or a folder of recordings."""
    if (source / "kaldi" / "wav.scp").is_file():  # this and the next case are folders that `export` wrote
        source = source / "kaldi"
    elif (source / "kaldi" / "train" / "wav.scp").is_file():
        source = source / "kaldi" / "train"
    elif (source / "clips").is_dir() and {path.name for path in source.glob("[!.]*/")} <= {*ExportFormat, "audio"}:
        source = source / "clips" / ("train" * (source / "clips" / "test").is_dir())
    if source.is_file():
        entries, genders = _read_table(source)
    elif (source / "wav.scp").is_file():
        entries = list(_read_kaldi(source))
        genders = _read_pairs(source / "spk2gender") if (source / "spk2gender").exists() else {}
    else:
        entries, genders = list(_read_folders(source)), _librispeech_genders(source)
    clips = defaultdict(set)
    for speaker, session, clip in entries:
        if not clip.path.is_file():
            raise InputError(f"{source} lists {clip.path}, which is not a file")
        clips[one_word(speaker), session, GENDERS.get(genders.get(speaker, "").lower(), "")].add(clip)
    if not clips:
        raise InputError(f"no recordings in {source}")
    return sorted(Session(speaker, name, tuple(sorted(own)), gender) for (speaker, name, gender), own in clips.items())


def _read_folders(folder: Path) -> Iterator[Entry]:
    for found, name in find_recordings([folder]).ids.items():
        path, (*parents, stem) = Path(found), name.split("/")
        if (match := LIBRISPEECH_NAME.fullmatch(stem)) and match.groups() == path.parts[-3:-1]:
            yield match[1], match[2], Clip(path)
        elif parents:
            yield parents[0], [*parents, stem][1], Clip(path)
        elif "-" in stem:
            speaker, session, *_ = stem.split("-")
            yield speaker, session, Clip(path)
        else:
            raise InputError(f"cannot tell who speaks in {path}: put it in a folder named after its speaker")


def _librispeech_genders(folder: Path) -> dict[str, str]:
    lists = [path for place in (folder, folder.resolve().parent) if (path := place / "SPEAKERS.TXT").is_file()]
    return dict(re.findall(r"^(\d+)\s*\|\s*([FM])\s*\|", load_text(lists[0]), re.MULTILINE)) if lists else {}


def _read_kaldi(folder: Path) -> Iterator[Entry]:
    files, speakers = _read_pairs(folder / "wav.scp"), _read_pairs(folder / "utt2spk")
    segments = _read_pairs(folder / "segments") if (folder / "segments").exists() else {key: key for key in files}
    for utterance, segment in segments.items():
        recording, *times = segment.split()
        if utterance not in speakers or recording not in files:
            raise InputError(
                f"{folder}: '{utterance}' is missing from {'wav.scp' if utterance in speakers else 'utt2spk'}"
            )
        if files[recording].endswith("|"):
            raise InputError(
                f"{folder / 'wav.scp'}: '{recording}' is a command, and earmark runs none: list the file itself"
            )
        # Kaldi's paths are relative to where its recipe runs; a directory that was copied has them beside or above it.
        places = [home / files[recording] for home in (Path(), folder, folder / "..", folder / "../..")]
        path = next((own.resolve() for own in places if own.is_file()), places[1])
        yield speakers[utterance], recording, _clip(path, times, f"{folder / 'segments'}, '{utterance}'")


def _read_pairs(path: Path) -> dict[str, str]:
    pairs = {}
    for number, line in enumerate(load_text(path).splitlines(), 1):
        if len(fields := line.split(maxsplit=1)) == 1:
            raise InputError(f"{path}, line {number}: expected an id and a value")
        if fields:
            pairs[fields[0]] = fields[1].strip()
    return pairs


def _read_table(table: Path) -> tuple[list[Entry], dict[str, str]]:
    rows = read_table(table, COLUMN_NAMES, ("path", "speaker"))
    entries = []
    for row in rows:
        if not (row.cells["path"] and row.cells["speaker"]):
            raise InputError(f"{row.place}: it needs both a path and a speaker")
        path = table.parent / os.path.expanduser(row.cells["path"].replace("\\", "/"))  # noqa: PTH111 (Path's can raise)
        clip = _clip(path, [row.number("start") or "0", row.number("end") or "inf"], row.place)
        entries.append((row.cells["speaker"], row.cells.get("session") or str(path), clip))
    return entries, {row.cells["speaker"]: row.cells["gender"] for row in rows if row.cells.get("gender")}


def _clip(path: Path, times: list[str], place: str) -> Clip:
    try:
        clip = Clip(path.absolute(), *map(float, times[:2]))
    except ValueError:
        raise InputError(f"{place}: start and end must be seconds like 1.25, not {times}") from None
    if not 0 <= clip.start < clip.end:
        raise InputError(f"{place}: it must start at 0 or later and end after that, not {times}")
    return clip
