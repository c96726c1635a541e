"""Progress bars and messages. They go to standard error, so that results can be piped."""

import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from itertools import batched

from earmark.core.progress import Progress

LOG_SECONDS = 30


def say(message: str) -> None:
    print(printable(message), file=sys.stderr)


def show(lines: Iterable[str], *, flush: bool = False) -> None:
    """Results, which do go to standard output."""
    for batch in batched(lines, 1 if flush else 1000, strict=False):
        print("\n".join(batch if "".join(batch).isprintable() else map(printable, batch)), flush=flush)


def printable(text: str) -> str:
    """A file's name must not be able to steer the terminal."""
    return text if text.isprintable() else "".join(char if char.isprintable() else "?" for char in text)


@contextmanager
def progress_bar() -> Iterator[Progress]:
    """Rich is loaded at the first sign of progress, which a quick command never gives."""
    with ExitStack() as stack:
        started = cache(lambda: stack.enter_context(_bar()))
        yield lambda stage, done, total: started()(stage, done, total)


@contextmanager
def _bar() -> Iterator[Progress]:
    """One bar for the current stage or, in a log file, a line now and then."""
    from rich import progress as rich
    from rich.console import Console

    console = Console(stderr=True)
    columns = rich.TextColumn("{task.description}", markup=False), rich.BarColumn(), rich.TaskProgressColumn()
    bar = rich.Progress(
        *columns,
        rich.TimeRemainingColumn(),
        "left",
        console=console,
        speed_estimate_period=3600,
        transient=True,
        disable=not console.is_terminal,
    )
    logged_at = bar.get_time()

    def update(stage: str, done: float, total: float) -> None:
        nonlocal logged_at
        for old in bar.tasks:
            if old.description != stage:
                bar.remove_task(old.id)
        task = bar.tasks[0].id if bar.tasks else bar.add_task(stage)
        bar.update(task, completed=done, total=total)
        if bar.disable and bar.get_time() > logged_at + LOG_SECONDS and (left := bar.tasks[0].time_remaining):
            logged_at = bar.get_time()
            say(f"{stage}: {done / total:.0%}, {left:.0f} s left")

    with bar:
        yield update
