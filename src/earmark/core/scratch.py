"""Folders for work files. They may hold voices, so what a killed command left is removed by the next one."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import filelock

PREFIX, NOTE = ".earmark-", ".scratch"
PATTERN = PREFIX + "[a-z0-9_]" * 8


@contextmanager
def scratch_beside(target: Path, noted_in: Path | None = None) -> Iterator[Path]:
    """A private folder beside the target, since the system's temporary folder may be in memory.

    A note in the folder `noted_in` lets `remove_noted_scratch` find it from anywhere.
    """
    target.parent.mkdir(parents=True, exist_ok=True)
    for earlier in target.parent.glob(PATTERN):
        _remove_if_abandoned(earlier)
    try:
        with tempfile.TemporaryDirectory(prefix=PREFIX, dir=target.parent) as name, _lock(scratch := Path(name)):
            if noted_in:
                with suppress(OSError):  # it may be read-only
                    (noted_in / f"{scratch.name}{NOTE}").write_bytes(bytes(scratch.absolute()))
            yield scratch
    finally:
        if noted_in:
            remove_noted_scratch(noted_in)


def remove_noted_scratch(folder: Path) -> None:
    for note in folder.glob(PATTERN + NOTE):
        with suppress(OSError):
            scratch = Path(os.fsdecode(note.read_bytes()))
            if scratch.name == note.stem:
                _remove_if_abandoned(scratch)
            if not scratch.exists():
                note.unlink()


def _lock(scratch: Path) -> filelock.BaseFileLock:
    return filelock.FileLock(scratch / "lock", blocking=False)


def _remove_if_abandoned(scratch: Path) -> None:
    """A command holds its folder's lock for as long as it lives."""
    with suppress(OSError):  # which a lock that is held raises too
        if scratch.is_dir() and not scratch.is_symlink():
            with _lock(scratch):
                pass
            shutil.rmtree(scratch)
