"""`run`, `diarize` and `evaluate`, as users run them."""

import json
import os
import re
import shutil
import sqlite3
from contextlib import closing
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
import pytest
from support import (
    EXAMPLES,
    RATE,
    REFERENCE,
    botched,
    calls_of,
    cli,
    copy_calls,
    der,
    example,
    refusal,
    rows,
    speakers_of,
    write_wav,
)

import earmark
from earmark.archive.database import open_for_reading, open_for_writing
from earmark.audio.fingerprint import fingerprint
from earmark.cli.main import main
from earmark.core.progress import silent
from earmark.formats.rttm import load_rttm
from earmark.systems.choice import archive_system

QUICK = {"model": "builtin", "jobs": 1}


@pytest.mark.parametrize("archive", ["default_archive", "builtin_archive"])
def test_the_examples_give_exactly_their_voices(archive, request):
    scores = earmark.evaluate(request.getfixturevalue(archive), REFERENCE)
    assert (scores.calls, scores.sides, scores.speakers, scores.clusters) == (12, 24, 6, 6)
    assert scores.cluster_impurity == scores.speaker_impurity == scores.equal_impurity == scores.speakers_lost == 0
    assert scores.der < 0.04


needs_real_calls = pytest.mark.skipif("EARMARK_REAL_CALLS" not in os.environ, reason="needs a folder of real calls")


@needs_real_calls
@pytest.mark.parametrize("layout", ["calls", "stereo"])
def test_real_calls(model, layout, tmp_path, request):
    folder = Path(os.environ["EARMARK_REAL_CALLS"])
    earmark.run(folder / layout, tmp_path, model=model)
    scores = earmark.evaluate(tmp_path, folder / "reference.rttm")
    assert scores.der <= {"campplus": 0.03, "builtin": 0.07}[model]
    if (model, layout) == ("builtin", "calls"):
        request.applymarker(pytest.mark.xfail(strict=True, reason="it takes the two people of one call for one"))
    assert scores.wrong_speaker < 0.001
    assert scores.clusters == scores.speakers


def test_the_files_agree_with_each_other(default_archive):
    calls, turns = calls_of(default_archive), load_rttm(default_archive / "turns.rttm")
    assert list(calls) == list(turns) == [f"call{number:02d}" for number in range(1, 13)]
    for name, call in calls.items():
        assert Path(call["path"]).samefile(EXAMPLES / f"{name}.opus")
        assert call["speakers"] == "2"
        sure = 0.5 <= float(call["confidence"]) <= 1
        assert (call["status"], bool(call["reason"])) == (("ok", False) if sure else ("doubtful", True))
        assert max(turn.end for turn in turns[name]) <= float(call["seconds"])
    for side in rows(default_archive / "sides.csv"):
        own = [turn.end - turn.start for turn in turns[side["call"]] if turn.speaker == side["speaker"]]
        assert (len(own), sum(own)) == (int(side["turns"]), pytest.approx(float(side["seconds"])))
    speakers = rows(default_archive / "speakers.csv")
    assert [int(speaker["calls"]) for speaker in speakers] == [7, 6, 3, 3, 3, 2]
    assert all(speaker["speaker"] in (default_archive / "report.html").read_text() for speaker in speakers)


def test_only_the_owner_can_read_an_archive(builtin_archive):
    assert all(path.stat().st_mode & 0o077 == 0 for path in [builtin_archive, *builtin_archive.glob("[!.]*")])


def test_the_api_gives_what_the_command_gives_with_any_number_of_jobs(builtin_archive, tmp_path):
    summary = earmark.run(EXAMPLES, tmp_path, **QUICK)
    assert (summary.read, summary.speakers, summary.returning_speakers) == (12, 6, 6)
    for name in ("turns.rttm", "calls.csv", "sides.csv", "speakers.csv"):
        assert (tmp_path / name).read_text() == (builtin_archive / name).read_text()


def test_diarize_prints_the_turns_that_run_stores(default_archive, models):
    printed = json.loads(cli("diarize", EXAMPLES / "call03.opus", "--format", "json").stdout)
    assert printed == asdict(earmark.diarize(EXAMPLES / "call03.opus"))
    stored = load_rttm(default_archive / "turns.rttm")["call03"]
    assert der(stored, [earmark.Turn(**turn) for turn in printed["turns"]]) == pytest.approx(0)
    assert re.match(r" +\d+\.\d\d +\d+\.\d\d  A\n", cli("diarize", EXAMPLES / "call03.opus").stdout)


