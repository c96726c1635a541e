"""Forgetting, and what leaves the machine."""

import os
import pty
import random
import re
import shutil

import pytest
from support import EXAMPLES, VOICES, calls_of, cli, copy_calls, example, exports, printed, refusal, remux, speakers_of

import earmark
from earmark.archive.database import open_for_reading, open_for_writing
from earmark.archive.scrub import mark_unscrubbed
from earmark.audio.encode import Codec, encode
from earmark.formats.rttm import load_rttm

REPORTS_SOCKETS = """
import os, sys
sys.addaudithook(lambda event, _: event in ("socket.connect", "socket.getaddrinfo", "socket.sendto") and os._exit(77))
"""


def traces(archive, chosen):
    """Bytes of the chosen sides: each voiceprint, its form in the index, and its fingerprint."""
    with open_for_reading(archive) as store:
        sides = [
            s
            for c in store.calls()
            for s, label in zip(c.analysis.sides, c.speakers, strict=True)
            if chosen(c.id, label)
        ]
        embeddings = store.scorer().project_all(sides)
    found = [own for side in sides for own in (side.voiceprint[:6].tobytes(), side.fingerprint[:24])]
    found += [row[:6].tobytes() for row in embeddings.vectors]
    assert sides
    assert remaining(archive, found) == found
    return found


def remaining(archive, needles):
    everything = b"".join(path.read_bytes() for path in archive.iterdir())
    return [needle for needle in needles if needle in everything]


def test_a_forgotten_speaker_leaves_no_bytes_and_does_not_come_back(tmp_path):
    calls, out, log = copy_calls(tmp_path / "calls", 1, 2, 4), tmp_path / "out", tmp_path / "log.csv"
    log.write_text("file,number\ncall01,555-0199\ncall02,555-0100\n")
    earmark.run(calls, out, model="builtin", metadata=log)
    earmark.enroll(out, "Zebedee", VOICES / "Emma.opus")
    others = {
        call: [t for t in turns if t.speaker != "Zebedee"] for call, turns in load_rttm(out / "turns.rttm").items()
    }
    needles = [*traces(out, lambda _, label: label == "Zebedee"), b"Zebedee", b"555-0199"]
    (out / ".calls.csv.1.earmark-partial").write_text("Zebedee")  # as a run that was killed leaves it
    assert "2 sides and the name Zebedee" in printed("forget", out, "--speaker", "zebedee")
    for rebuild in (False, True):
        assert remaining(out, [*needles, b"555-0100"]) == [b"555-0100"]
        assert load_rttm(out / "turns.rttm") == others
        earmark.run(calls, out, rebuild=rebuild, metadata=log)
    assert (remaining(out, needles), load_rttm(out / "turns.rttm")) == ([], others)


def test_a_forgotten_call_stays_out_under_any_name(archive, tmp_path):
    needles = [*traces(archive, lambda call, _: call == "call03"), b"call03"]
    assert earmark.forget(archive, call="call03").calls == 1
    (copy_calls(tmp_path / "more", 3) / "call03.opus").rename(tmp_path / "more" / "renamed.opus")
    summary = earmark.run([EXAMPLES, tmp_path / "more"], archive, metadata=EXAMPLES.parent / "log.csv")
    assert (summary.read, summary.forgotten, len(calls_of(archive)), remaining(archive, needles)) == (0, 2, 11, [])


def test_calls_before_a_date_are_forgotten_by_the_log_or_else_by_the_file(tmp_path):
    calls, out = copy_calls(tmp_path / "calls", 1, 2, 3, 4), tmp_path / "out"
    for number in (1, 2):
        os.utime(calls / f"call0{number}.opus", (1e9, 1e9))
    (tmp_path / "log.csv").write_text("file,date\ncall02,2020-01-01\ncall03,2019-12-31 23:59\n")
    earmark.run(calls, out, model="builtin", metadata=tmp_path / "log.csv")
    assert earmark.forget(out, before="2020-01-01").calls == 2
    assert list(calls_of(out)) == ["call02", "call04"]
    assert earmark.forget(out, before="2999-01-01").calls == 2
    assert (earmark.run(calls, out).forgotten, earmark.speakers(out), (out / "turns.rttm").read_text()) == (4, [], "")


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ([], "say what to forget"),
        (["--call", "call01", "--call", "typo"], "no call 'typo'"),
        (["--speaker", "S0001", "--speaker", "S0099"], "no speaker 'S0099'"),
        (["--before", "01/02/2024"], "like 2024-06-30"),
    ],
)
def test_a_wrong_command_forgets_nothing(arguments, words, archive, builtin_archive):
    assert words in refusal("forget", archive, *arguments)
    assert speakers_of(archive) == speakers_of(builtin_archive)


def test_what_was_forgotten_stays_so_in_a_tagged_file_and_in_a_duplicate(tmp_path):
    calls, out, log = copy_calls(tmp_path / "calls", 1, 3, 4), tmp_path / "out", EXAMPLES.parent / "log.csv"
    for number in (1, 3):
        (calls / f"copy{number}.mp3").write_bytes(encode(example(number)[0][None], Codec("libmp3lame", "mp3", 32000)))
    earmark.run(calls, out, model="builtin", metadata=log, notify=print)
    assert earmark.forget(out, speaker="S0002").sides_in == ["call01", "call04", "copy1"]
    assert earmark.forget(out, call="call03").call_ids == ["call03", "copy3"]
    before = speakers_of(out)
    for path in list(calls.iterdir()):
        remux(path, path, comment="reviewed")
    remux(calls / "call04.opus", calls / "again.mka")
    assert earmark.run(calls, out, metadata=log, rebuild=True, notify=print).forgotten == 2
    assert speakers_of(out) == before | {("again", "1"): before["call04", "1"]}
    assert not remaining(out, [b"A-101", b"A-103"])
    # The days of the calls outlive their rows, and the copies go with them.
    assert earmark.forget(out, before="2026-06-02").call_ids == ["call01", "copy1"]


