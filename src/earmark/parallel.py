"""Spreading independent work over the processor's cores."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor
from contextlib import contextmanager
from functools import cache
from itertools import chain
from typing import TypeVar

import threadpoolctl

from earmark.errors import EarmarkError, InputError

BATCH = 10
MOST_THREADS = 8  # each holds a set of accumulators

Item = TypeVar("Item")
Result = TypeVar("Result")


def in_parallel(
    work: Callable[[Item], Result], items: Sequence[Item], jobs: int | None, *, ordered: bool = True
) -> Iterator[Result]:
    """`work` of each item, in `jobs` processes of one thread each. None means one for each core."""
    import joblib  # slow to import, and most commands have no need of it

    workers = max(min(count_workers(jobs), len(items)), 1)
    pool = joblib.Parallel(workers, return_as="generator" if ordered else "generator_unordered", batch_size=1)
    try:
        yield from pool(joblib.delayed(_work_alone)(work, item) for item in items)
    except BrokenExecutor as error:
        raise EarmarkError("a worker process died, perhaps for lack of memory: run again with fewer --jobs") from error


def in_threads(work: Callable[[Item], Result], items: Sequence[Item], jobs: int | None) -> Iterator[Result]:
    """Like `in_parallel`, for matrix work on a model that is too large to copy to each process."""
    import joblib

    pool = joblib.Parallel(min(count_workers(jobs), MOST_THREADS), "threading", return_as="generator")
    with on_one_thread():
        yield from pool(map(joblib.delayed(work), items))


def in_batches(
    work: Callable[[Sequence[Item]], list[Result]], items: Sequence[Item], jobs: int | None
) -> Iterator[Result]:
    """Like `in_parallel`, for work that has something to load before it can start."""
    batches = [items[start : start + BATCH] for start in range(0, len(items), BATCH)]
    return chain.from_iterable(in_parallel(work, batches, jobs))


def count_workers(jobs: int | None) -> int:
    if jobs is not None and jobs < 1:
        raise InputError("jobs must be at least 1")
    import loky  # it knows of a container's share of the cores

    return jobs or int(loky.cpu_count())


@contextmanager
def on_one_thread() -> Iterator[None]:
    """The same arithmetic everywhere keeps results independent of the number of jobs."""
    with _thread_pools().limit(limits=1):
        yield


def _work_alone(work: Callable[[Item], Result], item: Item) -> Result:
    with on_one_thread():
        return work(item)


@cache
def _thread_pools() -> threadpoolctl.ThreadpoolController:
    return threadpoolctl.ThreadpoolController()
