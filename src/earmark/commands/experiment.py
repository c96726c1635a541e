"""`experiment`: repeat a paper's experiments on labelled calls."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path

from earmark.audio.discover import find_recordings
from earmark.core.errors import InputError
from earmark.core.files import PathLike, optional_path, refuse_used_folder
from earmark.core.options import BUILTIN, DOUBTFUL_BELOW, UNKNOWN, DiarizerName, Paper, parse_choice
from earmark.core.parallel import in_parallel
from earmark.core.progress import Progress, counted, silent, warn
from earmark.core.timeline import Turn
from earmark.core.words import one_word
from earmark.formats.rttm import load_rttm
from earmark.formats.tables import read_table
from earmark.research.experiments import two_wire
from earmark.research.experiments.partitioning import (
    DIARIZERS,
    GROUND_TRUTH,
    Findings,
    PartitioningExperiment,
    try_diarizers,
)
from earmark.research.experiments.plots import plot_det, require_matplotlib
from earmark.research.experiments.presentation import plot_figure2, to_markdown
from earmark.research.experiments.two_wire_tables import two_wire_tables
from earmark.research.metrics.outcome import is_known
from earmark.systems.choice import System, choose_system

MIN_CALLS = 10


@dataclass(frozen=True)
class Experiment:
    folder: Path
    findings: Findings | list[two_wire.Result]
    tables: str  # Markdown
    plot: Path


def experiment(
    calls: PathLike,
    reference: PathLike,
    output: PathLike,
    *,
    paper: Paper | str = Paper.PARTITIONING,
    sessions: PathLike | None = None,
    model: PathLike = BUILTIN,
    doubtful_below: float = DOUBTFUL_BELOW,
    unknown: str = UNKNOWN,
    jobs: int | None = None,
    progress: Progress = silent,
) -> Experiment:
    """Write tables.md, findings.json and a plot.

    For the two-wire paper, the calls have a side on each channel. `sessions` tells which sides were recorded
    on one occasion; those are never tried against each other.
    """
    folder, truth, chosen = Path(output), load_rttm(Path(reference)), parse_choice(Paper, paper)
    require_matplotlib()
    refuse_used_folder(folder)
    labelled = {
        call: (Path(path), truth[call])
        for path, call in find_recordings([Path(calls)]).ids.items()
        if any(is_known(turn.speaker, unknown) for turn in truth.get(call, ()))
    }
    if len(labelled) < MIN_CALLS:
        raise InputError(f"{reference} names a speaker in {len(labelled)} of the calls, and {MIN_CALLS} are needed")
    system, _ = choose_system(model, DiarizerName.FACTORS, progress=progress, notify=warn)
    if chosen is Paper.TWO_WIRE:
        return _two_wire(labelled, _load_sessions(optional_path(sessions)), system, unknown, folder, jobs, progress)
    items = list(labelled.values())
    results = counted(in_parallel(partial(try_diarizers, system), items, jobs), "Diarizing", len(items), progress)
    outcomes = dict(zip([*DIARIZERS, GROUND_TRUTH], zip(*results, strict=True), strict=True))
    findings = PartitioningExperiment(system.trained().plda, unknown, doubtful_below).findings(outcomes)
    done = _save(Experiment(folder, findings, to_markdown(findings), folder / "figure2.png"))
    plot_figure2(findings.figure2, done.plot)
    return done


def _save(done: Experiment) -> Experiment:
    done.folder.mkdir(parents=True, exist_ok=True)
    (done.folder / "tables.md").write_text(done.tables, "utf-8")
    (done.folder / "findings.json").write_text(json.dumps(asdict(done)["findings"], indent=1), "utf-8")
    return done


def _two_wire(
    labelled: Mapping[str, tuple[Path, list[Turn]]],
    sessions: Mapping[tuple[str, str], str],
    system: System,
    unknown: str,
    folder: Path,
    jobs: int | None,
    progress: Progress,
) -> Experiment:
    prepared = in_parallel(partial(two_wire.prepare_call, system), list(labelled.values()), jobs)
    calls = [
        replace(call, sessions=tuple(sessions.get((name, speaker), name) for speaker in call.speakers))
        for name, call in zip(labelled, list(counted(prepared, "Reading calls", len(labelled), progress)), strict=True)
    ]
    results, curves = two_wire.run_trials(system, calls, unknown, jobs, progress)
    done = _save(Experiment(folder, results, two_wire_tables(results), folder / "det.png"))
    plot_det(curves, done.plot)
    return done


def _load_sessions(table: Path | None) -> dict[tuple[str, str], str]:
    columns = {name: (name,) for name in ("call", "speaker", "session")}
    rows = read_table(table, columns, columns) if table else []
    return {(row.cells["call"], one_word(row.cells["speaker"])): row.cells["session"] for row in rows}
