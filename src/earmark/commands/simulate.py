"""`simulate`: labelled calls from single-speaker speech."""

from pathlib import Path

import numpy as np

from earmark.core.errors import InputError
from earmark.core.files import PathLike, optional_path, refuse_used_folder
from earmark.core.options import SIMULATED_CALLS, SIMULATED_SECONDS
from earmark.core.progress import Progress, silent
from earmark.core.scratch import scratch_beside
from earmark.core.timeline import Seconds
from earmark.research.simulation.calls import plan_calls
from earmark.research.simulation.corpus import load_corpus
from earmark.research.simulation.decoded import decode_sessions
from earmark.research.simulation.segments import load_noises
from earmark.research.simulation.writing import Simulation, write_calls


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
        plans = plan_calls(
            decode_sessions(sessions, scratch, jobs, progress), calls, seconds, np.random.default_rng(seed)
        )
        return write_calls(plans, noises, folder, jobs, progress)
