"""`train`: a whole model from single-speaker speech."""

import time
from dataclasses import dataclass, replace
from pathlib import Path

from earmark.core.errors import InputError
from earmark.core.files import PathLike, optional_path, replacing
from earmark.core.options import PresetName, parse_choice
from earmark.core.parallel import count_workers, on_one_thread
from earmark.core.progress import Progress, silent
from earmark.core.scratch import scratch_beside
from earmark.core.timeline import Seconds
from earmark.formats import model_file
from earmark.research.simulation.corpus import load_corpus
from earmark.research.simulation.decoded import by_speaker, decode_sessions, total_seconds
from earmark.research.simulation.segments import load_noises
from earmark.research.training.calibration import (
    plan_calibration,
)
from earmark.research.training.cohort import load_cohort
from earmark.research.training.model import attach_cohort, calibrate_model, hold_out, train_components, usable_speech
from earmark.research.training.presets import PRESETS, choose_preset
from earmark.systems.models import refuse_to_overwrite


@dataclass(frozen=True)
class Training:
    model: Path
    preset: str
    speakers: int
    speech_seconds: Seconds
    calibration_speakers: int
    elapsed_seconds: Seconds


def train(
    data: PathLike,
    output: PathLike,
    *,
    preset: PresetName | str | None = None,
    calibrate_on: PathLike | None = None,
    cohort: PathLike | None = None,
    noise: PathLike | None = None,
    seed: int = 0,
    jobs: int | None = None,
    progress: Progress = silent,
) -> Training:
    """Train a speech detector, the diarizers, a voice model, their confidence and the scores' calibration.

    The last two are fitted on `calibrate_on`, or else on some of the speakers, held out. Scores are normalised
    against the speech in `cohort`, or else against the training speakers.
    """
    began, target, jobs, wanted = time.monotonic(), Path(output), count_workers(jobs), parse_choice(PresetName, preset)
    if not 0 <= seed < 2**32:
        raise InputError("the seed must lie between 0 and 4294967295")
    refuse_to_overwrite(target)
    sessions, noises = load_corpus(Path(data)), load_noises(optional_path(noise))
    others = load_corpus(Path(calibrate_on)) if calibrate_on else []
    if {clip for session in others for clip in session.clips} & {
        clip for session in sessions for clip in session.clips
    }:
        raise InputError("the calibration speech is part of the training speech: calibrate on other speakers")
    strangers = load_cohort(Path(cohort)) if cohort else []
    choose_preset(wanted, len({session.speaker for session in sessions}))  # refused before any decoding

    with scratch_beside(target) as scratch, on_one_thread():
        decoded = usable_speech(decode_sessions(sessions, scratch, jobs, progress))
        name = choose_preset(wanted, len(by_speaker(decoded)), total_seconds(decoded))
        held_out = (
            usable_speech(decode_sessions(others, scratch, jobs, progress)) if others else hold_out(decoded, seed)
        )
        decoded = sorted(set(decoded) - set(held_out), key=lambda speech: (speech.speaker, speech.session))
        plans = plan_calibration(held_out, PRESETS[name].calibration_calls, seed)
        model = train_components(decoded, PRESETS[name], noises, scratch, seed, jobs, progress)
        if strangers:
            model = attach_cohort(model, strangers, noises, scratch / "draft.npz", jobs, progress)
        model = calibrate_model(model, plans, PRESETS[name].calibration_calls, noises, scratch, jobs, progress)
    speakers, seconds = len(by_speaker(decoded)), total_seconds(decoded)
    about = {"preset": name, "seed": seed, "speakers": speakers, "seconds": round(seconds)}
    with replacing(target) as partial_file:
        partial_file.write_bytes(
            model_file.to_bytes(replace(model, about={key: str(value) for key, value in about.items()}))
        )
    return Training(target, name, speakers, seconds, len(by_speaker(held_out)), time.monotonic() - began)
