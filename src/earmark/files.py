"""Reading users' files, and writing ours so that nobody ever sees half of one."""

import hashlib
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeAlias

from earmark.errors import InputError

PathLike: TypeAlias = str | os.PathLike[str]


def as_paths(paths: PathLike | Iterable[PathLike]) -> list[Path]:
    return [Path(paths)] if isinstance(paths, str | os.PathLike) else [Path(path) for path in paths]


def optional_path(path: PathLike | None) -> Path | None:
    return None if path is None else Path(path)


@contextmanager
def replacing(target: Path, *, private: bool = False) -> Iterator[Path]:
    """A path to write to, which takes the place of `target` only if the block ends well."""
    partial = target.with_name(f".{target.name}.{os.getpid()}.partial")
    try:
        if private:
            partial.touch(0o600)
        yield partial
        partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)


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
