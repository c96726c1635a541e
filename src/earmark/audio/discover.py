"""Find the recordings below the folders and URLs that a user named."""

import os
import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Any

from earmark.audio.source import file_system, is_url
from earmark.core.errors import InputError
from earmark.core.files import PathLike, Stamp, stamp_of
from earmark.core.options import ExportFormat
from earmark.core.words import call_id

# Phone systems use any extension or none, so a file counts as audio unless it is known not to be.
NOT_AUDIO = frozenset(
    """txt md rtf log csv tsv json jsonl xml yaml yml ini cfg conf toml htm html pdf doc docx xls xlsx odt ods
    ppt pptx jpg jpeg png gif bmp webp svg tif tiff heic ico zip gz tar tgz bz2 xz 7z rar db npy npz
    sqlite sqlite-wal sqlite-shm rttm uem ctm stm lab textgrid srt vtt scp py sh bat
    exe lnk url m3u m3u8 pls md5 sha256 part tmp""".split()
)
EXPORT_MARK, EXPORTED = ".earmark-export", {"audio", *ExportFormat}
NOTE_NAMES = frozenset({"readme", "license", "licence", "notes"})


@dataclass
class Found:
    """The recordings that were found, by absolute path or URL, each with the call id that its name suggests."""

    ids: dict[str, str] = field(default_factory=dict)
    stamps: dict[str, Stamp] = field(default_factory=dict)
    passed_over: list[str] = field(default_factory=list)  # by their paths below the folder given


def find_recordings(
    sources: Iterable[PathLike], leave_out: Path | None = None, only: Collection[str] | None = None
) -> Found:
    """With `only`, just those files are looked at. They are absolute paths within the `sources`."""
    found = Found()
    for source in (os.fspath(given) for given in sources):
        for path, relative, stamp, named in (
            _listed(source) if is_url(source) else _local(Path(source), leave_out, only)
        ):
            if named or looks_like_audio(relative):
                found.ids.setdefault(path, call_id(relative))
                found.stamps[path] = stamp
            else:
                found.passed_over.append(relative)
    return found


def looks_like_audio(relative: str) -> bool:
    name = relative.rpartition("/")[2].lower()
    return bool(name) and not (
        name.startswith(".") or name in NOTE_NAMES or ("." in name and name.rpartition(".")[2] in NOT_AUDIO)
    )


def _local(
    source: Path, leave_out: Path | None, only: Collection[str] | None
) -> Iterator[tuple[str, str, Stamp, bool]]:
    """Each file's path, its path below `source`, its stamp, and whether it was named by itself."""
    if source.is_file():
        path = str(source.parent.resolve() / source.name)
        yield path, source.name, stamp_of(path), True
    elif source.is_dir():
        visited = {leave_out.resolve()} - {source.resolve()} if leave_out else set()
        listed = _walk(source, "", visited) if only is None else _among(source.resolve(), only, visited)
        yield from ((path, relative, stamp_of(path), False) for path, relative in listed)
    else:
        raise InputError(f"{source} is not a file or a folder")


def _among(top: Path, only: Collection[str], visited: set[Path]) -> Iterator[tuple[str, str]]:
    """What `_walk` would give of these paths."""
    for path in (Path(own) for own in sorted(only) if Path(own).is_relative_to(top)):
        relative = path.relative_to(top)
        steps = [top / own for own in (relative, *relative.parents[:-1])]
        if path.is_file() and not any(own in visited or own.name.startswith(".") or _is_exported(own) for own in steps):
            yield str(path), relative.as_posix()


def _is_exported(path: Path) -> bool:
    return path.name in EXPORTED and (path.parent / EXPORT_MARK).exists()


def _walk(folder: Path, prefix: str, visited: set[Path]) -> Iterator[tuple[str, str]]:
    if (folder := folder.resolve()) in visited:
        return
    visited.add(folder)
    if not os.access(folder, os.R_OK | os.X_OK):
        yield str(folder), prefix.rstrip("/") or folder.name  # to be reported as unreadable
        return
    entries = sorted(os.scandir(folder), key=lambda entry: (entry.is_symlink(), entry.name))
    is_export = _is_export([entry.name for entry in entries])
    for entry in entries:
        if entry.is_symlink() and not os.access(entry.path, os.F_OK):
            yield entry.path, prefix + entry.name  # a broken link is reported too
        elif entry.is_file():
            yield entry.path, prefix + entry.name
        elif is_export and entry.name in EXPORTED:
            yield entry.path, f"{prefix}{entry.name}/"
        elif entry.is_dir() and not entry.name.startswith("."):
            yield from _walk(Path(entry.path), f"{prefix}{entry.name}/", visited)


def _is_export(names: Collection[str]) -> bool:
    """Whether a folder that holds these names is a corpus that earmark wrote. The first release left no mark."""
    return EXPORT_MARK in names or (EXPORTED.issuperset(names) and len({"audio", "kaldi", "lhotse"} & {*names}) > 1)


def _listed(url: str) -> Iterator[tuple[str, str, Stamp, bool]]:
    if re.match(r"\w+://[^/@]*:[^/]*@", url):
        raise InputError("a URL's password would be stored with each call: give it in fsspec's configuration instead")
    system, top = file_system(url)
    try:
        system.invalidate_cache()
        entries = {top: info} if (info := system.info(top))["type"] == "file" else system.find(top, detail=True)
    except FileNotFoundError:
        raise InputError(f"there is nothing at {url}") from None
    except Exception as error:  # each kind of store has errors of its own
        raise InputError(f"cannot list {url}: {error}") from None
    exports = [path.removesuffix(EXPORT_MARK) for path in entries if path.endswith(f"/{EXPORT_MARK}")]
    exported = tuple(f"{folder}{name}/" for folder in exports for name in EXPORTED)
    # Where the host is no part of the path, as with FTP, fsspec would give URLs without it.
    scheme, host = url.split("/")[0], url.split("/")[2]
    is_bucket = not host or top.removeprefix(f"{scheme}//").startswith(host)
    for path, info in sorted(entries.items()):
        relative = path.rpartition("/")[2] if path == top else path.removeprefix(top.rstrip("/") + "/")
        if relative and not path.startswith(exported) and not re.search(r"(^|/)\.[^/]*/|/$", relative):
            own = system.unstrip_protocol(path) if is_bucket or "::" in url else f"{scheme}//{host}/{path.lstrip('/')}"
            yield own, relative, (info.get("size") or 0, _changed_at(info)), path == top


def _changed_at(info: dict[str, Any]) -> int:
    moment = next((info[key] for key in ("LastModified", "mtime", "last_modified") if info.get(key)), 0)
    seconds = moment.timestamp() if isinstance(moment, datetime) else moment if isinstance(moment, float | int) else 0
    return int(seconds) * 10**9  # a listing and a single object give it to different precisions
