"""The watch list, alerts, the case file, and a run that follows a folder."""

import csv
import hashlib
import io
import json
import shutil
import subprocess
import sys
import threading
import time

import numpy as np
import pytest
from support import (
    EXAMPLES,
    RATE,
    ROOT,
    copy_calls,
    example,
    example_channels,
    printed,
    refusal,
    rows,
    write_wav,
)

import earmark
from earmark.archive import publish
from earmark.core.evidence import likelihood_ratio, strength
from earmark.link.watch_list import alert_threshold

LOG = ROOT / "examples" / "log.csv"


@pytest.fixture(scope="module")
def michael(tmp_path_factory):
    """A sample of the man who calls on three accounts."""
    samples, turns = example(5)
    spoken = [samples[round(t.start * RATE) : round(t.end * RATE)] for t in turns if t.speaker == "Michael"]
    return write_wav(tmp_path_factory.mktemp("sample") / "michael.wav", np.concatenate(spoken))


def found(archive, **options):
    return [(own.kind, own.call, own.voice) for own in earmark.alerts(archive, **options)]


def test_a_reader_with_after_misses_none_and_sees_none_twice(michael, tmp_path, monkeypatch):
    calls, out, seen = copy_calls(tmp_path / "calls", 1, 3), tmp_path / "out", []
    earmark.run(calls, out, model="builtin", metadata=LOG, notify=print)
    earmark.enroll(out, "Michael", michael, alert=True)
    for night in ((2, 4, 6), (5, 7, 8), (9, 10), (11, 12), ()):
        copy_calls(calls, *night)
        with monkeypatch.context() as killed:  # after the alerts are stored, and before the run's results are
            killed.setattr(publish, "_show_pending", lambda *_: sys.exit())
            with pytest.raises(SystemExit):
                earmark.run(calls, out, metadata=LOG, relink=True, notify=print)
        last = seen[-1]["number"] if seen else 0
        assert earmark.alerts(out, after=last) == []
        summary = earmark.run(calls, out, metadata=LOG, relink=True, rebuild=not night, notify=print)
        new = json.loads(printed("alerts", out, "--after", last, "--format", "json"))
        assert summary.alerts == [own["number"] for own in new]
        seen += new
    assert sorted((own["kind"], own["call"], own["voice"], own["account"]) for own in seen) == [
        ("new-account", "call05", "Michael", "A-105"),
        ("new-account", "call10", "Michael", "A-103"),
        ("new-voice", "call10", "Michael", "A-103"),
        *(("watched-voice", f"call{n:02d}", "Michael", f"A-10{own}") for n, own in ((2, 2), (5, 5), (10, 3))),
    ]
    assert all(own["score"] > 2 and own["listen"] and own["date"].startswith("2026-06") for own in seen)


def test_a_correction_withdraws_what_it_disproves_and_an_undo_raises_it_again(michael, logged):
    earmark.enroll(logged, "Michael", michael, alert=True)
    before, last = found(logged), earmark.alerts(logged)[-1].number
    earmark.split(logged, "Michael", "call05")
    assert found(logged) == [own for own in before if own[1] != "call05"] != before
    assert [own.status for own in earmark.alerts(logged, all_alerts=True) if own.call == "call05"] == ["withdrawn"] * 2
    earmark.undo(logged)
    assert sorted(found(logged, after=last)) == sorted(own for own in before if own[1] == "call05")
    earmark.split(logged, "Michael", "call10")
    earmark.merge(logged, [earmark.calls(logged)[9].speakers[1], earmark.calls(logged)[2].speakers[1]])
    assert "call10" not in {call for _, call, _ in found(logged)}
    earmark.forget(logged, speaker="Michael")
    assert {call for _, call, _ in found(logged, all_alerts=True)} <= {"call10"}


def test_alerts_are_confirmed_dismissed_and_chosen_without_losing_the_history(logged):
    first, *others = earmark.alerts(logged)
    assert "dismissed" in printed("alerts", logged, "--dismiss", first.number)
    assert earmark.alerts(logged, confirm=[others[0].number])[0].status == "confirmed"
    earmark.run(EXAMPLES, logged, rebuild=True)
    listed = csv.DictReader(io.StringIO(printed("alerts", logged, "--format", "csv")))
    assert [int(row["number"]) for row in listed] == [own.number for own in others]
    assert "no alert 99" in refusal("alerts", logged, "--confirm", 99)
    tonight = "date=2026-06-11"
    assert {own.kind for own in earmark.alerts(logged, where=tonight)} == {"new-account", "new-voice"}
    assert [own.accounts for own in earmark.speakers(logged, where=tonight, several_accounts=True)] == [
        ("A-102", "A-103", "A-105")
    ]
    assert [own.call for own in earmark.calls(logged, where=tonight, several_voices=True)] == ["call10"]


