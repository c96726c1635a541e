"""The default detector. It compares a voice with stored vectors, and loads nothing but NumPy."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

import numpy as np

from earmark.core.arrays import Floats, Ints, Mask
from earmark.core.detector import CallScores, EnrolmentSession, SearchedCalls, Target
from earmark.core.errors import InputError
from earmark.core.results import Analysis
from earmark.voice.normalisation import normalisation_penalties
from earmark.voice.scorer import MIN_MATCH, ProjectedEmbeddings, Scorer

TOP_SHARE = 0.3
FALSE_SHARE = 0.5


def to_rows(calls: Iterable[tuple[int, Analysis, Sequence[int]]], scorer: Scorer) -> np.ndarray:
    """The index's rows: one record for each voiceprint, with a call's sides before its segments.

    Each call is given as its number, its analysis, and the number of each side's speaker.
    """
    found = [
        (call, place, is_segment, analysis.confidence, 0 if is_segment else speakers[place], part)
        for call, analysis, speakers in calls
        for is_segment, parts in enumerate([analysis.sides, analysis.segments])
        for place, part in enumerate(parts)
        if part.voiceprint is not None
    ]
    embeddings = scorer.project_all([row[-1] for row in found])
    fields = {"call": "<i4", "place": "<i4", "is_segment": "<i4", "confidence": "<f4", "speaker": "<i4"}
    rows = np.empty(
        len(found),
        [
            *fields.items(),
            ("offsets", "<f4"),
            ("inverse_duration", "<f4"),
            ("vectors", "<f4", embeddings.vectors.shape[1:]),
        ],
    )
    for column, name in enumerate(fields):
        rows[name] = [row[column] for row in found]
    rows["offsets"], rows["inverse_duration"], rows["vectors"] = (
        embeddings.offsets,
        embeddings.inverse_duration,
        embeddings.vectors,
    )
    return rows


class VoiceprintIndex:
    """The rows of `to_rows`, arranged for scoring."""

    def __init__(self, rows: np.ndarray, scorer: Scorer) -> None:
        self._scorer, self._vectors = scorer, rows["vectors"]
        # The rows are wide, so their small fields are gathered in one pass over the file.
        small = np.array(rows.view("<i4").reshape(len(rows), rows.itemsize // 4)[:, :7]).T.copy()
        (numbers, self._place, segment, _, speakers), floats = small[:5], small.view("<f4")
        confidence, self._offsets, self._inverse_duration = floats[3], floats[5], floats[6]
        first, self._is_segment = np.diff(numbers, prepend=-1) != 0, segment == 1
        self.calls: Ints = numbers[first]
        self._speaker = np.unique(speakers[~self._is_segment], return_inverse=True)[1]
        self._call = first.cumsum() - 1
        self._doubtful, self._doubtful_row = np.unique(self._call[self._is_segment], return_inverse=True)
        self._confidence = confidence[first][self._doubtful].clip(1e-3, 1 - 1e-3)

    def score(
        self, voice: ProjectedEmbeddings, instead: Mapping[int, ProjectedEmbeddings | None] | None = None
    ) -> CallScores:
        """`instead` holds, by call number, another embedding to score that call with. With None, the call scores 0."""
        ratios, instead = self._ratios(voice, slice(None)), instead or {}
        for place in np.flatnonzero(np.isin(self.calls, list(instead))).tolist():
            if embedding := instead[self.calls[place]]:
                rows = slice(*self._call.searchsorted([place, place + 1]))
                ratios[rows] = self._ratios(embedding, rows)
        sides, segments = self._tables(ratios)
        scores = combine_sides(sides)
        # A doubtful call mixes two likelihood ratios: its sides', weighted by the confidence, and its segments'.
        by_sides = np.log(self._confidence) + scores[self._doubtful]
        by_segments = self._scorer.segment_scale * top_mean(segments) + self._scorer.segment_offset
        by_segments += np.log1p(-self._confidence)
        scores[self._doubtful] = np.logaddexp(by_sides, by_segments)
        segment_rows = np.full(len(scores), -1)
        segment_rows[self._doubtful] = np.where(by_segments > by_sides, np.arange(len(segments)), -1)
        scores[np.isin(self.calls, [call for call, embedding in instead.items() if embedding is None])] = 0
        speakers = np.bincount(self._speaker, sides[np.isfinite(sides)]) / np.bincount(self._speaker)
        penalty = float(normalisation_penalties(speakers[None], self._scorer.calibration)[0])
        return CallScores(self.calls, scores, penalty, sides, segment_rows, segments)

    def segment_scores(self, voice: ProjectedEmbeddings) -> Floats:
        """For each call that has segments, its score from them before calibration."""
        return top_mean(self._tables(self._ratios(voice, slice(None)))[1])

    def _ratios(self, voice: ProjectedEmbeddings, rows: slice) -> Floats:
        # BLAS rounds a row differently depending on its place in the matrix. einsum does not.
        cosines = np.einsum("rd,d->r", self._vectors[rows], voice.vectors[0]).astype(float)
        ratios: Floats = (
            self._scorer.calibration(cosines, self._inverse_duration[rows] + voice.inverse_duration)
            + self._offsets[rows]
        )
        return ratios + voice.offsets

    def _tables(self, ratios: Floats) -> tuple[Floats, Floats]:
        segment = self._is_segment
        return (
            _table(ratios[~segment], self._call[~segment], self._place[~segment], len(self.calls)),
            _table(ratios[segment], self._doubtful_row, self._place[segment], len(self._doubtful)),
        )


class VoiceprintDetector:
    def __init__(self, targets: Sequence[Target], scorer: Scorer) -> None:
        self._targets, self._scorer = targets, scorer

    def score(self, calls: SearchedCalls) -> Iterator[CallScores]:
        vectors = VoiceprintIndex(calls.rows, self._scorer)
        unwanted = np.zeros(len(vectors.calls), bool) if calls.among is None else ~np.isin(vectors.calls, calls.among)
        for target in self._targets:
            scored = vectors.score(*self._enrol(target))
            scored.scores[unwanted] = np.nan
            yield scored

    def _enrol(self, target: Target) -> tuple[ProjectedEmbeddings, dict[int, ProjectedEmbeddings | None]]:
        """The target's embedding and, for each call that it has a session in, its embedding without that session."""
        own, fallback = self._project(target.sessions), self._project(target.fallback)
        if not len(own[0]):
            raise InputError(f"'{target.name}' has no voiceprint to search with: enrol a sample of the voice")
        without = {}
        for call in {session.call for session in target.sessions} - {0}:
            rests = (embeddings[calls != call] for embeddings, calls in (own, fallback))
            without[call] = next((rest.pooled() for rest in rests if len(rest)), None)
        return own[0].pooled(), without

    def _project(self, sessions: Sequence[EnrolmentSession]) -> tuple[ProjectedEmbeddings, Ints]:
        """The sessions that have a voiceprint, and the number of each one's call."""
        usable = [session for session in sessions if session.voiceprint is not None]
        return self._scorer.project_all(usable), np.array([session.call for session in usable], int)