def test_evaluate_states_its_rule_and_leaves_unknown_speakers_out(builtin_archive, tmp_path):
    text = cli("evaluate", builtin_archive, REFERENCE, "--collar", 0, "--no-overlap").stdout
    assert "0 s forgiven on each side of a boundary; overlap left out" in text
    assert re.search(r"Equal impurity +0.00% +at 6 clusters", text)
    # Two people under one name would be speaker impurity, unless the name means "unknown".
    for name, sides, impurity in (("Someone", 24, 3 / 24), ("Unknown_1", 18, 0)):
        (tmp_path / "truth.rttm").write_text(re.sub("Emma|Michael", name, REFERENCE.read_text()))
        scores = json.loads(cli("evaluate", builtin_archive, tmp_path / "truth.rttm", "--format", "json").stdout)
        assert (scores["sides"], scores["speaker_impurity"]) == (sides, pytest.approx(impurity))


def test_a_rerun_reads_only_what_is_new_and_speakers_keep_their_ids(tmp_path):
    calls, out = copy_calls(tmp_path / "calls", 6, 7), tmp_path / "out"
    earmark.run(calls, out, **QUICK)
    before = speakers_of(out)
    copy_calls(calls, 1, 2)
    os.utime(calls / "call06.opus", (0, 0))
    summary = earmark.run(calls, out, jobs=1)
    assert (summary.read, summary.unchanged, summary.model) == (2, 2, "builtin")
    after = speakers_of(out)
    assert before.items() <= after.items()
    assert after["call01", "1"] == before["call07", "1"]

    shutil.copy(EXAMPLES / "call03.opus", calls / "call02.opus")
    assert earmark.run(calls, out, jobs=1).read == 1
    assert speakers_of(out)["call02~2", "1"] == before["call07", "1"]
    assert speakers_of(out)["call02~2", "2"] not in after.values()  # a new person never takes an old id


def test_calls_that_move_or_go_keep_their_results(tmp_path):
    out = tmp_path / "out"
    earmark.run(copy_calls(tmp_path / "calls", 1, 2), out, **QUICK)
    turns = (out / "turns.rttm").read_text()
    moved = (tmp_path / "calls").rename(tmp_path / "moved")
    (moved / "call02.opus").unlink()
    assert earmark.run(moved, out, jobs=1).read == 0
    assert calls_of(out)["call01"]["path"] == str(moved / "call01.opus")
    assert list(earmark.run(moved, out, rebuild=True, jobs=1).unreadable) == ["call02"]
    assert (out / "turns.rttm").read_text() == turns


def test_an_interrupted_run_ends_as_a_whole_one_does(builtin_archive, tmp_path):
    def interrupt(stage, done, total):
        if done > total / 3:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        earmark.run(EXAMPLES, tmp_path, **QUICK, progress=interrupt)
    assert 0 < earmark.run(EXAMPLES, tmp_path, jobs=1).unchanged < 12
    assert (tmp_path / "turns.rttm").read_text() == (builtin_archive / "turns.rttm").read_text()


def test_a_better_model_rebuilds_the_voiceprints_and_keeps_the_ids(models, tmp_path):
    out = tmp_path / "out"
    earmark.run(copy_calls(tmp_path / "late", 7), out, **QUICK)
    calls = copy_calls(tmp_path / "calls", 1, 2, 3)
    earmark.run(calls, out, **QUICK)
    before = speakers_of(out)
    (calls / "call02.opus").unlink()
    summary = earmark.run(calls, out, model="campplus", jobs=1)
    assert (summary.read, summary.diarizer, list(summary.unreadable)) == (3, "neural", ["call02"])
    assert speakers_of(out) == before
    with open_for_reading(out) as store:
        sizes = {call.id: len(call.analysis.sides[0].voiceprint) for call in store.calls() if call.is_linked(0)}
    assert sizes == dict.fromkeys(["call01", "call03", "call07"], 192)
    assert "earlier model" in calls_of(out)["call02"]["reason"]


