"""Training GMMs and factor models over shards, a few at a time, so that memory does not grow with the corpus."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from operator import add
from pathlib import Path
from typing import TypeVar

import numpy as np

from earmark.core.arrays import Floats
from earmark.core.parallel import in_threads
from earmark.core.progress import Progress, counted
from earmark.numerics.baum_welch import BaumWelchStatistics
from earmark.numerics.factors import Expectations, FactorModel
from earmark.numerics.gmm import Gmm, Moments, fit_gmm
from earmark.research.training.examples import Shard

Result = TypeVar("Result")
Features = Callable[[Floats], Floats]

FRAMES_PER_COMPONENT = 1500
SAMPLE_PARTS = 8


@dataclass(frozen=True)
class ShardSet:
    """The shards on disk, and the means to go through them."""

    shards: Sequence[Path]
    jobs: int | None
    progress: Progress

    def each(self, stage: str, work: Callable[[Path], Result]) -> Iterator[Result]:
        return counted(in_threads(work, self.shards, self.jobs), stage, len(self.shards), self.progress)

    def fit_ubm(self, name: str, features: Features, size: int, seed: int) -> Gmm:
        """EM on a sample of frames whose size depends on the mixture, not on the corpus."""
        wanted = -(-size * FRAMES_PER_COMPONENT // len(self.shards))
        sample = np.concatenate(list(self.each(f"{name}: sampling frames", partial(_sample, features, wanted, seed))))
        np.random.default_rng(seed).shuffle(sample)
        ubm, steps = fit_gmm(sample[:20_000], min(size, 16)), max(size.bit_length() - 5, 0) + 3
        for _ in counted(range(steps), f"{name}: fitting the mixture", steps, self.progress):
            ubm = ubm.split(size)
            parts = np.array_split(sample[: len(ubm.weights) * FRAMES_PER_COMPONENT], SAMPLE_PARTS)
            for _ in range(3):
                moments: Iterable[Moments] = in_threads(ubm.moments, parts, self.jobs)
                ubm = Gmm.from_moments(reduce(add, moments))
        return ubm

    def collect_statistics(self, name: str, features: Features, ubm: Gmm) -> None:
        """Keep each shard's statistics beside it, for `fit_factors` and `load_statistics`."""

        def collect(path: Path) -> None:
            statistics = BaumWelchStatistics.from_segments(ubm, [features(mel) for mel in Shard.load(path).mels])
            np.savez(_beside(path), counts=statistics.counts, sums=statistics.sums.astype(np.float16))

        list(self.each(f"{name}: collecting statistics", collect))

    def fit_factors(self, name: str, ubm: Gmm, rank: int, iterations: int, seed: int) -> FactorModel:
        model = FactorModel.from_random(ubm, rank, np.random.default_rng(seed))
        for iteration in range(1, iterations + 1):
            model = model.improved(
                reduce(add, self.each(f"{name}: EM {iteration} of {iterations}", partial(_expect, model)))
            )
        return model


def load_statistics(shard: Path) -> BaumWelchStatistics:
    with np.load(_beside(shard)) as stored:
        return BaumWelchStatistics(stored["counts"], stored["sums"].astype(np.float32))


def _beside(shard: Path) -> Path:
    return shard.with_suffix(".statistics.npz")


def _expect(model: FactorModel, shard: Path) -> Expectations:
    return model.expectations(load_statistics(shard))


def _sample(features: Features, wanted: int, seed: int, shard: Path) -> Floats:
    rng, mels = np.random.default_rng(seed), Shard.load(shard).mels
    chosen = [features(mels[index]) for index in rng.permutation(len(mels))[: wanted // 50 + 1]]
    return rng.permutation(np.concatenate([rng.permutation(frames)[:300] for frames in chosen]))[:wanted]
