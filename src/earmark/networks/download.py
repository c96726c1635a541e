"""Find a pinned model file in EARMARK_MODELS or the cache, or download it once."""

import hashlib
import http.client
import os
import urllib.error
import urllib.request
from dataclasses import dataclass
from pathlib import Path

import platformdirs

from earmark.core.errors import ModelError, ModelUnavailableError
from earmark.core.files import replacing, sha256
from earmark.core.progress import Progress
from earmark.networks.checkpoint import load_weights

TIMEOUT_SECONDS = 30
ATTEMPTS, FIRST_WAIT = 4, 0.25  # the wait, in seconds, doubles each time
FAILURES = OSError, ValueError, http.client.HTTPException
CHUNK_BYTES = 1 << 18
GRAPH_VERSION = 3  # raise it with any change to how the graph is built


@dataclass(frozen=True)
class ModelFile:
    name: str
    url: str
    sha256: str
    size: int


CAMPPLUS = ModelFile(
    "campplus_cn_en_common.pt",
    "https://www.modelscope.cn/models/iic/speech_campplus_sv_zh_en_16k-common_advanced/resolve/v1.0.0/campplus_cn_en_common.pt",
    "92f29b94e6948786a26778c9e302525d185bb08c8b9f5252ed98776902840199",
    28_044_640,
)
# The same network as sherpa-onnx publishes it. It lacks the statistics that int8 needs, so it runs in floats.
FLOAT_CAMPPLUS = ModelFile(
    "3dspeaker_speech_campplus_sv_zh_en_16k-common_advanced.onnx",
    "https://github.com/k2-fsa/sherpa-onnx/releases/download/speaker-recongition-models/3dspeaker_speech_campplus_sv_zh_en_16k-common_advanced.onnx",
    "aa3cfc16963a10586a9393f5035d6d6b57e98d358b347f80c2a30bf4f00ceba2",
    28_281_164,
)


def cache_folder() -> Path:
    return Path(os.environ.get("EARMARK_CACHE") or platformdirs.user_cache_path("earmark"))


def fetch(model: ModelFile, progress: Progress) -> Path:
    """The path of a copy whose SHA-256 has been checked."""
    if not (path := find_local(model)):
        _download(model, path := cache_folder() / model.name, progress)
    return path


def find_local(model: ModelFile) -> Path | None:
    cached = cache_folder() / model.name
    return _find_supplied(model) or (cached if cached.is_file() and sha256(cached) == model.sha256 else None)


def campplus_graph(progress: Progress) -> Path:
    """Our graph of the downloaded weights, built once. The file's name holds its own checksum."""
    source, folder, prefix = fetch(CAMPPLUS, progress), cache_folder(), f"campplus-v{GRAPH_VERSION}"
    for graph in folder.glob(f"{prefix}-*.onnx"):
        if graph.stem.endswith(sha256(graph)):
            return graph
    from earmark.networks.campplus_graph import build_campplus  # onnx is slow to import

    built = build_campplus(load_weights(source))
    graph = folder / f"{prefix}-{hashlib.sha256(built).hexdigest()}.onnx"
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with replacing(graph) as partial:
            partial.write_bytes(built)
    except OSError as error:
        raise ModelError(f"cannot write to {folder} ({error.strerror}): set EARMARK_CACHE to another folder") from None
    return graph


def _find_supplied(model: ModelFile) -> Path | None:
    if not (folder := os.environ.get("EARMARK_MODELS")):
        return None
    for path in Path(folder).expanduser().rglob(model.name):
        if not (path.is_file() and sha256(path) == model.sha256):
            raise ModelError(f"{path} is damaged (its SHA-256 is wrong): replace it with {model.url}")
        return path
    return None


def _download(model: ModelFile, target: Path, progress: Progress) -> None:
    import tenacity

    mirror = os.environ.get("EARMARK_MIRROR", "").rstrip("/")
    url = f"{mirror}/{model.name}" if mirror else model.url
    retrying = tenacity.Retrying(
        retry=tenacity.retry_if_exception(_may_pass),
        stop=tenacity.stop_after_attempt(ATTEMPTS) | tenacity.stop_after_delay(2 * TIMEOUT_SECONDS),
        wait=tenacity.wait_exponential(FIRST_WAIT),
        reraise=True,
    )
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        retrying(_save, url, model, target, progress)
    except FAILURES as error:
        raise ModelUnavailableError(
            f"cannot download {model.name} ({getattr(error, 'reason', error)}): "
            f"save {model.url} in a folder and set EARMARK_MODELS to that folder"
        ) from error


def _save(url: str, model: ModelFile, target: Path, progress: Progress) -> None:
    """urllib honours the system's proxies and certificates."""
    with urllib.request.urlopen(url, timeout=TIMEOUT_SECONDS) as response, replacing(target) as partial:
        with partial.open("wb") as file:
            while file.tell() <= model.size and (chunk := response.read(CHUNK_BYTES)):
                file.write(chunk)
                progress(f"Downloading {model.name}", file.tell(), model.size)
        if sha256(partial) != model.sha256:
            raise ValueError("what arrived has the wrong SHA-256")


def _may_pass(error: BaseException) -> bool:
    """A server's refusal is final, unless it says that it is busy or broken."""
    if isinstance(error, urllib.error.HTTPError):
        return error.code >= 500 or error.code == 429
    return isinstance(error, FAILURES)
