"""The review page's routes."""

import io
import json
import mimetypes
import re
import threading
import wave
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import FileResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp

from earmark.archive import outputs
from earmark.archive.alerts import AlertKind, AlertStatus, load_alerts
from earmark.archive.correcting import Correction, describe_correction
from earmark.archive.corrections import load_corrections
from earmark.archive.database import is_being_written, open_for_changing, open_for_reading
from earmark.archive.edits import CUT, NEW, Move, edits_of
from earmark.archive.outputs.listening import voice_sample, whole_call
from earmark.archive.questions import QuestionKind, error_estimate
from earmark.archive.records import Recording
from earmark.archive.store import Store
from earmark.audio.encode import to_pcm, wav_writer
from earmark.audio.source import Source
from earmark.commands.alerts import alerts, describe_alerts
from earmark.commands.answer import answer
from earmark.commands.merge import merge
from earmark.commands.name import name
from earmark.commands.search import search
from earmark.commands.split import split
from earmark.commands.undo import undo
from earmark.core.arrays import Floats
from earmark.core.errors import EarmarkError, InputError
from earmark.core.evidence import strength
from earmark.core.progress import unheard
from earmark.page.guard import Guard
from earmark.page.publisher import Publisher
from earmark.page.views import Json, View, describe_call, describe_turns

PAGE, MAX_PAGE, NEAREST_HITS, WAVEFORM_STEPS = 40, 2000, 5, 1200
MAX_UPLOAD_BYTES = 50_000_000
STATIC = Path(__file__).parent / "static"
SHARED_STYLE = Path(outputs.__file__).parent / "templates" / "style.css"


def make_app(folder: Path, where: Sequence[str], token: str, publisher: Publisher) -> ASGIApp:
    mimetypes.add_type("text/javascript", ".js")  # Windows' registry may say text/plain, which browsers will not run
    pages = Pages(folder, where, publisher)
    reads = (
        *(pages.overview, pages.speakers, pages.speaker, pages.calls, pages.call, pages.waveform, pages.queue),
        *(pages.spot_check, pages.estimate, pages.corrections, pages.audio, pages.sample, pages.running, pages.alerts),
    )
    routes = [
        *(Route(f"/api/{own.__name__}", _endpoint(own)) for own in reads),
        *(Route(f"/api/{own.__name__}", _endpoint(own), methods=["POST"]) for own in (pages.correct, pages.search)),
        Route("/style.css", lambda _: FileResponse(SHARED_STYLE)),
        Mount("/", StaticFiles(directory=STATIC, html=True)),
    ]
    return Guard(Starlette(routes=[Mount(f"/{token}", routes=routes)]), token)


