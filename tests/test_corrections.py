"""Naming, merging, splitting and undoing, and repairs from the archive's voices."""

import re

import numpy as np
import pytest
from scipy.stats import binomtest
from support import EXAMPLES, REFERENCE, VOICES, botched, copy_calls, der, exports, printed, refusal, rows, speakers_of

import earmark
from earmark.archive import links
from earmark.archive.database import open_for_writing
from earmark.archive.questions import QuestionKind, error_estimate, queue
from earmark.archive.side_table import SideTable
from earmark.audio.decode import load_audio
from earmark.commands.answer import answer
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
        asked = queue(store, SideTable.load(store), np.ones(12, bool), 99)
    weak = [question.probability for question in asked if question.doubt is QuestionKind.LINK]
    assert weak == sorted(chance for chance in listed.values() if chance and chance < 0.98)
    assert len(weak) > 1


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
        "correction 2 (": ["name", archive, "S0007", "hazel"],
        "correction 3 (S0003 is 'George')": ["name", archive, "S0003", "Bob"],
        "is '": ["merge", archive, "George", "Hazel"],
        "not one already": ["merge", archive, "S0002", "S0005"],
        "not heard in a call 'call02'": ["split", archive, "Hazel", "call02"],
        "but not all": ["split", archive, "S0007", "call01"],
        "no correction 9": ["undo", archive, 9],
        "single linkage": ["run", EXAMPLES, "-o", archive, "--linkage", "single"],
    }.items():
        assert words in refusal(*command)
    assert (exports(archive), len(earmark.corrections(archive))) == (before, 4)


def test_spot_checks_give_wilsons_interval(archive):
    with open_for_writing(archive) as store:
        first, *others = store.column("SELECT id FROM sides WHERE speaker = 1")
    for other in others[:4]:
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