def test_bad_files_get_a_row_and_the_rest_go_on(model, tmp_path):
    calls, rng = copy_calls(tmp_path / "calls", 1), np.random.default_rng(0)
    (calls / "empty.wav").touch()
    (calls / "text.mp3").write_text("not audio")
    (calls / "notes.txt").write_text("passed over")
    write_wav(calls / "silence.wav", np.zeros(5 * RATE))
    write_wav(calls / "stereo-silence.wav", np.zeros((2, 5 * RATE)))
    write_wav(calls / "hiss.wav", rng.normal(0, 0.1, 20 * RATE))
    write_wav(calls / "rumble.wav", np.convolve(rng.normal(0, 0.01, 20 * RATE), np.ones(20)))
    write_wav(calls / "short.wav", example(1)[0][RATE : RATE + 3000])
    write_wav(calls / "nothing.wav", np.zeros(0))
    for _ in range(2):
        done = cli("run", calls, "-o", tmp_path / "out", "--model", model, "--jobs", 1, code=1)
        assert "passed over 1 other file.\nPassed over: notes.txt\n" in done.stdout
        assert "Could not read empty: the file is empty" in done.stderr
    table = calls_of(tmp_path / "out")
    assert table.pop("call01")["status"] == "ok"
    assert all(row["reason"] and row["speakers"] == "0" for row in table.values())
    statuses = {call: row["status"] for call, row in table.items()}
    assert statuses == dict.fromkeys(table, "no-speech") | {"empty": "unreadable", "text": "unreadable"}
    assert len(rows(tmp_path / "out" / "speakers.csv")) == 2


def test_a_bug_is_an_internal_error_whose_traceback_is_kept(tmp_path, monkeypatch, capsys):
    def in_this_process(work, tasks, jobs):
        return ((task, work(task)) for task in tasks)

    def fails_on_one_call(mel, frames):
        return fingerprint(mel, frames) if len(mel) != len(example(2)[0]) // 80 else [][0]

    calls, out, log = copy_calls(tmp_path / "calls", 1, 2), tmp_path / "out", tmp_path / "out/earmark-errors.log"
    with monkeypatch.context() as buggy:
        buggy.setattr("earmark.ingest.reading.in_workers", in_this_process)
        buggy.setattr("earmark.diarization.pipeline.fingerprint", fails_on_one_call)
        summary = earmark.run(calls, out, **QUICK)
        assert (summary.read, summary.unreadable, list(summary.internal_errors)) == (1, {}, ["call02"])
        assert summary.statuses == {"ok": 1, "internal-error": 1}
        buggy.setattr("sys.argv", ["earmark", "run", str(calls), "-o", str(out)])
        with pytest.raises(SystemExit, match="1"):
            main()
    (line,) = capsys.readouterr().err.splitlines()
    assert all(words in line for words in ("internal error on 1 call", "call02", str(log)))
    assert calls_of(out)["call02"]["status"] == earmark.calls(out)[1].status == "internal-error"
    assert all(words in log.read_text() for words in ("call02:\nTraceback", "in fails_on_one_call", "IndexError"))
    assert "Internal errors" in (out / "report.html").read_text()

    forgetful = shutil.copytree(out, tmp_path / "forgetful")
    earmark.forget(forgetful, call="call02")
    assert not any(b"call02" in path.read_bytes() for path in forgetful.iterdir())
    assert earmark.run(calls, out, jobs=1).statuses == {"ok": 2}  # the call is tried again
    assert not log.exists()


@pytest.mark.parametrize(("diarizer", "repaired"), [("builtin", True), ("bic", False)])
def test_only_a_diarizer_that_takes_seeds_reads_doubtful_calls_again(diarizer, repaired, tmp_path, monkeypatch):
    seeded = []

    def in_this_process(work, tasks, jobs):
        seeded.extend(bool(task.seeds) for task in tasks)
        return ((task, work(task)) for task in tasks)

    calls, out = copy_calls(tmp_path / "calls", 1, 2, 4), tmp_path / "out"
    monkeypatch.setattr("earmark.ingest.reading.in_workers", in_this_process)
    earmark.run(calls, out, diarizer=diarizer, doubtful_below=0.01, **QUICK)
    with open_for_writing(out) as store:
        pipeline = botched(archive_system(store.made_with(), silent).pipeline())
        doubtful = replace(pipeline.analyse(example(4)[0][None]), confidence=0)
        store.save_call(store.recordings("call", "call04")[0], doubtful)
    earmark.run(calls, out, jobs=1)
    assert seeded == [False] * 3 + [True] * repaired


def test_any_name_makes_a_unique_id_and_stays_text(tmp_path):
    names = [
        "a b/c d.opus",
        "x.opus",
        "x.ogg",
        "sub/x.opus",
        "=1+1.opus",
        "<i>.opus",
        "звонок",
        "1700.42",
        os.fsdecode(b"\xff.opus"),
    ]
    for name in names:
        write_wav(tmp_path / "calls" / name, example(1)[0][: 4 * RATE])
    (tmp_path / "calls" / "loop").symlink_to(tmp_path / "calls")
    out = tmp_path / "calls" / "out"
    for read in (len(names), 0):
        assert earmark.run(tmp_path / "calls", out, **QUICK).read == read
    assert set(load_rttm(out / "turns.rttm")) == {
        "a_b/c_d",
        "x",
        "x~2",
        "sub/x",
        "=1+1",
        "<i>",
        "звонок",
        "1700.42",
        "_",
    }
    assert "'=1+1" in calls_of(out)
    assert "<i>" not in (out / "report.html").read_text()


