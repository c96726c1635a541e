"""The one place where a model's components are put together as a pipeline."""

from dataclasses import replace
from pathlib import Path

from earmark.core.options import DiarizerName
from earmark.core.seams import Diarizer, VoiceModel
from earmark.diarization import papers
from earmark.diarization.confidence import ConfidenceRegressions
from earmark.diarization.diarizer import CHANNEL_PRIOR, ClusteringDiarizer
from earmark.diarization.pipeline import Pipeline
from earmark.diarization.verdict import SideComparer
from earmark.speech.neural import NeuralSpeechDetector
from earmark.speech.segmentation import Segmenter
from earmark.speech.verifier import VoiceVerifier
from earmark.systems.models import (
    SEGMENTER_PATH,
    NetworkCalibration,
    TrainedModel,
    load_builtin,
    load_builtin_factors,
    load_diarizers,
)
from earmark.voice.network import SpeakerNetwork

PAPER_DIARIZERS: dict[DiarizerName, papers.Method] = {
    DiarizerName.FACTORS: papers.complete_system,
    DiarizerName.SIMPLIFIED: papers.simplified_system,
    DiarizerName.BIC: papers.bic_system,
    DiarizerName.SOM: papers.som_system,
}


def assemble(model: TrainedModel | NetworkCalibration, name: DiarizerName, network: Path | None = None) -> Pipeline:
    """The voiceprints are always `model`'s. A diarizer that needs the other kind of model gets the shipped one.

    `network` is a speaker network's ONNX graph. The neural diarizer needs it, and so does a `NetworkCalibration`.
    """
    speaker_network = SpeakerNetwork(network) if network else None
    voice: VoiceModel | None = model.voice if isinstance(model, TrainedModel) else speaker_network
    assert voice
    if name in PAPER_DIARIZERS:
        trained = as_trained(model)
        space = trained.simplified_space if name is DiarizerName.SIMPLIFIED else trained.space
        diarizer = papers.PaperDiarizer(PAPER_DIARIZERS[name], space, trained.voice, trained.scorer, trained.plda)
        return Pipeline(trained.speech, diarizer, trained.regressions[name], voice, model.scorer)
    shipped, factors, segmenter = load_diarizers(), load_builtin_factors(), Segmenter(SEGMENTER_PATH)
    comparer, builtin = SideComparer(voice, model.scorer), ClusteringDiarizer(shipped.builtin, factors, segmenter)
    if name is DiarizerName.NEURAL:
        assert speaker_network
        calibration = model if isinstance(model, NetworkCalibration) else None
        is_campplus = not (calibration and calibration.network)
        weights = shipped.campplus if is_campplus else shipped.other_network
        regressions = (calibration and calibration.regressions) or weights.regressions
        verifier = VoiceVerifier(speaker_network.embed, shipped.verifier) if is_campplus else None
        neural = ClusteringDiarizer(weights, factors, segmenter, speaker_network, comparer if is_campplus else None)
        speech, for_channels = NeuralSpeechDetector(segmenter, verifier), [_for_channel(builtin), _for_channel(neural)]
        return Pipeline(speech, neural, regressions, voice, model.scorer, for_channels)
    builtin, speech = replace(builtin, comparer=comparer), NeuralSpeechDetector(segmenter)
    regressions = as_trained(model).regressions.get(name, shipped.builtin.regressions)
    return Pipeline(speech, builtin, regressions, voice, model.scorer, [_for_channel(builtin)])


def as_trained(model: TrainedModel | NetworkCalibration) -> TrainedModel:
    return model if isinstance(model, TrainedModel) else load_builtin()


def _for_channel(diarizer: ClusteringDiarizer) -> tuple[Diarizer, ConfidenceRegressions]:
    return replace(diarizer, prior=CHANNEL_PRIOR), diarizer.weights.channel_regressions
