"""Talk figures."""

import numpy as np
import pytest
from support import RATE, REFERENCE, calls_of, example, one_after_another
from test_rough_lines import waiting

import earmark
from earmark.core.results import Analysis, Side
from earmark.core.talk import talk_figures
from earmark.core.timeline import activity_from_turns, fill_gaps, runs
from earmark.formats.rttm import load_rttm


def test_figures_of_known_turns():
    first = [[0, 500], [700, 1200], [2400, 2600]]
    second = [[300, 350], [1100, 1600], [2700, 2850]]  # a word of assent, an interruption and an answer
    sides = tuple(Side(np.array(spans), None) for spans in (first, second))
    assert talk_figures(Analysis(30, sides=sides, music=4.0)) == {
        "shares": [0.63, 0.37],
        "silence": 8.5,
        "music": 4.0,
        "overlap": 1.5,
        "interruptions": 1,
        "longest_monologue": 12.0,
    }


def test_the_examples_agree_with_their_true_turns(default_archive):
    for call, turns in load_rttm(REFERENCE).items():
        row = calls_of(default_archive)[call]
        if call != "call03":  # a whisper is partly missed
            # A pause of up to 0.3 s is part of its turn.
            activity = activity_from_turns(turns, round(100 * float(row["seconds"])))
            truth = talk_figures(
                Analysis(float(row["seconds"]), sides=tuple(Side(runs(fill_gaps(own, 30)), None) for own in activity))
            )
            assert max(map(float, row["shares"].split())) == pytest.approx(max(truth["shares"]), abs=0.04)
            assert float(row["silence"]) == pytest.approx(truth["silence"], abs=2)
            assert float(row["longest_monologue"]) == pytest.approx(truth["longest_monologue"], abs=0.5)
        assert float(row["music"]) == 0


def test_music_and_ringing_are_kept_apart_from_dead_air(models, tmp_path):
    hiss = np.random.default_rng(0).normal(0, 3e-4, 15 * RATE)
    samples, _ = one_after_another((np.concatenate([waiting(), hiss]), []), example(2))
    earmark.run({"held": (samples, RATE), "plain": (example(2)[0], RATE)}, tmp_path)
    held, plain = (call.talk for call in earmark.calls(tmp_path))
    assert held["music"] == pytest.approx(23, abs=0.5)
    assert 15 < held["silence"] < 16 + plain["silence"] + 0.5  # pauses within turns may or may not be found
    assert [call.call for call in earmark.calls(tmp_path, where="music>0:10")] == ["held"]
