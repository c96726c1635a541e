"""The talk figures against those of the true turns.

    python benchmarks/talk.py turns SET ARCHIVE
    python benchmarks/talk.py music SET MUSIC

`turns` takes a run on SET/calls. `music` puts ringing, one of the recordings in the folder MUSIC, and dead air into the
middle of each of SET's first calls. Both print each figure's mean, and its median and 90th-percentile error.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np

import earmark
from earmark.audio.decode import load_mono
from earmark.core.results import Analysis, Side
from earmark.core.talk import talk_figures
from earmark.core.timeline import SAMPLE_RATE, activity_from_turns, runs, to_frames
from earmark.formats.rttm import load_rttm
from earmark.research.simulation.line import telephone_line

CALLS = 20
RINGING = [((440, 480), 6, [(0, 2)]), ((425,), 5, [(0, 1)]), ((400, 450), 3, [(0, 0.4), (0.6, 1)])]  # US, Europe, UK


def show(name, truth, found):
    median, high = np.quantile(np.abs(np.subtract(found, truth)), [0.5, 0.9])
    print(f"{name:18} true mean {np.mean(truth):6.2f}, found {np.mean(found):6.2f}; error {median:.2f} and {high:.2f}")


def turns(folder, archive):
    reference, pairs = load_rttm(folder / "reference.rttm"), []
    for call in earmark.calls(archive):
        activity = activity_from_turns(reference[call.call], to_frames(call.seconds))
        pairs.append(
            (talk_figures(Analysis(call.seconds, sides=tuple(Side(runs(own), None) for own in activity))), call.talk)
        )
    show("largest share", *zip(*([max(own["shares"]) for own in pair] for pair in pairs), strict=True))
    for name in ("silence", "music", "overlap", "interruptions", "longest_monologue"):
        show(name, *zip(*([own[name] or 0 for own in pair] for pair in pairs), strict=True))


def ringing(rng):
    """It ends with a ring."""
    pitches, period, bursts = RINGING[rng.integers(len(RINGING))]
    time = np.arange(round((rng.integers(1, 4) * period + bursts[-1][1]) * SAMPLE_RATE)) / SAMPLE_RATE
    sounding = sum((start <= time % period) & (time % period < end) for start, end in bursts)
    return 0.1 * sounding * sum(np.sin(2 * np.pi * pitch * time) for pitch in pitches)


def music(folder, recordings):
    tunes, rng, calls, truth = (
        [load_mono(path) for path in sorted(recordings.iterdir())],
        np.random.default_rng(0),
        {},
        [],
    )
    for number, path in enumerate(sorted((folder / "calls").iterdir())[:CALLS]):
        talk, rings, tune = load_mono(path), ringing(rng), tunes[number % len(tunes)]
        tune = tune[(start := rng.integers(len(tune) // 2)) : start + rng.integers(10, 30) * SAMPLE_RATE]
        wait = np.concatenate([rings, 0.05 * tune / tune.std(), np.zeros(rng.integers(6, 20) * SAMPLE_RATE)])
        wait = telephone_line(wait.astype(np.float32), rng)
        wait *= talk.std() / wait.std() * 10 ** rng.uniform(-0.7, -0.1)
        calls[path.stem] = np.insert(talk, len(talk) // 2, wait), SAMPLE_RATE
        truth.append((len(rings) + len(tune)) / SAMPLE_RATE)
    with tempfile.TemporaryDirectory() as archive:
        earmark.run(calls, archive)
        show("music", truth, [call.talk["music"] for call in earmark.calls(archive)])


if __name__ == "__main__":
    {"turns": turns, "music": music}[sys.argv[1]](*map(Path, sys.argv[2:]))
