"""Training the eigenvoices, the i-vector extractors and their PLDA, from the shards."""

from collections.abc import Callable
from functools import partial, reduce
from operator import add
from pathlib import Path

import numpy as np

from earmark.core.arrays import Floats
from earmark.diarization.speaker_factors import HOP, WINDOW_HOPS, SpeakerSpace, factor_features
from earmark.numerics.baum_welch import BaumWelchStatistics
from earmark.numerics.factors import FactorModel
from earmark.numerics.plda import ClassStatistics, Projection, fit_lda, fit_plda, fit_wccn, unit
from earmark.research.training.examples import Shard
from earmark.research.training.presets import SIMPLIFIED_FACTORS, Preset
from earmark.research.training.subspaces import ShardSet, load_statistics
from earmark.voice.ivector import Extractor, IVectors
from earmark.voice.plda import PldaScorer

WINDOW = HOP * WINDOW_HOPS
WINDOWED_EXAMPLES = 150  # of each shard


def train_speaker_spaces(shard_set: ShardSet, preset: Preset, seed: int) -> tuple[SpeakerSpace, SpeakerSpace]:
    """The complete diarizer's space, and the simplified one's, which has no compensation."""
    ubm = shard_set.fit_ubm("Eigenvoices", factor_features, preset.factor_gaussians, seed)
    shard_set.collect_statistics("Eigenvoices", factor_features, ubm)
    model = shard_set.fit_factors("Eigenvoices", ubm, preset.factors, preset.iterations, seed)
    windows = reduce(add, shard_set.each("Eigenvoices: LDA and WCCN", partial(_window_statistics, model)))
    simplified = shard_set.fit_factors("Simplified eigenvoices", ubm, SIMPLIFIED_FACTORS, preset.iterations, seed)
    unchanged = Projection(np.zeros(SIMPLIFIED_FACTORS), np.eye(SIMPLIFIED_FACTORS))
    return SpeakerSpace(model, fit_lda(windows, preset.lda_rank)), SpeakerSpace(simplified, unchanged)


def train_ivectors(shard_set: ShardSet, preset: Preset, seed: int) -> tuple[IVectors, PldaScorer, Floats]:
    """The extractors, one PLDA over all their i-vectors, and one i-vector of each training voice for a cohort."""
    extractors = tuple(_train_extractor(shard_set, preset, number, seed) for number in range(len(preset.front_ends)))

    def load(shard: Path) -> Floats:
        return np.hstack([np.load(_ivectors_beside(shard, number)) for number in range(len(extractors))])

    def gather(transform: Callable[[Floats], Floats], shard: Path) -> ClassStatistics:
        return ClassStatistics.from_vectors(transform(load(shard)), Shard.load_voices(shard))

    whitening = fit_wccn(reduce(add, shard_set.each("Whitening", partial(gather, lambda vectors: vectors))))
    normalised = reduce(add, shard_set.each("PLDA", partial(gather, lambda vectors: unit(whitening(vectors)))))
    voices = [load(shard)[np.unique(Shard.load_voices(shard), return_index=True)[1]] for shard in shard_set.shards]
    plda = PldaScorer(whitening, *fit_plda(normalised, preset.plda_rank).diagonalised())
    return IVectors(extractors), plda, np.concatenate(voices)


def _train_extractor(shard_set: ShardSet, preset: Preset, number: int, seed: int) -> Extractor:
    name, front_end = f"I-vectors {number + 1} of {len(preset.front_ends)}", preset.front_ends[number]
    ubm = shard_set.fit_ubm(name, front_end, preset.ivector_gaussians, seed)
    shard_set.collect_statistics(name, front_end, ubm)
    model = shard_set.fit_factors(name, ubm, preset.ivector_rank, preset.iterations, seed)

    def extract(shard: Path) -> None:
        np.save(_ivectors_beside(shard, number), model.factors(load_statistics(shard)))

    list(shard_set.each(f"{name}: extracting", extract))
    return Extractor(front_end, model)


def _ivectors_beside(shard: Path, number: int) -> Path:
    return shard.with_suffix(f".ivectors{number}.npy")


def _window_statistics(model: FactorModel, shard: Path) -> ClassStatistics:
    """Speaker factors of one-second windows, for LDA. Each example is a class, so only the words vary within one."""
    mels = Shard.load(shard).mels
    examples = [factor_features(mel) for mel in mels[:: -(-len(mels) // WINDOWED_EXAMPLES)]]
    windows = [
        [example[start : start + WINDOW] for start in range(0, len(example) - WINDOW + 1, WINDOW)]
        for example in examples
    ]
    vectors = model.factors(BaumWelchStatistics.from_segments(model.ubm, [window for own in windows for window in own]))
    return ClassStatistics.from_vectors(vectors, np.repeat(np.arange(len(windows)), list(map(len, windows))))
