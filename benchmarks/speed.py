"""The speed of reading calls.

    python benchmarks/speed.py throughput SET [--peer PEER_PYTHON] [--keep FOLDER]
    python benchmarks/speed.py workers SET
    python benchmarks/speed.py recordings SET

SET is as for calls.py. `throughput` gives hours of audio an hour, beside senko on the first calls (see senko_peer.py).
`workers` compares two with one. `recordings` joins SET's calls into recordings of 30 s to 4 hours, and times each
command that reads one.
"""

import argparse
import os
import subprocess
import tempfile
from functools import partial
from itertools import cycle
from pathlib import Path

import timing

import earmark
from earmark.audio.decode import load_mono
from earmark.audio.encode import to_pcm, wav_writer
from earmark.core.parallel import count_workers
from earmark.core.timeline import SAMPLE_RATE

PEER_CALLS = 32
ROUNDS = 3
RUNS = {
    "campplus": ("calls", "--model", "campplus"),
    "campplus-stereo": ("stereo", "--model", "campplus"),
    "builtin": ("calls", "--model", "builtin"),
}


def peer_speed(python, paths):
    """Each worker's own speed is added up, so neither its loading nor an uneven share counts against it."""
    cores, script = count_workers(None), Path(__file__).with_name("senko_peer.py")
    options = {"stdout": subprocess.PIPE, "env": os.environ | {"OMP_NUM_THREADS": "1", "PYANNOTE_METRICS_ENABLED": "0"}}
    workers = [subprocess.Popen([python, script, *paths[core::cores]], **options) for core in range(cores)]
    return sum(float(audio) / float(busy) for audio, busy in (own.communicate()[0].split()[-2:] for own in workers))


def throughput(given, scratch):
    peer = given.peer and peer_speed(given.peer, sorted((given.set / "calls").iterdir())[:PEER_CALLS])
    print(f"{'senko':20}{peer:7.1f} hours an hour" if peer else "no peer", flush=True)
    for name in given.runs:
        (layout, *options), archive = RUNS[name], (given.keep or scratch) / name
        seconds, peak = timing.command("run", given.set / layout, "-o", archive, *options)
        speed = sum(call.seconds for call in earmark.calls(archive)) / seconds
        print(
            f"{name:20}{speed:7.1f} hours an hour {peak:5.0f} MB",
            f"{speed / peer:5.1f} times senko" if peer else "",
            flush=True,
        )


def workers(given, scratch):
    """In turns, since a shared machine's speed drifts by more than is being measured."""
    totals = {1: 0, 2: 0}
    for turn in range(ROUNDS):
        for jobs in totals:
            run = ["run", given.set / "calls", "-o", scratch / f"{turn}-{jobs}", "--model", "campplus", "--jobs", jobs]
            totals[jobs] += timing.show(f"run --jobs {jobs}", run)
    print(f"Two workers give {totals[1] / totals[2]:.2f} times one")


def joined(calls, path, seconds):
    with wav_writer(path) as writer:
        sources = cycle(calls)
        while missing := seconds * SAMPLE_RATE - writer.getnframes():
            writer.writeframes(to_pcm(load_mono(next(sources))[:missing]))
    return path


def recordings(given, scratch):
    calls = sorted((given.set / "calls").iterdir(), key=lambda path: -path.stat().st_size)
    voice = Path(__file__).parent.parent / "examples" / "voices" / "Emma.opus"
    earmark.diarize(voice)  # the models are cached, and this process is warm
    timing.show("--help", ["--help"])
    for title, seconds in {"30 s": 30, "1 min": 60, "5 min": 300}.items():
        path = joined(calls, scratch / f"{seconds}.wav", seconds)
        timing.show(f"diarize, {title}", ["diarize", path], partial(earmark.diarize, path))
        timing.show(f"verify, {title}", ["verify", voice, path], partial(earmark.verify, voice, path))
        run = partial(earmark.run, path, scratch / f"api{seconds}")
        timing.show(f"run, {title}", ["run", path, "-o", scratch / f"cli{seconds}"], run)
    # Every call brings two new voices, which is the hardest case. The second recording is one pair throughout.
    for title, sources in {"all the calls": sorted(calls), "one call repeated": calls[:1]}.items():
        path = joined(sources, scratch / "long.wav", 4 * 3600)
        seconds = timing.show(f"run, 4 hours of {title}", ["run", path, "-o", scratch / title])
        (call,) = earmark.calls(scratch / title)
        print(f"That is {4 * 3600 / seconds:.1f} hours an hour on one core: {call.status}, {len(call.speakers)} voices")


def main():
    jobs = {job.__name__: job for job in (throughput, workers, recordings)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("job", choices=jobs)
    parser.add_argument("set", type=Path)
    parser.add_argument("--peer", type=Path)
    parser.add_argument("--runs", nargs="+", choices=RUNS, default=list(RUNS))
    parser.add_argument("--keep", type=Path, help="a new folder in which to leave the archives")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        jobs[given.job](given, Path(scratch))


if __name__ == "__main__":
    main()
