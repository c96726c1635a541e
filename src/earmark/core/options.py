"""The choices that commands offer. This module loads nothing heavy, so that --help is quick."""

from enum import StrEnum
from typing import TypeVar

from earmark.core.errors import InputError

CAMPPLUS = "campplus"
BUILTIN = "builtin"
COLLAR = 0.25
DOUBTFUL_BELOW = 0.5
ERROR_LOG = "earmark-errors.log"  # in the archive
MAX_VOICES = 10
SIMULATED_CALLS = 160
SIMULATED_SECONDS = 120
UNKNOWN = "unknown*"

Choice = TypeVar("Choice", bound=StrEnum)


class DiarizerName(StrEnum):
    NEURAL = "neural"
    BUILTIN = "builtin"
    FACTORS = "factors"
    SIMPLIFIED = "simplified"
    BIC = "bic"
    SOM = "som"


class DetectorName(StrEnum):
    """Voiceprints, then the two-wire paper's systems."""

    VOICEPRINT = "voiceprint"
    GMM = "gmm"
    GMM_TOP = "gmm-top"
    GMM_EXPECTED = "gmm-expected"
    GMM_DISCRIMINATIVE = "gmm-discriminative"
    SUPERVECTOR = "supervector"
    SUPERVECTOR_RATIO = "supervector-ratio"
    SUPERVECTOR_DIFFERENCE = "supervector-difference"
    SUPERVECTOR_TOP = "supervector-top"
    ISIS = "isis"
    ISIS_RATIO = "isis-ratio"
    ISIS_DIFFERENCE = "isis-difference"
    ISIS_TOP = "isis-top"
    SVM = "svm"
    SVM_RATIO = "svm-ratio"
    SVM_DIFFERENCE = "svm-difference"
    SVM_SUMMED = "svm-summed"
    SVM_VIRTUAL = "svm-virtual"


PAPER_DETECTORS = tuple(DetectorName)[1:]


class Status(StrEnum):
    OK = "ok"
    DOUBTFUL = "doubtful"
    NO_SPEECH = "no-speech"
    UNREADABLE = "unreadable"
    INTERNAL_ERROR = "internal-error"


class Norm(StrEnum):
    NONE = "none"
    Z = "z"
    T = "t"
    TZ = "tz"


class ExportFormat(StrEnum):
    KALDI = "kaldi"
    LHOTSE = "lhotse"
    CLIPS = "clips"
    RTTM = "rttm"
    JSON = "json"
    TEXTGRID = "textgrid"
    AUDACITY = "audacity"
    HUGGINGFACE = "huggingface"
    TRIALS = "trials"
    REDACTED = "redacted"
    VOICEPRINTS = "voiceprints"


class Paper(StrEnum):
    PARTITIONING = "partitioning"
    TWO_WIRE = "two-wire"


class Channel(StrEnum):
    LEFT = "left"
    RIGHT = "right"
    NONE = "none"


class Linkage(StrEnum):
    AVERAGE = "average"
    SINGLE = "single"


class PresetName(StrEnum):
    SMALL = "small"
    MEDIUM = "medium"
    STANDARD = "standard"
    PAPER = "paper"


def check_speakers(speakers: int | None) -> None:
    if speakers is not None and not 0 <= speakers <= MAX_VOICES:
        raise InputError(f"the number of speakers in a call must be 1 to {MAX_VOICES}, or 0 to have them counted")


def parse_choice[Choice: StrEnum](kind: type[Choice], value: str | None) -> Choice | None:
    if value is not None and value not in list(kind):
        raise InputError(f"'{value}' is not one of: {', '.join(kind)}")
    return None if value is None else kind(value)
