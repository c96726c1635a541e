"""Sides that are one voice: on the two channels of a call, or in the chunks of a long recording."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from earmark.core.results import Analysis, Layout, Side
from earmark.voice.scorer import MIN_MATCH, Scorer

BOTH_CHANNELS = -1  # the track of a side that was joined from both
ECHO_SHARE = 0.5  # of a side's speech. If more is spoken while its voice is on the other channel, it is that one's echo


def join_across_channels(left: Sequence[Side], right: Sequence[Side], scorer: Scorer) -> list[Side]:
    """The sides of a call, from those of its channels. A voice on both either changed channels, or is echoed."""
    sides = [replace(side, track=track) for track, own in enumerate((left, right)) for side in own]
    heard = [n for n, side in enumerate(sides) if side.voiceprint is not None]
    if len(sides) == 2 or not heard:
        return sides
    embeddings, tracks = scorer.project_all([sides[n] for n in heard]), np.array([sides[n].track for n in heard])
    scores, kept = np.where(tracks[:, None] < tracks, embeddings.scores(embeddings), -np.inf), dict(enumerate(sides))
    while scores.max() > MIN_MATCH:
        row, column = np.unravel_index(scores.argmax(), scores.shape)
        scores[row] = scores[:, column] = -np.inf
        lesser, greater = sorted((heard[row], heard[column]), key=lambda n: sides[n].frames)
        if sides[lesser].shared_frames(sides[greater]) < ECHO_SHARE * sides[lesser].frames:
            kept[greater] = joined([sides[lesser], sides[greater]])
        del kept[lesser]
    return list(kept.values())


def joined(sides: Sequence[Side]) -> Side:
    """One side with the turns of all, and their mean voiceprint."""
    spans = np.concatenate([side.spans for side in sides])
    sure = np.concatenate([np.ones(len(s.spans)) if s.confidences is None else s.confidences for s in sides])
    order, heard = np.argsort(spans[:, 0], kind="stable"), [side for side in sides if side.voiceprint is not None]
    spans, sure = spans[order], sure[order]
    # Where the same voice was on both channels at once, the later turn starts when the earlier ones have ended.
    spans[1:, 0] = np.maximum(spans[1:, 0], np.maximum.accumulate(spans[:-1, 1]))
    whole = spans[:, 0] < spans[:, 1]
    prints, weights = np.array([side.voiceprint for side in heard]), [side.seconds for side in heard]
    voiceprint = None
    if heard:  # a mean vector is shorter than its terms, so their length is restored
        mean = np.average(prints, axis=0, weights=weights)
        voiceprint = (mean / np.linalg.norm(mean) * np.linalg.norm(prints, axis=1).mean()).astype(np.float32)
    longest = max(sides, key=lambda side: side.seconds)
    track = longest.track if all(side.track == longest.track for side in sides) else BOTH_CHANNELS
    return replace(longest, spans=spans[whole], voiceprint=voiceprint, confidences=sure[whole], track=track)


def with_sides(analysis: Analysis, sides: Sequence[Side]) -> Analysis:
    """`analysis` with these sides, in the order heard. If one is on both channels, all are heard in their sum."""
    if analysis.layout is Layout.MIXED or any(side.track == BOTH_CHANNELS for side in sides):
        analysis, sides = replace(analysis, layout=Layout.MIXED), [replace(side, track=0) for side in sides]
    return replace(analysis, sides=tuple(sorted(sides, key=lambda side: side.spans[0, 0])))
