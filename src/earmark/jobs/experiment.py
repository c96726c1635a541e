"""`experiment`: repeat the partitioning paper's experiments on labelled calls."""

import importlib.util
import json
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path

from earmark.audio.decode import load_mono
from earmark.audio.discover import find_recordings
from earmark.audio.track import Track
from earmark.errors import InputError
from earmark.experiments.partitioning import COMPLETE, Findings, Laboratory
from earmark.experiments.presentation import plot_figure2, to_markdown
from earmark.files import PathLike, refuse_used_folder
from earmark.options import BUILTIN, DOUBTFUL_BELOW, UNKNOWN, DiarizerName
from earmark.parallel import in_parallel
from earmark.pipeline import Given
from earmark.progress import Progress, counted, silent, warn
from earmark.rttm import load_rttm
from earmark.scoring.outcome import Outcome, is_known
from earmark.systems import System, choose_system
from earmark.timeline import Turn, speech_from_turns

DIARIZERS = {"BIC": DiarizerName.BIC, "Simplified": DiarizerName.SIMPLIFIED, COMPLETE: DiarizerName.FACTORS}
GROUND_TRUTH = "Ground truth"
LEAST_CALLS = 10


@dataclass(frozen=True)
class Experiment:
    folder: Path
    findings: Findings
    tables: str  # Markdown


def experiment(
    calls: PathLike,
    reference: PathLike,
    output: PathLike,
    *,
    model: PathLike = BUILTIN,
    doubtful_below: float = DOUBTFUL_BELOW,
    unknown: str = UNKNOWN,
    jobs: int | None = None,
    progress: Progress = silent,
) -> Experiment:
    """Write tables.md, figure2.png and findings.json. As in the paper, the speech regions are given."""
    folder, truth = Path(output), load_rttm(Path(reference))
    if not importlib.util.find_spec("matplotlib"):
        raise InputError("the plot needs matplotlib: install it, or install earmark with its 'plots' extra")
    refuse_used_folder(folder)
    labelled = [
        (path, truth[call])
        for path, call in find_recordings([Path(calls)]).ids.items()
        if any(is_known(turn.speaker, unknown) for turn in truth.get(call, ()))
    ]
    if len(labelled) < LEAST_CALLS:
        raise InputError(f"{reference} names a speaker in {len(labelled)} of the calls, and {LEAST_CALLS} are needed")
    system, _ = choose_system(model, DiarizerName.FACTORS, progress=progress, notify=warn)
    results = counted(
        in_parallel(partial(_try_diarizers, system), labelled, jobs), "Diarizing", len(labelled), progress
    )
    outcomes = dict(zip([*DIARIZERS, GROUND_TRUTH], zip(*results, strict=True), strict=True))
    findings = Laboratory(system.scorer(), unknown, doubtful_below).findings(outcomes)

    tables = to_markdown(findings)
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "tables.md").write_text(tables, "utf-8")
    (folder / "findings.json").write_text(json.dumps(asdict(findings), indent=1), "utf-8")
    plot_figure2(findings.figure2, folder / "figure2.png")
    return Experiment(folder, findings, tables)


def _try_diarizers(system: System, call: tuple[Path, list[Turn]]) -> list[Outcome]:
    path, turns = call
    samples = load_mono(path)
    track = Track.from_samples(samples)
    speech = speech_from_turns(turns, track.frames)
    analyses = [replace(system, diarizer=name).pipeline().analyse_mono(track, speech) for name in DIARIZERS.values()]
    analyses.append(system.pipeline().analyse(samples[None], Given(turns, whole=True)))
    return [Outcome.from_analysis(analysis, turns) for analysis in analyses]
