"""Writing simulated calls and their labels to a folder."""

import csv
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from earmark.audio.encode import MU_LAW, encode
from earmark.core.arrays import Floats
from earmark.core.parallel import in_parallel
from earmark.core.progress import Progress, counted
from earmark.core.timeline import SAMPLE_RATE, Seconds, Turn
from earmark.formats.rttm import to_rttm
from earmark.research.simulation.calls import CallPlan


@dataclass(frozen=True)
class Simulation:
    folder: Path
    calls: int
    speakers: int
    seconds: Seconds


def write_calls(
    plans: Sequence[CallPlan], noises: Sequence[Floats], folder: Path, jobs: int | None, progress: Progress
) -> Simulation:
    named = {f"call{number:04d}": plan for number, plan in enumerate(plans)}
    for layout in ("calls", "stereo"):
        (folder / layout).mkdir(parents=True)
    written = in_parallel(partial(_write_call, folder, noises), list(named.items()), jobs)
    turns, lengths = zip(*counted(written, "Making calls", len(plans), progress), strict=True)
    (folder / "reference.rttm").write_text("".join(map(to_rttm, named, turns, strict=True)), "utf-8")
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
