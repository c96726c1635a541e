"""`calibrate`: fit a model to the user's own lines."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from earmark.arrays import Floats
from earmark.audio.decode import load_audio
from earmark.audio.discover import find_recordings
from earmark.audio.track import Track
from earmark.errors import InputError, UnreadableAudioError
from earmark.files import PathLike, replacing, scratch_beside, sha256
from earmark.models import serialise
from earmark.numerics.plda import Projection
from earmark.options import CAMPPLUS, UNKNOWN
from earmark.parallel import in_parallel, on_one_thread
from earmark.progress import Notify, Progress, counted, silent, warn
from earmark.results import Layout, Side
from earmark.rttm import load_rttm
from earmark.scoring.outcome import Outcome, is_known
from earmark.seams import VoiceModel
from earmark.shipped import (
    NetworkCalibration,
    calibration_beside,
    is_onnx,
    load_campplus_calibration,
    refuse_to_overwrite,
)
from earmark.simulation.line import telephone_line
from earmark.systems import System, choose_system
from earmark.timeline import FRAME_RATE, HOP, SAMPLE_RATE, Turn, activity_from_turns, clear_of_others
from earmark.training.adaptation import (
    Heard,
    adapt_odds,
    adapt_scorer,
    confidence_loss,
    has_repeat_callers,
    trials_from_calls,
    with_cohort,
)
from earmark.training.calibration import UNFITTED
from earmark.training.cohort import embed_cohort, load_cohort
from earmark.voice.network import SpeakerNetwork
from earmark.voice.scorer import Scorer

LEAST_CALLS, MOST_CALLS = 6, 1000
HELD_BACK = 3  # one call in so many
LEAST_HALF_FRAMES = 2 * FRAME_RATE


@dataclass(frozen=True)
class Change:
    """A cost on the calls that were held back, in bits. Lower is better."""

    before: float | None
    after: float | None
    kept: bool  # the new fit


@dataclass(frozen=True)
class Calibrated:
    model: Path
    calls: int
    held_back: int
    across_calls: bool  # one person's sides were compared between calls, and not only within one
    scores: Change  # Cllr of pairs of sides
    confidence: Change  # log loss


def calibrate(
    calls: PathLike,
    output: PathLike | None = None,
    *,
    reference: PathLike | None = None,
    model: PathLike = CAMPPLUS,
    cohort: PathLike | None = None,
    unknown: str = UNKNOWN,
    jobs: int | None = None,
    progress: Progress = silent,
    notify: Notify = warn,
) -> Calibrated:
    """Write a model for `run`, from calls that `reference` labels or from stereo calls with a side on each channel.

    For an ONNX network, `output` is by default a file beside it, where `run` finds it. The speech in `cohort` takes the
    place of the model's own cohort, which a new network lacks.
    """
    if not output and not is_onnx(model):
        raise InputError("name the new model with -o")
    target, truth = Path(output or calibration_beside(model)), load_rttm(Path(reference)) if reference else None
    refuse_to_overwrite(target)
    strangers = load_cohort(Path(cohort)) if cohort else []
    found = find_recordings([Path(calls)]).ids.items()
    chosen = [(Path(path), truth[call] if truth else None) for path, call in found if truth is None or call in truth]
    _require_enough(len(chosen), labelled=truth is not None)
    chosen = chosen[:: -(-len(chosen) // MOST_CALLS)]
    with scratch_beside(target) as scratch, on_one_thread():
        fresh = is_onnx(model) and not calibration_beside(model).exists()
        base = _first_draft(Path(model), scratch / "draft.npz") if fresh else model
        system, _ = choose_system(base, None, progress=progress, notify=notify)
        results = counted(
            in_parallel(partial(_hear, system, unknown), chosen, jobs), "Reading calls", len(chosen), progress
        )
        heard = [call for call in results if call]
        _require_enough(len(heard), labelled=truth is not None)
        if len(heard) < len(chosen):
            notify(f"{len(chosen) - len(heard)} calls were left out, being unreadable or without two voices to compare")
        scorer = system.scorer()
        if strangers:
            voiceprints = embed_cohort(partial(_voice_of, system), strangers, (), jobs, progress)
            scorer = with_cohort(scorer, np.vstack([*voiceprints.values()]), fresh=fresh)
        return _fit(system, scorer, heard, target, fresh=fresh, refit=fresh or bool(strangers))


def _voice_of(system: System) -> VoiceModel:
    return system.pipeline().judge.voice


def _require_enough(count: int, *, labelled: bool) -> None:
    if count < LEAST_CALLS:
        kind = "that the reference labels" if labelled else "with a voice on each channel (or give a --reference)"
        raise InputError(f"calibration needs {LEAST_CALLS} calls {kind}, and there are {count}")


def _fit(
    system: System, scorer: Scorer, heard: Sequence[Heard], target: Path, *, fresh: bool, refit: bool
) -> Calibrated:
    """With `refit`, the scorer has no calibration that could be kept."""
    order = np.random.default_rng(0).permutation(len(heard)) % HELD_BACK
    held, rest = (
        [call for call, place in zip(heard, order, strict=True) if (place == 0) == want] for want in (True, False)
    )
    across = has_repeat_callers(held) and has_repeat_callers(rest)
    tried, fitting, every = (trials_from_calls(own, across_calls=across) for own in (held, rest, heard))
    if not (tried.usable and fitting.usable):
        raise InputError("too few of the calls have two people who each speak for four seconds: give more calls")
    odds = system.pipeline().judge.odds

    before, after = (tried.detection(own).cllr for own in (scorer, adapt_scorer(scorer, fitting, fresh=fresh)))
    scores = Change(None if refit else before, after, refit or after < before)
    judged_with = adapt_scorer(scorer, fitting, fresh=fresh) if scores.kept else scorer
    losses = [confidence_loss(own, judged_with, held) for own in (odds, adapt_odds(odds, judged_with, rest))]
    confidence = Change(losses[0], losses[1], (losses[1] or 0) < (losses[0] or 0))

    # What proved better is fitted again on all the calls.
    scorer = adapt_scorer(scorer, every, fresh=fresh) if scores.kept else scorer
    odds = adapt_odds(odds, scorer, heard) if confidence.kept else odds
    with replacing(target) as partial_file:
        partial_file.write_bytes(serialise.to_bytes(system.recalibrated(scorer, odds)))
    return Calibrated(target, len(heard), len(held), across, scores, confidence)


def _first_draft(graph: Path, path: Path) -> Path:
    """Plain cosine scoring, with CAM++'s curves as a start."""
    if not graph.is_file():
        raise InputError(f"{graph} is not a file")
    hiss = Track.from_samples(np.random.default_rng(0).standard_normal(2 * SAMPLE_RATE, np.float32))
    size, start = len(SpeakerNetwork(graph).embed(hiss, [np.arange(hiss.frames)])[0]), load_campplus_calibration()
    scorer = replace(start.scorer, projection=Projection(np.zeros(size), np.eye(size)), cohort=np.empty((0, size)))
    path.write_bytes(serialise.to_bytes(NetworkCalibration(scorer, start.odds, str(graph.resolve()), sha256(graph))))
    return path


