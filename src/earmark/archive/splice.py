"""Bringing a large sorted export up to date by copying it, with only some calls' lines replaced."""

import mmap
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from earmark.files import replacing

COPY_BYTES = 1 << 22


@contextmanager
def splicing(
    path: Path, header: str, call_of: Callable[[str], str], *, afresh: bool
) -> Iterator[Callable[[str, str], None]]:
    """Gives a function that sets a call's lines. The calls must come in order, as they are in the file."""
    with replacing(path, private=True) as partial, partial.open("wb") as new, ExitStack() as stack:
        done = new.write(header.encode())
        source = None if afresh or path.stat().st_size <= done else stack.enter_context(path.open("rb"))
        old = stack.enter_context(mmap.mmap(source.fileno(), 0, access=mmap.ACCESS_READ)) if source else b""

        def call_at(place: int) -> str:
            return call_of(old[old.rfind(b"\n", 0, place) + 1 : old.find(b"\n", place)].decode())

        def copy_until(end: int) -> None:
            if source:  # read, not mapped: a file larger than memory must not be counted against it
                source.seek(done)
                for start in range(done, end, COPY_BYTES):
                    new.write(source.read(min(COPY_BYTES, end - start)))

        def put(call: str, lines: str) -> None:
            nonlocal done
            if source:
                copy_until(start := bisect_left(range(len(old)), call, done, key=call_at))
                done = bisect_right(range(len(old)), call, start, key=call_at)
            new.write(lines.encode(errors="replace"))

        yield put
        copy_until(len(old))
