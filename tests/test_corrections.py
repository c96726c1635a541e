"""Naming, merging, splitting and undoing, and repairs from the archive's voices."""

import os
import re
import shutil
import tempfile
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from scipy.stats import binomtest
from support import (
    EXAMPLES,
    REFERENCE,
    VOICES,
    botched,
    calls_of,
    copy_calls,
    der,
    example_channels,
    exports,
    printed,
    refusal,
    rows,
    speakers_of,
    write_wav,
)

import earmark
from earmark.archive import links
from earmark.archive.database import open_for_reading, open_for_writing
from earmark.archive.questions import QuestionKind, error_estimate, queue
from earmark.archive.side_table import SideTable
from earmark.audio.decode import load_audio
from earmark.commands.answer import answer
from earmark.core.errors import InputError
from earmark.core.progress import silent
from earmark.formats.rttm import load_rttm
from earmark.systems.choice import archive_system


@pytest.fixture(params=["whole", "incremental"])
def linking(request, monkeypatch):
    if request.param == "incremental":
        monkeypatch.setattr(links, "WHOLE_UP_TO", 0)
        monkeypatch.setattr(links, "WHOLE_FROM_SHARE", 1)


def test_corrections_hold_through_a_relink_and_are_undone(linking, archive):
    before = exports(archive)
    assert "now S0002" in printed("merge", archive, "S0002", "s0005")
    assert "now S0007" in printed("split", archive, "S0001", "call03", "call07")
    corrected = speakers_of(archive)
    assert (corrected["call03", "2"], corrected["call03", "1"], corrected["call07", "1"]) == ("S0002", "S0007", "S0007")
    assert {call.call for call in earmark.calls(archive, speaker="S0005")} >= {"call01", "call03"}  # by its successor
    earmark.run(EXAMPLES, archive, relink=True)
    assert speakers_of(archive) == corrected
    assert "S0002 and S0005 are one person" in printed("undo", archive, 1)
    assert earmark.undo(archive).kind == "split"
    assert (exports(archive), earmark.corrections(archive)) == (before, [])


def test_every_link_says_how_sure_it_is_and_the_queue_follows(archive):
    earmark.split(archive, "S0001", "call03")
    earmark.merge(archive, ["S0002", "S0005"])
    sides = rows(archive / "sides.csv")
    chances = {
        own: [side["link_probability"] for side in sides if side["id"] == own] for own in ("S0002", "S0003", "S0007")
    }
    assert (chances["S0007"], set(chances["S0002"])) == ([""], {"1.00"})  # linked to nobody, and the user's word
    assert all(0.5 < float(chance) < 1 for chance in chances["S0003"])
    listed = {speaker.speaker: speaker.weakest_link for speaker in earmark.speakers(archive)}
    assert (listed["S0003"], listed["S0007"]) == (float(min(chances["S0003"])), None)
    assert [chance for call in earmark.calls(archive) for chance in call.link_probabilities] == [
        float(side["link_probability"]) if side["link_probability"] else None for side in sides
    ]
    assert "weakest_link" in printed("speakers", archive)
    with open_for_writing(archive) as store:
        asked, left = queue(store, SideTable.load(store), np.ones(12, bool), 99)
    weak = [question.probability for question in asked if question.doubt is QuestionKind.LINK]
    assert (weak, left) == (sorted(weak), len(asked))
    assert weak
    # All the rest of the speaker who proved mixed is asked about, however sure its links are.
    assert sum(question.doubt is QuestionKind.MIXED for question in asked) == 5


def test_corrections_hold_through_a_change_of_model(models, tmp_path):
    calls, out = copy_calls(tmp_path / "calls", 1, 2, 4), tmp_path / "out"
    earmark.run(calls, out, model="builtin")
    earmark.merge(out, ["S0001", "S0004"])
    earmark.name(out, "S0002", "Emma")
    earmark.split(out, "S0003", "call04")
    before = speakers_of(out)
    (calls / "call01.opus").unlink()
    earmark.run(calls, out, model="campplus")
    assert speakers_of(out) == before
    assert list(before.values()) == ["S0001", "Emma", "S0003", "S0001", "S0005", "Emma"]