def _hear(system: System, unknown: str, call: tuple[Path, list[Turn] | None]) -> Heard | None:
    path, labels = call
    try:
        channels = load_audio(path)
    except UnreadableAudioError:
        return None
    pipeline = replace(system.pipeline(), refiner=None, stretches_below=0)
    if labels is None:
        by_channel = replace(pipeline, voice=None).analyse(channels) if len(channels) == 2 else None
        if not by_channel or by_channel.layout is not Layout.STEREO:
            return None
    turns = by_channel.turns() if labels is None and by_channel else labels or []
    track = Track.from_samples(channels.mean(axis=0))
    unjudged = replace(pipeline, judge=replace(pipeline.judge, odds=UNFITTED))
    if (
        track.frames < FRAME_RATE
        or not (analysis := unjudged.analyse_mono(track, pipeline.detector.detect(track))).sides
    ):
        return None
    names, rng = sorted({turn.speaker for turn in turns}), np.random.default_rng(track.frames)
    spoken = zip(names, clear_of_others(activity_from_turns(turns, track.frames)), strict=True)
    halves = {
        name: _halves(pipeline.judge.voice, track.samples.reshape(-1, HOP)[frames], rng)
        for name, frames in spoken
        if frames.sum() >= 2 * LEAST_HALF_FRAMES
    }
    named = frozenset(name for name in names if labels and is_known(name, unknown))
    return Heard(Outcome.from_analysis(analysis, turns), halves, named)


def _halves(voice: VoiceModel, frames: Floats, rng: np.random.Generator) -> tuple[Side, Side]:
    first, second = (half.ravel() for half in np.array_split(frames, 2))
    early, late = (
        Side(np.array([[0, track.frames]]), voice.voiceprint(track, np.ones(track.frames, bool)))
        for track in map(Track.from_samples, (first, telephone_line(second, rng)))
    )
    return early, late
