"""How the library tells a caller about long work without printing."""

import warnings
from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

Item = TypeVar("Item")

type Progress = Callable[[str, float, float], None]
"""Called with the name of a stage, the work done so far, and the stage's total."""

type Notify = Callable[[str], None]
"""Called with one line that the user should see, though the work goes on."""


def unheard(notice: str) -> None:
    """For a caller that shows the result itself."""


def warn(message: str) -> None:
    """The default `Notify`."""
    warnings.warn(message, stacklevel=2)


def silent(stage: str, done: float, total: float) -> None:
    """The default `Progress`."""


def counted[Item](items: Iterable[Item], stage: str, total: int, progress: Progress) -> Iterator[Item]:
    progress(stage, 0, total)
    for done, item in enumerate(items, 1):
        yield item
        progress(stage, done, total)