def test_doubtful_calls_can_be_dropped_from_the_linking(builtin_archive, tmp_path):
    out = shutil.copytree(builtin_archive, tmp_path / "out")
    assert earmark.run(EXAMPLES, out, doubtful_below=1).speakers == 6
    assert all(call["status"] == "doubtful" and call["reason"] for call in calls_of(out).values())
    assert "24 speakers" in cli("run", EXAMPLES, "-o", out, "--drop-doubtful").stdout
    assert earmark.evaluate(out, REFERENCE).speakers_lost == 6
    earmark.run(EXAMPLES, out, doubtful_below=0)
    assert speakers_of(out) == speakers_of(builtin_archive)


def test_single_linkage_can_be_chosen(builtin_archive, tmp_path):
    out = shutil.copytree(builtin_archive, tmp_path / "out")
    assert earmark.run(EXAMPLES, out, linkage="single").returning_speakers == 6
    assert earmark.evaluate(out, REFERENCE).cluster_impurity == 0
    assert "single linkage" in (out / "report.html").read_text()


@pytest.mark.parametrize("diarizer", ["factors", "simplified", "bic", "som"])
def test_the_papers_diarizers_run_on_given_speech(diarizer, tmp_path):
    calls, truth = copy_calls(tmp_path / "calls", 1, 2, 3, 4), tmp_path / "truth.rttm"
    truth.write_text("".join(re.findall(r"SPEAKER call0[1-4] .*\n", REFERENCE.read_text())))
    earmark.run(calls, tmp_path / "out", diarizer=diarizer, speech=truth, **QUICK)
    scores = earmark.evaluate(tmp_path / "out", truth)
    assert scores.missed + scores.false_alarm < 0.002
    assert scores.confusion < 0.004


def test_given_turns_are_only_linked(tmp_path):
    earmark.run(EXAMPLES, tmp_path, turns=REFERENCE, **QUICK)
    assert earmark.run(EXAMPLES, tmp_path).read == 0
    scores = earmark.evaluate(tmp_path, REFERENCE)
    assert (scores.der, scores.clusters, scores.cluster_impurity) == (pytest.approx(0), 6, 0)


def test_wrong_commands_get_one_line_and_change_nothing(tmp_path):
    (tmp_path / "empty").mkdir()
    (tmp_path / "calls.csv").write_text("mine")
    (tmp_path / "other.rttm").write_text("SPEAKER other 1 0 1 <NA> <NA> a <NA> <NA>\n")
    out = ["-o", tmp_path / "out"]
    for words, command in {
        "not a file or a folder": ["run", tmp_path / "typo", *out],
        "no recordings": ["run", tmp_path / "empty", *out],
        "would be overwritten": ["run", EXAMPLES, "-o", tmp_path],
        "campplus, builtin or a model file": ["run", EXAMPLES, *out, "--model", "campus"],
        "at least 1": ["run", EXAMPLES, *out, "--jobs", 0],
        "names none of these calls": ["run", EXAMPLES, *out, "--speech", tmp_path / "other.rttm"],
        "not an archive": ["evaluate", tmp_path / "empty", REFERENCE],
        "shares no call": ["evaluate", tmp_path / "other.rttm", REFERENCE],
        "use 'earmark run'": ["diarize", EXAMPLES],
    }.items():
        assert words in refusal(*command)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["calls.csv", "empty", "other.rttm"]
    assert (tmp_path / "calls.csv").read_text() == "mine"


def test_an_archive_has_one_writer_and_a_newer_one_is_left_alone(builtin_archive, tmp_path):
    out = shutil.copytree(builtin_archive, tmp_path / "out")
    with open_for_writing(out):
        assert "another run" in refusal("run", EXAMPLES, "-o", out)
    with closing(sqlite3.connect(out / "archive.sqlite")) as database:
        database.execute("PRAGMA user_version = 99")
    before = (out / "archive.sqlite").read_bytes()
    assert "newer earmark" in refusal("run", EXAMPLES, "-o", out)
    assert (out / "archive.sqlite").read_bytes() == before
