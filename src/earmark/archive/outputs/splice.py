"""Bringing a large sorted export up to date by copying it, with only some calls' lines replaced."""

import io
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from earmark.core.files import replacing

BLOCK_BYTES = 1 << 20


@contextmanager
def splicing(path: Path, header: str, call_of: Callable[[str], str], *, afresh: bool) -> Iterator[Splicer]:
    """The block must end with the splicer's `finish`."""
    with (
        replacing(path, private=True) as partial,
        partial.open("wb") as new,
        io.BytesIO() if afresh else path.open("rb") as old,
        ThreadPoolExecutor(1) as reader,
    ):
        old.seek(new.write(header.encode()))
        yield Splicer(_blocks(old, reader), new, call_of)


def _blocks(file: IO[bytes], reader: Executor) -> Iterator[bytes]:
    """The file in blocks of whole lines. The next is read while this one is written, since each takes about as long."""

    def read() -> bytes:
        return file.read(BLOCK_BYTES) + file.readline()

    coming = reader.submit(read)
    while block := coming.result():
        coming = reader.submit(read)
        yield block


class Splicer:
    def __init__(self, old: Iterator[bytes], new: IO[bytes], call_of: Callable[[str], str]) -> None:
        self._old, self._new, self._call_of = old, new, call_of
        self._block, self._done = b"", 0  # how much of it has been copied or dropped

    def put(self, call: str, lines: str) -> None:
        """Set a call's lines. The calls must come in order, as they are in the file."""
        while self._fill():
            places = range(len(self._block))
            if self._call_at(places[-1]) < call:
                self._copy_to(len(places))
                continue
            self._copy_to(bisect_left(places, call, self._done, key=self._call_at))
            self._done = bisect_right(places, call, self._done, key=self._call_at)
            if self._done < len(places):
                break
        self._new.write(lines.encode(errors="replace"))

    def finish(self) -> None:
        while self._fill():
            self._copy_to(len(self._block))

    def _fill(self) -> bool:
        if self._done == len(self._block):
            self._block, self._done = next(self._old, b""), 0
        return bool(self._block)

    def _copy_to(self, end: int) -> None:
        self._done += self._new.write(self._block[self._done : end])

    def _call_at(self, place: int) -> str:
        line = self._block[self._block.rfind(b"\n", 0, place) + 1 : self._block.find(b"\n", place)]
        return self._call_of(line.decode())
