"""Fit a shipped model's projection, cohort and calibration, and the confidence of the papers' diarizers.

Its voiceprints stay as they are.

    python recipes/fit_scores.py campplus|builtin SPEECH NOISE [--folds FOLDER] [--cache FILE]

SPEECH holds the folders that docs/model-card.md lists. FOLDER gets the same fit several times over, each without one
population and its languages, or without a quarter of the English readers. FILE keeps the slow part for another run.
"""

import argparse
import pickle
from dataclasses import dataclass, replace
from functools import partial, reduce
from operator import add
from pathlib import Path

import numpy as np

from earmark.cli.terminal import progress_bar
from earmark.core.options import BUILTIN, CAMPPLUS
from earmark.core.parallel import in_batches
from earmark.core.progress import counted
from earmark.core.scratch import scratch_beside
from earmark.formats import model_file
from earmark.numerics.plda import ClassStatistics, Projection, shrunk, whitener
from earmark.research.simulation.calls import plan_calls
from earmark.research.simulation.corpus import load_corpus
from earmark.research.simulation.decoded import by_speaker, decode_sessions
from earmark.research.simulation.segments import load_noises
from earmark.research.training.calibration import (
    SimulatedPopulation,
    calibrate_scorer,
    fit_confidence,
    measured,
    try_call,
)
from earmark.research.training.cohort import embed_cohort, uncalibrated_scorer
from earmark.research.training.examples import examples_of
from earmark.research.training.model import TRAINED_DIARIZERS
from earmark.systems.assembly import PAPER_DIARIZERS
from earmark.systems.choice import choose_system
from earmark.systems.models import TrainedModel


@dataclass(frozen=True)
class Population:
    folder: str
    prefix: str  # of its speakers' names
    fold: str
    languages: tuple[str, ...]  # its own and their kin, which leave the cohort whenever it is scored
    calls: tuple[tuple[int, float], ...]  # how many, of how many seconds
    weight: float = 1


POPULATIONS = [
    Population("dev", "", "english", ("en_",), ((160, 100), (200, 40), (160, 18))),
    Population("accented", "", "accented", ("en_", "cmn_", "yue_"), ((130, 40), (130, 40), (130, 18))),
    Population("amharic", "", "amharic", ("am_", "om_", "so_"), ((45, 40), (45, 40), (45, 40), (80, 18))),
    # Letters, single words and twelve acted sentences: strangers who say the same, as people do from a script.
    Population("train", "an4", "scripted", ("en_",), ((80, 25),), 1 / 6),
    Population("train", "ar", "scripted", ("ar_",), ((50, 25),), 1 / 6),
    Population("train", "crema", "scripted", ("en_",), ((100, 25),), 1 / 6),
]
ENGLISH_FOLDS = 4
PAPERS_EVERY = 3  # calls
EXAMPLES = 12
SHRINKAGE = 0.6
RANK, KNEE = 96, 64


@dataclass(frozen=True)
class Material:
    cohort: dict  # by session: the voiceprint of the whole clip
    halves: dict  # and of each half
    readers: ClassStatistics | None
    calls: dict  # by population: each plan, with its outcome by diarizer


def is_fitted_on(speaker):
    """LibriSpeech's training readers, but for a third, who are kept for benchmarks/crowd.py."""
    return speaker.startswith("libri") and int(speaker.removeprefix("libri")) % 3 > 0


def voice_of(system):
    return system.pipeline().voice


def embed_speakers(system, noises, numbered_speakers):
    statistics = []
    for number, sessions in numbered_speakers:
        tracks = examples_of(sessions, 1, EXAMPLES, noises, np.random.default_rng(number))
        vectors = np.array([voice_of(system).voiceprint(track, np.ones(track.frames, bool)) for track in tracks])
        statistics.append(ClassStatistics.from_vectors(vectors, np.zeros(len(vectors), int)))
    return statistics


def try_calls(system, noises, plans):
    results = []
    for plan in plans:
        every = system.model == BUILTIN and plan.seed % PAPERS_EVERY == 0
        names = TRAINED_DIARIZERS if every else [system.diarizer]
        pipelines = [replace(system, diarizer=name).pipeline() for name in names]
        results.append((plan, dict(zip(names, try_call(pipelines, plan.perform(noises)), strict=True))))
    return results


def gather(system, speech, noises, scratch, progress):
    def decoded(folder, wanted):
        return decode_sessions(
            [one for one in load_corpus(speech / folder) if wanted(one.speaker)], scratch, None, progress
        )

    embed = partial(embed_cohort, partial(voice_of, system), load_corpus(speech / "languages"), noises, None, progress)
    halves, readers, calls, rng = {}, None, {}, np.random.default_rng(0)
    if system.model == CAMPPLUS:
        speakers = list(enumerate(by_speaker(decoded("train", is_fitted_on)).values()))
        parts = in_batches(partial(embed_speakers, system, noises), speakers, None)
        halves, readers = embed(parts=2), reduce(add, counted(parts, "Embedding readers", len(speakers), progress))
    for own in POPULATIONS:
        talk = decoded(own.folder, lambda speaker, own=own: speaker.startswith(own.prefix))
        plans = [plan for count, seconds in own.calls for plan in plan_calls(talk, count, seconds, rng)]
        done = in_batches(partial(try_calls, system, noises), plans, None)
        calls[own] = list(counted(done, f"Calls: {own.prefix or own.folder}", len(plans), progress))
    return Material(embed(), halves, readers, calls)


