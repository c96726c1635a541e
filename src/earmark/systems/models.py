"""What a model file holds, and those that come with the package."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

from earmark.core.errors import InputError, ModelError
from earmark.core.files import PathLike
from earmark.detectors.paper.model import TwoWireModel
from earmark.diarization.confidence import ConfidenceRegressions
from earmark.diarization.diarizer import DiarizerWeights
from earmark.diarization.speaker_factors import SpeakerSpace
from earmark.formats import model_file
from earmark.numerics.factors import FactorModel
from earmark.numerics.perceptron import Perceptron
from earmark.speech.perceptron import SmallSpeechDetector
from earmark.voice.ivector import IVectors
from earmark.voice.plda import PldaScorer
from earmark.voice.scorer import Scorer

BUILTIN_PATH = Path(__file__).parents[1] / "data" / "builtin.npz"
# Archives know the built-in voiceprints by this digest. It changes only when the i-vector extractors do.
BUILTIN_DIGEST = "141b2e881b3551c396ae2ef82996230950766d4f2c2142ec90c526b98af3f7a8"
CAMPPLUS_CALIBRATION_PATH = BUILTIN_PATH.with_name("campplus.npz")
SEGMENTER_PATH = BUILTIN_PATH.with_name("segmenter.onnx")
DIARIZERS_PATH = BUILTIN_PATH.with_name("diarizers.npz")


@dataclass(frozen=True)
class NetworkCalibration:
    """What turns a pretrained network's embeddings into decisions."""

    scorer: Scorer
    regressions: ConfidenceRegressions | None = None  # if `calibrate` has adapted the shipped ones
    network: str = ""  # the path of an ONNX file; empty for CAM++
    network_digest: str = ""


@dataclass(frozen=True)
class TrainedModel:
    """What `earmark train` makes."""

    speech: SmallSpeechDetector
    space: SpeakerSpace
    simplified_space: SpeakerSpace
    voice: IVectors
    plda: PldaScorer  # for the partitioning paper
    scorer: Scorer
    regressions: dict[str, ConfidenceRegressions]  # of the papers' diarizers, and of `builtin` if it was calibrated
    two_wire: TwoWireModel
    about: dict[str, str]  # how it was trained


@dataclass(frozen=True)
class DiarizerModels:
    """The fitted parts of the `neural` and `builtin` diarizers. Every model uses these, whatever its voiceprints."""

    verifier: Perceptron  # for CAM++
    campplus: DiarizerWeights
    other_network: DiarizerWeights
    builtin: DiarizerWeights


def load_trained(path: Path) -> TrainedModel:
    return model_file.from_bytes(TrainedModel, path.read_bytes(), str(path))


@cache
def load_builtin() -> TrainedModel:
    return load_trained(BUILTIN_PATH)


@cache
def load_builtin_factors() -> FactorModel:
    """The diarizers need only this part of the built-in model, which is much quicker to load than the whole."""
    return model_file.from_bytes(SpeakerSpace, BUILTIN_PATH.read_bytes(), str(BUILTIN_PATH), "space").model


@cache
def load_diarizers() -> DiarizerModels:
    return model_file.from_bytes(DiarizerModels, DIARIZERS_PATH.read_bytes(), str(DIARIZERS_PATH))


def load_campplus_calibration() -> NetworkCalibration:
    path = CAMPPLUS_CALIBRATION_PATH
    return model_file.from_bytes(NetworkCalibration, path.read_bytes(), str(path))


def load_model(path: Path) -> TrainedModel | NetworkCalibration:
    data = path.read_bytes()
    if model_file.kind_of(data, str(path)) == NetworkCalibration.__name__:
        return model_file.from_bytes(NetworkCalibration, data, str(path))
    return model_file.from_bytes(TrainedModel, data, str(path))


def refuse_to_overwrite(target: Path) -> None:
    """Raise an error if `target` exists, unless it is an earmark model."""
    try:
        if target.exists():
            load_model(target)
    except ModelError:
        raise InputError(f"{target} exists and is not an earmark model: choose another name") from None


def is_onnx(model: PathLike) -> bool:
    return Path(model).suffix.lower() == ".onnx"


def calibration_beside(network: PathLike) -> Path:
    return Path(network).with_suffix(".earmark.npz")