class Pages:
    """Each method answers the request of its name, from the query's values and the body."""

    def __init__(self, folder: Path, where: Sequence[str], publisher: Publisher) -> None:
        self._publisher = publisher
        self._folder, self._where, self._writing, self._loading = folder, where, threading.Lock(), threading.Lock()
        self._cached: tuple[object, View] | None = None
        with self._opened():  # a wrong command is refused before the server starts
            pass

    def overview(self, query: Json, body: bytes) -> Json:
        with self._opened() as (store, view):
            return view.overview(store)

    def speakers(self, query: Json, body: bytes) -> Json:
        with self._opened() as (store, view):
            return view.speakers(store, query.get("text", "").strip()[:200], *_window(query))

    def speaker(self, query: Json, body: bytes) -> Json:
        with self._opened() as (store, view):
            if speaker := view.speaker(store, query["label"]):
                return speaker
        raise InputError(f"{query['label']} is in none of these calls")

    def calls(self, query: Json, body: bytes) -> Json:
        with self._opened() as (store, view):
            text, speaker, status = (query.get(key, "").strip() for key in ("text", "speaker", "status"))
            return view.calls(store, text, speaker, status, *_window(query))

    def queue(self, query: Json, body: bytes) -> Json:
        with self._opened() as (store, view):
            return view.questions(store, _window(query)[1], spot_check=False)

    def spot_check(self, query: Json, body: bytes) -> Json:
        with self._opened() as (store, view):
            return view.questions(store, _window(query)[1], spot_check=True)

    def estimate(self, query: Json, body: bytes) -> Json:
        with open_for_reading(self._folder) as store:
            return asdict(error_estimate(store))

    def corrections(self, query: Json, body: bytes) -> Json:
        with open_for_reading(self._folder) as store:
            facts, (start, count) = load_corrections(store)[::-1], _window(query)
            items = [
                asdict(describe_correction(store, own)) | {"sample": own.sides[:1]} for own in facts[start:][:count]
            ]
        return {"total": len(facts), "items": items}

    def alerts(self, query: Json, body: bytes) -> Json:
        """The open ones first, and the newest first."""
        with self._opened() as (store, view):
            every, (start, count) = view.among_chosen(load_alerts(store)[::-1]), _window(query)
            every.sort(key=lambda own: own.status is not AlertStatus.OPEN)
            shown = {own.number: own for own in every[start:][:count]}
            items = [
                describe_call(store.call(alert.call))
                | {
                    "alert": asdict(alert)
                    | {
                        "strength": strength(alert.score * (-1 if alert.kind is AlertKind.NEW_VOICE else 1)),
                        "other": shown[alert.number].other,
                    }
                }
                for alert in describe_alerts(store, list(shown.values()))
            ]
        return {"total": len(every), "open": sum(own.status is AlertStatus.OPEN for own in every), "items": items}

    def running(self, query: Json, body: bytes) -> Json:
        with self._writing:  # so that the page's own corrections are not taken for a run
            return {"running": not self._publisher.is_at_work() and is_being_written(self._folder)}

    def call(self, query: Json, body: bytes) -> Json:
        with open_for_reading(self._folder) as store:
            return describe_turns(store, store.call(query["call"])) | {"edits": list(edits_of(store, query["call"]))}

    def audio(self, query: Json, body: bytes) -> bytes:
        with open_for_reading(self._folder) as store:
            return _whole_call(store.call(query["call"]).recording)

    def waveform(self, query: Json, body: bytes) -> Json:
        with wave.open(io.BytesIO(self.audio(query, body))) as wav:
            samples = np.frombuffer(wav.readframes(wav.getnframes()), "<i2")
        peaks = np.array([part.max(initial=0) for part in np.array_split(samples, WAVEFORM_STEPS)])
        return {"peaks": (peaks / peaks.max(initial=1)).round(2).tolist()}

    def sample(self, query: Json, body: bytes) -> bytes:
        with open_for_reading(self._folder) as store:
            located = store.locate_side(int(query["side"]))
        if not located:
            raise InputError("that side is no longer in the archive")
        return _as_wav(voice_sample(*located))

    def search(self, query: Json, body: bytes) -> Json:
        sample = Source(Path(query.get("name", "")).name or "the sample", contents=(body,))
        find = partial(search, self._folder, [sample], where=self._where, side=query.get("side"), notify=unheard)
        (found,), (start, count) = find(), _window(query)
        hits = found.hits or find(top=NEAREST_HITS)[0].hits
        with open_for_reading(self._folder) as store:
            items = [
                describe_call(store.call(hit.call)) | {"hit": asdict(hit) | {"strength": strength(hit.score)}}
                for hit in hits[start:][:count]
            ]
        return {"matches": found.matches, "searched": found.searched, "total": len(hits), "items": items}

    def correct(self, query: Json, body: bytes) -> Json:
        asked, folder = json.loads(body), self._folder
        actions: dict[str, Callable[[], Any]] = {
            "name": lambda: name(
                folder, str(asked["speaker"]), str(asked["name"]), same=asked.get("same"), notify=unheard
            ),
            "merge": lambda: merge(folder, map(str, asked["speakers"])),
            "split": lambda: split(folder, str(asked["speaker"]), map(str, asked["calls"])),
            "undo": lambda: undo(folder, asked.get("number")),
            "answer": lambda: answer(
                folder, QuestionKind(asked["doubt"]), *map(int, asked["sides"]), same=asked["same"]
            ),
            "confirm": lambda: alerts(folder, confirm=[int(asked["number"])])[0],
            "dismiss": lambda: alerts(folder, dismiss=[int(asked["number"])])[0],
            "edit": lambda: _edit(folder, asked),
        }
        with self._writing, self._publisher.held_back():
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


def _edit(folder: Path, asked: Json) -> Correction:
    """The page names sides by their ids, which hold though another tab has changed the call."""
    from earmark.ingest.editing import edit_call  # slow to load

    with open_for_changing(folder) as store:
        call, moves = store.call(str(asked["call"])), [Move(*move) for move in asked.get("moves", ())]
        if not {side for move in moves for side in (move.source, move.target)} <= {*call.side_ids, None, CUT, NEW}:
            raise InputError("this call has changed since it was shown: load the page again")
        return edit_call(store, call, moves, asked.get("voices"))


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
            return _json({"error": error.cause, "kind": type(error).__name__, "hint": error.hint}, 400)
        except KeyError, OverflowError, TypeError, ValueError:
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


def _window(query: Json) -> tuple[int, int]:
    """The first of a list's items to send, and how many."""
    return max(int(query.get("start", 0)), 0), min(max(int(query.get("count", PAGE)), 1), MAX_PAGE)
