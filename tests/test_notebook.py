"""The Python objects that notebooks and WhisperX scripts use."""

import json
import re
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
import soxr
from support import EXAMPLES, RATE, REFERENCE, ROOT, calls_of, der, example, rows

import earmark
from earmark.formats.rttm import load_rttm
from earmark.formats.transcripts import speaker_at

WHISPER = json.loads((ROOT / "examples/transcripts/call01.json").read_text())


def test_an_archive_as_data_frames(logged_archive):
    archive = earmark.open(logged_archive)
    calls, turns, prints = (pd.DataFrame(each()) for each in (archive.calls, archive.turns, archive.voiceprints))
    assert list(calls.call) == list(calls_of(logged_archive))
    assert calls.Agent.notna().all()
    assert list(pd.DataFrame(archive.speakers()).speaker) == [
        row["speaker"] for row in rows(logged_archive / "speakers.csv")
    ]
    expected = [turn for own in load_rttm(logged_archive / "turns.rttm").values() for turn in own]
    np.testing.assert_allclose(turns[["start", "end"]], [[turn.start, turn.end] for turn in expected])
    assert list(turns.speaker) == [turn.speaker for turn in expected]
    assert np.stack(prints.voiceprint).shape[0] == 24
    with pytest.raises(earmark.EarmarkError):
        earmark.open(EXAMPLES)


def test_a_result_converts_and_draws_itself(archive):
    earmark.name(archive, "S0001", "<b>Ann & co")
    result = earmark.open(archive).diarization("call01")
    annotation = result.to_annotation()
    assert (annotation.uri, annotation.labels()) == ("call01", ["<b>Ann & co", "S0002"])
    assert sum(seconds for _, seconds in annotation.chart()) == pytest.approx(
        sum(t.end - t.start for t in result.turns)
    )
    drawing = ElementTree.fromstring(result._repr_svg_())
    assert len(drawing.findall("{*}rect")) == len(result.turns)
    assert drawing.find("{*}text").text == "<b>Ann & co"


def test_audio_may_be_a_dictionary():
    samples, truth = example(1)
    wide = soxr.resample(samples, RATE, 16000)
    pyannotes = earmark.diarize({"waveform": wide[None], "sample_rate": 16000}, model="builtin")
    assert pyannotes.turns == earmark.diarize({"array": wide, "sampling_rate": 16000}, model="builtin").turns
    assert der(truth, pyannotes.turns) < 0.03
    with pytest.raises(earmark.EarmarkError, match="sample_rate"):
        earmark.diarize({"waveform": wide}, model="builtin")


def test_a_log_may_be_a_data_frame(archive, logged_archive):
    earmark.run(EXAMPLES, archive, metadata=pd.read_csv(ROOT / "examples/log.csv"))
    assert calls_of(archive) == calls_of(logged_archive)


def test_label_takes_and_returns_whispers_dictionary(archive):
    earmark.name(archive, "S0002", "Emma")
    labelled = earmark.label(archive, WHISPER, call="call01", keep=True)
    assert [line["speaker"] for line in labelled["segments"][:2]] == ["S0001", "Emma"]
    assert "speaker" not in WHISPER["segments"][0]
    assert len(earmark.calls(archive, said="touring")) == 1


def test_the_guides_lines_replace_pyannote_in_a_whisperx_script(models):
    (lines,) = re.findall(r"```python\n(import earmark.*?)```", (ROOT / "docs/transcripts.md").read_text(), re.DOTALL)
    script = {"audio": soxr.resample(example(1)[0], RATE, 16000), "result": WHISPER}
    exec(lines, script)
    truth = speaker_at(load_rttm(REFERENCE)["call01"])
    pairs = {(line["speaker"], truth(line["start"], line["end"])) for line in script["result"]["segments"]}
    assert pairs == {("A", "Hazel"), ("B", "Emma")}
