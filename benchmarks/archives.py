"""The speed of every command that reads or changes an archive, at any size.

    python benchmarks/archives.py make ARCHIVE NEW_FOLDER CALLS
    python benchmarks/archives.py time FOLDER MORE_CALLS

`make` fills an archive with the turns of ARCHIVE's calls and generated voiceprints, already linked. `time` changes it,
starting by adding up to 100 of MORE_CALLS; the time beyond their audio is that less the time to add them to nothing.
"""

import json
import re
import subprocess
import sys
import tempfile
import urllib.request
from dataclasses import replace
from functools import partial
from itertools import chain, cycle
from pathlib import Path

import numpy as np
import timing
from voices import World

import earmark
from earmark.archive.database import open_for_writing
from earmark.archive.publish import publish
from earmark.archive.records import Repair
from earmark.audio.source import Source
from earmark.core.timeline import FRAME_RATE
from earmark.numerics.plda import unit

MAX_FILES = 10_000  # up to this size, every call has a file, so that a rerun can be timed
MAX_DELAY = 3000  # frames
NOISE = 0.03  # in each dimension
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
    with subprocess.Popen(review, stdout=subprocess.PIPE, text=True) as server:
        address = re.search(r"http\S+", server.stdout.readline())[0]
        for route in (
            "overview",
            "speakers",
            "speaker?label=S0002",
            "calls?speaker=S0002",
            "calls?text=77",
            "queue",
            "spot_check",
        ):
            seconds = timing.function(lambda route=route: json.load(opener.open(f"{address}api/{route}")))
            print(f"review: {route:36}{seconds:9.2f} s", flush=True)
        server.terminate()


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
        time_page(archive)
        show("merge; undo", ["merge", archive, "S0030", "S0031"], partial(earmark.undo, archive))
        show("enroll", ["enroll", archive, "Emma", voice], partial(earmark.enroll, archive, "Emma", remove=True))
        show("forget a call", ["forget", archive, "--call", "made0000007"])
    print(*(f"{path.name[:14]} {path.stat().st_size / 1e6:.1f} MB;" for path in sorted(archive.glob("[!.]*"))))


if __name__ == "__main__":
    {"make": make, "time": time}[sys.argv[1]](*map(Path, sys.argv[2:]))
