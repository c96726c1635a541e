"""The review page's routes."""

import io
import json
import re
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from functools import lru_cache
from pathlib import Path
from typing import Any

from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import FileResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp

from earmark.archive import outputs
from earmark.archive.database import open_for_reading
from earmark.archive.outputs.listening import voice_sample, whole_call
from earmark.archive.questions import QuestionKind, error_estimate
from earmark.archive.records import Recording
from earmark.archive.store import Store
from earmark.audio.encode import to_pcm, wav_writer
from earmark.audio.source import Source
from earmark.commands.answer import answer
from earmark.commands.corrections import corrections
from earmark.commands.merge import merge
from earmark.commands.name import name
from earmark.commands.search import search
from earmark.commands.split import split
from earmark.commands.undo import undo
from earmark.core.arrays import Floats
from earmark.core.errors import EarmarkError, InputError
from earmark.core.progress import unheard
from earmark.page.guard import Guard
from earmark.page.views import PAGE, Json, View, describe_call

MAX_UPLOAD_BYTES = 50_000_000
STATIC = Path(__file__).parent / "static"
SHARED_STYLE = Path(outputs.__file__).parent / "templates" / "style.css"


def make_app(folder: Path, where: Sequence[str], token: str) -> ASGIApp:
    pages = Pages(folder, where)
    reads = (
        pages.overview,
        pages.speakers,
        pages.speaker,
        pages.calls,
        pages.queue,
        pages.spot_check,
        pages.corrections,
    )
    routes = [
        *(Route(f"/api/{own.__name__}", _endpoint(own)) for own in (*reads, pages.estimate, pages.audio, pages.sample)),
        *(Route(f"/api/{own.__name__}", _endpoint(own), methods=["POST"]) for own in (pages.correct, pages.search)),
        Route("/style.css", lambda _: FileResponse(SHARED_STYLE)),
        Mount("/", StaticFiles(directory=STATIC, html=True)),
    ]
    return Guard(Starlette(routes=[Mount(f"/{token}", routes=routes)]), token)


class Pages:
    """Each method answers the request of its name, from the query's values and the body."""

    def __init__(self, folder: Path, where: Sequence[str]) -> None:
        self._folder, self._where, self._writing, self._loading = folder, where, threading.Lock(), threading.Lock()
        self._cached: tuple[object, View] | None = None
        with self._opened():  # a wrong command is refused before the server starts
            pass

    def overview(self, query: Json, body: bytes) -> Json:
        with self._opened() as (store, view):
            return view.overview(store)

    def speakers(self, query: Json, body: bytes) -> Json:
        with self._opened() as (store, view):
            return view.speakers(store, query.get("text", "").strip()[:200], _start(query))

    def speaker(self, query: Json, body: bytes) -> Json:
        with self._opened() as (store, view):
            if speaker := view.speaker(store, query["label"]):
                return speaker
        raise InputError(f"{query['label']} is in none of these calls")

    def calls(self, query: Json, body: bytes) -> Json:
        with self._opened() as (store, view):
            text, speaker, status = (query.get(key, "").strip() for key in ("text", "speaker", "status"))
            return view.calls(store, text, speaker, status, _start(query))

    def queue(self, query: Json, body: bytes) -> Json:
        with self._opened() as (store, view):
            return view.questions(store, spot_check=False)

    def spot_check(self, query: Json, body: bytes) -> Json:
        with self._opened() as (store, view):
            return view.questions(store, spot_check=True)

    def estimate(self, query: Json, body: bytes) -> Json:
        with open_for_reading(self._folder) as store:
            return asdict(error_estimate(store))

    def corrections(self, query: Json, body: bytes) -> Json:
        return {"items": [asdict(own) for own in reversed(corrections(self._folder))]}

    def audio(self, query: Json, body: bytes) -> bytes:
        with open_for_reading(self._folder) as store:
            recordings = store.recordings("call", query["call"])
        if not recordings:
            raise InputError(f"there is no call '{query['call']}'")
        return _whole_call(recordings[0])

    def sample(self, query: Json, body: bytes) -> bytes:
        with open_for_reading(self._folder) as store:
            located = store.locate_side(int(query["side"]))
        if not located:
            raise InputError("that side is no longer in the archive")
        return _as_wav(voice_sample(*located))

    def search(self, query: Json, body: bytes) -> Json:
        sample = Source(Path(query.get("name", "")).name or "the sample", contents=(body,))
        (found,) = search(self._folder, [sample], top=PAGE, where=self._where, side=query.get("side"), notify=unheard)
        with open_for_reading(self._folder) as store:
            calls = {
                call.id: describe_call(call) for call in store.calls(store.call_numbers(h.call for h in found.hits))
            }
        items = [calls[hit.call] | {"hit": asdict(hit)} for hit in found.hits if hit.call in calls]
        return {"matches": found.matches, "searched": found.searched, "items": items}

    def correct(self, query: Json, body: bytes) -> Json:
        asked, folder = json.loads(body), self._folder
        actions: dict[str, Callable[[], Any]] = {
            "name": lambda: name(folder, str(asked["speaker"]), str(asked["name"]), notify=unheard),
            "merge": lambda: merge(folder, map(str, asked["speakers"])),
            "split": lambda: split(folder, str(asked["speaker"]), map(str, asked["calls"])),
            "undo": lambda: undo(folder, asked.get("number")),
            "answer": lambda: answer(
                folder, QuestionKind(asked["doubt"]), *map(int, asked["sides"]), same=asked["same"]
            ),
        }
        with self._writing:
            return asdict(actions[asked["action"]]())

    @contextmanager
    def _opened(self) -> Iterator[tuple[Store, View]]:
        with open_for_reading(self._folder) as store:
            with self._loading:
                state = store.state()
                if not self._cached or self._cached[0] != state:
                    self._cached = state, View(store, self._where)
                view = self._cached[1]
            yield store, view


