"""Spreading independent work over the processor's cores."""

import multiprocessing
import os
import signal
import sys
import threading
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache, partial
from itertools import chain
from pathlib import Path
from typing import Any, TypeVar

import loky
import threadpoolctl

from earmark.core.errors import EarmarkError, InputError

BATCH = 10
IDLE_SECONDS = 60
ENVIRONMENT = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
ENVIRONMENT["PYTHONFAULTHANDLER"] = ""  # the parent reports a crash, in one line
MAX_THREADS = 8  # each thread holds its own accumulators, so this bounds the memory

Item = TypeVar("Item")
Result = TypeVar("Result")

_lent: ContextVar[Callable[..., Iterator[Any]]] = ContextVar("lent", default=map)


def worker_pool(jobs: int) -> Any:
    """Processes of one thread each. Unlike the standard library's, they need no `__main__` guard in a user's script."""
    warnings.filterwarnings("ignore", "A worker (was restarted|stopped)", module="loky")  # no work is lost by it
    return loky.get_reusable_executor(jobs, timeout=IDLE_SECONDS, initializer=_end_with_parent, env=ENVIRONMENT)


def in_parallel[Item, Result](
    work: Callable[[Item], Result], items: Sequence[Item], jobs: int | None
) -> Iterator[Result]:
    """`work` of each item, in order, in `jobs` processes. None means one for each core."""
    workers = min(count_workers(jobs), len(items))
    pool = worker_pool(workers) if workers > 1 else None
    try:
        yield from (pool.map if pool else map)(partial(_work_alone, work, Path.cwd()), items)
    except KeyboardInterrupt, SystemExit:
        if pool:
            pool.shutdown(kill_workers=True)  # or they would go on writing files that the caller is about to remove
        raise
    except BrokenExecutor as error:
        raise EarmarkError("a worker process died, perhaps for lack of memory: run again with fewer --jobs") from error


def in_threads[Item, Result](
    work: Callable[[Item], Result], items: Sequence[Item], jobs: int | None
) -> Iterator[Result]:
    """Like `in_parallel`, for matrix work on a model that is too large to copy to each process."""
    with on_one_thread(), ThreadPoolExecutor(min(count_workers(jobs), MAX_THREADS)) as pool:
        yield from pool.map(work, items)


def in_batches[Item, Result](
    work: Callable[[Sequence[Item]], list[Result]], items: Sequence[Item], jobs: int | None
) -> Iterator[Result]:
    """Like `in_parallel`, but `work` takes several items at once, so that it loads its model less often."""
    batches = [items[start : start + BATCH] for start in range(0, len(items), BATCH)]
    return chain.from_iterable(in_parallel(work, batches, jobs))


def count_workers(jobs: int | None) -> int:
    if jobs is not None and jobs < 1:
        raise InputError("jobs must be at least 1")
    return jobs or int(loky.cpu_count())


@contextmanager
def on_one_thread() -> Iterator[None]:
    """Limit BLAS to one thread. The order of sums is then fixed, so results do not depend on the number of jobs."""
    with _thread_pools().limit(limits=1):
        yield


@contextmanager
def lending_cores() -> Iterator[None]:
    """Let `on_lent_cores` use every core. This is for a command on a single call, which has no other parallel work."""
    with ThreadPoolExecutor(min(count_workers(None), MAX_THREADS)) as pool:
        token = _lent.set(pool.map)
        try:
            yield
        finally:
            _lent.reset(token)


def on_lent_cores[Item, Result](work: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """`work` of each item: in threads within `lending_cores`, and otherwise one after another."""
    return list(_lent.get()(work, items))


def _work_alone[Item, Result](work: Callable[[Item], Result], folder: Path, item: Item) -> Result:
    os.chdir(folder)  # a worker outlives a change of folder, and paths may be relative
    with on_one_thread():
        return work(item)


def _end_with_parent() -> None:
    """Make a worker exit when its parent dies, so that a killed run leaves no process behind."""

    def watch(parent: int) -> None:
        if sys.platform == "win32":  # there, a dead parent keeps its number
            multiprocessing.parent_process().join()
        else:
            while os.getppid() == parent:
                time.sleep(0.2)
        os._exit(1)

    signal.signal(signal.SIGINT, lambda *_: os._exit(1))  # without a traceback
    threading.Thread(target=watch, args=[os.getppid()], daemon=True).start()


@cache
def _thread_pools() -> threadpoolctl.ThreadpoolController:
    return threadpoolctl.ThreadpoolController()
