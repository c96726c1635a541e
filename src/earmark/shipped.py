"""What a model file holds, and the two that come with the package."""

from dataclasses import dataclass
from pathlib import Path

from earmark.diarizers.builtin import BuiltinDiarizer
from earmark.diarizers.confidence import Judge, Odds
from earmark.diarizers.paper import BicDiarizer, FactorDiarizer
from earmark.diarizers.speaker_factors import SpeakerSpace
from earmark.diarizers.speech import SmallSpeechDetector
from earmark.models import serialise
from earmark.options import DiarizerName
from earmark.pipeline import Pipeline
from earmark.seams import Diarizer
from earmark.voice.ivector import IVectors
from earmark.voice.scorer import Scorer

BUILTIN_PATH = Path(__file__).parent / "data" / "builtin.npz"
CAMPPLUS_CALIBRATION_PATH = Path(__file__).parent / "data" / "campplus.npz"


@dataclass(frozen=True)
class NetworkCalibration:
    """What turns a pretrained network's embeddings into decisions."""

    scorer: Scorer
    odds: Odds


@dataclass(frozen=True)
class TrainedModel:
    """What `earmark train` makes."""

    speech: SmallSpeechDetector
    space: SpeakerSpace
    simplified_space: SpeakerSpace
    voice: IVectors
    scorer: Scorer
    odds: dict[str, Odds]  # by diarizer
    about: dict[str, str]  # how it was trained

    def pipeline(self, name: DiarizerName) -> Pipeline:
        diarizers: dict[DiarizerName, Diarizer] = {
            DiarizerName.BUILTIN: BuiltinDiarizer(self.space),
            DiarizerName.FACTORS: FactorDiarizer(self.space, resegment=True),
            DiarizerName.SIMPLIFIED: FactorDiarizer(self.simplified_space, resegment=False),
            DiarizerName.BIC: BicDiarizer(self.space),
        }
        return Pipeline(self.speech, diarizers[name], Judge(self.odds[name], self.voice, self.scorer), self.voice)


def load_trained(path: Path) -> TrainedModel:
    return serialise.from_bytes(TrainedModel, path.read_bytes(), str(path))


def load_campplus_calibration() -> NetworkCalibration:
    path = CAMPPLUS_CALIBRATION_PATH
    return serialise.from_bytes(NetworkCalibration, path.read_bytes(), str(path))
