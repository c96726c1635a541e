"""CAM++ from its makers' hub or, where that cannot be reached, from a second source that is checked against it."""

from contextlib import suppress
from functools import cache
from pathlib import Path

import numpy as np

from earmark.core.arrays import Floats
from earmark.core.errors import ModelError, ModelUnavailableError
from earmark.core.progress import Progress
from earmark.core.timeline import SAMPLE_RATE
from earmark.core.track import Track
from earmark.networks import download

PROBE_VOICEPRINT_PATH = Path(__file__).parent.parent / "data" / "campplus_probe.npy"
MIN_COSINE = 0.93  # to `probe_voiceprint` of the first source's weights, in floats. Our int8 graph has 0.96


def find_campplus(progress: Progress) -> Path:
    """The graph to run. Once the second source's is here, a hub that may never answer is not waited for again."""
    graph = download.find_local(download.FLOAT_CAMPPLUS)
    if graph and not download.find_local(download.CAMPPLUS) and _agrees(graph):
        return graph
    try:
        return download.campplus_graph(progress)
    except ModelUnavailableError:
        with suppress(ModelError):
            if _agrees(graph := download.fetch(download.FLOAT_CAMPPLUS, progress)):
                return graph
        raise


def probe_voiceprint(graph: Path) -> Floats:
    """That of three seconds of a generated vowel, whose pitch and resonances glide."""
    from earmark.voice.network import SpeakerNetwork  # slow to load

    times = np.arange(3 * SAMPLE_RATE) / SAMPLE_RATE
    pitch, harmonics = 130 + 25 * np.sin(4 * times), np.arange(1, 24)[:, None]
    resonances = 500 + 200 * np.sin(9 * times), 1500 + 500 * np.cos(7 * times), 2600
    gains = sum(1 / (1 + ((harmonics * pitch - centre) / 90) ** 2) for centre in resonances) / harmonics
    vowel = (gains * np.sin(2 * np.pi * harmonics * pitch.cumsum() / SAMPLE_RATE)).sum(axis=0)
    track = Track.from_samples((vowel * (1.1 + np.sin(20 * times))).astype(np.float32))
    voiceprint: Floats = SpeakerNetwork(graph).embed(track, [np.arange(track.frames)])[0]
    return voiceprint


@cache
def _agrees(graph: Path) -> bool:
    """Its voiceprints go into the same archives, so it must give what the first source's network gives."""
    found, expected = probe_voiceprint(graph), np.load(PROBE_VOICEPRINT_PATH)
    return bool(found.shape == expected.shape and found @ expected > MIN_COSINE)
