"""Choosing a model and a diarizer, and finding their files."""

from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path

from earmark.core.errors import InputError, ModelError, ModelUnavailableError
from earmark.core.files import PathLike, sha256
from earmark.core.options import BUILTIN, CAMPPLUS, DiarizerName, parse_choice
from earmark.core.progress import Notify, Progress, warn
from earmark.core.settings import Settings
from earmark.diarization.confidence import ConfidenceRegressions
from earmark.diarization.pipeline import Pipeline
from earmark.networks import download
from earmark.systems.assembly import PAPER_DIARIZERS, as_trained, assemble
from earmark.systems.campplus import find_campplus
from earmark.systems.models import (
    BUILTIN_DIGEST,
    BUILTIN_PATH,
    CAMPPLUS_CALIBRATION_PATH,
    NetworkCalibration,
    TrainedModel,
    calibration_beside,
    is_onnx,
    load_model,
)
from earmark.voice.scorer import Scorer


@dataclass(frozen=True)
class System:
    """Everything that a worker needs to build the pipeline for itself."""

    model: str
    digest: str
    diarizer: DiarizerName
    network: Path | None = None  # the speaker network, if the model or the diarizer needs one
    speakers: int | None = None

    @property
    def counts_voices(self) -> bool:
        """Whether the diarizer gives any number of voices, and takes seeds. The papers' do neither."""
        return self.diarizer not in PAPER_DIARIZERS

    def pipeline(self) -> Pipeline:
        return replace(_assemble_once(replace(self, speakers=None)), speakers=self.speakers)

    def scorer(self) -> Scorer:
        return self.stored().scorer

    def stored(self) -> TrainedModel | NetworkCalibration:
        return _load_once(_model_path(self.model), self.digest)

    def trained(self) -> TrainedModel:
        """The i-vector model: this system's own, or the built-in one if this system is a network."""
        return as_trained(self.stored())

    def files(self) -> dict[str, Path]:
        """What another machine needs of this one, by role."""
        files = {"model": _model_path(self.model), "network": self.network}
        return {role: path for role, path in files.items() if path}

    def with_files(self, files: dict[str, Path]) -> System:
        return replace(self, model=str(files["model"]), network=files.get("network"))

    def recalibrated(self, scorer: Scorer, regressions: ConfidenceRegressions) -> TrainedModel | NetworkCalibration:
        stored = self.stored()
        if isinstance(stored, TrainedModel):
            return replace(stored, scorer=scorer, regressions=stored.regressions | {self.diarizer.value: regressions})
        return replace(stored, scorer=scorer, regressions=regressions)


def choose_system(
    model: PathLike | None,
    diarizer: DiarizerName | str | None,
    before: Settings | None = None,
    *,
    rebuild: bool = False,
    move_up: bool = False,
    progress: Progress,
    notify: Notify,
) -> tuple[System, Settings]:
    """The system that the user named, or else the archive's, or else the best whose files can be had.

    With `move_up`, an archive that had to fall back takes the default if that can now be had.
    """
    if move_up and before and before.notice and not model:
        with suppress(ModelUnavailableError):
            wanted = diarizer or (before.diarizer if before.diarizer in PAPER_DIARIZERS else None)
            chosen_now = choose_system(CAMPPLUS, wanted, before, progress=progress, notify=notify)
            notify("The default model can now be had, so every call is read again with it.")
            return chosen_now
    named = None if model is None else model if model in (CAMPPLUS, BUILTIN) else Path(model).resolve()
    chosen = str(named or (before.model if before else CAMPPLUS))
    # A diarizer that was only a fallback for a failed download is not kept once the user names the model.
    kept = before.diarizer if before and before.model == chosen and not (named and before.notice) else None
    method = parse_choice(DiarizerName, diarizer) or kept
    notice = before.notice if before and kept and not diarizer else ""
    try:
        system = _locate(chosen, method, progress)
    except ModelUnavailableError as error:
        if before or named or diarizer == DiarizerName.NEURAL:
            raise
        system = _locate(BUILTIN, parse_choice(DiarizerName, diarizer), progress)
        notice = f"Using the built-in model, which is less accurate: {error}"
        notify(notice)
    if not before:
        return system, Settings(system.model, system.digest, system.diarizer, notice=notice)
    if system.digest != before.model_digest and not rebuild:
        _check_change(before, system, named=named is not None)
    return system, replace(
        before, model=system.model, model_digest=system.digest, diarizer=system.diarizer, notice=notice
    )


def with_speaker_count(system: System, speakers: int | None) -> System:
    if (speakers or 0) > 2 and not system.counts_voices:
        raise InputError(f"the {system.diarizer} diarizer finds two voices at most: choose neural or builtin")
    return replace(system, speakers=speakers)


def archive_system(settings: Settings, progress: Progress) -> System:
    """The system that an archive was made with."""
    return choose_system(None, None, settings, progress=progress, notify=warn)[0]


def trained_model(model: PathLike) -> TrainedModel:
    """The built-in model, or a file from `train`."""
    return System(str(model), _digest(str(model)), DiarizerName.BUILTIN).trained()


def _check_change(before: Settings, system: System, *, named: bool) -> None:
    if not named:
        raise ModelError(
            f"{before.model} has changed since it made this archive: pass --rebuild to read every call again"
        )
    if system.model == BUILTIN and before.model != BUILTIN:
        raise ModelError(
            f"this archive was made with {before.model}: pass --rebuild to redo it with the built-in model"
        )


def _locate(model: str, diarizer: DiarizerName | None, progress: Progress) -> System:
    system = System(model, _digest(model), DiarizerName.BUILTIN)
    stored = system.stored()  # a damaged file is refused before any work
    calibration = stored if isinstance(stored, NetworkCalibration) else None
    diarizer = diarizer or (DiarizerName.NEURAL if calibration else DiarizerName.BUILTIN)
    neural, network = diarizer is DiarizerName.NEURAL, None
    if calibration and calibration.network:
        network = Path(model if is_onnx(model) else calibration.network)
        if not network.is_file() or sha256(network) != calibration.network_digest:
            raise ModelError(f"{network} has gone or changed since {_model_path(model)} was calibrated for it")
    elif calibration or neural:
        network = find_campplus(progress)
    return replace(system, diarizer=diarizer, network=network)


def _digest(model: str) -> str:
    if is_onnx(model) and Path(model).is_file() and not _model_path(model).is_file():
        raise ModelError(f"{model} has no thresholds yet: run 'earmark calibrate CALLS --model {model}' first")
    if not _model_path(model).is_file():
        raise ModelError(f"there is no model {model}: give campplus, builtin or a model file")
    # The digest identifies the voiceprints, so a shipped model keeps it when only its calibration changes.
    return {CAMPPLUS: download.CAMPPLUS.sha256, BUILTIN: BUILTIN_DIGEST}.get(model) or sha256(_model_path(model))


def _model_path(model: str) -> Path:
    shipped = {BUILTIN: BUILTIN_PATH, CAMPPLUS: CAMPPLUS_CALIBRATION_PATH}
    return shipped.get(model) or (calibration_beside(model) if is_onnx(model) else Path(model))


@lru_cache(maxsize=2)
def _load_once(path: Path, digest: str) -> TrainedModel | NetworkCalibration:
    """The digest is part of the cache's key, so that a file that was replaced is read again."""
    return load_model(path)


@lru_cache(maxsize=4)
def _assemble_once(system: System) -> Pipeline:
    return assemble(system.stored(), system.diarizer, system.network)
