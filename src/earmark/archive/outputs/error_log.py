"""The tracebacks of a run's internal errors, in a file to attach to a bug report."""

import platform
from collections.abc import Mapping

from earmark import __version__
from earmark.archive.outputs.exports import write_text
from earmark.archive.store import Store
from earmark.core.options import ERROR_LOG


def write_error_log(store: Store, tracebacks: Mapping[str, str]) -> None:
    """`tracebacks` are by call. With none, an earlier log stays for as long as a call has an internal error."""
    if tracebacks:
        header = f"earmark {__version__}, Python {platform.python_version()}, {platform.platform()}\n"
        write_text(
            store.folder / ERROR_LOG, "\n".join([header, *(f"{call}:\n{text}" for call, text in tracebacks.items())])
        )
    elif (store.folder / ERROR_LOG).exists() and not store.value("SELECT 1 FROM calls WHERE traceback != ''"):
        remove_error_log(store)


def remove_error_log(store: Store) -> None:
    (store.folder / ERROR_LOG).unlink(missing_ok=True)
