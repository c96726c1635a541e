"""Kill runs at seeded moments, and check that each then ends as an unbroken one does.

    python kills.py CALLS SCRATCH COUNT

The calls are analysed once, and each run is a fork that is handed those results. So it takes a fraction of a second,
nearly all of it in the code that writes. benchmarks/kills.py does the same to whole commands.
"""

import os
import random
import shutil
import signal
import sqlite3
import sys
import time
from contextlib import closing
from pathlib import Path
from unittest.mock import patch

import earmark
from earmark.ingest import reading

FILES = ("turns.rttm", "calls.csv", "sides.csv", "speakers.csv", "report.html")


def main(calls, scratch, count):
    remembered = {}

    def from_memory(work, tasks, jobs):
        for task in random.sample(tasks, len(tasks)):
            key = task.recording.call, bool(task.seeds)
            remembered[key] = remembered.get(key) or work(task)
            yield task, remembered[key]

    def run(folder, stage):
        # Some calls are doubtful at this bar, so that they are repaired, and the second stage is spliced in.
        chosen = sorted(calls.iterdir())[: None if stage else -1]
        earmark.run(chosen, folder / "archive", model="builtin", doubtful_below=0.8)
        return {name: (folder / "archive" / name).read_text() for name in FILES}

    with patch.object(reading, "in_workers", from_memory):
        whole, lengths = [run(scratch / "first", stage) for stage in (0, 1)], []
        for stage in (0, 1):
            began = time.monotonic()
            run(scratch / "timed", stage)
            lengths.append(time.monotonic() - began)
        run(scratch / "begun", 0)
        kills, seed = 0, 0
        while kills < count:
            rng, folder, stage, seed = random.Random(seed), scratch / str(seed), seed % 2, seed + 1
            if stage:
                shutil.copytree(scratch / "begun", folder)
            if not (child := os.fork()):
                run(folder, stage)
                os._exit(0)
            time.sleep(rng.uniform(0, 1.2 * lengths[stage]))
            os.kill(child, signal.SIGKILL)
            kills += os.WIFSIGNALED(os.waitpid(child, 0)[1])
            for path in (path for name in FILES if (path := folder / "archive" / name).exists()):
                assert path.read_text() in (whole[0][path.name], whole[stage][path.name]), f"{path} is half written"
            assert run(folder, stage) == whole[stage], f"seed {seed - 1} ended differently"
            with closing(sqlite3.connect(folder / "archive" / "archive.sqlite")) as database:
                assert database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
            assert len(list((folder / "archive").iterdir())) == len(list((scratch / "first" / "archive").iterdir()))
    print(kills, "kills")


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), int(sys.argv[3]))
