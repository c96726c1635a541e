"""Reading users' files, and writing ours so that nobody ever sees half of one."""

import errno
import hashlib
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeAlias

from earmark.core.errors import EarmarkError, InputError

PathLike: TypeAlias = str | os.PathLike[str]


def optional_path(path: PathLike | None) -> Path | None:
    return None if path is None else Path(path)


@contextmanager
def replacing(target: Path, *, private: bool = False) -> Iterator[Path]:
    """A path to write to, which takes the place of `target` only if the block ends well."""
    partial = target.with_name(f".{target.name}.{os.getpid()}.earmark-partial")
    try:
        if private:
            partial.touch(0o600)
        yield partial
        with partial.open("r+b") as file:
            os.fsync(file.fileno())  # without this, a power cut could leave an empty file under the new name
        partial.replace(target)
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise EarmarkError(f"cannot write {target} ({error.strerror}): free some space and run again") from error
        raise
    finally:
        partial.unlink(missing_ok=True)


def remove_partials(folder: Path) -> None:
    """Delete the temporary files that a killed `replacing` left. Only the folder's one writer may call this."""
    for path in folder.glob(".*.earmark-partial"):
        path.unlink(missing_ok=True)


@contextmanager
def scratch_beside(target: Path) -> Iterator[Path]:
    """A private folder for work files.

    It is beside the target, since the system's temporary folder may be in memory.
    """
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".earmark-", dir=target.parent) as scratch:
        yield Path(scratch)


def load_text(path: Path) -> str:
    try:
        return path.read_text("utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text: save it as UTF-8") from None
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def refuse_used_folder(folder: Path) -> None:
    if folder.exists() and (folder.is_file() or any(folder.iterdir())):
        raise InputError(f"{folder} is not an empty folder: choose a new one")
