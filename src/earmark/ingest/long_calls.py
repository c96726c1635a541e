"""Recordings too long to hold in memory. Each chunk is analysed alone, and the chunks' sides are then clustered."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np
import scipy

from earmark.core.arrays import Floats, Ints
from earmark.core.options import Linkage
from earmark.core.results import Analysis, Side
from earmark.core.timeline import FRAME_RATE, HOP, SAMPLE_RATE, Seconds, Turn
from earmark.diarization.pipeline import MAX_SEGMENTS, Given, Pipeline
from earmark.link.constraints import Constraints, first_of_each
from earmark.link.linkage import link, merge_tree
from earmark.voice.scorer import MIN_MATCH, Scorer

# A chunk with a third voice or an unsure split takes several times as long. This many chunks, plus this share of the
# rest, get the full analysis, and later ones get a single pass.
HARD_CHUNKS, HARD_SHARE = 3, 0.04


def analyse_chunks(
    pipeline: Pipeline, scorer: Scorer, chunks: Iterable[Floats], given: Given | None = None, seeds: Sequence[Ints] = ()
) -> Analysis:
    """One analysis from those of the chunks. `scorer` is for the pipeline's voiceprints. The confidence is a mean."""
    analyses, names, start, hard = list[Analysis](), [], 0, 0
    for channels in chunks:
        own = given and replace(given, turns=_within(given.turns, start / SAMPLE_RATE, channels.shape[1] / SAMPLE_RATE))
        single_pass = hard >= HARD_CHUNKS + HARD_SHARE * len(analyses)
        analysis = pipeline.analyse(
            channels, own, seeds=[spans - start // HOP for spans in seeds], single_pass=single_pass
        )
        hard += not single_pass and (len(analysis.sides) > 2 or bool(analysis.segments))
        names += [_given_speaker(side, own.turns) for side in analysis.sides] if own and own.whole else []
        sides, segments = (_moved(group, start // HOP) for group in (analysis.sides, analysis.segments))
        analyses.append(replace(analysis, sides=sides, segments=segments))
        start += channels.shape[1]
    spoken = [analysis for analysis in analyses if analysis.sides]
    if len(spoken) < 2:
        return replace((spoken or analyses)[0], seconds=start / SAMPLE_RATE)
    every, segments = (tuple(s for own in spoken for s in getattr(own, kind)) for kind in ("sides", "segments"))
    chunk_of = np.arange(len(spoken)).repeat([len(analysis.sides) for analysis in spoken])
    voices = first_of_each(np.array(names) if names else _voices(every, chunk_of, scorer, pipeline.speakers))
    talk = [sum(side.seconds for side in analysis.sides) for analysis in spoken]
    weakest = min(spoken, key=lambda analysis: analysis.confidence or 0)
    return replace(
        weakest,
        seconds=start / SAMPLE_RATE,
        layout=spoken[int(np.argmax(talk))].layout,
        sides=tuple(_joined([every[n] for n in np.flatnonzero(voices == voice)]) for voice in np.unique(voices)),
        confidence=float(np.average([analysis.confidence or 0 for analysis in spoken], weights=talk)),
        segments=segments[:: len(segments) // MAX_SEGMENTS + 1],
    )


def _within(turns: Sequence[Turn], start: Seconds, length: Seconds) -> list[Turn]:
    return [
        Turn(t.start - start, t.end - start, t.speaker) for t in turns if start < t.end and t.start < start + length
    ]


def _given_speaker(side: Side, turns: Sequence[Turn]) -> str:
    def alike(speaker: str) -> float:
        own = Side(np.array([[t.start, t.end] for t in turns if t.speaker == speaker]) * FRAME_RATE, None)
        return side.shared_frames(own) / (side.seconds + own.seconds)

    return max(sorted({turn.speaker for turn in turns}), key=alike)


def _moved(sides: Sequence[Side], frames: int) -> tuple[Side, ...]:
    return tuple(replace(side, spans=side.spans + frames) for side in sides)


def _voices(sides: Sequence[Side], chunk_of: Ints, scorer: Scorer, forced: int | None) -> Ints:
    heard = np.flatnonzero([side.voiceprint is not None for side in sides])
    embeddings, voices = scorer.project_all([sides[n] for n in heard.tolist()]), np.arange(len(sides))
    if forced and len(heard) > 1:
        tree = merge_tree(embeddings, Constraints.from_calls(np.arange(len(heard))), Linkage.AVERAGE)
        tree[:, 2] = np.arange(len(tree))
        voices[heard] = heard[first_of_each(scipy.cluster.hierarchy.cut_tree(tree, [min(forced, len(heard))]).ravel())]
    else:
        voices[heard] = heard[link(embeddings, Constraints.from_calls(chunk_of[heard]), Linkage.AVERAGE, MIN_MATCH)]
    # A side too brief for a voiceprint joins the voice nearest in time on its channel, if that is not in its chunk.
    for brief in np.setdiff1d(np.arange(len(sides)), heard).tolist() if len(heard) else ():
        busy = np.isin(voices[heard], voices[chunk_of == chunk_of[brief]])
        elsewhere = np.array([sides[n].track != sides[brief].track for n in heard.tolist()])
        best = np.lexsort((np.abs(chunk_of[heard] - chunk_of[brief]), elsewhere, busy))[0]
        voices[brief] = voices[heard[best]] if forced or not busy[best] else brief
    return voices


def _joined(sides: Sequence[Side]) -> Side:
    spans = np.concatenate([side.spans for side in sides])
    sure = np.concatenate([np.ones(len(s.spans)) if s.confidences is None else s.confidences for s in sides])
    order, heard = np.argsort(spans[:, 0], kind="stable"), [side for side in sides if side.voiceprint is not None]
    prints, weights = np.array([side.voiceprint for side in heard]), [side.seconds for side in heard]
    voiceprint = None
    if heard:  # a mean vector is shorter than its terms, so their length is restored
        mean = np.average(prints, axis=0, weights=weights)
        voiceprint = (mean / np.linalg.norm(mean) * np.linalg.norm(prints, axis=1).mean()).astype(np.float32)
    longest = max(sides, key=lambda side: side.seconds)
    return replace(longest, spans=spans[order], voiceprint=voiceprint, confidences=sure[order])