def test_a_side_that_is_split_off_loses_the_name_though_it_sounds_right(archive):
    earmark.enroll(archive, "Emma", VOICES / "Emma.opus")
    assert earmark.split(archive, "Emma", "call04").speaker == "S0007"
    earmark.name(archive, "S0001", "Hazel")
    assert re.fullmatch(r"S000[89]", earmark.split(archive, "Hazel", "call03:1").speaker)
    earmark.undo(archive)
    earmark.undo(archive)
    assert "nobody" not in refusal("search", archive, "Hazel")
    assert [label for label in speakers_of(archive).values() if not label.startswith("S0")] == ["Emma", "Emma"]


def test_a_contradiction_is_refused_by_name(archive):
    earmark.merge(archive, ["S0002", "S0005"])
    earmark.split(archive, "S0001", "call01")
    earmark.name(archive, "S0003", "George")
    earmark.name(archive, "S0001", "Hazel")
    before = exports(archive)
    for words, command in {
        "correction 1 (S0002 and S0005 are one person)": ["split", archive, "S0002", "call03"],
        "correction 2 (the voice of call01:1 is not S0001)": ["merge", archive, "S0007", "Hazel"],
        "correction 2 (": ["name", archive, "S0007", "hazel", "--same"],
        "already the name of a speaker in 6 calls: if S0004 is": ["name", archive, "S0004", "hazel"],
        "is '": ["merge", archive, "George", "Hazel"],
        "not one already": ["merge", archive, "S0002", "S0005"],
        "not heard in a call 'call02'": ["split", archive, "Hazel", "call02"],
        "but not all": ["split", archive, "S0007", "call01"],
        "no correction 9": ["undo", archive, 9],
        "they talk to each other in call01": ["merge", archive, "S0007", "S0002"],
    }.items():
        assert words in refusal(*command)
    assert (exports(archive), len(earmark.corrections(archive))) == (before, 4)


def test_spot_checks_give_wilsons_interval(archive):
    with open_for_writing(archive) as store:
        first, *others = store.column("SELECT id FROM sides WHERE speaker = 1")
    for other in [*others[:4], *others[:4]]:  # an answer that is given again is not counted again
        answer(archive, QuestionKind.SPOT, other, first, same=other != others[3])
    with open_for_writing(archive) as store:
        estimate = error_estimate(store)
    assert (estimate.judged, estimate.wrong) == (4, 1)
    assert (estimate.low, estimate.high) == pytest.approx(binomtest(1, 4).proportion_ci(method="wilson"), abs=1e-6)


def test_a_doubtful_call_is_split_again_from_the_voices_that_it_resembles(archive):
    truth = load_rttm(REFERENCE)["call05"]
    with open_for_writing(archive) as store:
        pipeline = archive_system(store.made_with(), silent).pipeline()
        analysis = botched(pipeline).analyse(load_audio(EXAMPLES / "call05.opus"))
        store.save_call(store.recordings("call", "call05")[0], analysis)
    assert der(truth, analysis.turns()) > 0.2
    assert earmark.run(EXAMPLES, archive).speakers == 6
    assert der(truth, load_rttm(archive / "turns.rttm")["call05"]) < 0.05


def calls_by(archive, speaker):
    return [call.call for call in earmark.calls(archive) if speaker in call.speakers]


def test_the_user_outranks_the_log_and_the_samples(logged):
    assert earmark.split(logged, "Hazel", "call11").speaker == "S0007"
    assert (len(calls_by(logged, "Hazel")), earmark.calls(logged)[10].roles) == (6, ("", ""))
    earmark.enroll(logged, "Emma", VOICES / "Emma.opus")
    earmark.split(logged, "Emma", "call04")
    assert calls_by(logged, "Emma") == ["call01", "call11"]
    assert "they talk to each other in call09" in refusal("merge", logged, "Hazel", "George")
    assert earmark.split(logged, "Emma", ["call01", "call11"]).kind == "not"
    earmark.name(logged, "S0003", "Bob")
    earmark.run(EXAMPLES, logged, relink=True, metadata=EXAMPLES.parent / "log.csv")
    assert [len(calls_by(logged, name)) for name in ("Hazel", "Emma", "George", "Bob")] == [6, 0, 0, 6]