def statistics_of(voiceprints):
    """Each item of `voiceprints` is one person's."""
    labels = np.repeat(np.arange(len(voiceprints)), list(map(len, voiceprints)))
    return ClassStatistics.from_vectors(np.vstack(voiceprints), labels)


def across_sessions(calls):
    """Only the English readers were recorded on several days, which shows how a voice itself varies."""
    voices = {}
    for plan, outcomes in calls:
        (outcome,) = outcomes.values()
        for segment in plan.sides if outcome.confusion.is_clean else ():
            side = outcome.side_of.get(segment.speech.speaker)
            if side is not None and outcome.sides[side].seconds > 8:
                voices.setdefault(segment.voice, []).append(outcome.sides[side].voiceprint)
    return [statistics_of(list(voices.values()))] if voices else []


def network_projection(languages, readers, sessions):
    """WCCN, then the axes on which voices differ most. The others mostly tell populations apart, so they fade out."""

    def blend(*weighted):
        return sum(weight * matrix / np.trace(matrix) for weight, matrix in weighted)

    within = blend((1, readers.within_covariance), *((2, own.within_covariance) for own in (languages, *sessions)))
    between = blend((1, readers.between_covariance), (2, languages.between_covariance))
    wccn = whitener(shrunk(within, SHRINKAGE))
    spreads, axes = (part[..., ::-1][..., :RANK] for part in np.linalg.eigh(wccn.T @ between @ wccn))
    gains = spreads ** (-1 / 8) / np.sqrt(1 + (spreads[KNEE] / spreads) ** 4)
    return Projection((2 * languages.mean + readers.mean) / 3, wccn @ axes * gains)


def back_end(stored, material, without):
    """A scorer that knows nothing of the populations in `without`, or of their languages."""
    languages = tuple(language for own in without for language in own.languages)
    cohort, halves = (
        [vectors for session, vectors in part.items() if not session.speaker.startswith(languages)]
        for part in (material.cohort, material.halves)
    )
    cohort = np.vstack(cohort)
    if isinstance(stored, TrainedModel):
        return uncalibrated_scorer(stored.plda.projection(cohort.mean(axis=0)), cohort)
    sessions = [] if POPULATIONS[0] in without else across_sessions(material.calls[POPULATIONS[0]])
    return uncalibrated_scorer(network_projection(statistics_of(halves), material.readers, sessions), cohort)


def fit(system, material, without=()):
    """Each population is scored by a back end that has not met it, as a user's will be."""
    stored = system.stored()
    scorers = {own: back_end(stored, material, [own, *without]) for own in POPULATIONS if own not in without}

    def populations(diarizer):
        for own, scorer in scorers.items():
            tried = [(plan, outcomes[diarizer]) for plan, outcomes in material.calls[own] if diarizer in outcomes]
            yield SimulatedPopulation(*zip(*tried, strict=True), scorer, own.weight)

    scorer = calibrate_scorer(back_end(stored, material, without), list(populations(system.diarizer)))

    def regressions(diarizer):
        return fit_confidence(measured([own.recalibrated(scorer.calibration) for own in populations(diarizer)]))

    if isinstance(stored, TrainedModel):
        return replace(stored, scorer=scorer, regressions={name: regressions(name) for name in PAPER_DIARIZERS})
    return replace(stored, scorer=scorer)


def folds(system, material):
    """Each fit by name, with the speakers that it never heard where they are only part of a population."""
    for name in dict.fromkeys(own.fold for own in POPULATIONS):
        yield name, fit(system, material, [own for own in POPULATIONS if own.fold == name]), []
    english = material.calls[POPULATIONS[0]]
    readers = sorted({side.speech.speaker for plan, _ in english for side in plan.sides})
    for fold in range(ENGLISH_FOLDS):
        unseen = readers[fold::ENGLISH_FOLDS]
        kept = [call for call in english if not any(side.speech.speaker in unseen for side in call[0].sides)]
        yield f"readers/{fold}", fit(system, replace(material, calls=material.calls | {POPULATIONS[0]: kept})), unseen


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("model", choices=[CAMPPLUS, BUILTIN])
    for name in ("speech", "noise", "--folds", "--cache"):
        parser.add_argument(name, type=Path)
    given = parser.parse_args()
    with progress_bar() as progress:
        system, _ = choose_system(given.model, None, progress=progress, notify=print)
        target = system.files()["model"]
        if given.cache and given.cache.exists():
            material = pickle.loads(given.cache.read_bytes())
        else:
            with scratch_beside(given.cache or target) as scratch:
                material = gather(system, given.speech, load_noises(given.noise), scratch, progress)
            if given.cache:
                given.cache.write_bytes(pickle.dumps(material))
    target.write_bytes(model_file.to_bytes(fit(system, material)))
    for name, model, unseen in folds(system, material) if given.folds else ():
        path = given.folds / f"{name}.npz"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(model_file.to_bytes(model))
        if unseen:
            path.with_suffix(".txt").write_text("\n".join(unseen))


if __name__ == "__main__":
    main()
