"""`review`: a local page on which to listen to an archive and correct it."""

import errno
import os
import secrets
import socket
import sys
import webbrowser
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import uvicorn

from earmark.core.errors import InputError
from earmark.core.files import PathLike
from earmark.core.progress import Notify, warn
from earmark.core.words import as_list
from earmark.page.app import make_app
from earmark.page.publisher import Publisher


def review(
    archive: PathLike, *, where: str | Iterable[str] = (), port: int = 0, browser: bool = True, notify: Notify = warn
) -> None:
    """Serve the page on loopback until interrupted. `notify` is given its address. Port 0 is any that is free."""
    token, publisher = secrets.token_urlsafe(24), Publisher(Path(archive))
    app = make_app(Path(archive), as_list(where), token, publisher)
    with _listening(port) as listener, suppress(KeyboardInterrupt):
        address = f"http://127.0.0.1:{listener.getsockname()[1]}/{token}/"
        notify(f"Review {archive} at {address} (Ctrl-C stops it)")
        if browser and (sys.platform != "linux" or {"DISPLAY", "WAYLAND_DISPLAY"} & set(os.environ)):
            webbrowser.open(address)  # with no screen it would start a text browser in this terminal
        config = uvicorn.Config(app, log_level="error", lifespan="off", ws="none", timeout_graceful_shutdown=2)
        uvicorn.Server(config).run([listener])
    publisher.finish(notify)


def _listening(port: int) -> socket.socket:
    if not 0 <= port <= 65535:
        raise InputError("a port is a number up to 65535")
    try:
        return socket.create_server(("127.0.0.1", port))
    except OSError as error:
        cause = "is in use" if error.errno == errno.EADDRINUSE else f"cannot be used ({os.strerror(error.errno or 0)})"
        raise InputError(f"port {port} {cause}: choose another, or leave --port out") from None
