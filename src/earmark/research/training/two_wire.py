"""Training the two-wire paper's detectors, and calibrating their scores."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial, reduce
from operator import add
from pathlib import Path

import numpy as np

from earmark.core.arrays import Floats
from earmark.core.options import PAPER_DETECTORS, Norm
from earmark.core.parallel import in_threads
from earmark.core.progress import Progress, counted
from earmark.core.track import Track
from earmark.detectors.paper.front_end import features, speech_cepstra
from earmark.detectors.paper.model import Cohort, TwoWireModel, adapt, calibration_key, session_statistics
from earmark.detectors.paper.scoring import SystemBank
from earmark.detectors.paper.supervectors import SessionCovariance
from earmark.detectors.paper.systems import Enrolment
from earmark.numerics.gmm import Gmm
from earmark.numerics.logistic import fit_log_odds
from earmark.research.simulation.calls import CallPlan
from earmark.research.simulation.conversation import Conversation
from earmark.research.training.calibration import fair_pairs
from earmark.research.training.examples import SESSION_SPEEDS, Shard
from earmark.research.training.presets import Preset
from earmark.research.training.subspaces import ShardSet

POWER_ITERATIONS = 3
SPARE_DIRECTIONS = 16  # oversampling, which makes the leading directions converge sooner
COHORT_FRAMES = 2000
CALIBRATION_VOICES = 60


def train_two_wire(
    shard_set: ShardSet, by_gender: Mapping[str, Sequence[Path]], preset: Preset, seed: int
) -> TwoWireModel:
    """`by_gender` groups the shards of `shard_set`. The model is not yet calibrated."""
    ubms = {
        size: shard_set.fit_ubm(f"Detectors, {size} Gaussians", _shard_features, size, seed)
        for size in sorted({preset.detector_gaussians, preset.svm_gaussians})
    }
    ubm, svm_ubm = ubms[preset.detector_gaussians], ubms[preset.svm_gaussians]
    covariances = tuple(
        fit_covariance(replace(shard_set, shards=shards), ubm, preset.session_rank, seed)
        for shards in by_gender.values()
    )
    shared = svm_ubm is ubm and len(covariances) == 1
    nuisance = None if shared else fit_covariance(shard_set, svm_ubm, preset.session_rank, seed)
    return TwoWireModel(ubm, covariances, svm_ubm, nuisance, *_choose_cohorts(shard_set, preset.cohort))


def fit_covariance(shard_set: ShardSet, ubm: Gmm, rank: int, seed: int) -> SessionCovariance:
    """Probabilistic PCA of the supervectors about their own voice's mean, by subspace iteration over the shards."""
    totals = list(shard_set.each("Session variation: supervectors", partial(_store_residuals, ubm)))
    sessions, sums, squares = (reduce(add, column) for column in zip(*totals, strict=True))
    rank = min(rank, sessions // 4)
    basis = np.random.default_rng(seed).standard_normal((ubm.means.size, rank + SPARE_DIRECTIONS), np.float32)
    for _ in range(POWER_ITERATIONS + 1):
        orthonormal = np.linalg.qr(basis)[0]
        basis = reduce(add, shard_set.each("Session variation: directions", partial(_scatter_times, orthonormal)))
    variances, rotation = (part[..., ::-1][..., :rank] for part in np.linalg.eigh(orthonormal.T @ basis))
    elsewhere = (squares - variances.sum()) / (ubm.means.size - rank)
    return SessionCovariance(sums / sessions, (orthonormal @ rotation).T, (variances / elsewhere).clip(1))


def call_sessions(call: Conversation) -> list[Floats]:
    """The summed call, then each side."""
    return [speech_cepstra(Track.from_samples(samples).mel) for samples in (*call.summed, *call.channels)]


def calibrate_detectors(
    model: TwoWireModel, plans: Sequence[CallPlan], sessions: Sequence[list[Floats]], jobs: int, progress: Progress
) -> TwoWireModel:
    """Fit each detector's scale and offset under each norm, for summed calls and for single sides."""
    segments = [segment for plan in plans for segment in plan.sides]
    sides = [side for own in sessions for side in own[1:]]
    longest = {segments[side].voice: side for side in np.argsort(list(map(len, sides)), kind="stable").tolist()}
    enrolled = list(longest.values())[:CALIBRATION_VOICES]
    bank = SystemBank(model, [Enrolment([sides[side]]) for side in enrolled], PAPER_DETECTORS, jobs)
    scored = in_threads(lambda call: list(map(bank.raw_scores, call)), sessions, jobs)
    raw = np.array(list(counted(scored, "Scoring calls", len(sessions), progress)))  # (call, session, detector, target)
    same, fair = (pairs[:, enrolled] for pairs in fair_pairs(segments, np.arange(len(plans)).repeat(2)))
    conditions = {
        False: (raw[:, 0], same[::2] | same[1::2], fair[::2] & fair[1::2]),
        True: (raw[:, 1:].reshape(-1, *raw.shape[2:]), same, fair),
    }
    calibrations: dict[str, tuple[float, ...]] = {}
    for one_side, (scores, targets, tried) in conditions.items():
        for norm in Norm:
            for name, own in zip(PAPER_DETECTORS, bank.normalised(scores, norm).swapaxes(0, 1), strict=True):
                (scale,), offset = fit_log_odds(own[tried][:, None], targets[tried], balanced=True)
                calibrations[calibration_key(name, norm, one_side=one_side)] = max(float(scale), 1e-6), offset
    return replace(model, calibrations=calibrations)


def _shard_features(mel: Floats) -> Floats:
    return features(speech_cepstra(mel))


def _residuals_beside(shard: Path) -> Path:
    return shard.with_suffix(".residuals.npy")


def _store_residuals(ubm: Gmm, path: Path) -> tuple[int, Floats, float]:
    shard = Shard.load(path)
    vectors = adapt(ubm, session_statistics(ubm, [speech_cepstra(mel) for mel in shard.mels])).supervectors
    total = vectors.sum(axis=0)
    for voice in np.unique(shard.voices):
        vectors[shard.voices == voice] -= vectors[shard.voices == voice].mean(axis=0)
    np.save(_residuals_beside(path), vectors)
    return len(vectors), total, float((vectors**2).sum())


def _scatter_times(basis: Floats, shard: Path) -> Floats:
    residuals: Floats = np.load(_residuals_beside(shard))
    return residuals.T @ (residuals @ basis)


def _choose_cohorts(shard_set: ShardSet, size: int) -> tuple[Cohort, Cohort]:
    """Two sets of sessions from different speakers, with as many speakers as can be had."""
    wanted = -(-size // len(shard_set.shards))

    def choose(path: Path) -> list[list[tuple[int, Floats]]]:
        shard = Shard.load(path)
        speakers = shard_set.shards.index(path) * 1000 + shard.voices // len(SESSION_SPEEDS)
        # Each speaker's longest session at their own speed comes first, and only then any other.
        sessions = [speech_cepstra(mel)[:COHORT_FRAMES] for mel in shard.mels]
        lengths = np.array(list(map(len, sessions)))
        ranked = np.lexsort((-lengths, shard.voices))
        repeats = np.arange(len(ranked)) - shard.voices[ranked].searchsorted(shard.voices[ranked])
        order = ranked[np.lexsort((-lengths[ranked], shard.voices[ranked] % len(SESSION_SPEEDS), repeats))]
        chosen = [order[speakers[order] % 2 == half][:wanted] for half in (0, 1)]
        return [[(speakers[n], sessions[n]) for n in half] for half in chosen]

    halves = zip(*shard_set.each("Choosing cohorts", choose), strict=True)
    models, impostors = (Cohort.from_sessions([one for part in half for one in part][:size]) for half in halves)
    return models, impostors
