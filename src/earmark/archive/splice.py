"""Bringing a large sorted export up to date by copying it, with only some calls' lines replaced."""

import io
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from earmark.files import replacing

BLOCK_BYTES = 1 << 20


@contextmanager
def splicing(path: Path, header: str, call_of: Callable[[str], str], *, afresh: bool) -> Iterator["Splicer"]:
    with (
        replacing(path, private=True) as partial,
        partial.open("wb") as new,
        io.BytesIO() if afresh else path.open("rb") as old,
    ):
        old.seek(new.write(header.encode()))
        yield (splicer := Splicer(old, new, call_of))
        splicer.finish()


class Splicer:
    def __init__(self, old: IO[bytes], new: IO[bytes], call_of: Callable[[str], str]) -> None:
        self._old, self._new, self._call_of = old, new, call_of
        self._block = b""  # whole lines of the old file that are yet to be copied

    def put(self, call: str, lines: str) -> None:
        """Set a call's lines. The calls must come in order, as they are in the file."""
        while self._fill():
            places = range(len(self._block))
            if self._call_at(places[-1]) < call:
                self._new.write(self._block)
                self._block = b""
                continue
            self._new.write(self._block[: bisect_left(places, call, key=self._call_at)])
            self._block = self._block[bisect_right(places, call, key=self._call_at) :]
            if self._block:
                break
        self._new.write(lines.encode(errors="replace"))

    def finish(self) -> None:
        while self._fill():
            self._new.write(self._block)
            self._block = b""

    def _fill(self) -> bool:
        self._block = self._block or self._old.read(BLOCK_BYTES) + self._old.readline()
        return bool(self._block)

    def _call_at(self, place: int) -> str:
        line = self._block[self._block.rfind(b"\n", 0, place) + 1 : self._block.find(b"\n", place)]
        return self._call_of(line.decode())
