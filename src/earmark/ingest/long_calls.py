"""Recordings too long to hold in memory. Each chunk is analysed alone, and the chunks' sides are then clustered."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np
import scipy

from earmark.core.arrays import Floats, Ints
from earmark.core.options import Linkage
from earmark.core.results import Analysis, Layout, Side
from earmark.core.timeline import FRAME_RATE, HOP, SAMPLE_RATE, Seconds, Turn, mask_from_runs
from earmark.diarization.joining import joined, with_sides
from earmark.diarization.pipeline import MAX_SEGMENTS, Given, Pipeline
from earmark.link.constraints import Constraints, first_of_each
from earmark.link.linkage import link, merge_tree
from earmark.speech.tones import music_frames
from earmark.voice.scorer import MIN_MATCH, Scorer


def analyse_chunks(
    pipeline: Pipeline, chunks: Iterable[Floats], given: Given | None = None, seeds: Sequence[Ints] = ()
) -> Analysis:
    """One analysis from those of the chunks. The confidence is a mean."""
    analyses, names, start, music = list[Analysis](), [], 0, 0.0
    for channels in chunks:
        own = given and replace(given, turns=_within(given.turns, start / SAMPLE_RATE, channels.shape[1] / SAMPLE_RATE))
        analysis = pipeline.analyse(channels, own, seeds=[spans - start // HOP for spans in seeds])
        speech = mask_from_runs((span for side in analysis.sides for span in side.spans), channels.shape[1] // HOP)
        music += music_frames(channels.sum(axis=0), speech).sum() / FRAME_RATE
        names += [_given_speaker(side, own.turns) for side in analysis.sides] if own and own.whole else []
        sides, segments = (_moved(group, start // HOP) for group in (analysis.sides, analysis.segments))
        analyses.append(replace(analysis, sides=sides, segments=segments))
        start += channels.shape[1]
    spoken = [analysis for analysis in analyses if analysis.sides]
    if len(spoken) < 2:
        return replace((spoken or analyses)[0], seconds=start / SAMPLE_RATE, music=float(music))
    every, segments = (tuple(s for own in spoken for s in getattr(own, kind)) for kind in ("sides", "segments"))
    chunk_of = np.arange(len(spoken)).repeat([len(analysis.sides) for analysis in spoken])
    voices = first_of_each(np.array(names) if names else _voices(every, chunk_of, pipeline.scorer, pipeline.speakers))
    talk = [sum(side.seconds for side in analysis.sides) for analysis in spoken]
    weakest = min(spoken, key=lambda analysis: analysis.confidence or 0)
    layouts = [analysis.layout for analysis in spoken]
    whole = replace(
        weakest,
        seconds=start / SAMPLE_RATE,
        music=float(music),
        layout=Layout.MIXED if Layout.MIXED in layouts else layouts[int(np.argmax(talk))],
        confidence=float(np.average([analysis.confidence or 0 for analysis in spoken], weights=talk)),
        segments=segments[:: len(segments) // MAX_SEGMENTS + 1],
    )
    return with_sides(whole, [joined([every[n] for n in np.flatnonzero(voices == own)]) for own in np.unique(voices)])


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
