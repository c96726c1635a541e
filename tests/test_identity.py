"""A call is its sound: files that move, are tagged, grow, or give their name to another recording."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from support import (
    EXAMPLES,
    RATE,
    ROOT,
    calls_of,
    copy_calls,
    example,
    example_channels,
    exports,
    printed,
    remux,
    rows,
    speakers_of,
    write_wav,
)

import earmark
from earmark.archive.database import open_for_reading
from earmark.audio.decode import load_audio
from earmark.audio.encode import Codec, encode
from earmark.audio.envelope import EnvelopeMeter, Relation, relation

LOG = ROOT / "examples" / "log.csv"
QUICK = {"model": "builtin", "notify": lambda _: None}


@pytest.fixture
def known(tmp_path):
    """Four calls with their log, a name and a correction."""
    calls, out = copy_calls(tmp_path / "calls", 1, 2, 3, 4), tmp_path / "out"
    earmark.run(calls, out, metadata=LOG, **QUICK)
    earmark.name(out, "S0002", "Emma")
    earmark.merge(out, ["S0004", "S0005"])
    return calls, out


def all_but_paths(archive):
    return exports(archive) | {"calls.csv": [row | {"path": ""} for row in rows(archive / "calls.csv")]}


def sound_of(samples):
    meter = EnvelopeMeter()
    list(meter.passing(np.array_split(np.atleast_2d(samples), 3, axis=1)))
    return meter.sound()


def test_an_envelope_knows_its_sound_in_other_codecs_and_no_other_sound(tmp_path):
    calls = [example(number)[0][: 12 * RATE] for number in range(1, 9)]
    sounds = list(map(sound_of, calls))
    for number, (call, sound) in enumerate(zip(calls, sounds, strict=True)):
        (tmp_path / "a.mp3").write_bytes(encode(call[None] / 3, Codec("libmp3lame", "mp3", 24000)))
        assert relation(sound_of(np.pad(load_audio(tmp_path / "a.mp3")[0], (1105, 0))), sound) is Relation.SAME
        assert relation(sound, sound_of(call[: 7 * RATE])) is Relation.LONGER
        assert relation(sound, sound_of(np.array([calls[number - 1], call]))) is Relation.PART
        assert {relation(sound, other) for other in sounds[:number]} <= {Relation.OTHER}
    endings = [sound_of(np.concatenate([calls[0], call[RATE : 5 * RATE]])) for call in calls]
    assert {relation(endings[0], other) for other in endings[1:]} == {Relation.OTHER}


def test_calls_that_are_moved_renamed_tagged_and_remuxed_stay_themselves(known):
    calls, out = known
    before = all_but_paths(out)
    (calls / "2026").mkdir()
    (calls / "call01.opus").rename(calls / "2026" / "first.opus")
    remux(calls / "call02.opus", calls / "call02.opus", comment="reviewed")
    remux(calls / "call03.opus", calls / "call03.mka")
    remux(calls / "call04.opus", calls / "2026" / "last.ogg", comment="reviewed")
    for name in ("call03.opus", "call04.opus"):
        (calls / name).unlink()
    summary = earmark.run(calls, out, metadata=LOG, **QUICK)
    assert (summary.read, summary.moved, all_but_paths(out)) == (1, 3, before)  # only reading it shows what "last" is
    assert [row["path"].removeprefix(f"{calls}/") for row in calls_of(out).values()] == [
        "2026/first.opus",
        "call02.opus",
        "call03.mka",
        "2026/last.ogg",
    ]
    assert (earmark.run(calls, out).unchanged, len(earmark.corrections(out))) == (4, 2)
    assert not earmark.export(out, out.parent / "corpus", formats="kaldi", jobs=1).missing


def test_files_that_swap_names_keep_their_rows(known):
    calls, out = known
    before = all_but_paths(out)
    (calls / "call01.opus").rename(calls / "held")
    remux(calls / "call02.opus", calls / "call01.opus", comment="renumbered")
    (calls / "held").replace(calls / "call02.opus")
    assert (earmark.run(calls, out, metadata=LOG, **QUICK).read, all_but_paths(out)) == (0, before)
    assert calls_of(out)["call01"]["path"] == str(calls / "call02.opus")


@pytest.mark.parametrize("forgotten", [False, True])
def test_a_new_recording_under_an_old_name_inherits_nothing(known, forgotten, tmp_path):
    calls, out = known
    if forgotten:
        earmark.forget(out, call="call01")
    shutil.copy(EXAMPLES / "call08.opus", calls / "call01.opus")
    earmark.run(calls, out, metadata=LOG, **QUICK)
    (new,) = (call for call in earmark.calls(out) if call.path.endswith("call01.opus"))
    assert (new.log, "Emma" in new.speakers) == ({}, False)
    if not forgotten:
        assert (new.call, calls_of(out)["call01"]["Account"], calls_of(out)["call01"]["path"]) == (
            "call01~2",
            "A-101",
            "",
        )
    (tmp_path / "log.csv").write_text(LOG.read_text() + "call01.opus,2026-07-01 09:00:00,George,555-0133,A-103\n")
    earmark.run(calls, out, metadata=tmp_path / "log.csv", rebuild=True, **QUICK)
    assert calls_of(out)[new.call]["Account"] == "A-103"
    assert [call.call for call in earmark.calls(out, where="account=A-101")] == ["call01"] * (not forgotten) + [
        "call04"
    ]


@pytest.mark.parametrize("written", [0, 44, 30_000, 500_000])
def test_a_file_that_was_being_written_is_read_again_when_it_is_whole(written, tmp_path):
    path = write_wav(tmp_path / "calls/call01.wav", example(1)[0])
    whole = path.read_bytes()
    earmark.run(path, tmp_path / "whole", metadata=LOG, **QUICK)
    path.write_bytes(whole[:written])
    earmark.run(path, tmp_path / "out", metadata=LOG, **QUICK)
    for content in (whole, whole[:written]):  # the second is the same file, being copied over itself
        path.write_bytes(content)
        earmark.run(path, tmp_path / "out", **QUICK)
        assert calls_of(tmp_path / "out") == calls_of(tmp_path / "whole")


def test_a_pair_that_was_being_copied_becomes_one_call_and_outlives_a_partner(tmp_path):
    (agent, caller), _ = example_channels(2)
    calls, out, log = tmp_path / "calls", tmp_path / "out", tmp_path / "log.csv"
    log.write_text("file,account\nx-in.wav,A-1\n")
    write_wav(calls / "x-in.wav", caller)
    write_wav(calls / "x-out.wav", agent[: 9 * RATE])
    earmark.run(calls, out, metadata=log, **QUICK)
    assert list(calls_of(out)) == ["x-in", "x-out"]
    earmark.name(out, speakers_of(out)["x-in", "1"], "Michael")
    write_wav(calls / "x-out.wav", agent)
    for _ in range(2):
        earmark.run(calls, out, **QUICK)
        assert [(c.call, c.log, len(c.speakers), "Michael" in c.speakers) for c in earmark.calls(out)] == [
            ("x", {"account": "A-1"}, 2, True)
        ]
        (calls / "x-in.wav").unlink(missing_ok=True)
    earmark.forget(out, call="x")
    (calls / "x-out.wav").rename(calls / "other.wav")
    assert (earmark.run(calls, out).forgotten, calls_of(out)) == (1, {})


def test_an_export_below_the_calls_is_not_read_and_is_named(tmp_path):
    calls, out = copy_calls(tmp_path / "calls", 1, 4), tmp_path / "calls/archive"
    earmark.run(calls, out, **QUICK)
    earmark.export(out, calls / "corpus", jobs=1)
    earmark.export(out, calls / "released", formats="kaldi", jobs=1)
    for path in filter(Path.is_file, list((calls / "released").iterdir())):  # the first release wrote only folders
        path.unlink()
    assert "corpus/audio/" in printed("run", calls, "-o", out)
    assert list(calls_of(out)) == ["call01", "call04"]


def test_a_reader_sees_the_archive_as_it_was_and_does_not_hold_up_a_run(known):
    calls, out = known
    before, seen = earmark.speakers(out), []

    def look(stage, done, total):
        seen.append((earmark.speakers(out), earmark.search(out, "Emma")[0].searched))

    with open_for_reading(out) as reader:
        assert len(reader.calls()) == 4
        earmark.run(copy_calls(calls, 5, 11), out, rebuild=True, progress=look)
        assert len(reader.calls()) == 4
    assert len(seen) > 6
    assert all(own == (before, 4) for own in seen)
    assert earmark.search(out, "Emma")[0].searched == 6


def test_an_archive_of_the_first_release_keeps_what_it_knew_and_what_it_forgot(models, tmp_path):
    """It was made of calls 1 to 5 and their log. After a name and a merge, call03 and George were forgotten."""
    out, calls = tmp_path / "out", tmp_path / "calls"
    out.mkdir()
    shutil.copy(ROOT / "tests/data/forgotten-1.sqlite", out / "archive.sqlite")

    def state():
        return [(call.call, call.speakers, call.log.get("Account")) for call in earmark.calls(out)]

    before = state()
    assert before == [
        ("call01", ("Hazel", "Emma"), "A-101"),
        ("call02", ("S0004",), None),
        ("call04", ("Emma",), None),
        ("call05", ("Hazel", "S0004"), "A-105"),
    ]
    assert [own.kind for own in earmark.corrections(out)] == ["name", "merge"]
    calls.mkdir()
    earmark.run(calls, out, notify=print)
    assert state() == before
    assert earmark.run(copy_calls(calls, 1, 2, 3, 4, 5), out, metadata=LOG, notify=print).forgotten == 1
    for path in sorted(calls.iterdir()):
        remux(path, calls / "june" / f"{path.stem}.ogg", comment="reviewed")
        path.unlink()
    summary = earmark.run(calls, out, metadata=LOG, notify=print)
    assert (summary.forgotten, state()) == (1, before)


@pytest.mark.parametrize("same", [True, False])
def test_a_changed_file_whose_sound_was_never_stored_is_judged_by_its_turns(known, same):
    calls, out = known
    with closing(sqlite3.connect(out / "archive.sqlite")) as database, database:
        database.execute("DELETE FROM envelopes")
    remux(EXAMPLES / ("call01.opus" if same else "call08.opus"), calls / "call01.opus", comment="new")
    earmark.run(calls, out)
    (call,) = (call for call in earmark.calls(out) if call.path.endswith("call01.opus"))
    assert (call.call == "call01", bool(call.log), "Emma" in call.speakers) == (same, same, same)


def test_a_new_file_is_not_compared_with_every_call_that_sounds_like_it(tmp_path, monkeypatch):
    rng, compared = np.random.default_rng(0), []
    for number in range(60):
        write_wav(tmp_path / f"calls/{number}.wav", rng.normal(0, 0.1, RATE // 2))
    monkeypatch.setattr("earmark.archive.sounds.is_within", lambda *own: compared.append(own))
    earmark.run(tmp_path / "calls", tmp_path / "out", **QUICK)
    assert 0 < len(compared) < 60 * 15
