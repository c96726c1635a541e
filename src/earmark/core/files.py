"""Reading users' files, and writing ours so that nobody ever sees half of one."""

import errno
import hashlib
import io
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from earmark.core.errors import EarmarkError, FileHeldError, InputError

type PathLike = str | os.PathLike[str]
type Stamp = tuple[int, int]  # a size, and a time of last change in nanoseconds


def optional_path(path: PathLike | None) -> Path | None:
    return None if path is None else Path(path)


def as_paths(given: PathLike | Iterable[PathLike]) -> list[Path]:
    return [Path(given)] if isinstance(given, str | os.PathLike) else list(map(Path, given))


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
        try:
            partial.replace(target)
        except PermissionError as error:
            raise FileHeldError(f"cannot replace {target}: close any program that has it open") from error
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


def remove_others(kept: Path, pattern: str) -> None:
    """Delete the files beside `kept` that match. On Windows, one that is being read stays until the next time."""
    for old in set(kept.parent.glob(pattern)) - {kept}:
        with suppress(PermissionError):
            old.unlink()


def stamp_of(path: str) -> Stamp:
    try:
        status = os.stat(path)  # noqa: PTH116 (a Path for each of a million files takes longer than the call)
    except OSError, ValueError:
        return 0, 0  # reading it will fail too, and say why
    return status.st_size, status.st_mtime_ns


def load_bytes(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None


def load_text(path: Path) -> str:
    """With any line ending as a line feed."""
    from charset_normalizer import from_bytes  # slow to import

    # On a short file, a guess among all the code pages is often wrong.
    text = from_bytes(load_bytes(path), cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1).best()
    if text is None:
        raise InputError(f"{path} is not text in UTF-8, UTF-16 or Windows-1252: save it as UTF-8")
    return io.StringIO(str(text), newline=None).read()


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def refuse_used_folder(folder: Path) -> None:
    if folder.exists() and (folder.is_file() or any(folder.iterdir())):
        raise InputError(f"{folder} is not an empty folder: choose a new one")
