"""Writing a large archive's files in the background, so that a correction on the page need not wait for them."""

import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from earmark.archive.database import open_for_changing, open_for_reading
from earmark.archive.publish import is_behind, postponing, publish
from earmark.core.progress import Notify, unheard

IDLE_SECONDS = 30
LATER = "import sys, time; time.sleep(float(sys.argv[2])); import earmark.page.publisher as p; p.catch_up(sys.argv[1])"


class Publisher:
    """It is a process that starts its work once the reviewer pauses. The next correction kills it, and that is safe."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._starts_at = folder, 0.0
        self._process: subprocess.Popen[bytes] | None = None

    @contextmanager
    def held_back(self) -> Iterator[None]:
        """Around a correction."""
        is_owed = self._process is not None  # a correction that is refused, as during a run, leaves nothing to write
        self._stop()
        try:
            with postponing():
                yield
            is_owed = True
        finally:
            with open_for_reading(self._folder) as store:
                if is_owed and is_behind(store):
                    self._starts_at = time.monotonic() + IDLE_SECONDS
                    command = [sys.executable, "-P", "-c", LATER, str(self._folder), str(IDLE_SECONDS)]
                    # If it fails, as during a run, `finish` tries again and says why.
                    self._process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)

    def is_at_work(self) -> bool:
        return bool(self._process and self._process.poll() is None and time.monotonic() > self._starts_at)

    def finish(self, notify: Notify) -> None:
        if self._process and self._process.poll() != 0:
            self._stop()
            notify("Writing the archive's files. If you stop this, the next run will do it.")
            catch_up(self._folder, notify)

    def _stop(self) -> None:
        if self._process:
            self._process.kill()
            self._process.wait()
        self._process = None


def catch_up(folder: Path | str, notify: Notify = unheard) -> None:
    with open_for_changing(Path(folder)) as store:
        publish(store, notify)
