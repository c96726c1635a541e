"""The speed of every command that reads or changes an archive, at any size.

    python benchmarks/archives.py make ARCHIVE NEW_FOLDER CALLS
    python benchmarks/archives.py time FOLDER MORE_CALLS
    python benchmarks/archives.py relink FOLDER

`make` fills an archive with the turns of ARCHIVE's calls and generated voiceprints, already linked, and a log that
names the agents. `time` changes it, starting by adding up to 100 of MORE_CALLS; the time beyond their audio is
that less the time to add them to nothing.
"""

import json
import os
import re
import resource
import shutil
import signal
import subprocess
import sys
import tempfile
import urllib.request
from dataclasses import replace
from functools import partial
from itertools import chain, cycle
from pathlib import Path
from time import perf_counter
from unittest.mock import patch

import numpy as np
import timing
from voices import World

import earmark
from earmark.archive import links
from earmark.archive.database import EXPORTS, open_for_writing
from earmark.archive.publish import publish
from earmark.archive.records import Repair
from earmark.audio.source import Source
from earmark.core.timeline import FRAME_RATE
from earmark.numerics.plda import unit

MAX_FILES = 10_000  # up to this size, every call has a file, so that a rerun can be timed
MAX_DELAY = 3000  # frames
NOISE = 0.03  # in each dimension
CALLERS = ["S1501", "S1502", "S1503"]  # the lowest ids are the agents'
LOG_COLUMNS = "date", "agent", "account"
EXAMPLES = Path(__file__).parent.parent / "examples"


def make(source, folder, count):
    world, rng, count = World(source), np.random.default_rng(0), int(str(count))
    speakers, files = world.speakers(2 * count, rng), folder.absolute() / "calls"
    vectors = chain.from_iterable(world.voiceprints(speakers, rng))
    files.mkdir(parents=True)
    with open_for_writing(folder / "archive") as store:
        store.configure(world.settings, world.scorer)
        with store.changing(voices=True) as database:
            for number, call in zip(range(count), cycle(c for c in world.calls if len(c.members) == 2), strict=False):
                path = files / f"made{number:07d}.wav"
                if count <= MAX_FILES:
                    path.symlink_to(call.recording.source.path)
                recording = replace(
                    call.recording, call=path.stem, source=Source(str(path)), digest=rng.bytes(32).hex()
                )
                delay = int(rng.integers(MAX_DELAY))  # this and the new fingerprints keep it from being a repeat
                sides = tuple(
                    replace(
                        own,
                        spans=own.spans + delay,
                        voiceprint=next(vectors),
                        fingerprint=rng.bytes(len(own.fingerprint)),
                    )
                    for own in call.analysis.sides
                )
                analysis = replace(call.analysis, sides=sides, seconds=call.analysis.seconds + delay / FRAME_RATE)
                store.replace_call(recording, analysis, Repair.TRIED)
            ids = np.unique(speakers, return_inverse=True)[1] + 1
            database.executemany(  # a term of 0 would mean none yet
                "UPDATE sides SET speaker = ?1, cluster = ?1, fresh = 0, archive_term = 0.01 WHERE id = ?2",
                zip(ids.tolist(), range(1, 2 * count + 1), strict=True),
            )
            database.execute("UPDATE archive SET relink = 0, next_speaker = ?", [int(ids.max()) + 1])
            database.execute("UPDATE touched SET moved = 0")  # or each call would be checked for repeats
            add_log(database, speakers.reshape(-1, 2), rng)
        publish(store)


def add_log(database, speakers, rng):
    """It names each call's agent, and one call in a hundred is on another caller's account."""
    agents, accounts = speakers.T
    accounts = np.where(rng.random(len(accounts)) < 0.01, rng.permutation(accounts), accounts)
    days = np.datetime64("2026-01-01") + np.arange(len(accounts)) * 365 // len(accounts)
    for number, row in enumerate(zip(days.astype(str), agents, accounts, strict=True)):
        fields = dict(zip(LOG_COLUMNS, (row[0], f"Agent {row[1]}", f"A{row[2]}"), strict=True))
        database.execute(
            "INSERT INTO log VALUES (?, ?, ?, ?, ?)", (f"made{number:07d}", *fields.values(), json.dumps(fields))
        )
    database.execute("UPDATE archive SET log_columns = ?", [json.dumps(LOG_COLUMNS)])


def add_known_people(archive):
    """Real calls would touch none of the generated speakers. These are 100 stored ones again, with other noise."""
    rng = np.random.default_rng()
    with open_for_writing(archive) as store:
        for call in store.calls(rng.integers(1, store.value("SELECT max(number) FROM calls"), 100)):
            name, sides = rng.bytes(32).hex(), call.analysis.sides
            sides = [replace(s, voiceprint=unit(s.voiceprint + rng.normal(0, NOISE, len(s.voiceprint)))) for s in sides]
            recording = replace(call.recording, call=f"{call.id}-{name[:6]}", source=Source(name), digest=name)
            analysis = replace(call.analysis, sides=tuple(sides), seconds=call.analysis.seconds + rng.uniform(1, 9))
            store.save_call(recording, analysis, Repair.TRIED)
        publish(store)


