"""The `neural` and `builtin` diarizers, which differ only in what they observe and in their fitted weights."""

from dataclasses import dataclass

import numpy as np

from earmark.core.arrays import Floats, Ints, Mask
from earmark.core.options import MAX_VOICES
from earmark.core.seams import Split
from earmark.core.timeline import drop_short
from earmark.core.track import Track
from earmark.diarization.clustering import Partition, eliminate
from earmark.diarization.confidence import ConfidenceRegressions
from earmark.diarization.graph import SegmentGraph, one_hot
from earmark.diarization.observations import Observations, observe
from earmark.diarization.resegmentation import HmmWeights, Resegmenter, with_overlap
from earmark.diarization.segments import Segments
from earmark.diarization.speaker_factors import factor_features
from earmark.numerics.baum_welch import BaumWelchStatistics
from earmark.numerics.factors import FactorModel
from earmark.numerics.logistic import Logistic
from earmark.numerics.perceptron import Perceptron
from earmark.numerics.plda import Projection, unit
from earmark.speech.neural import NeuralSpeechDetector
from earmark.voice.network import SpeakerNetwork

# How many segments the network embeds, in each five minutes of audio: at first, and then if the count is in doubt.
EMBEDDED_SEGMENTS = (18, 100)
SURE_ODDS = 2.0  # the log odds from which a count of one or two is not in doubt
MAX_ODDS = 8.0
SHORTEST_TURN = 8  # frames


@dataclass(frozen=True)
class DiarizerWeights:
    """All that recipes/fit_diarizers.py fits for one diarizer."""

    factors: Projection
    embeddings: Projection | None  # None if there are none, or if they are of a network that was not fitted for
    assignment: Floats
    counter: Perceptron
    one_voice: Logistic  # for the last step, from two clusters to one, which the whole call has a say in
    hmm: HmmWeights
    regressions: ConfidenceRegressions


@dataclass(frozen=True)
class Clustering:
    graph: SegmentGraph
    partitions: list[Partition]  # with ever fewer voices

    def choose(self, voices: int | None) -> Partition:
        """The first partition with no redundant cluster or, given `voices`, with no more than that."""
        if voices:
            return next(own for own in self.partitions if own.voices <= voices)
        return next(own for own in self.partitions if own.redundancy < 0 and own.voices <= MAX_VOICES)

    def odds_against_more(self, voices: int) -> float:
        """The log odds that the partitions with more than `voices` have a redundant cluster."""
        return min([MAX_ODDS, *(own.redundancy for own in self.partitions if own.voices > voices)])


