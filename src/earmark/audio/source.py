"""Where a call's bytes are: in a file, in a pair of one-sided files, behind a URL, or in memory."""

import hashlib
import io
import os
import re
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePath
from typing import IO, Any, cast

import numpy as np
from numpy.typing import NDArray

from earmark.core.errors import InputError, UnreadableAudioError
from earmark.core.files import PathLike

type Samples = tuple[NDArray[Any], int]
"""Samples and their rate, as soundfile.read gives them. Channels may be along either axis."""

IN_MEMORY = "array:"


@dataclass(frozen=True)
class Source:
    path: str
    partner: str = ""  # the file with the other side, if each has its own
    raw: str = ""  # the layout of a file that has no header to give it
    # The files' bytes, if they are in memory. The paths are then not opened.
    contents: tuple[bytes, ...] = field(default=(), compare=False, repr=False)

    @classmethod
    def of(cls, audio: Audio, name: str = "audio") -> Source:
        """A source for a path or an array. `name` is what messages call an array."""
        if isinstance(audio, Mapping) or hasattr(audio, "get_all_samples"):
            return cls._of_dictionary(cast(Mapping[str, Any], audio), name)
        if isinstance(audio, Source | str | os.PathLike):
            return audio if isinstance(audio, Source) else cls(os.fspath(audio))
        return cls(IN_MEMORY + name, contents=(_as_wav(audio),))

    @classmethod
    def _of_dictionary(cls, audio: Mapping[str, Any], name: str) -> Source:
        """pyannote's or Hugging Face's. The latter's decoder can be indexed, and is no mapping."""
        for samples, rate in (("array", "sampling_rate"), ("waveform", "sample_rate")):
            with suppress(KeyError):
                return cls.of((np.asarray(audio[samples]), audio[rate]), name)
        if audio.get("bytes"):
            return cls(IN_MEMORY + name, contents=(audio["bytes"],))
        if audio.get("audio") is None and not audio.get("path"):
            raise InputError(
                "give audio as {'waveform': ..., 'sample_rate': ...} or {'array': ..., 'sampling_rate': ...}"
            )
        return cls.of(audio.get("path") or audio["audio"], name)

    @property
    def paths(self) -> tuple[str, ...]:
        return (self.path, self.partner) if self.partner else (self.path,)

    @property
    def name(self) -> PurePath:
        return PurePath(PurePath(self.path.removeprefix(IN_MEMORY)).name)

    def is_there(self) -> bool:
        """Whether the file exists. A URL is assumed to, since checking costs a request."""
        return bool(self.contents) or is_url(self.path) or Path(self.path).is_file()

    def has_gone(self) -> bool:
        """Whether any of its files is known not to exist. For a URL, this costs a request."""
        if self.path.startswith(IN_MEMORY):
            return False
        return not all(_exists(path) for path in self.paths)

    def gone_error(self) -> InputError:
        """For a source that no longer holds what was read from it."""
        if not self.path:
            return InputError("another recording has taken the name of its file")
        if self.path.startswith(IN_MEMORY):
            return InputError(f"{self.name} was given as an array, and the archive keeps no audio")
        return InputError(
            f"{self.path} has moved, gone or changed", hint="give 'earmark run' the folder that it is in now"
        )

    def require_file(self, hint_for_folder: str = "") -> Source:
        if not self.is_there():
            raise InputError(f"{self.path} is not a file" + hint_for_folder * Path(self.path).is_dir())
        return self

    @contextmanager
    def opened(self) -> Iterator[list[IO[bytes]]]:
        with ExitStack() as stack:
            try:
                files: list[IO[bytes]] = [io.BytesIO(content) for content in self.contents]
                files = files or [stack.enter_context(_open(path)) for path in self.paths]
            except OSError as error:
                cause = error.strerror or ("it is not there" if isinstance(error, FileNotFoundError) else error)
                raise UnreadableAudioError(self.path, f"cannot read it ({cause})") from error
            yield files

    def digest(self) -> str:
        """The SHA-256 of its content, or an empty string if it cannot be opened."""
        try:
            with self.opened() as files:
                return digest_of(files)
        except OSError, UnreadableAudioError:
            return ""

    def carried(self) -> Source:
        """With the bytes of local files inside, for a machine that cannot see them."""
        if is_url(self.path) or self.contents:
            return self
        with self.opened() as files:
            return replace(self, contents=tuple(file.read() for file in files))


type Audio = PathLike | Samples | Mapping[str, Any] | Source


def as_audios(given: Audio | Iterable[Audio]) -> list[Audio]:
    """One recording or several, as a list."""
    is_samples = isinstance(given, tuple) and len(given) == 2 and isinstance(given[1], int | np.integer)
    return (
        [cast(Audio, given)]
        if is_samples
        or isinstance(given, str | os.PathLike | np.ndarray | Mapping | Source)
        or hasattr(given, "get_all_samples")
        else list(cast(Iterable[Audio], given))
    )


def as_sources(given: Audio | Iterable[Audio]) -> list[Source]:
    return [Source.of(audio, f"audio{number}") for number, audio in enumerate(as_audios(given), 1)]


def digest_of(files: Sequence[IO[bytes]]) -> str:
    digest = hashlib.sha256()
    for file in files:
        while block := file.read(1 << 20):
            digest.update(block)
        file.seek(0)
    return digest.hexdigest()


def is_url(path: str) -> bool:
    return "://" in path and re.match(r"[a-zA-Z][a-zA-Z0-9+]+://", path) is not None


def file_system(url: str) -> tuple[Any, str]:
    """fsspec's file system for a URL, and the path within it."""
    try:
        import fsspec

        system, path = fsspec.core.url_to_fs(url)
    except ImportError as error:
        raise InputError(f"cannot open {url} ({error}): install earmark's 's3' extra, or what fsspec needs") from None
    except ValueError as error:
        raise InputError(f"cannot open {url}: {error}") from None
    return system, path


def _exists(path: str) -> bool:
    if not is_url(path):
        return Path(path).is_file()
    system, within = file_system(path)
    return bool(system.exists(within))


@contextmanager
def _open(path: str) -> Iterator[IO[bytes]]:
    if path.startswith(IN_MEMORY):
        raise OSError("it was given as an array, which the archive does not keep")
    if not is_url(path):
        with Path(path).open("rb") as file:
            yield file
        return
    system, within = file_system(path)
    with tempfile.TemporaryFile() as copy:  # one download serves the checksum and every seek
        try:
            with system.open(within, "rb") as remote:
                shutil.copyfileobj(remote, copy)
        except Exception as error:  # each kind of store has errors of its own
            raise error if isinstance(error, OSError) else OSError(str(error)) from None
        copy.seek(0)
        yield copy


def _as_wav(audio: object) -> bytes:
    from scipy.io import wavfile

    if not (isinstance(audio, tuple) and len(audio) == 2 and isinstance(audio[1], int | np.integer) and audio[1] > 0):
        raise InputError("give audio as a path, or as an array with its rate, like (samples, 8000)")
    samples, file = np.asarray(audio[0]), io.BytesIO()
    if samples.ndim not in (1, 2) or samples.dtype.kind not in "fiu":
        raise InputError(f"samples are numbers along one or two axes, not {samples.dtype} of shape {samples.shape}")
    samples = samples.T if samples.ndim == 2 and 0 < len(samples) < samples.shape[1] else samples
    scale = np.float32(1 if samples.dtype.kind == "f" else max(np.abs(samples.astype(float)).max(initial=0), 1))
    wavfile.write(file, int(audio[1]), samples.astype(np.float32) / scale)
    return file.getvalue()
