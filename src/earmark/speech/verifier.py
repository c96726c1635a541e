"""A second opinion on doubtful speech. A bark or a melody can fool the detector, but its embedding is no person's."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.ndimage import uniform_filter1d

from earmark.core.arrays import Floats, Ints, Mask
from earmark.core.timeline import runs
from earmark.core.track import Track
from earmark.numerics.perceptron import Perceptron

SURE_ODDS, SURE_FRAMES = 4.0, 30  # a run of speech is beyond doubt if its log odds stay this high for this long
NEAR_FRAMES = 50  # so is a run this near to one that is
GROUP_GAP, GROUP_FRAMES, SHORTEST_EMBEDDED = 300, 200, 30


@dataclass(frozen=True)
class VoiceVerifier:
    embed: Callable[[Track, Sequence[Ints]], Floats]
    classifier: Perceptron  # from an embedding to the log odds that it is of a voice

    def without_sounds(self, track: Track, speech: Mask, odds: Floats) -> Mask:
        """`speech`, less the doubtful runs that are no voice. Neighbouring runs are embedded together."""
        lasting, spans = uniform_filter1d(odds, SURE_FRAMES), runs(speech)
        sure = spans[np.array([lasting[start:end].max() > SURE_ODDS for start, end in spans], bool)]
        near = ((spans[:, :1] - NEAR_FRAMES < sure[:, 1]) & (sure[:, 0] < spans[:, 1:] + NEAR_FRAMES)).any(axis=1)
        if near.all():
            return speech
        doubtful = np.concatenate([np.arange(start, end) for start, end in spans[~near]])
        groups = np.split(doubtful, np.flatnonzero(np.diff(doubtful) > GROUP_GAP) + 1)
        groups = [part for group in groups for part in np.array_split(group, -(-len(group) // GROUP_FRAMES))]
        embeddings = self.embed(track, [np.resize(own, max(len(own), SHORTEST_EMBEDDED)) for own in groups])
        kept, voice = speech.copy(), np.repeat(self.classifier.log_odds(embeddings)[:, 0], list(map(len, groups)))
        kept[doubtful] = voice > 0
        # If nothing in the track is beyond doubt, even with both opinions, then nobody is there.
        return kept if len(sure) or (lasting[doubtful] + voice).max() > SURE_ODDS else np.zeros_like(kept)