def _endpoint(answer: Callable[[Json, bytes], Json | bytes]) -> Callable[[Request], Any]:
    async def endpoint(request: Request) -> Response:
        body = bytearray()
        async for chunk in request.stream():
            body += chunk
            if len(body) > MAX_UPLOAD_BYTES:
                return _json({"error": f"a sample can be {MAX_UPLOAD_BYTES // 10**6} MB at most"}, 413)
        try:
            result = await run_in_threadpool(answer, dict(request.query_params), bytes(body))
        except EarmarkError as error:
            return _json({"error": str(error)}, 400)
        except (KeyError, OverflowError, TypeError, ValueError):
            return _json({"error": "the request is not one that this page makes"}, 400)
        return _audio(result, request.headers.get("range", "")) if isinstance(result, bytes) else _json(result, 200)

    return endpoint


def _json(value: Json, status: int) -> Response:
    return Response(json.dumps(value), status, media_type="application/json")


def _audio(wav: bytes, wanted: str) -> Response:
    """Serve a WAV file, with range requests, which a browser needs in order to seek."""
    if not (match := re.fullmatch(r"bytes=(\d{1,12})-(\d{0,12})", wanted)):
        return Response(wav, headers={"Accept-Ranges": "bytes"}, media_type="audio/wav")
    first, last = int(match[1]), min(int(match[2] or len(wav)), len(wav) - 1)
    if first > last:
        return Response(status_code=416, headers={"Content-Range": f"bytes */{len(wav)}"})
    return Response(
        memoryview(wav)[first : last + 1], 206, {"Content-Range": f"bytes {first}-{last}/{len(wav)}"}, "audio/wav"
    )


@lru_cache(maxsize=2)
def _whole_call(recording: Recording) -> bytes:
    return _as_wav(whole_call(recording))


def _as_wav(samples: Floats) -> bytes:
    with wav_writer(file := io.BytesIO()) as writer:
        writer.writeframes(to_pcm(samples))
    return file.getvalue()


def _start(query: Json) -> int:
    return max(int(query.get("start", 0)), 0)
