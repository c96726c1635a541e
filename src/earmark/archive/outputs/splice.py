"""Bringing a large sorted export up to date by copying it, with only some calls' lines replaced."""

import mmap
from bisect import bisect_left
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO

from earmark.core.files import replacing


@contextmanager
def splicing(path: Path, header: str, call_of: Callable[[str], str], *, afresh: bool) -> Iterator[Splicer]:
    with replacing(path, private=True) as partial, partial.open("wb") as new, ExitStack() as stack:
        old: bytes | mmap.mmap = b""
        if not afresh and path.stat().st_size:
            old = stack.enter_context(
                mmap.mmap(stack.enter_context(path.open("rb")).fileno(), 0, access=mmap.ACCESS_READ)
            )
        yield (splicer := Splicer(old, new, call_of, new.write(header.encode())))
        splicer.copy_to(len(old))


class Splicer:
    def __init__(self, old: bytes | mmap.mmap, new: IO[bytes], call_of: Callable[[str], str], start: int) -> None:
        self._old, self._new, self._call_of = old, new, call_of
        self._done = start  # how much of the old file has been copied or dropped

    def put(self, call: str, lines: str) -> None:
        """Set a call's lines. The calls must come in order, as they are in the file."""
        if self._done < len(self._old):
            self.copy_to(self._find(lambda own: own >= call))
            self._done = self._find(lambda own: own > call)
        self._new.write(lines.encode(errors="replace"))

    def copy_to(self, end: int) -> None:
        with memoryview(self._old) as view:
            self._done += self._new.write(view[self._done : end])

    def _find(self, is_reached: Callable[[str], bool]) -> int:
        """The start of the next line whose call `is_reached`. It is usually near, so the steps grow from small ones."""

        def is_reached_at(place: int) -> bool:
            line = self._old[self._old.rfind(b"\n", 0, place) + 1 : self._old.find(b"\n", place)]
            return is_reached(self._call_of(line.decode()))

        low, step = self._done, 256
        while low + step < len(self._old) and not is_reached_at(low + step):
            low, step = low + step, 8 * step
        return bisect_left(range(len(self._old)), True, low, min(low + step, len(self._old)), key=is_reached_at)
