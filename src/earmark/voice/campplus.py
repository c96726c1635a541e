"""Voiceprints from the CAM++ speaker network."""

from pathlib import Path

import numpy as np

from earmark.arrays import Floats, Ints, Mask
from earmark.audio.track import WIDEBAND_RATE, Track
from earmark.models.runtime import Network
from earmark.numerics.features import log_mel
from earmark.numerics.plda import unit
from earmark.timeline import FRAME_RATE, widen

BANDS = 80
QUIET_SHARE = 0.35
MOST_SECONDS = 32  # the cost grows with the speech, and the gain from more is small


class CampPlus:
    def __init__(self, graph: Path) -> None:
        self._network = Network(graph)

    def voiceprint(self, track: Track, frames: Mask) -> Floats:
        # Pauses within turns describe the line, not the person.
        chosen = np.flatnonzero(frames & widen(track.level >= np.quantile(track.level[frames], QUIET_SHARE), 3))
        if len(chosen) > MOST_SECONDS * FRAME_RATE:
            # Seconds from all over the call, so that no one mistaken turn dominates.
            starts = np.linspace(0, len(chosen) - FRAME_RATE, MOST_SECONDS).astype(int)
            chosen = chosen[(starts[:, None] + np.arange(FRAME_RATE)).ravel()]
        return track.remember((self, chosen.tobytes()), lambda: self.embed(track, chosen))

    def embed(self, track: Track, frames: Ints) -> Floats:
        """The unit-length embedding of the given frames, heard one after another."""
        fbank = track.remember("fbank", lambda: log_mel(track.wideband, BANDS, WIDEBAND_RATE))[frames]
        return unit(self._network(np.ascontiguousarray((fbank - fbank.mean(axis=0)).T[None, None]))[0])
