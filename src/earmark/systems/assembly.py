"""The one place where a model's components are put together as a pipeline."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from earmark.core.options import DiarizerName
from earmark.core.seams import Diarizer
from earmark.diarization.builtin import BuiltinDiarizer
from earmark.diarization.confidence import ConfidenceModel
from earmark.diarization.neural import NeuralDiarizer
from earmark.diarization.papers import BicDiarizer, FactorDiarizer, SomDiarizer
from earmark.diarization.pipeline import Pipeline
from earmark.speech.channel import ChannelSpeechDetector
from earmark.speech.neural import NeuralSpeechDetector
from earmark.speech.segmentation import Segmenter
from earmark.systems.models import (
    NetworkCalibration,
    TrainedModel,
    load_builtin,
    load_builtin_speech,
    load_campplus_calibration,
)
from earmark.voice.network import SpeakerNetwork

# They give exactly two voices in one pass, as they were published, and so are no `Refiner`.
PAPER_DIARIZERS: dict[DiarizerName, Callable[[TrainedModel], Diarizer]] = {
    DiarizerName.FACTORS: lambda model: FactorDiarizer(model.space, resegment=True),
    DiarizerName.SIMPLIFIED: lambda model: FactorDiarizer(model.simplified_space, resegment=False),
    DiarizerName.BIC: lambda model: BicDiarizer(model.space),
    DiarizerName.SOM: lambda model: SomDiarizer(model.space),
}


def assemble(
    model: TrainedModel | NetworkCalibration,
    diarizer: DiarizerName,
    network: Path | None = None,
    segmentation: Path | None = None,
) -> Pipeline:
    """The voiceprints are always `model`'s. A diarizer that needs the other kind of model gets the shipped one.

    `network` and `segmentation` are ONNX graphs. The neural diarizer needs both, and a `NetworkCalibration` the first.
    """
    speaker_network = SpeakerNetwork(network) if network else None
    voice = model.voice if isinstance(model, TrainedModel) else speaker_network
    if diarizer is DiarizerName.NEURAL:
        assert speaker_network and segmentation
        calibration = model if isinstance(model, NetworkCalibration) else load_campplus_calibration()
        segmenter = Segmenter(segmentation)
        speech, neural = NeuralSpeechDetector(segmenter), NeuralDiarizer(segmenter, speaker_network)
        confidence_model = ConfidenceModel(calibration.regressions, speaker_network, calibration.scorer)
        on_channels = ChannelSpeechDetector(load_builtin_speech(), speech)
        return Pipeline(speech, neural, confidence_model, voice, refiner=neural, channel_detector=on_channels)
    trained = model if isinstance(model, TrainedModel) else load_builtin()
    confidence_model = ConfidenceModel(trained.regressions[diarizer], trained.voice, trained.scorer)
    if diarizer in PAPER_DIARIZERS:
        return Pipeline(
            trained.speech, PAPER_DIARIZERS[diarizer](trained), replace(confidence_model, plda=trained.plda), voice
        )
    builtin = BuiltinDiarizer(trained.space)
    return Pipeline(trained.speech, builtin, confidence_model, voice, refiner=builtin)
