"""Worker processes for files that may crash the decoder. Such a file fails alone, and the others go on."""

import faulthandler
import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, wait
from itertools import islice
from pathlib import Path
from typing import Any, TypeVar

from earmark.core.parallel import worker_pool

Item = TypeVar("Item")
Result = TypeVar("Result")


def in_workers[Item, Result](
    work: Callable[[Item], Result], items: Iterable[Item], jobs: int
) -> Iterator[tuple[Item, Result | None]]:
    """Each item with its result, as they finish.

    When a worker dies, the items that were under way are tried again one at a time. The one that kills its worker again
    gets the result None.
    """
    waiting, suspects = iter(items), deque[Item]()
    while True:
        batch = [suspects.popleft()] if (alone := bool(suspects)) else waiting
        lost = list[Item]()
        yield from _until_broken(worker_pool(jobs), work, iter(batch), 2 * jobs, lost)
        if alone and lost:
            yield lost[0], None
        elif lost:
            suspects.extend(lost)
        elif not alone:
            return


def _until_broken[Item, Result](
    pool: Any, work: Callable[[Item], Result], items: Iterator[Item], most: int, lost: list[Item]
) -> Iterator[tuple[Item, Result]]:
    """Run at most `most` items at a time until a worker dies. The items that were then under way go to `lost`."""
    running: dict[Future[Result], Item] = {}
    try:
        while True:
            for item in islice(items, 0 if lost else most - len(running)):
                try:
                    running[pool.submit(work, item)] = item
                except BrokenExecutor:
                    lost.append(item)
            if not running:
                return
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                if isinstance(future.exception(), BrokenExecutor):
                    lost.append(running.pop(future))
                else:
                    yield running.pop(future), future.result()
    finally:
        if running:
            pool.shutdown(kill_workers=True)


def watched[Item](items: Iterator[Item], patience: float) -> Iterator[Item]:
    """Yield the items, but end this process if one takes over `patience` seconds.

    Nothing else stops a loop in C code.
    """
    with Path(os.devnull).open("w") as nowhere:
        while True:
            faulthandler.dump_traceback_later(patience, file=nowhere, exit=True)
            try:
                item = next(items)
            except StopIteration:
                return
            finally:
                faulthandler.cancel_dump_traceback_later()
            yield item