def test_any_name_can_be_changed_and_changed_back(logged):
    earmark.name(logged, "S0004", "michael")
    before = exports(logged)
    for old, new in (("S0004", "Michael"), ("Michael", "Mike"), ("Hazel", "Hazel Byrne")):
        assert earmark.name(logged, old, new).name == new
    earmark.run(EXAMPLES, logged, relink=True, metadata=EXAMPLES.parent / "log.csv")
    assert [(len(calls_by(logged, name))) for name in ("Mike", "Hazel Byrne")] == [3, 7]
    assert earmark.name(logged, "S0005", "mike", same=True).calls == 6
    for number in (5, 2, 4, 3):
        earmark.undo(logged, number)
    assert exports(logged) == before


def test_a_later_call_goes_with_the_nearer_part_of_a_speaker_who_was_split(archive, tmp_path):
    with open_for_writing(archive) as store, store.changing() as database:  # as if the linking had joined two people
        database.execute("UPDATE sides SET cluster = 2 WHERE cluster = 4")
    earmark.name(archive, "S0001", "Hazel")
    earmark.split(archive, "S0002", "call02")
    with open_for_writing(archive) as store, store.changing() as database:  # and only calls 1 and 2 had been there
        early = "SELECT id FROM sides JOIN calls USING (number) WHERE call < 'call03'"
        database.execute(f"DELETE FROM members WHERE correction = 2 AND id NOT IN ({early})")
        database.execute("UPDATE corrections SET last_side = 0")
    earmark.undo(archive, 1)
    assert (calls_by(archive, "S0002"), calls_by(archive, "S0007")) == (
        ["call01", "call04", "call11"],
        ["call02", "call05", "call10"],
    )


def turns_of(archive, call):
    return load_rttm(archive / "turns.rttm")[call]


def test_turns_are_given_cut_kept_and_undone(archive):
    before, (first, second, *rest) = exports(archive), turns_of(archive, "call01")
    said = printed("edit", archive, "call01", "--give", f"0:0{second.start}-{second.end}=new")
    assert said.startswith("Correction 1: in call01, 0:05-0:08 is a new voice.")
    earmark.edit(archive, "call01", cut=[(0, 2)])
    edited = turns_of(archive, "call01")
    assert [(turn.start, turn.end) for turn in edited] == [(2, first.end), *((t.start, t.end) for t in (second, *rest))]
    assert (len({turn.speaker for turn in edited}), edited[2:]) == (3, rest)
    assert calls_of(archive)["call01"].items() >= {"checked": "1", "confidence": "1.0000", "status": "ok"}.items()
    earmark.undo(archive, 1)
    assert turns_of(archive, "call01") == [edited[0], second, *rest]
    earmark.run(EXAMPLES, archive, rebuild=True, speech=REFERENCE, speakers=2)
    assert (turns_of(archive, "call01"), earmark.calls(archive, where="checked=1")[0].call) == (
        [edited[0], second, *rest],
        "call01",
    )
    earmark.undo(archive)
    assert turns_of(archive, "call01") == [first, second, *rest]
    assert before["calls.csv"].splitlines()[1] in exports(archive)["calls.csv"]


def test_a_botched_call_is_split_again_from_the_turns_that_were_fixed(archive):
    truth = load_rttm(REFERENCE)["call05"]
    with open_for_writing(archive) as store:
        analysis = botched(archive_system(store.made_with(), silent).pipeline()).analyse(
            load_audio(EXAMPLES / "call05.opus")
        )
        store.save_call(store.recordings("call", "call05")[0], replace(analysis, segments=()))
    earmark.run(EXAMPLES, archive)
    before = exports(archive)
    assert calls_of(archive)["call05"]["status"] == "doubtful"
    earmark.edit(archive, "call05", give=[(truth[0].start, truth[0].end, 1)], voices=2)
    assert der(truth, turns_of(archive, "call05")) < 0.04
    assert earmark.calls(archive)[4].speakers == ("S0001", "S0004")  # by its new voiceprints
    assert len(earmark.calls(archive)[4].speakers if earmark.edit(archive, "call05", voices=1) else ()) == 1
    earmark.undo(archive)
    earmark.undo(archive)
    assert exports(archive) == before


