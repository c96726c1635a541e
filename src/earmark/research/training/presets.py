"""Model sizes, and the data that each needs."""

from dataclasses import dataclass

from earmark.core.errors import InputError
from earmark.core.options import PresetName
from earmark.core.timeline import Seconds, format_duration
from earmark.voice.ivector import FrontEnd

PAPER_FRONT_END = FrontEnd(1, 18, warped=True)
SIMPLIFIED_FACTORS = 20


@dataclass(frozen=True)
class Preset:
    least_speakers: int
    least_seconds: Seconds
    speeds: tuple[float, ...]
    examples: int  # at most, of each speaker at each speed
    factor_gaussians: int
    factors: int
    lda_rank: int
    front_ends: tuple[FrontEnd, ...]
    ivector_gaussians: int
    ivector_rank: int
    plda_rank: int
    iterations: int
    detector_gaussians: int
    svm_gaussians: int
    session_rank: int
    cohort: int  # sessions for T-norm, and as many for Z-norm
    speech_calls: int
    calibration_calls: int


PRESETS = {
    PresetName.SMALL: Preset(
        least_speakers=6,
        least_seconds=300,
        speeds=(0.85, 0.93, 1, 1.07, 1.15),
        examples=12,
        factor_gaussians=32,
        factors=24,
        lda_rank=16,
        front_ends=(FrontEnd(1, 15, warped=False),),
        ivector_gaussians=32,
        ivector_rank=30,
        plda_rank=20,
        iterations=4,
        detector_gaussians=32,
        svm_gaussians=32,
        session_rank=8,
        cohort=12,
        speech_calls=16,
        calibration_calls=12,
    ),
    PresetName.MEDIUM: Preset(
        least_speakers=30,
        least_seconds=1800,
        speeds=(0.8, 0.87, 0.93, 1, 1.07, 1.14, 1.22),
        examples=32,
        factor_gaussians=128,
        factors=50,
        lda_rank=50,
        front_ends=(FrontEnd(0, 16, warped=True),),
        ivector_gaussians=128,
        ivector_rank=100,
        plda_rank=100,
        iterations=5,
        detector_gaussians=128,
        svm_gaussians=128,
        session_rank=32,
        cohort=50,
        speech_calls=200,
        calibration_calls=80,
    ),
    PresetName.STANDARD: Preset(
        least_speakers=100,
        least_seconds=3600,
        speeds=(0.8, 0.87, 0.93, 1, 1.07, 1.14, 1.22),
        examples=32,
        factor_gaussians=128,
        factors=50,
        lda_rank=50,
        front_ends=(FrontEnd(0, 16, warped=True), FrontEnd(1, 12, warped=False), FrontEnd(1, 20, warped=False)),
        ivector_gaussians=256,
        ivector_rank=200,
        plda_rank=600,
        iterations=5,
        detector_gaussians=512,
        svm_gaussians=512,
        session_rank=64,
        cohort=100,
        speech_calls=600,
        calibration_calls=200,
    ),
    PresetName.PAPER: Preset(
        least_speakers=100,
        least_seconds=7200,
        speeds=(0.85, 0.93, 1, 1.07, 1.15),
        examples=24,
        factor_gaussians=1024,
        factors=100,
        lda_rank=50,
        front_ends=(PAPER_FRONT_END,),
        ivector_gaussians=1024,
        ivector_rank=400,
        plda_rank=100,
        iterations=4,
        detector_gaussians=2048,
        svm_gaussians=512,
        session_rank=64,
        cohort=100,
        speech_calls=300,
        calibration_calls=100,
    ),
}


def choose_preset(name: PresetName | None, speakers: int, seconds: Seconds | None = None) -> PresetName:
    """The one named or else the largest of ours that the data are enough for."""
    for candidate in [name] if name else [PresetName.STANDARD, PresetName.MEDIUM, PresetName.SMALL]:
        preset = PRESETS[candidate]
        if speakers >= preset.least_speakers and (seconds is None or seconds >= preset.least_seconds):
            return candidate
    found = f"{speakers} speaker{'s' * (speakers != 1)}" + (
        f" and {format_duration(seconds)} of speech" if seconds is not None else ""
    )
    raise InputError(
        f"too little to train on: {found}, where the {candidate} preset needs "
        f"{preset.least_speakers} speakers and {format_duration(preset.least_seconds)} of speech"
    )
