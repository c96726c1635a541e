"""`simulate`: labelled calls from single-speaker speech."""

import csv
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from earmark.arrays import Floats
from earmark.audio.encode import MU_LAW, encode
from earmark.errors import InputError
from earmark.files import PathLike, optional_path, refuse_used_folder, scratch_beside
from earmark.options import SIMULATED_CALLS, SIMULATED_SECONDS
from earmark.parallel import in_parallel
from earmark.progress import Progress, counted, silent
from earmark.rttm import to_rttm
from earmark.simulation.calls import CallPlan, plan_calls
from earmark.simulation.corpus import load_corpus
from earmark.simulation.phrases import load_noises
from earmark.simulation.stock import take_stock
from earmark.timeline import SAMPLE_RATE, Seconds, Turn


@dataclass(frozen=True)
class Simulation:
    folder: Path
    calls: int
    speakers: int
    seconds: Seconds


def simulate(
    data: PathLike,
    output: PathLike,
    *,
    calls: int = SIMULATED_CALLS,
    seconds: Seconds = SIMULATED_SECONDS,
    noise: PathLike | None = None,
    seed: int = 0,
    jobs: int | None = None,
    progress: Progress = silent,
) -> Simulation:
    """Write calls/, stereo/, reference.rttm and sides.tsv. There are fewer calls if the speech runs out."""
    folder = Path(output)
    if calls < 1 or seed < 0 or not 10 <= seconds <= 1200:
        raise InputError("ask for at least one call, of 10 to 1200 seconds, and a seed that is not negative")
    refuse_used_folder(folder)
    sessions, noises = load_corpus(Path(data)), load_noises(optional_path(noise))
    with scratch_beside(folder) as scratch:
        plans = plan_calls(take_stock(sessions, scratch, jobs, progress), calls, seconds, np.random.default_rng(seed))
        return write_calls(plans, noises, folder, jobs, progress)


def write_calls(
    plans: Sequence[CallPlan], noises: Sequence[Floats], folder: Path, jobs: int | None, progress: Progress
) -> Simulation:
    named = {f"call{number:04d}": plan for number, plan in enumerate(plans)}
    for layout in ("calls", "stereo"):
        (folder / layout).mkdir(parents=True)
    written = in_parallel(partial(_write_call, folder, noises), list(named.items()), jobs)
    turns, lengths = zip(*counted(written, "Making calls", len(plans), progress), strict=True)
    (folder / "reference.rttm").write_text("".join(map(to_rttm, named, turns)), "utf-8")
    sides = [(call, side.speech.speaker, side.speech.session) for call, plan in named.items() for side in plan.sides]
    with (folder / "sides.tsv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, delimiter="\t", lineterminator="\n").writerows([("call", "speaker", "session"), *sides])
    return Simulation(folder, len(plans), len({speaker for _, speaker, _ in sides}), sum(lengths))


def _write_call(folder: Path, noises: Sequence[Floats], named: tuple[str, CallPlan]) -> tuple[list[Turn], Seconds]:
    name, plan = named
    call = plan.perform(noises)
    for layout, channels in (("calls", call.summed), ("stereo", call.channels)):
        (folder / layout / f"{name}.wav").write_bytes(encode(channels, MU_LAW))
    return call.turns, call.channels.shape[1] / SAMPLE_RATE
