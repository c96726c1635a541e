"""The `neural` and `builtin` diarizers, which differ only in what they observe and in their fitted weights."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from earmark.core.arrays import Floats, Ints, Mask
from earmark.core.options import MAX_VOICES
from earmark.core.seams import Split
from earmark.core.track import Track
from earmark.diarization.clustering import Partition, eliminate
from earmark.diarization.confidence import ConfidenceRegressions
from earmark.diarization.graph import SegmentGraph, one_hot
from earmark.diarization.observations import Observations, observe
from earmark.diarization.resegmentation import HmmWeights, Resegmenter, with_overlap
from earmark.diarization.segments import Segments
from earmark.diarization.speaker_factors import factor_features
from earmark.diarization.verdict import SideComparer, verdict_measures
from earmark.numerics.baum_welch import BaumWelchStatistics
from earmark.numerics.factors import FactorModel
from earmark.numerics.logistic import Logistic
from earmark.numerics.perceptron import Perceptron
from earmark.numerics.plda import Projection, unit
from earmark.speech.segmentation import Segmenter
from earmark.voice.network import SpeakerNetwork

# How many segments the network embeds, in each five minutes of audio: at first, and then for as long as the count is in
# doubt. Each choice holds the one before, so no embedding is wasted.
EMBEDDED_SEGMENTS = (4, 12, 36, 100)
# The rest are log odds that a cluster is redundant. A prior adds them for a second voice, and for each further one.
CALL_PRIOR, CHANNEL_PRIOR = (0.3, 2.0), (1.5, 1.0)
SURE_ODDS = 1.5  # beyond this, either way, the count needs no more segments
UNCOMPARED_ODDS = -3.5  # below this, voiceprints could hardly change the verdict
CLEARLY_BETTER = 1.0
MAX_ODDS = 8.0


@dataclass(frozen=True)
class DiarizerWeights:
    """All that recipes/fit_diarizers.py fits for one diarizer."""

    factors: Projection
    voices: Projection
    embeddings: Projection | None  # None if there are none, or if they are of a network that was not fitted for
    assignment: Floats
    counter: Perceptron
    verdict: Logistic
    hmm: HmmWeights
    regressions: ConfidenceRegressions
    channel_regressions: ConfidenceRegressions  # for one channel of a stereo call, which seldom has a second voice


@dataclass(frozen=True)
class Clustering:
    graph: SegmentGraph
    partitions: list[Partition]  # with ever fewer voices
    odds: list[float]  # for each: the verdict's log odds that it has a redundant cluster

    def choose(self, voices: int | None) -> int:
        """The first partition with no redundant cluster or, given `voices`, with no more than that."""
        allowed = (n for n, own in enumerate(self.partitions) if own.voices <= (voices or MAX_VOICES))
        return next(n for n in allowed if voices or self.odds[n] < 0)

    def count_odds(self, chosen: int) -> tuple[float, float]:
        """The log odds that the call has no more voices than that partition, and that it has no fewer."""
        return min([MAX_ODDS, *self.odds[:chosen]]), -self.odds[chosen]


@dataclass(frozen=True)
class ClusteringDiarizer:
    """It clusters short segments of the speech, and then resegments frame by frame."""

    weights: DiarizerWeights
    factors: FactorModel
    segmenter: Segmenter
    network: SpeakerNetwork | None = None
    comparer: SideComparer | None = None
    prior: tuple[float, float] = CALL_PRIOR

    def split(self, track: Track, speech: Mask, voices: int | None = None, seeds: Mask | None = None) -> Split:
        seen = observe(track, speech, self.segmenter.segment(track))
        if len(seen.segments) < 2:
            return Split(speech[None], _count_measures(0, MAX_ODDS) | _split_measures(np.ones((speech.sum(), 1)), 1))
        clustering = self.cluster(track, seen, voices, seeds)
        resegmenter = Resegmenter(track, np.flatnonzero(speech), seen.segmentation)
        while True:
            chosen = clustering.choose(voices)
            partition = clustering.partitions[chosen]
            split = self.resegment(resegmenter, seen, clustering.graph, partition)
            if voices or not self.comparer or clustering.odds[chosen] < UNCOMPARED_ODDS:
                break
            likeness = self.comparer.likeness(track, split.activity, partition.weakest)
            clustering.odds[chosen] = self._verdict(partition, seen, likeness)
            if clustering.odds[chosen] < 0:
                break
        # With the count given, only the split can be wrong.
        odds = (MAX_ODDS, MAX_ODDS) if voices else clustering.count_odds(chosen)
        return replace(split, measures=_count_measures(*odds) | split.measures)

    def cluster(
        self, track: Track, seen: Observations, voices: int | None = None, seeds: Mask | None = None
    ) -> Clustering:
        """The network is slow, so it embeds only a few segments if those settle the count."""
        budgets = [round(count * max(1, track.frames / 30_000)) for count in EMBEDDED_SEGMENTS]
        for budget in budgets[-1:] if seeds is not None or (voices or 0) > 2 else budgets:
            graph = self.graph(track, seen, budget)
            partitions = list(eliminate(graph, partial(self._redundancy, graph)))
            if seeds is not None:  # they say nothing of whether there are more voices, so those partitions stay
                seeded = list(
                    eliminate(graph, partial(self._redundancy, graph), _nearest_seed(graph, seeds, voices or 0))
                )
                partitions = [own for own in partitions if own.voices > seeded[0].voices] + seeded
            elif voices == 2:
                partitions = self._with_even_pair(graph, partitions)
            clustering = Clustering(graph, partitions, [self._verdict(own, seen) for own in partitions])
            chosen = clustering.choose(voices)
            no_more, no_fewer = clustering.count_odds(chosen)
            # Two is the usual count. Any other must rest on many segments, since a few may all be one person's.
            enough = voices or partitions[chosen].voices == 2 or budget in budgets[-2:]
            if (enough and no_fewer > SURE_ODDS and (voices or no_more > SURE_ODDS)) or graph.precisions.all():
                break
        return clustering

    def graph(self, track: Track, seen: Observations, budget: int) -> SegmentGraph:
        segments, weights = seen.segments, self.weights
        views = [unit(weights.factors(self.segment_factors(track, segments))), unit(weights.voices(seen.voices))]
        if self.network:
            # The longest segment of each cluster of those views: so a voice that says little is embedded too.
            groups = SegmentGraph(segments, views, seen.traits, weights.assignment).cut(budget)
            chosen = (one_hot(groups) * segments.lengths[:, None]).argmax(axis=0)
            vectors = self.network.embed(track, [segments.frames[n] for n in chosen])
            vectors = unit(weights.embeddings(vectors)) if weights.embeddings else vectors
            views.append(np.zeros((len(segments), vectors.shape[1]), np.float32))
            views[-1][chosen] = vectors
        return SegmentGraph(segments, views, seen.traits, weights.assignment)

    def segment_factors(self, track: Track, segments: Segments) -> Floats:
        def compute() -> Floats:
            features = factor_features(track.mel)
            parts = [features[frames] for frames in segments.frames]
            return self.factors.factors(BaumWelchStatistics.from_segments(self.factors.ubm, parts))

        return track.remember(("factors", np.concatenate(segments.frames).tobytes(), len(segments)), compute)

    def resegment(
        self, resegmenter: Resegmenter, seen: Observations, graph: SegmentGraph, partition: Partition
    ) -> Split:
        frames, count = resegmenter.frames, len(seen.overlap)
        posteriors: Floats = np.ones((len(frames), 1))
        agreement = 1.0
        if partition.voices > 1:
            posteriors = resegmenter.evidence(graph, partition.labels, self.weights.hmm).posteriors(self.weights.hmm)
            agreement = np.average(np.tanh(graph.margins(partition.labels).clip(0) / 4), weights=seen.segments.lengths)
        activity, certainty = np.zeros((partition.voices, count), bool), np.ones(count)
        activity[posteriors.argmax(axis=1), frames], certainty[frames] = True, posteriors.max(axis=1)
        for lost in np.flatnonzero(~activity.any(axis=1)):  # the count is the counter's to decide, and not the HMM's
            own = frames[seen.segments.spread((partition.labels == lost)[:, None], count)[frames, 0] > 0]
            activity[:, own], activity[lost, own], certainty[own] = False, True, 0
        return Split(with_overlap(activity, seen.overlap), _split_measures(posteriors, agreement), certainty)

    def _with_even_pair(self, graph: SegmentGraph, partitions: list[Partition]) -> list[Partition]:
        """For two similar voices, elimination may end with both in one cluster and some odd segments in the other."""
        even = next(eliminate(graph, partial(self._redundancy, graph), graph.principal_split()))
        return [
            even if own.voices == even.voices == 2 and even.redundancy < own.redundancy - CLEARLY_BETTER else own
            for own in partitions
        ]

    def _redundancy(self, graph: SegmentGraph, labels: Ints) -> Floats:
        return self.weights.counter.log_odds(graph.redundancy_features(labels))[:, 0]

    def _verdict(self, partition: Partition, seen: Observations, likeness: float = 0) -> float:
        if partition.voices == 1:
            return -np.inf
        odds = self.weights.verdict.log_odds(verdict_measures(partition, seen.overlap, likeness))
        return odds + self.prior[partition.voices > 2]


def _nearest_seed(graph: SegmentGraph, seeds: Mask, voices: int) -> Ints:
    """A voice that has no seed starts from the long segment that is least like those of the others."""
    shares, lengths = graph.segments.means(seeds.T).astype(np.float32), graph.segments.lengths
    while shares.shape[1] < voices:
        taken = (shares.max(axis=1) > 0.5) | (lengths < np.median(lengths))
        likeness = (graph.cosines.sum(axis=0) @ (shares / shares.sum(axis=0).clip(1e-6))).max(axis=1)
        shares = np.column_stack([shares, np.arange(len(shares)) == np.where(taken, np.inf, likeness).argmin()])
    labels: Ints = np.where(shares.max(axis=1) > 0.5, shares.argmax(axis=1), graph.affinities(shares).argmax(axis=1))
    return labels


def _count_measures(no_more: float, no_fewer: float) -> dict[str, float]:
    """What the confidence reads of the log odds on the count. Past about 3, they make no difference."""
    return {"too_few": float(np.logaddexp(0, 3 - no_more)), "too_many": float(np.logaddexp(0, 3 - no_fewer))}


def _split_measures(posteriors: Floats, agreement: float) -> dict[str, float]:
    """What it reads of the split. `agreement`, from 0 to 1, is how firmly the segments belong to their clusters."""
    return {
        "doubt": float(np.log(1e-3 + (1 - posteriors.max(axis=1)).mean())),
        "torn_segments": float(np.log(1.01 - agreement)),
        "speech": float(np.log(len(posteriors))),
        "voices": float(np.log(posteriors.shape[1])),
        "one_voice": float(posteriors.shape[1] == 1),
    }