def time_page(archive):
    review = [sys.executable, "-m", "earmark", "review", archive, "--no-browser"]
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def ask(route, title="", **body):
        began = perf_counter()
        answer = json.load(opener.open(f"{address}api/{route}", json.dumps(body).encode() if body else None))
        print(f"review: {title or route:36}{perf_counter() - began:9.2f} s", flush=True)
        return answer

    with subprocess.Popen(review, stdout=subprocess.PIPE, text=True) as server:
        address = re.search(r"http\S+", server.stdout.readline())[0]
        for route in (
            "overview",
            "speakers",
            "speaker?label=S0030",
            "calls?speaker=S0030",
            "calls?text=77",
            "spot_check",
        ):
            ask(route)
        for same in (True, False, True):
            question = ask("queue")["items"][0]
            sides, doubt = [side["id"] for side in question["sides"]], question["doubt"]
            ask("correct", f"an answer to a {doubt}", action="answer", doubt=doubt, sides=sides, same=same)
        ask("correct", "merge two callers", action="merge", speakers=CALLERS[:2])
        ask("correct", "name a caller", action="name", speaker=CALLERS[2], name="Ann")
        ask("correct", "merge two agents", action="merge", speakers=["S0032", "S0033"])
        for _ in range(6):
            ask("correct", "undo", action="undo")
        server.send_signal(signal.SIGINT)  # it then writes the files
        server.communicate()


def time_copying(archive, scratch):
    """To the disk, as earmark writes them."""
    began = perf_counter()
    for name in EXPORTS:
        with shutil.copy(archive / name, scratch / name).open("r+b") as file:
            os.fsync(file.fileno())
    print(f"{'copying the exports':44}{perf_counter() - began:9.2f} s", flush=True)


def relink(folder):
    link, linking = links.link_archive, []

    def timed(*arguments):
        linking.append(timing.function(partial(link, *arguments)))

    with patch.object(links, "link_archive", timed), open_for_writing(folder / "archive") as store:
        store.configure(store.made_with(), store.scorer(), relink=True)
        seconds = timing.function(partial(publish, store))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(f"linking {sum(linking):.0f} s, and all that follows {seconds - sum(linking):.0f} s, in {peak:.0f} MB")


def time(folder, more):
    archive, voice, show = folder / "archive", EXAMPLES / "voices" / "Emma.opus", timing.show
    with tempfile.TemporaryDirectory() as name:
        scratch, added = Path(name), sorted(more.iterdir())[:100]
        alone = show(f"run, {len(added)} calls into nothing", ["run", *added, "-o", scratch / "new"])
        seconds = show(f"run, {len(added)} more calls", ["run", *added, "-o", archive])
        print(f"That is {seconds - alone:.1f} s beyond their audio")
        print(f"100 calls of known people take {timing.function(partial(add_known_people, archive)):.1f} s", flush=True)
        if any((files := folder / "calls").iterdir()):
            show("run, nothing new", ["run", files, "-o", archive], partial(earmark.run, files, archive))
        for title, sought in {"id": "S0030", "sample": str(voice)}.items():
            show(
                f"search by {title}",
                ["search", archive, sought, "--top", 50],
                partial(earmark.search, archive, sought, top=50),
            )
        show("speakers", ["speakers", archive], partial(earmark.speakers, archive))
        show(
            "calls of a speaker",
            ["calls", archive, "--speaker", "S0030"],
            partial(earmark.calls, archive, speaker="S0030"),
        )
        label = partial(
            earmark.label, archive, EXAMPLES / "transcripts/call01.json", scratch / "api", call="made0000001"
        )
        show("label", ["label", archive, label.args[1], "-o", scratch / "cli", "--call", "made0000001"], label)
        export = partial(earmark.export, archive, scratch / "x", formats="rttm", speaker="S0030")
        show(
            "export a speaker",
            ["export", archive, "-o", scratch / "y", "--format", "rttm", "--speaker", "S0030"],
            export,
        )
        show(
            "report",
            ["report", archive, "-o", scratch / "a.html"],
            partial(earmark.report, archive, scratch / "b.html"),
        )
        show("alerts", ["alerts", archive], partial(earmark.alerts, archive))
        time_page(archive)
        time_copying(archive, scratch)
        for title, pair in {"callers": CALLERS[:2], "agents": ["S0030", "S0031"]}.items():
            show(f"merge two {title}; undo", ["merge", archive, *pair], partial(earmark.undo, archive))
        show("enroll", ["enroll", archive, "Emma", voice], partial(earmark.enroll, archive, "Emma", remove=True))
        show("forget a call", ["forget", archive, "--call", "made0000007"])
    print(*(f"{path.name[:14]} {path.stat().st_size / 1e6:.1f} MB;" for path in sorted(archive.glob("[!.]*"))))


if __name__ == "__main__":
    {"make": make, "time": time, "relink": relink}[sys.argv[1]](*map(Path, sys.argv[2:]))
