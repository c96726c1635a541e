"""Reading calls on a Dask cluster, whose workers get the models and any local files from here."""

import logging
import uuid
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path
from shutil import rmtree
from typing import Any

from earmark import __version__
from earmark.core.errors import EarmarkError, InputError, UnreadableAudioError
from earmark.core.progress import Notify
from earmark.ingest.reading import Read, Reader, Task, crashed, read_call
from earmark.systems.choice import System

try:
    import distributed
except ImportError:
    raise InputError("--scheduler needs Dask: install earmark with its 'cluster' extra") from None

CONNECT_SECONDS = 10
TASKS_FOR_EACH_THREAD = 3


class Models(distributed.WorkerPlugin):
    """The model files. Dask sends this plugin to every worker, also to one that joins later."""

    def __init__(self, system: System) -> None:
        self.name, self._version, self._system = f"earmark-{uuid.uuid4().hex}", __version__, system
        self._files = {role: path.read_bytes() for role, path in system.files().items()}

    def setup(self, worker: Any) -> None:
        if self._version != __version__:
            raise EarmarkError(f"it has earmark {__version__}, and this is {self._version}")
        self._folder = Path(worker.local_directory) / self.name
        self._folder.mkdir(exist_ok=True)
        for role, content in self._files.items():
            (self._folder / role).write_bytes(content)
        self.system = self._system.with_files({role: self._folder / role for role in self._files})

    def teardown(self, worker: Any) -> None:
        rmtree(self._folder, ignore_errors=True)


@contextmanager
def cluster_reader(system: System, scheduler: str, notify: Notify) -> Iterator[Reader]:
    logging.getLogger("distributed").setLevel(logging.CRITICAL)
    try:
        client = distributed.Client(scheduler, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"cannot reach a Dask scheduler at {scheduler}: {error}") from None
    with client, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        models = Models(system)
        try:
            client.register_plugin(models)
        except (EarmarkError, ImportError, OSError) as error:
            raise InputError(f"the cluster at {scheduler} needs the same earmark on every machine: {error}") from None
        if not client.nthreads():
            notify(f"The scheduler has no workers yet: waiting for 'dask worker {scheduler}'.")
        try:
            yield Reader(partial(_read_all, client, models.name), partial(_threads, client))
        finally:
            with suppress(OSError, RuntimeError):
                client.unregister_worker_plugin(models.name)


def _threads(client: Any) -> int:
    return max(sum(client.nthreads().values()), 1)


def _read_all(client: Any, models: str, tasks: Sequence[Task]) -> Iterator[Read]:
    waiting, running = iter(tasks), dict[Any, Task]()
    while True:
        room = TASKS_FOR_EACH_THREAD * _threads(client) - len(running)
        for task in (taken := list(islice(waiting, max(room, 0)))):
            try:
                sent = replace(task, recording=replace(task.recording, source=task.recording.source.carried()))
            except UnreadableAudioError as error:
                yield crashed(task, error.reason)
            else:
                running[client.submit(_read_there, models, sent, key=f"call-{uuid.uuid4().hex}")] = task
        if not (running or taken):
            return
        with client.as_current():
            try:
                for future in distributed.wait(list(running), return_when="FIRST_COMPLETED").done if running else ():
                    task = running.pop(future)
                    killed = isinstance(future.exception(), distributed.KilledWorker)
                    yield crashed(task) if killed else future.result()
            except (OSError, distributed.CancelledError) as error:
                raise EarmarkError(f"lost the Dask scheduler ({error}): run again to go on from here") from None


def _read_there(models: str, task: Task) -> Read:
    plugin = distributed.get_worker().plugins[models]
    assert isinstance(plugin, Models)
    return read_call(plugin.system, task)
