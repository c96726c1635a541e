"""Any sequence of things that users do to files and to an archive leaves what a simple model says it should."""

import os
import shutil
import tempfile
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from unittest.mock import patch

import numpy as np
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)
from support import RATE, assert_saved_table_is_right, example, remux, write_wav

import earmark
from earmark.audio.decode import load_mono
from earmark.diarization.pipeline import Pipeline

PLACES = [f"{folder}{name}" for folder in ("", "june/", "july/") for name in ("a", "b")]
RECORDINGS = 8
PICK = st.integers(0, 99)


@cache
def recording(number):
    """Its length says which it is."""
    return example(number + 1)[0][: (10 + number) * RATE]


@dataclass
class StoredCall:
    id: str = ""
    account: str | None = None
    name: str = ""  # that the user gave to its first side
    sides: int = 2


class Archive(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.folder = Path(tempfile.mkdtemp())
        self.calls, self.out = self.folder / "calls", self.folder / "out"
        self.files, self.stored, self.forgotten = {}, {}, set()  # each is by the recording's number
        self.made, self.tags, self.rows, self.is_run = 0, 0, {}, False

    def teardown(self):
        shutil.rmtree(self.folder)

    def listed(self):
        return {round(call.seconds) - 10: call for call in earmark.calls(self.out)}

    def free(self, place, suffix=".wav"):
        """The path, with any recording that was there gone."""
        self.files = {
            n: path for n, path in self.files.items() if path.with_suffix("") != self.calls / place or path.unlink()
        }
        self.is_run = False
        (self.calls / place).parent.mkdir(parents=True, exist_ok=True)
        return self.calls / f"{place}{suffix}"

    @initialize()
    def begin(self):
        for place in PLACES[1:4]:
            self.record(place)
        self.run(rebuild=False)

    @precondition(lambda self: self.made < RECORDINGS)
    @rule(place=st.sampled_from(PLACES))
    def record(self, place):
        path = write_wav(self.free(place), recording(self.made))
        self.files[self.made] = path
        self.made += 1

    @rule(pick=PICK, place=st.sampled_from(PLACES), suffix=st.sampled_from(["", ".wav", ".mka"]))
    def move(self, pick, place, suffix):
        """With a suffix, it is tagged and put in that container too."""
        number = sorted(self.files)[pick % len(self.files)]
        old = self.files.pop(number)
        held = old.rename(self.folder / "held")
        self.files[number] = path = self.free(place, suffix or old.suffix)
        self.tags += 1
        remux(held, path, comment="x" * self.tags) if suffix else held.rename(path)

    @rule(pick=PICK)
    def tag(self, pick):
        path = self.files[sorted(self.files)[pick % len(self.files)]]
        self.move(pick, str(path.relative_to(self.calls).with_suffix("")), path.suffix)

    @rule(rebuild=st.booleans())
    def run(self, rebuild, metadata=None):
        earmark.run(self.calls, self.out, model="builtin", speakers=2, rebuild=rebuild, metadata=metadata, notify=print)
        listed, self.is_run = self.listed(), True
        for number in self.files.keys() - self.forgotten:
            assert listed[number].path == str(self.files[number])
            self.stored.setdefault(number, StoredCall(listed[number].call))

    @precondition(lambda self: self.files.keys() - self.forgotten)
    @rule()
    def log(self):
        """The phone system adds a row for each new recording, under the name that it has at the time."""
        for number in self.files.keys() - self.forgotten - self.rows.keys():
            self.rows[number] = f"{self.files[number]},2026-06-{number + 1:02d},A-{number}\n"
        (self.folder / "log.csv").write_text("file,date,account\n" + "".join(self.rows.values()))
        self.run(rebuild=False, metadata=self.folder / "log.csv")
        for number in self.rows.keys() & self.stored.keys():
            self.stored[number].account = f"A-{number}" if self.stored[number].sides == 2 else None

    @precondition(lambda self: self.stored and not any(call.name for call in self.stored.values()))
    @rule(pick=PICK)
    def name(self, pick):
        number = sorted(self.stored)[pick % len(self.stored)]
        if self.stored[number].sides == 2:
            earmark.name(self.out, self.listed()[number].speakers[0], "Ann", notify=print)
            for other, call in self.listed().items():
                self.stored[other].name = "Ann" * (call.speakers[:1] == ("Ann",) and other == number)

    @precondition(lambda self: self.stored)
    @rule(pick=PICK)
    def forget_a_call(self, pick):
        number = sorted(self.stored)[pick % len(self.stored)]
        assert earmark.forget(self.out, call=self.stored.pop(number).id).calls == 1
        self.forgotten.add(number)

    @precondition(lambda self: any(call.sides == 2 for call in self.stored.values()))
    @rule()
    def forget_a_speaker(self):
        listed = self.listed()
        speaker = next(call.speakers[1] for call in listed.values() if len(call.speakers) == 2)
        earmark.forget(self.out, speaker=speaker, notify=print)
        for number, call in listed.items():
            if speaker in call.speakers:
                own = self.stored[number]
                own.sides, own.account, own.name = own.sides - 1, None, own.name * (speaker != "Ann")

    @precondition(lambda self: self.is_run and any(self.stored[n].sides for n in self.stored.keys() & self.files))
    @rule()
    def export(self):
        """Into the folder of calls, where later runs must pass it over."""
        self.tags += 1
        done = earmark.export(self.out, self.calls / f"corpus{self.tags}", formats="kaldi", jobs=1, notify=print)
        lengths = {round(len(load_mono(path)) / RATE) - 10 for path in done.folder.glob("audio/*.wav")}
        assert lengths == {number for number in self.stored.keys() & self.files if self.stored[number].sides}

    @invariant()
    def holds_what_it_should(self):
        listed = self.listed()
        assert {n: (c.call, c.log.get("account"), len(c.speakers)) for n, c in listed.items()} == {
            n: (own.id, own.account, own.sides) for n, own in self.stored.items()
        }
        assert all(listed[n].speakers[0] == own.name for n, own in self.stored.items() if own.name)
        assert_saved_table_is_right(self.out)
        everything = b"".join(path.read_bytes() for path in self.out.iterdir())
        assert not [n for n in self.forgotten if f'"A-{n}"'.encode() in everything]


def test_any_sequence_leaves_what_the_model_says():
    analyses, analyse = {}, Pipeline.analyse

    def remembered(pipeline, channels, *rest, **options):
        key = channels.shape, np.round(channels.std(), 6)
        analyses[key] = analyses.get(key) or analyse(pipeline, channels, *rest, **options)
        return analyses[key]

    def in_this_process(work, tasks, jobs):
        return ((task, work(task)) for task in tasks)

    with (
        patch.object(Pipeline, "analyse", remembered),
        patch("earmark.archive.publish.LARGE_FROM_CALLS", 0),
        patch("earmark.archive.side_table.PATCH_BELOW_SHARE", 100),
        patch("earmark.ingest.reading.in_workers", in_this_process),
        patch("earmark.ingest.identity.in_workers", in_this_process),
    ):
        examples = int(os.environ.get("EARMARK_FUZZ", 1000)) // 100
        run_state_machine_as_test(Archive, settings=settings(max_examples=examples, stateful_step_count=25))
