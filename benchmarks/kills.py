"""Kill a run, or one of its workers, at seeded moments, and check that it then ends as an unbroken one does.

python benchmarks/kills.py CALLS [COUNT]
"""

import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil


def main(calls, count=50):
    with tempfile.TemporaryDirectory() as name:

        def start(folder):
            run = ["run", calls, "-o", Path(name) / folder, "--model", "builtin"]
            return psutil.Popen(
                [sys.executable, "-m", "earmark", *run], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
            )

        def turns(folder):
            return (Path(name) / folder / "turns.rttm").read_text()

        began, _ = time.monotonic(), start("whole").wait()
        length, kills, seed = time.monotonic() - began, {"run": 0, "worker": 0}, 0
        while sum(kills.values()) < int(count):
            process, whom, seed = start(str(seed + 1)), "worker" if seed % 3 == 0 else "run", seed + 1
            time.sleep(random.Random(seed).uniform(0.25, 0.95) * length)
            try:
                workers = [child for child in process.children() if "LokyProcess" in " ".join(child.cmdline())]
                (process if whom == "run" else workers[0]).kill()
            except IndexError, psutil.NoSuchProcess:
                process.wait()
                continue
            kills[whom] += 1
            # A run outlives its worker, and needs no second try.
            ended = process.wait()
            assert (ended if whom == "worker" else start(str(seed)).wait()) == 0, f"seed {seed} failed"
            assert turns(str(seed)) == turns("whole"), f"seed {seed} ended differently"
    print("The same turns after killing", kills)


if __name__ == "__main__":
    main(*sys.argv[1:])