def combine_sides(scores: Floats) -> Floats:
    """A call's log-likelihood ratio from those of its sides, which lie along the last axis. Every detector uses this.

    The voice is equally likely to be any side, so the ratios are averaged. Minus infinity stands for no side.
    """
    combined: Floats = np.logaddexp.reduce(scores, axis=-1) - np.log(np.isfinite(scores).sum(axis=-1).clip(1))
    return combined


def best_segments(scores: CallScores, row: int) -> list[int]:
    """The segments of a call that hold the voice, best first. There are none if its sides say where the voice is."""
    if scores.segment_rows[row] < 0:
        return []
    own = scores.segments[scores.segment_rows[row]]
    best: list[int] = np.argsort(-own, kind="stable")[: _top_counts(own[None])[0]].tolist()
    return best


def top_mean(segments: Floats) -> Floats:
    """A score from (call, segment) scores, as in the two-wire paper: the top 30%, weighted by their posteriors."""
    ranked = -np.sort(-segments, axis=1)
    ranked = np.where(np.arange(ranked.shape[1]) < _top_counts(ranked)[:, None], ranked, -np.inf)
    weights = np.exp(-np.logaddexp(0, -ranked))
    mean: Floats = (weights * np.nan_to_num(ranked, neginf=0)).sum(axis=1) / weights.sum(axis=1)
    return mean


def matches(scores: Floats) -> Mask:
    """Which calls hold the voice, by the Benjamini-Hochberg rule for likelihood ratios (e-BH).

    The threshold rises with the number of calls searched and falls with the number that pass it. For calibrated
    ratios that bounds the expected share of false matches, and the chance of any if the voice is absent.
    """
    ranked = -np.sort(-scores[scores >= MIN_MATCH])
    passing = ranked[ranked >= np.log(len(scores) / (FALSE_SHARE * np.arange(1, len(ranked) + 1)))]
    found: Mask = scores >= passing.min(initial=np.inf)
    return found


def _top_counts(segments: Floats) -> Ints:
    counts: Ints = np.ceil(TOP_SHARE * np.isfinite(segments).sum(axis=1)).astype(int)
    return counts


def _table(values: Floats, rows: Ints, columns: Ints, height: int) -> Floats:
    table = np.full((height, columns.max(initial=0) + 1), -np.inf)
    table[rows, columns] = values
    return table