@dataclass(frozen=True)
class ClusteringDiarizer:
    """It clusters short segments of the speech, and then resegments frame by frame."""

    weights: DiarizerWeights
    factors: FactorModel
    detector: NeuralSpeechDetector | None = None
    network: SpeakerNetwork | None = None

    def split(self, track: Track, speech: Mask, voices: int | None = None, seeds: Mask | None = None) -> Split:
        seen = observe(track, speech, self.detector)
        if len(seen.segments) < 2:
            return Split(speech[None], _measures(0, MAX_ODDS, np.ones((speech.sum(), 1)), np.zeros(1), np.ones(1, int)))
        clustering = self.cluster(track, seen, voices, thorough=seeds is not None)
        graph, chosen = clustering.graph, clustering.choose(voices)
        if seeds is not None:
            chosen = self._eliminate(graph, seen, _nearest_seed(graph, seeds))[0]
        frames, posteriors, margins = (
            np.flatnonzero(speech),
            np.ones((speech.sum(), 1)),
            np.full(len(seen.segments), np.inf),
        )
        if chosen.voices > 1:
            evidence = Resegmenter(track, frames, seen.segmentation).evidence(graph, chosen.labels, self.weights.hmm)
            posteriors, margins = evidence.posteriors(self.weights.hmm), graph.margins(chosen.labels)
        activity, certainty = np.zeros((chosen.voices, track.frames), bool), np.ones(track.frames)
        activity[posteriors.argmax(axis=1), frames], certainty[frames] = True, posteriors.max(axis=1)
        activity = np.array([drop_short(voice, SHORTEST_TURN) for voice in activity])
        for lost in np.flatnonzero(~activity.any(axis=1)):  # the count is the counter's to decide, and not the HMM's
            own = seen.segments.spread((chosen.labels == lost)[:, None], track.frames)[:, 0].astype(bool) & speech
            activity[:, own], activity[lost, own], certainty[own] = False, True, 0
        # With the count given, only the split can be wrong.
        odds = (MAX_ODDS, MAX_ODDS) if voices else (clustering.odds_against_more(chosen.voices), -chosen.redundancy)
        measures = _measures(*odds, posteriors, margins, seen.segments.lengths)
        return Split(with_overlap(activity, seen.overlap), measures, certainty)

    def cluster(
        self, track: Track, seen: Observations, voices: int | None = None, *, thorough: bool = False
    ) -> Clustering:
        """The network is slow, so it embeds only a few segments if those settle the count."""
        budgets = [round(count * max(1, track.frames / 30_000)) for count in EMBEDDED_SEGMENTS]
        for budget in budgets[-1:] if thorough or (voices or 0) > 2 else budgets:
            graph = self.graph(track, seen, budget)
            clustering = Clustering(graph, self._eliminate(graph, seen))
            found = clustering.choose(voices)
            odds = -found.redundancy if voices else min(clustering.odds_against_more(found.voices), -found.redundancy)
            if graph.precisions.all() or (found.voices <= 2 and odds > SURE_ODDS):
                break
        return clustering

    def graph(self, track: Track, seen: Observations, budget: int) -> SegmentGraph:
        segments, weights = seen.segments, self.weights
        views = [unit(weights.factors(self.segment_factors(track, segments)))]
        if self.network:
            # The longest segment of each cluster of the factors: so a voice that says little is embedded too.
            groups = SegmentGraph(segments, views, seen.traits, weights.assignment).cut(budget)
            chosen = (one_hot(groups) * segments.lengths[:, None]).argmax(axis=0)
            vectors = self.network.embed(track, [segments.frames[n] for n in chosen])
            vectors = unit(weights.embeddings(vectors)) if weights.embeddings else vectors
            views.append(np.zeros((len(segments), vectors.shape[1]), np.float32))
            views[1][chosen] = vectors
        return SegmentGraph(segments, views, seen.traits, weights.assignment)

    def segment_factors(self, track: Track, segments: Segments) -> Floats:
        def compute() -> Floats:
            features = factor_features(track.mel)
            parts = [features[frames] for frames in segments.frames]
            return self.factors.factors(BaumWelchStatistics.from_segments(self.factors.ubm, parts))

        return track.remember(("factors", np.concatenate(segments.frames).tobytes(), len(segments)), compute)

    def _eliminate(self, graph: SegmentGraph, seen: Observations, labels: Ints | None = None) -> list[Partition]:
        def counter(labels: Ints) -> Floats:
            return self.weights.counter.log_odds(graph.redundancy_features(labels))[:, 0]

        partitions = list(eliminate(graph, counter, labels))
        if len(partitions) > 1:
            odds = self.weights.one_voice.log_odds(one_voice_measures(partitions[-2].redundancy, seen))
            partitions[-2] = Partition(partitions[-2].labels, odds)
        return partitions


def one_voice_measures(redundancy: float, seen: Observations) -> dict[str, float]:
    """Overlap shows a second voice, even one that says too little by itself to make a sound cluster."""
    lengths = seen.segments.lengths
    return {
        "redundancy": redundancy,
        "overlap": float(np.log1p(seen.overlap.sum() / 10)),
        "rivals": float(np.log1p((seen.segments.relations[1] * np.minimum.outer(lengths, lengths)).sum() / 100)),
        "speech": float(np.log(lengths.sum())),
    }


def _nearest_seed(graph: SegmentGraph, seeds: Mask) -> Ints:
    shares = graph.segments.means(seeds.T).astype(np.float32)
    labels: Ints = np.where(shares.max(axis=1) > 0.5, shares.argmax(axis=1), graph.affinities(shares).argmax(axis=1))
    return labels


def _measures(no_more: float, no_fewer: float, posteriors: Floats, margins: Floats, lengths: Ints) -> dict[str, float]:
    """What the confidence reads. The first two arguments are log odds on the count of voices."""
    return {
        "too_few": float(np.logaddexp(0, 3 - no_more)),
        "too_many": float(np.logaddexp(0, 3 - no_fewer)),
        "doubt": float(np.log(1e-3 + (1 - posteriors.max(axis=1)).mean())),
        "torn_segments": float(np.log(1e-2 + np.average(1 - np.tanh(margins.clip(0) / 4), weights=lengths))),
        "smallest_side": float(np.log1p(posteriors.sum(axis=0).min())),
        "speech": float(np.log(len(posteriors))),
        "voices": float(np.log(posteriors.shape[1])),
        "one_voice": float(posteriors.shape[1] == 1),
    }
