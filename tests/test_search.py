"""`enroll`, `search`, `verify` and the evaluation of trials, as users run them."""

import csv
import io
import json
import os
import re
import shutil
from dataclasses import replace

import numpy as np
import pytest
from support import (
    EXAMPLES,
    RATE,
    REFERENCE,
    VOICES,
    botched,
    cli,
    copy_calls,
    example,
    example_channels,
    refusal,
    rows,
    speakers_of,
    write_wav,
)

import earmark
from earmark.archive.voices import Voice
from earmark.audio.decode import load_mono
from earmark.audio.source import Source
from earmark.core.errors import InputError
from earmark.core.options import PAPER_DETECTORS
from earmark.core.progress import silent
from earmark.detectors.hits import locate
from earmark.detectors.voiceprints import VoiceprintIndex, to_rows
from earmark.formats.rttm import load_rttm
from earmark.ingest.samples import read_samples
from earmark.systems.choice import choose_system
from earmark.voice.scorer import MIN_MATCH

EMMA, GEORGE = VOICES / "Emma.opus", VOICES / "George.opus"
TRUTH = load_rttm(REFERENCE)


def calls_with(name):
    return {call for call, turns in TRUTH.items() if name in {turn.speaker for turn in turns}}


def scores(result):
    return {hit.call: hit.score for hit in result.hits}


def is_spoken_by(name, call, start, end):
    return (
        sum(max(min(end, t.end) - max(start, t.start), 0) for t in TRUTH[call] if t.speaker == name) > (end - start) / 2
    )


def test_search_finds_the_calls_the_side_and_the_times(default_archive, models):
    printed = cli("search", default_archive, EMMA, GEORGE, "--all", "--format", "csv", "--jobs", 1).stdout
    table, speakers = list(csv.DictReader(io.StringIO(printed))), speakers_of(default_archive)
    assert printed.startswith("voice,call,score,")
    for name in ("Emma", "George"):
        own = [row for row in table if row["voice"] == name]
        assert sorted(row["call"] for row in own) == sorted(TRUTH)
        assert [float(row["score"]) for row in own] == sorted((float(row["score"]) for row in own), reverse=True)
        found = [row for row in own if row["match"] == "1"]
        assert {row["call"] for row in found} == calls_with(name)
        assert len({row["speaker"] for row in found}) == 1
        for row in found:
            assert speakers[row["call"], row["side"]] == row["speaker"]
            assert all(is_spoken_by(name, row["call"], *map(float, at.split("-"))) for at in row["listen"].split())


def test_a_pair_has_one_score_however_it_is_asked_for(archive, tmp_path):
    emma, _ = earmark.search(archive, [EMMA, GEORGE], all_calls=True, jobs=1)
    assert earmark.search(archive, [GEORGE, EMMA], all_calls=True, jobs=1)[1] == emma
    earmark.enroll(archive, "Emma", EMMA)
    assert scores(earmark.search(archive, "emma", all_calls=True)[0]) == scores(emma)
    for number in (4, 2):  # another archive, with other calls, read in another order
        earmark.run(copy_calls(tmp_path / "calls", number), tmp_path / "few", model="builtin")
    few = scores(earmark.search(tmp_path / "few", EMMA, all_calls=True)[0])
    assert few == pytest.approx({call: scores(emma)[call] for call in ("call02", "call04")}, abs=1e-4)
    assert earmark.verify(EMMA, EXAMPLES / "call04.opus", model="builtin").score == pytest.approx(
        few["call04"], abs=1e-4
    )


def test_a_name_stands_in_every_output_and_in_later_calls(models, tmp_path):
    calls, out, name = copy_calls(tmp_path / "calls", 1, 2), tmp_path / "out", "=Emma <b>Ó'Neil"
    earmark.run(calls, out, model="builtin", jobs=1)
    sample = shutil.copy(EMMA, tmp_path / "sample.opus")
    assert "stands in 1 call." in cli("enroll", out, name, sample).stdout
    sample.unlink()
    assert earmark.enroll(out, "George", speaker=speakers_of(out)["call02", "1"]).calls == 1
    for model in ("builtin", "campplus"):
        earmark.run(copy_calls(calls, 4), out, model=model, jobs=1)
        named = {key: label for key, label in speakers_of(out).items() if not re.fullmatch(r"S\d+", label)}
        assert named == dict.fromkeys([("call01", "2"), ("call04", "2")], f"'{name}") | dict.fromkeys(
            [("call02", "1"), ("call04", "1")], "George"
        )
        assert {turn.speaker for turn in load_rttm(out / "turns.rttm")["call04"]} == {"George", "=Emma_<b>Ó'Neil"}
        assert [row["speaker"] for row in rows(out / "speakers.csv")][:2] == [f"'{name}", "George"]
        assert "=Emma &lt;b&gt;" in (out / "report.html").read_text()
        emma, george = earmark.search(out, [name, "George"])
        assert (set(scores(emma)), set(scores(george))) == ({"call01", "call04"}, {"call02", "call04"})


