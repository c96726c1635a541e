"""Choosing a model and a diarizer, finding their files, and assembling them into a pipeline."""

from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path

from earmark.archive.records import Settings
from earmark.diarizers.confidence import Judge
from earmark.diarizers.neural import NeuralDiarizer, NeuralSpeechDetector
from earmark.diarizers.segmentation import Segmenter
from earmark.errors import ModelError, ModelUnavailableError
from earmark.files import PathLike, sha256
from earmark.models import download
from earmark.options import BUILTIN, CAMPPLUS, DiarizerName, parse_choice
from earmark.pipeline import Pipeline
from earmark.progress import Notify, Progress
from earmark.shipped import BUILTIN_PATH, TrainedModel, load_campplus_calibration, load_trained
from earmark.voice.campplus import CampPlus
from earmark.voice.scorer import Scorer


@dataclass(frozen=True)
class System:
    """Everything that a worker needs to build the pipeline for itself."""

    model: str
    digest: str
    diarizer: DiarizerName
    campplus: Path | None = None
    segmentation: Path | None = None

    def pipeline(self) -> Pipeline:
        return _assemble(self)

    def scorer(self) -> Scorer:
        return load_campplus_calibration().scorer if self.model == CAMPPLUS else self.trained().scorer

    def trained(self) -> TrainedModel:
        """The model that serves whatever the networks do not."""
        return _load_once(_model_path(self.model), self.digest)


def choose_system(
    model: PathLike | None,
    diarizer: DiarizerName | str | None,
    before: Settings | None = None,
    *,
    rebuild: bool = False,
    progress: Progress,
    notify: Notify,
) -> tuple[System, Settings]:
    """What the user named, or else what the archive was made with, or else the best that can be had."""
    named = None if model is None else model if model in (CAMPPLUS, BUILTIN) else Path(model).resolve()
    chosen = str(named or (before.model if before else CAMPPLUS))
    # A diarizer that was only a stand-in is not kept once the user names the model.
    kept = before.diarizer if before and before.model == chosen and not (named and before.notice) else None
    method = (
        parse_choice(DiarizerName, diarizer)
        or kept
        or (DiarizerName.NEURAL if chosen == CAMPPLUS else DiarizerName.BUILTIN)
    )
    notice = before.notice if before and kept and not diarizer else ""
    try:
        system = _locate(chosen, method, progress)
    except ModelUnavailableError as error:
        if before or named or diarizer == DiarizerName.NEURAL:
            raise
        system = _fall_back(parse_choice(DiarizerName, diarizer), error, progress)
        notice = (
            f"Using the built-in {'model' if system.model == BUILTIN else 'diarizer'}, which is less accurate: {error}"
        )
        notify(notice)
    if not before:
        return system, Settings(system.model, system.digest, system.diarizer, notice=notice)
    if system.digest != before.model_digest and not rebuild:
        _check_change(before, system, named=named is not None)
    return system, replace(
        before, model=system.model, model_digest=system.digest, diarizer=system.diarizer, notice=notice
    )


def _check_change(before: Settings, system: System, *, named: bool) -> None:
    if not named:
        raise ModelError(
            f"{before.model} has changed since it made this archive: pass --rebuild to read every call again"
        )
    if system.model == BUILTIN and before.model != BUILTIN:
        raise ModelError(
            f"this archive was made with {before.model}: pass --rebuild to redo it with the built-in model"
        )


def _fall_back(diarizer: DiarizerName | None, error: ModelUnavailableError, progress: Progress) -> System:
    model = BUILTIN if error.name == download.CAMPPLUS.name else CAMPPLUS
    return _locate(model, diarizer or DiarizerName.BUILTIN, progress)


def _locate(model: str, diarizer: DiarizerName, progress: Progress) -> System:
    neural = diarizer is DiarizerName.NEURAL
    system = System(model, download.CAMPPLUS.sha256, diarizer)
    if model != CAMPPLUS:
        if not _model_path(model).is_file():
            raise ModelError(f"there is no model {model}: give campplus, builtin or a model file")
        system = replace(system, digest=sha256(_model_path(model)))
        system.trained()  # a damaged file is refused before any work
    return replace(
        system,
        campplus=download.campplus_graph(progress) if neural or model == CAMPPLUS else None,
        segmentation=download.fetch(download.SEGMENTATION, progress) if neural else None,
    )


def _model_path(model: str) -> Path:
    return BUILTIN_PATH if model in (CAMPPLUS, BUILTIN) else Path(model)


@lru_cache(maxsize=1)
def _load_once(path: Path, digest: str) -> TrainedModel:
    """The digest is part of the cache's key, so that a file that was replaced is read again."""
    return load_trained(path)


@lru_cache(maxsize=4)
def _assemble(system: System) -> Pipeline:
    network = CampPlus(system.campplus) if system.campplus else None
    if network and system.segmentation:
        segmenter, calibration = Segmenter(system.segmentation), load_campplus_calibration()
        judge = Judge(calibration.odds, network, calibration.scorer)
        pipeline = Pipeline(NeuralSpeechDetector(segmenter), NeuralDiarizer(segmenter, network), judge, network)
        return pipeline if system.model == CAMPPLUS else replace(pipeline, voice=system.trained().voice)
    pipeline = system.trained().pipeline(system.diarizer)
    return replace(pipeline, voice=network) if network else pipeline