def test_the_names_are_listed_heard_or_not_and_leave_the_watch_list(michael, tmp_path):
    out = tmp_path / "out"
    earmark.run(copy_calls(tmp_path / "calls", 1), out, model="builtin")
    assert "on the watch list" in printed("enroll", out, "Michael", michael, "--alert")
    earmark.name(out, "S0001", "Hazel")
    assert [(own.speaker, own.calls, own.watched) for own in earmark.speakers(out, enrolled=True)] == [
        ("Hazel", 1, False),
        ("Michael", 0, True),
    ]
    earmark.enroll(out, "michael", alert=False)
    assert earmark.run(copy_calls(tmp_path / "calls", 2), out).alerts == []
    assert earmark.enroll(out, "Michael", alert=True).watched
    assert found(out) == [("watched-voice", "call02", "Michael")]


def test_the_threshold_rises_with_the_list_and_with_the_calls():
    usual = alert_threshold(10, 1000)
    assert alert_threshold(1, 1) == usual
    assert (alert_threshold(1000, 1) - usual, alert_threshold(10, 100_000) - usual) == pytest.approx(np.log([100, 10]))


def test_with_no_agent_known_the_agents_are_no_suspects(archive, tmp_path):
    earmark.run(EXAMPLES, archive, metadata=LOG, column={"agent": ""})
    assert [own.first_call for own in earmark.speakers(archive, several_accounts=True)] == ["call02"]
    assert {own.voice for own in earmark.alerts(archive)} == {"S0004"}


def test_the_agents_channel_gives_the_roles_and_the_name(tmp_path):
    path, out = write_wav(tmp_path / "call02.wav", example_channels(2)[0][::-1]), tmp_path / "out"
    printed("run", path, "-o", out, "--model", "builtin", "--agent-channel", "right", "--metadata", LOG)
    earmark.run(path, out, rebuild=True)
    sides = [(side["speaker"], side["role"], side["channel"]) for side in rows(out / "sides.csv")]
    assert sides == [("George", "agent", "right"), ("S0002", "customer", "left")]
    earmark.run(path, out, agent_channel="none")
    assert [side["role"] for side in rows(out / "sides.csv")] == ["", ""]


def test_a_followed_folder_has_each_call_read_once_it_is_whole(michael, tmp_path):
    calls, out, log = copy_calls(tmp_path / "calls", 1), tmp_path / "out", tmp_path / "log.csv"
    log.write_text("file,account\ncall01,A-1\n")
    earmark.run(calls, out, model="builtin")
    earmark.enroll(out, "Michael", michael, alert=True)
    whole = write_wav(tmp_path / "whole.wav", example(2)[0]).read_bytes()
    command = [
        sys.executable,
        "-m",
        "earmark",
        "run",
        calls,
        "-o",
        out,
        "--watch",
        "--format",
        "json",
        "--metadata",
        log,
    ]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as run:
        (deadline := threading.Timer(90, run.terminate)).start()
        try:
            summaries = map(json.loads, run.stdout)
            assert next(summaries)["unchanged"] == 1
            (calls / "june").mkdir()
            with (calls / "june/new.wav").open("wb") as file, log.open("a") as rows_file:
                rows_file.write("new.wav,A-2\n")
                file.write(whole[: len(whole) // 2])
                file.flush()
                earmark.name(out, "S0001", "Hazel")  # between calls, the archive can be corrected
                time.sleep(3)
                file.write(whole[len(whole) // 2 :])
            summary = next(own for own in summaries if own["read"])
            assert (summary["audio_seconds"], summary["alerts"]) == (pytest.approx(34.79, abs=0.02), [1])
            assert [(own.call, own.account) for own in earmark.alerts(out)] == [("june/new", "A-2")]
            shutil.move(calls / "june", calls / "2026")
            assert next(own for own in summaries if own["moved"])["read"] == 0
        finally:
            deadline.cancel()
            run.terminate()
    assert "give one or more" in refusal("run", calls / "call01.opus", "-o", out, "--watch")


@pytest.mark.parametrize(
    ("ratio", "words", "figure"),
    [
        (1.5, "no support either way", "1.5"),
        (55, "moderate support for one person", "55"),
        (1 / 1234, "strong support for two people", "1,200"),
        (3e6, "extremely strong support for one person", "over a million"),
    ],
)
def test_a_score_in_words(ratio, words, figure):
    assert (strength(np.log(ratio)), likelihood_ratio(np.log(ratio))) == (words, figure)


def test_a_case_file_has_each_call_with_its_hash_sample_and_strength(michael, logged, tmp_path):
    earmark.enroll(logged, "<b>M</b>", michael)
    printed("report", logged, "-o", tmp_path / "case.html", "--speaker", "<b>m</b>")
    page = (tmp_path / "case.html").read_text()
    for call, day, account in (
        ("call02", "06-01", "A-102"),
        ("call05", "06-03", "A-105"),
        ("call10", "06-11", "A-103"),
    ):
        exhibit = page.partition(f"<h2>{call}</h2>")[2].partition("<h2>")[0]
        digest = hashlib.sha256((EXAMPLES / f"{call}.opus").read_bytes()).hexdigest()
        assert all(words in exhibit for words in (f"2026-{day}", account, digest, " seconds", "<audio"))
        assert exhibit.count("support for one person") == 2
    assert (page.count("<audio"), "<b>M" in page, "<h2>Limits" in page) == (3, False, True)
