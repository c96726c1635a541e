"""`calibrate`: fit a model to the user's own lines."""

from functools import partial
from pathlib import Path

import numpy as np

from earmark.audio.discover import find_recordings
from earmark.core.errors import InputError
from earmark.core.files import PathLike
from earmark.core.options import CAMPPLUS, UNKNOWN
from earmark.core.parallel import in_parallel, on_one_thread
from earmark.core.progress import Notify, Progress, counted, silent, warn
from earmark.core.scratch import scratch_beside
from earmark.core.seams import VoiceModel
from earmark.formats.rttm import load_rttm
from earmark.research.training.adaptation import with_cohort
from earmark.research.training.cohort import embed_cohort, load_cohort
from earmark.research.training.recalibration import Calibrated, draft_calibration, fit_to_calls
from earmark.research.training.user_calls import analyse_labelled_call
from earmark.systems.choice import System, choose_system
from earmark.systems.models import (
    calibration_beside,
    is_onnx,
    refuse_to_overwrite,
)

MIN_CALLS, MAX_CALLS = 6, 1000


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
    chosen = chosen[:: -(-len(chosen) // MAX_CALLS)]
    with scratch_beside(target) as scratch, on_one_thread():
        fresh = is_onnx(model) and not calibration_beside(model).exists()
        base = draft_calibration(Path(model), scratch / "draft.npz") if fresh else model
        system, _ = choose_system(base, None, progress=progress, notify=notify)
        results = counted(
            in_parallel(partial(analyse_labelled_call, system, unknown), chosen, jobs),
            "Reading calls",
            len(chosen),
            progress,
        )
        heard = [call for call in results if call]
        _require_enough(len(heard), labelled=truth is not None)
        if len(heard) < len(chosen):
            notify(f"{len(chosen) - len(heard)} calls were left out, being unreadable or without two voices to compare")
        scorer = system.scorer()
        if strangers:
            voiceprints = embed_cohort(partial(_voice_of, system), strangers, (), jobs, progress)
            scorer = with_cohort(scorer, np.vstack([*voiceprints.values()]), fresh=fresh)
        return fit_to_calls(system, scorer, heard, target, fresh=fresh, refit=fresh or bool(strangers))


def _voice_of(system: System) -> VoiceModel:
    return system.pipeline().voice


def _require_enough(count: int, *, labelled: bool) -> None:
    if count < MIN_CALLS:
        kind = "that the reference labels" if labelled else "with a voice on each channel (or give a --reference)"
        raise InputError(f"calibration needs {MIN_CALLS} calls {kind}, and there are {count}")