def test_a_name_goes_with_its_last_side_unless_it_has_a_sample(tmp_path):
    out = tmp_path / "out"
    earmark.run(copy_calls(tmp_path / "calls", 1), out, model="builtin")
    earmark.name(out, "S0001", "Zelda")
    earmark.enroll(out, "Emma", VOICES / "Emma.opus")
    earmark.run(copy_calls(tmp_path / "calls", 3, 5, 7), out)
    assert earmark.forget(out, call="call01").names == []
    assert [call.speakers[0] for call in earmark.calls(out)] == ["Zelda"] * 3
    assert earmark.forget(out, before="2999-01-01").names == ["Zelda"]
    assert remaining(out, [b"Zelda", b"Emma"]) == [b"Emma"]


def test_neither_a_placeholder_nor_a_new_tag_decides_a_calls_date(tmp_path):
    calls, out, said = copy_calls(tmp_path / "calls", 1, 2), tmp_path / "out", []
    for path in calls.iterdir():
        os.utime(path, (1e9, 1e9))
    (tmp_path / "log.csv").write_text("file,date\ncall01,1970-01-01\n")
    earmark.run(calls, out, model="builtin", metadata=tmp_path / "log.csv", notify=said.append)
    remux(calls / "call02.opus", calls / "call02.opus", comment="reviewed")
    earmark.run(calls, out)
    assert earmark.forget(out, before="2020-01-01", notify=said.append).call_ids == ["call02"]
    assert ("line 2: '1970-01-01'" in said[0], "call01" in said[1]) == (True, True)


def test_forget_shows_what_would_go_and_asks_at_a_terminal(archive):
    before, command = exports(archive), ("forget", archive, "--call", "call02", "--speaker", "S0002")
    listed = printed(*command, "--dry-run")
    assert listed.splitlines()[:3] == ["This would forget 1 call and 3 sides:", "  call02", "  their side of call01"]
    keyboard, terminal = pty.openpty()
    for answer, code in ((b"n\n", 2), (b"y\n", 0)):
        assert exports(archive) == before
        os.write(keyboard, answer)
        assert listed in cli(*command, stdin=terminal, code=code).stderr
    assert "call02" not in calls_of(archive)


def test_no_copy_of_an_erased_row_is_left_in_the_unused_parts_of_pages(archive):
    def left():
        return {int(own) for own in re.findall(rb"<row (\d+)>", (archive / "archive.sqlite").read_bytes())} - set(
            numbers[1::2]
        )

    rng = random.Random(0)
    numbers = rng.sample(range(4000), 4000)
    with open_for_writing(archive) as store, store.transaction() as database:
        rows = [(str(number), f"<row {number}>" + "x" * rng.randrange(900)) for number in numbers]
        database.executemany("INSERT INTO log VALUES (?, '', '', '', ?)", rows)
        database.executemany("DELETE FROM log WHERE call = ?", [row[:1] for row in rows[::2]])
    assert left()  # secure_delete alone is not enough
    with open_for_writing(archive) as store, store.transaction():
        mark_unscrubbed(store)
    with open_for_reading(archive) as store:
        assert dict(store.database.execute("SELECT call, fields FROM log")) == dict(rows[1::2])
        assert store.value("PRAGMA integrity_check") == "ok"
    assert not left()


def test_no_process_of_a_run_opens_a_socket(models, tmp_path):
    (tmp_path / "sitecustomize.py").write_text(REPORTS_SOCKETS)
    shutil.copy(EXAMPLES / "call01.opus", tmp_path / "a.opus")
    watching = os.environ | {"PYTHONPATH": str(tmp_path)}
    # ONNX Runtime's telemetry is C++, which the hook cannot see, but it first keeps a device id in the user's cache.
    quiet = ("ORT_DISABLE_TELEMETRY", "CI", "XDG_CACHE_HOME")
    (home := tmp_path / "home").mkdir()
    watching = {name: value for name, value in watching.items() if name not in quiet} | {"HOME": str(home)}
    cli("run", tmp_path / "a.opus", "-o", tmp_path / "out", env=watching)
    assert not list(home.iterdir())
    without_models = {name: value for name, value in watching.items() if name != "EARMARK_MODELS"}
    cli("diarize", tmp_path / "a.opus", env=without_models | {"EARMARK_CACHE": str(tmp_path)}, code=77)


def test_names_stay_text_in_the_terminal_and_in_sql(archive, tmp_path):
    (tmp_path / "log.csv").write_text('file,"note\'); DROP TABLE calls;--"\ncall01,"\x1b[2J\n=cmd"\n')
    earmark.run(EXAMPLES, archive, metadata=tmp_path / "log.csv")
    earmark.name(archive, "S0001", "@x'); DROP TABLE sides;--")
    assert "\x1b" not in printed("calls", archive) + (archive / "calls.csv").read_text()
    assert printed("speakers", archive, "--format", "csv").splitlines()[1].startswith("'@x'); DROP")
    assert len(earmark.calls(archive, where="note'); DROP TABLE calls;--!=")) == 1
