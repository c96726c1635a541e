"""The stages of training a whole model: its components, its cohort, and then its calibration."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from earmark.core.arrays import Floats
from earmark.core.options import DiarizerName
from earmark.core.parallel import in_batches, in_parallel
from earmark.core.progress import Progress, counted
from earmark.detectors.paper.model import TwoWireModel
from earmark.diarization.confidence import ConfidenceRegressions
from earmark.formats import model_file
from earmark.research.metrics.outcome import Outcome
from earmark.research.simulation.calls import SHORTEST_SIDE, CallPlan, plan_training_calls
from earmark.research.simulation.corpus import Session
from earmark.research.simulation.decoded import DecodedSession, by_speaker, total_seconds
from earmark.research.training.calibration import (
    UNFITTED,
    SimulatedPopulation,
    calibrate_scorer,
    fit_confidence,
    measured,
    try_call,
)
from earmark.research.training.cohort import embed_cohort, uncalibrated_scorer
from earmark.research.training.components import train_ivectors, train_speaker_spaces
from earmark.research.training.examples import Shard, make_session_shard, make_shard
from earmark.research.training.presets import Preset
from earmark.research.training.speech import fit_speech_detector, labelled_frames
from earmark.research.training.subspaces import ShardSet
from earmark.research.training.two_wire import calibrate_detectors, call_sessions, train_two_wire
from earmark.systems.assembly import PAPER_DIARIZERS, assemble
from earmark.systems.models import TrainedModel, load_trained
from earmark.voice.ivector import IVectors

TRAINED_DIARIZERS = [DiarizerName.BUILTIN, *PAPER_DIARIZERS]
HELD_OUT_SHARE, MAX_HELD_OUT = 0.15, 100
SPEAKERS_PER_SHARD = 16
DETECTOR_CALL_SECONDS = 30
KNOWN_GENDER_SHARE, MIN_OF_GENDER = 0.8, 2


def usable_speech(decoded: Sequence[DecodedSession]) -> list[DecodedSession]:
    """Without the speakers who have too little for even one side of a call."""
    return [speech for own in by_speaker(decoded).values() if total_seconds(own) >= SHORTEST_SIDE for speech in own]


def hold_out(decoded: Sequence[DecodedSession], seed: int) -> list[DecodedSession]:
    """A random few of the speakers who have the most to say."""
    grouped = by_speaker(decoded)
    count = int(np.clip(HELD_OUT_SHARE * len(grouped), 2, MAX_HELD_OUT))
    talkative = sorted(grouped, key=lambda speaker: -total_seconds(grouped[speaker]))[: 3 * count]
    chosen = np.random.default_rng(seed).choice(talkative, count, replace=False)
    return [speech for speaker in sorted(chosen) for speech in grouped[speaker]]


def train_components(
    decoded: Sequence[DecodedSession],
    preset: Preset,
    noises: Sequence[Floats],
    scratch: Path,
    seed: int,
    jobs: int,
    progress: Progress,
) -> TrainedModel:
    plans = plan_training_calls(decoded, preset.speech_calls, DETECTOR_CALL_SECONDS, np.random.default_rng(seed))
    frames = in_parallel(partial(labelled_frames, noises=noises), plans, jobs)
    detector = fit_speech_detector(
        counted(frames, "Making calls for the speech detector", len(plans), progress), seed, progress
    )

    make = partial(make_shard, speeds=preset.speeds, most=preset.examples, noises=noises)
    shard_set = ShardSet(_write_shards(make, decoded, scratch / "examples", seed, jobs, progress), jobs, progress)
    space, simplified = train_speaker_spaces(shard_set, preset, seed)
    voice, plda, cohort = train_ivectors(shard_set, preset, seed)
    scorer = uncalibrated_scorer(plda.projection(plda.whitening.mean), cohort)
    two_wire = train_detectors(decoded, preset, noises, scratch, seed, jobs, progress)
    regressions: dict[str, ConfidenceRegressions] = dict.fromkeys(PAPER_DIARIZERS, UNFITTED)
    return TrainedModel(detector, space, simplified, voice, plda, scorer, regressions, two_wire, {})


def train_detectors(
    decoded: Sequence[DecodedSession],
    preset: Preset,
    noises: Sequence[Floats],
    scratch: Path,
    seed: int,
    jobs: int,
    progress: Progress,
) -> TwoWireModel:
    make = partial(make_session_shard, most=preset.examples // 2, noises=noises)
    by_gender = {
        gender: _write_shards(make, own, scratch / f"sessions{gender}", seed, jobs, progress)
        for gender, own in _by_gender(decoded).items()
    }
    shard_set = ShardSet([shard for shards in by_gender.values() for shard in shards], jobs, progress)
    return train_two_wire(shard_set, by_gender, preset, seed)


def attach_cohort(
    model: TrainedModel,
    sessions: Sequence[Session],
    noises: Sequence[Floats],
    draft: Path,
    jobs: int,
    progress: Progress,
) -> TrainedModel:
    draft.write_bytes(model_file.to_bytes(model))
    cohort = np.vstack([*embed_cohort(partial(_load_voice, draft), sessions, noises, jobs, progress).values()])
    return replace(model, scorer=uncalibrated_scorer(model.plda.projection(cohort.mean(axis=0)), cohort))


def calibrate_model(
    model: TrainedModel,
    plans: Sequence[CallPlan],
    detector_calls: int,
    noises: Sequence[Floats],
    scratch: Path,
    jobs: int,
    progress: Progress,
) -> TrainedModel:
    """The first `detector_calls` plans, which are of full length, also serve the two-wire detectors."""
    draft = scratch / "draft.npz"
    draft.write_bytes(model_file.to_bytes(model))
    done = counted(in_batches(partial(_try_calls, draft, noises), plans, jobs), "Calibrating", len(plans), progress)
    results, sessions = zip(*done, strict=True)
    outcomes = dict(zip(TRAINED_DIARIZERS, zip(*results, strict=True), strict=True))
    scorer = calibrate_scorer(model.scorer, [SimulatedPopulation(plans, outcomes[DiarizerName.BUILTIN], model.scorer)])
    regressions: dict[str, ConfidenceRegressions] = {
        name: fit_confidence(measured([SimulatedPopulation(plans, outcomes[name], scorer)])) for name in PAPER_DIARIZERS
    }
    two_wire = calibrate_detectors(model.two_wire, plans[:detector_calls], sessions[:detector_calls], jobs, progress)
    return replace(model, scorer=scorer, regressions=regressions, two_wire=two_wire)


def _load_voice(draft: Path) -> IVectors:
    return load_trained(draft).voice


def _by_gender(decoded: Sequence[DecodedSession]) -> dict[str, list[DecodedSession]]:
    """Two groups if the list gives enough speakers of each gender, and otherwise one."""
    groups = {gender: [speech for speech in decoded if speech.gender == gender] for gender in "fm"}
    counts = [len(by_speaker(own)) for own in groups.values()]
    mostly_known = sum(counts) >= KNOWN_GENDER_SHARE * len(by_speaker(decoded))
    return groups if mostly_known and min(counts) >= MIN_OF_GENDER else {"": list(decoded)}


def _write_shards(
    make: Callable[..., Shard],
    decoded: Sequence[DecodedSession],
    folder: Path,
    seed: int,
    jobs: int,
    progress: Progress,
) -> list[Path]:
    folder.mkdir()
    speakers = list(by_speaker(decoded).values())
    count = -(-len(speakers) // SPEAKERS_PER_SHARD)
    tasks = [(number, speakers[number::count]) for number in range(count)]
    shards = in_parallel(partial(_write_shard, make, folder, seed), tasks, jobs)
    return list(counted(shards, "Sending speech down simulated lines", count, progress))


def _write_shard(
    make: Callable[..., Shard], folder: Path, seed: int, task: tuple[int, list[list[DecodedSession]]]
) -> Path:
    number, speakers = task
    make(speakers, seed=[seed, number]).save(folder / f"{number}.npz")
    return folder / f"{number}.npz"


def _try_calls(
    draft: Path, noises: Sequence[Floats], plans: Sequence[CallPlan]
) -> list[tuple[list[Outcome], list[Floats]]]:
    model = load_trained(draft)
    pipelines = [assemble(model, name) for name in TRAINED_DIARIZERS]
    return [(try_call(pipelines, call), call_sessions(call)) for call in (plan.perform(noises) for plan in plans)]