def test_a_stereo_call_keeps_its_channels_when_it_is_checked(tmp_path):
    out = tmp_path / "out"
    earmark.run(write_wav(tmp_path / "a.wav", example_channels(2)[0]), out, model="builtin")
    with open_for_reading(out) as store:
        before = store.call("a").analysis
    earmark.edit(out, "a")
    earmark.run(tmp_path / "a.wav", out, rebuild=True)
    with open_for_reading(out) as store:
        after = store.call("a").analysis
    assert (after.layout, [side.track for side in after.sides]) == ("stereo", [0, 1])
    np.testing.assert_allclose(after.sides[1].voiceprint, before.sides[1].voiceprint, atol=1e-4)
    for words, options in {
        "no voice '3'": ["--give", "1-2=3"],
        "like 12.5-15": ["--cut", "x"],
        "within the": ["--cut", "90-99"],
    }.items():
        assert words in refusal("edit", out, "a", *options)


SIDES = st.integers(0, 23)
STEPS = st.tuples(st.sampled_from(["same", "different", "merge", "split", "name", "rename", "cut"]), SIDES, SIDES)


@settings(
    max_examples=int(os.environ.get("EARMARK_FUZZ", 1000)) // 100, phases=[Phase.generate]
)  # shrinking would take minutes
@given(steps=st.lists(STEPS, min_size=4, max_size=12), order=st.randoms(use_true_random=False))
def test_any_corrections_are_obeyed_after_a_relink_and_undone_exactly(named_archive, steps, order):
    def members():
        with open_for_reading(archive) as store:
            return [(call.id, member) for call in store.calls() for member in call.members]

    with tempfile.TemporaryDirectory() as scratch:
        archive = shutil.copytree(named_archive, Path(scratch) / "archive")
        before, together, apart, names = exports(archive), [], [], {}
        for number, (step, first, second) in enumerate(steps):
            sides = members()
            (call, one), (other_call, other) = sides[first], sides[second]
            fellows = [n for n, (_, own) in enumerate(sides) if own.label == one.label]
            with suppress(InputError):
                if step in ("same", "different") and call != other_call:
                    answer(archive, QuestionKind.LINK, one.side_id, other.side_id, same=step == "same")
                    (together if step == "same" else apart).append((first, second))
                    names = {
                        n: name
                        for n, name in names.items()
                        if step == "same" or one.label != other.label or name != one.label
                    }
                elif step == "merge":
                    earmark.merge(archive, [one.label, other.label])
                    together += [
                        (first, n) for n, (_, own) in enumerate(sides) if own.label in (one.label, other.label)
                    ]
                elif step == "split":
                    earmark.split(archive, one.label, call)
                    apart += [(first, n) for n in fellows if n != first]
                    names = {
                        n: name
                        for n, name in names.items()
                        if members()[n][1].speaker_id != members()[first][1].speaker_id
                    }
                elif step == "rename" and one.label != one.speaker_id:
                    assert earmark.name(archive, one.label, f"N{number}").calls == len(fellows)
                    names = {n: f"N{number}" if name == one.label else name for n, name in names.items()}
                elif step in ("name", "rename"):
                    earmark.name(archive, one.speaker_id, f"N{number}", notify=print)
                    names |= {n: f"N{number}" for n in fellows if sides[n][1].speaker_id == one.speaker_id}
                elif step == "cut":
                    earmark.edit(archive, call, cut=[(1, 2)])
        for relink in (False, True):
            earmark.run(EXAMPLES, archive, relink=relink)
            labels = [member.label for _, member in members()]
            assert all(labels[first] == labels[second] for first, second in together)
            assert all(labels[first] != labels[second] for first, second in apart)
            assert all(labels[side] == name for side, name in names.items())
            assert all(first != second for first, second in zip(labels[::2], labels[1::2], strict=True))
        for correction in order.sample(made := earmark.corrections(archive), len(made)):
            earmark.undo(archive, correction.number)
        assert exports(archive) == before