def test_a_speaker_is_not_found_by_their_own_side(archive):
    """A false link must not confirm itself."""
    sides = speakers_of(archive)
    emma, lewis = sides["call01", "2"], next(own for own in set(sides.values()) if list(sides.values()).count(own) == 2)
    honest = scores(earmark.search(archive, emma, all_calls=True)[0])
    earmark.split(archive, lewis, "call07")
    lewis = speakers_of(archive)[next(key for key in sides if key[0] == "call07" and sides[key] == lewis)]
    alone = earmark.search(archive, lewis, all_calls=True)[0]
    assert (scores(alone)["call07"], [hit.call for hit in alone.hits if hit.match]) == (0, ["call06"])
    earmark.merge(archive, [emma, lewis])
    earmark.name(archive, emma, "Emma")
    for voice in (emma, "Emma"):
        (found,) = earmark.search(archive, voice, all_calls=True)
        assert scores(found)["call07"] == pytest.approx(honest["call07"], abs=1e-4)
        assert "call07" not in [hit.call for hit in found.hits if hit.match]
    (found,) = earmark.search(archive, emma, detector="gmm", by_side=True, all_calls=True)
    assert scores(found)["call07"] < 0


def test_removing_a_name_undoes_it_and_leaves_none_of_its_bytes(archive, builtin_archive):
    earmark.enroll(archive, "Zebedee", EMMA)
    assert earmark.enroll(archive, "zebedee", [EMMA]).samples == 1
    assert earmark.enroll(archive, "Zebedee", remove=True).calls == 0
    assert (archive / "turns.rttm").read_text() == (builtin_archive / "turns.rttm").read_text()
    assert not any(b"Zebedee" in path.read_bytes() for path in archive.iterdir())


def test_a_likely_slip_is_pointed_out(archive):
    said = []
    earmark.enroll(archive, "Emma", EMMA, notify=said.append)
    earmark.enroll(archive, "Emmy", [EMMA, GEORGE], jobs=1, notify=said.append)
    assert said == [f"{EMMA} also sounds like 'Emma'", f"{GEORGE} does not sound like the rest of 'Emmy'"]


