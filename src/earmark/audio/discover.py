"""Find the recordings below the folders that a user named."""

import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from earmark.errors import InputError

# Phone systems use any extension or none, so a file counts as audio unless it is known not to be.
NOT_AUDIO = frozenset(
    """txt md rtf log csv tsv json jsonl xml yaml yml ini cfg conf toml htm html pdf doc docx xls xlsx odt ods
    ppt pptx jpg jpeg png gif bmp webp svg tif tiff heic ico zip gz tar tgz bz2 xz 7z rar db sqlite npy npz
    rttm uem ctm stm lab textgrid srt vtt scp py sh bat exe lnk url m3u m3u8 pls md5 sha256 part tmp""".split()
)
NOTE_NAMES = frozenset({"readme", "license", "licence", "notes"})


@dataclass
class Found:
    """Recordings by absolute path, each with the id that it asks for."""

    ids: dict[Path, str] = field(default_factory=dict)
    passed_over: int = 0


def find_recordings(sources: Iterable[Path], leave_out: Path | None = None) -> Found:
    found = Found()
    visited = {leave_out.resolve()} if leave_out else set()
    for source in sources:
        if source.is_dir():
            for path in _walk(source, visited - {source.resolve()}):
                if looks_like_audio(path):
                    found.ids.setdefault(_absolute(path), call_id(path.relative_to(source)))
                else:
                    found.passed_over += 1
        elif source.is_file():
            found.ids.setdefault(_absolute(source), call_id(Path(source.name)))
        else:
            raise InputError(f"{source} is not a file or a folder")
    return found


def call_id(relative: Path) -> str:
    """The path without its extension, as one printable word."""
    # Asterisk names calls like 1700000000.42, where the digits are no extension.
    stem = relative if not relative.suffix or relative.suffix[1:].isdigit() else relative.with_suffix("")
    return re.sub(r"\s+", "_", "".join(char if char.isprintable() else " " for char in stem.as_posix()))


def looks_like_audio(path: Path) -> bool:
    name = path.name.lower()
    return not (name.startswith(".") or name in NOTE_NAMES or path.suffix[1:].lower() in NOT_AUDIO)


def _absolute(path: Path) -> Path:
    return path.parent.resolve() / path.name


def _walk(folder: Path, visited: set[Path]) -> Iterator[Path]:
    if folder.resolve() in visited:
        return
    visited.add(folder.resolve())
    if not os.access(folder, os.R_OK | os.X_OK):
        yield folder  # to be reported as unreadable
        return
    for entry in sorted(os.scandir(folder), key=lambda entry: (entry.is_symlink(), entry.name)):
        if entry.is_dir():
            if not entry.name.startswith("."):
                yield from _walk(Path(entry.path), visited)
        elif entry.is_file() or not Path(entry.path).exists():  # a broken link is reported too
            yield Path(entry.path)
