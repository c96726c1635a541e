"""Whatever is done to a file, our parsers read it or refuse it with a message. EARMARK_FUZZ sets how many are tried."""

import csv
import os
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st
from support import ROOT

from earmark.audio.decode import load_audio
from earmark.audio.encode import Codec, encode
from earmark.core.errors import EarmarkError
from earmark.core.timeline import Turn
from earmark.formats.call_log import load_call_log
from earmark.formats.call_paths import CallFinder
from earmark.formats.rttm import load_rttm
from earmark.formats.tables import first_cell, to_lines
from earmark.formats.transcripts import labelled, speaker_at
from earmark.formats.trials import load_scores, load_trials
from earmark.research.simulation.corpus import load_corpus
from earmark.systems.models import load_model

NOISE = np.random.default_rng(0).normal(0, 0.1, (1, 900))
SEGMENTS = [
    *b'\x00\n\r\t ",;|-+.:/\\[]{}<>#e0\xff',
    b"9" * 30,
    b"nan",
    b"1e999",
    b"null",
    b"true",
    b"[]",
    b"{}",
    b"-->",
    b"~x",
    b"\xc2\xb2",
    b"\xe2\x80\xa8",
]
EDITS = st.lists(
    st.tuples(st.floats(0, 1), st.integers(0, 6), st.sampled_from([b"", *SEGMENTS])), min_size=1, max_size=5
)


def label(path):
    return labelled(path, speaker_at([Turn(0, 1, "A")]))


PARSERS = {
    "a.rttm": (load_rttm, b"SPEAKER call 1 1.500 2.250 <NA> <NA> Ann 0.9 <NA>\n" * 2),
    "key": (load_trials, b"ann call1 a target\nbob call2 b nontarget\n"),
    "scores.csv": (load_scores, b"voice,call,score\nann,call1,1.5\n"),
    "list.csv": (load_corpus, b"path,speaker,start,end\nlist.csv,ann,0,1.5\n"),
    "log.csv": (
        lambda p: load_call_log(p, None).join(CallFinder({"a": "/a.wav"}), lambda _: {}),
        b"file,date,agent\na.wav,13/4/2024,Ann\nhttp://x/a,3 Apr 2024 9:00,B\n",
    ),
    "a.srt": (label, b"1\n00:00:01,000 --> 00:00:02,000\nHi\n"),
    "a.vtt": (label, b"WEBVTT\n\n00:01.000 --> 00:02.000\n<v A>Hi\n"),
    "a.json": (label, b'{"segments":[{"start":0,"end":1,"words":[{"start":0,"end":1}]}],"word_segments":[{}]}'),
    "a.wav": (load_audio, encode(NOISE[:, :40], Codec("pcm_s16le", "wav"))),
    "a.flac": (
        load_audio,
        encode(NOISE[:, :200], Codec("flac", "flac"))[:42] + encode(NOISE, Codec("flac", "flac"))[42:],
    ),
    "a.opus": (load_audio, encode(NOISE, Codec("libopus", "ogg"))),
    "a.npz": (load_model, (ROOT / "tests/data/model-1.npz").read_bytes()),
}


@pytest.mark.parametrize("name", PARSERS)
@settings(
    max_examples=int(os.environ.get("EARMARK_FUZZ", 100)), suppress_health_check=[HealthCheck.function_scoped_fixture]
)
@given(edits=EDITS)
@example(edits=[(0.5625, 0, b"~x")])
@example(edits=[(0.9375, 0, b"9" * 30)])
def test_a_damaged_file_is_read_or_refused(name, edits, tmp_path):
    parse, content = PARSERS[name]
    for place, length, segment in edits:
        at = int(place * len(content))
        content = content[:at] + (bytes([segment]) if isinstance(segment, int) else segment) + content[at + length :]
    (tmp_path / name).write_bytes(content)
    with suppress(EarmarkError):
        assert parse(tmp_path / name) is not None


@given(st.text(st.sampled_from("'=+-@\",a"), min_size=1))
def test_an_id_survives_a_csv_and_is_no_formula(call):
    line = to_lines([[call, "x\ny"]])
    assert (first_cell(line), line.count("\n")) == (call, 1)
    assert next(csv.reader([line]))[0][0] not in "=+-@"