def test_an_absent_voice_matches_nobody_and_a_search_by_name_loads_no_audio_library(tmp_path):
    earmark.run(copy_calls(tmp_path / "calls", 2, 3, 5), tmp_path / "out", model="builtin", jobs=1)
    assert earmark.enroll(tmp_path / "out", "Emma", EMMA).calls == 0
    shutil.rmtree(tmp_path / "calls")
    done = cli("search", tmp_path / "out", "Emma", env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"})
    assert done.stdout.startswith("Emma: nobody matches in 3 calls.")
    assert "numpy" in done.stderr
    assert not re.search(r"\| +(scipy|av|onnxruntime|joblib)\n", done.stderr)
    assert len(earmark.search(tmp_path / "out", "Emma", top=2)[0].hits) == 2
    with pytest.raises(InputError, match="needs the recordings"):
        earmark.search(tmp_path / "out", "Emma", detector="gmm")


def test_calls_without_a_voice_are_listed_and_a_lost_index_changes_nothing(archive, tmp_path):
    write_wav(tmp_path / "more/silence.wav", np.zeros(2 * RATE))
    (tmp_path / "more/broken.wav").touch()
    earmark.run(tmp_path / "more", archive, jobs=1)
    said = []
    (before,) = earmark.search(archive, "S0001", all_calls=True, notify=said.append)
    assert (scores(before)["broken"], before.hits[-1].call, before.searched) == (0, "silence", 12)
    assert said[0].startswith("1 of the calls were not searched")
    (index,) = archive.glob("search-*.npy")
    index.unlink()
    assert earmark.search(archive, "S0001", all_calls=True, notify=said.append) == [before]


def test_verify_takes_summed_and_stereo_calls(tmp_path):
    printed = cli("verify", EMMA, EXAMPLES / "call04.opus", "--model", "builtin").stdout
    assert re.fullmatch(
        r"Match, with a score of [\d.]+: Emma is side 2 of call04.\nThat is strong .*\nListen at 0:\d\d-.*\n",
        printed,
    )
    assert not earmark.verify(EMMA, EXAMPLES / "call02.opus", model="builtin").match
    stereo = write_wav(tmp_path / "stereo.wav", example_channels(1)[0])
    for detector in ("voiceprint", "isis"):
        hit = earmark.verify(EMMA, stereo, model="builtin", detector=detector)
        assert (hit.match, hit.side) == (True, 2)


def test_a_sample_with_two_voices_needs_a_side(model, tmp_path):
    stereo = write_wav(tmp_path / "stereo.wav", example_channels(1)[0])
    for sample in (EXAMPLES / "call01.opus", stereo):
        with pytest.raises(InputError, match=r"two voices \(A speaks for \d+ s.*--side A or --side B"):
            earmark.verify(sample, EMMA, model=model)
        assert [earmark.verify(sample, EMMA, model=model, side=side).match for side in "AB"] == [False, True]


@pytest.mark.parametrize("detector", ["gmm-top", "svm-summed"])
def test_the_papers_detectors_search_by_file_name_and_id(detector, archive):
    earmark.enroll(archive, "George", GEORGE)
    speaker = rows(archive / "sides.csv")[2]["id"]
    results = earmark.search(archive, [str(GEORGE), "George", speaker], detector=detector, by_side=True, top=6)
    assert [result.voice for result in results] == [str(GEORGE), "George", speaker]
    assert scores(results[0]) == pytest.approx(scores(results[1]), abs=1e-3)
    assert all(len(set(scores(result)) & calls_with("George")) >= 5 for result in results)


def test_bad_input_gets_one_line_and_changes_nothing(archive, tmp_path):
    earmark.enroll(archive, "Emma Stone", speaker="S0002")
    before = (archive / "turns.rttm").read_text()
    brief = write_wav(tmp_path / "brief.wav", load_mono(EMMA)[: 2 * RATE])
    assert re.search(r"has [12]\.\d s of speech, and 3 s is needed", refusal("enroll", archive, "Ann", brief))
    assert "did you mean 'Emma Stone'?" in refusal("search", archive, "Ema Stone")
    for words, job in {
        "did you mean 'Emma Stone'": lambda: earmark.search(archive, "emma"),
        "is not an archive": lambda: earmark.enroll(tmp_path / "none", "Ann", EMMA),
        "is not a file": lambda: earmark.enroll(archive, "Ann", [EMMA, tmp_path / "typo.wav"]),
        "under a second": lambda: earmark.search(archive, write_wav(tmp_path / "s.wav", np.zeros(4 * RATE))),
        "taken for a speaker's id": lambda: earmark.enroll(archive, "S0009", EMMA),
        "printable": lambda: earmark.enroll(archive, " ", EMMA),
        "no speaker 'S0099'": lambda: earmark.enroll(archive, "Ann", speaker="S0099"),
        "give recordings": lambda: earmark.enroll(archive, "Ann"),
        "is not enrolled": lambda: earmark.enroll(archive, "Ann", remove=True),
        "no side B": lambda: earmark.search(archive, EMMA, side="B"),
        "choose one with --detector": lambda: earmark.search(archive, EMMA, norm="z"),
        f"not one of: voiceprint, {PAPER_DETECTORS[0]}": lambda: earmark.search(archive, EMMA, detector="best"),
    }.items():
        with pytest.raises(earmark.EarmarkError, match=words):
            job()
    assert (archive / "turns.rttm").read_text() == before
    assert not (tmp_path / "none").exists()


def test_a_search_is_evaluated_from_its_scores_or_from_the_archive(archive, tmp_path):
    earmark.enroll(archive, "Emma S", EMMA)
    key = tmp_path / "trials"
    key.write_text("".join(f"Emma_S {call}.wav {'non' * (call not in calls_with('Emma'))}target\n" for call in TRUTH))
    (tmp_path / "scores.csv").write_text(cli("search", archive, "Emma S", "--all", "--format", "csv").stdout)
    command = "evaluate", tmp_path / "scores.csv", "--trials", key, "--det", tmp_path / "det.png", "--format", "json"
    printed = json.loads(cli(*command).stdout)
    assert (printed["targets"], printed["nontargets"], printed["eer"]) == (3, 9, 0)
    assert vars(earmark.evaluate(archive, trials=key)) == pytest.approx(printed, abs=1e-4)
    assert (tmp_path / "det.png").read_bytes().startswith(b"\x89PNG")
    key.write_text(key.read_text() + "Emma_S call99 target\n")
    with pytest.raises(InputError, match="no score for 'Emma_S' in 'call99'"):
        earmark.evaluate(archive, trials=key)
    with pytest.raises(InputError, match="give it with --trials"):
        earmark.evaluate(archive, key)


def test_a_doubtful_split_does_not_hide_a_voice(models):
    system, _ = choose_system("campplus", None, progress=silent, notify=print)
    pipeline, scorer = system.pipeline(), system.scorer()
    analysis = botched(pipeline).analyse(example(4)[0][None])
    voice = Voice("Emma", read_samples([Source.of(EMMA)], system, None, 1, silent)).embedding(scorer)
    with_segments, by_sides = (
        VoiceprintIndex(to_rows([(0, one, (0, 1))], scorer), scorer).score(voice)
        for one in (analysis, replace(analysis, segments=()))
    )
    assert with_segments.scores[0] > max(by_sides.scores[0] + 2, MIN_MATCH)
    assert all(is_spoken_by("Emma", "call04", *span) for span in locate(analysis, with_segments, 0)[1])
