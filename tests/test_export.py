"""Exports, read back by the tools that they are for."""

import importlib.util
import json
import shutil
import signal
import subprocess
import sys
import time
import wave
from itertools import pairwise

import numpy as np
import pytest
from praatio import textgrid
from pyannote.database.util import load_rttm as pyannote_rttm
from support import RATE, REFERENCE, copy_calls, example_channels, printed, refusal, require, rows, write_wav

import earmark
from earmark.audio.decode import load_mono
from earmark.core.options import ExportFormat
from earmark.formats.rttm import load_rttm
from earmark.research.simulation.corpus import load_corpus

NAME = 'Zoë "Z" O-Neil/..'


@pytest.fixture(scope="module")
def exported(builtin_archive, tmp_path_factory):
    archive = shutil.copytree(builtin_archive, tmp_path_factory.mktemp("export") / "archive")
    earmark.name(archive, "S0002", NAME)
    earmark.name(archive, "S0001", "Zoë")
    formats = ",".join(set(ExportFormat) - {ExportFormat.REDACTED})
    printed("export", archive, "-o", archive.parent / "corpus", "--jobs", 1, "--format", formats)
    return archive.parent / "corpus", load_rttm(archive / "turns.rttm")


def spans(turns):
    return np.array(sorted((turn.start, turn.end) for turn in turns))


def test_annotations_hold_the_archives_turns(exported):
    corpus, turns = exported
    expected = spans(turns["call01"])
    annotation = pyannote_rttm(corpus / "rttm/call01.rttm")["call01"]
    np.testing.assert_allclose(spans(annotation.itersegments()), expected)
    grid = textgrid.openTextgrid(corpus / "textgrid/call01.TextGrid", includeEmptyIntervals=False)
    assert grid.validate()
    assert list(grid.tierNames) == ["Zoë", NAME] == [tier.entries[0].label for tier in grid.tiers]
    np.testing.assert_allclose(spans(entry for tier in grid.tiers for entry in tier.entries), expected)
    np.testing.assert_allclose(np.loadtxt(corpus / "audacity/call01.txt", usecols=(0, 1), delimiter="\t"), expected)
    listed = json.loads((corpus / "json/call01.json").read_text())["turns"]
    np.testing.assert_allclose([[turn["start"], turn["end"]] for turn in listed], expected)


def test_voiceprints_are_nearest_to_their_own_speakers(exported):
    vectors, table = (
        np.load(exported[0] / "voiceprints/voiceprints.npy"),
        rows(exported[0] / "voiceprints/voiceprints.csv"),
    )
    nearest = (np.corrcoef(vectors) - np.eye(24)).argmax(axis=1)
    assert np.mean([table[n]["speaker"] == row["speaker"] for n, row in zip(nearest, table, strict=True)]) > 0.9


def test_lhotse_loads_the_manifests_and_the_kaldi_directory(exported):
    require(importlib.util.find_spec("lhotse"), "lhotse")
    import lhotse.kaldi

    corpus, _ = exported
    ours = [lhotse.load_manifest(corpus / f"lhotse/{name}.jsonl.gz") for name in ("recordings", "supervisions")]
    for recordings, supervisions, *_ in (ours, lhotse.kaldi.load_kaldi_data_dir(corpus / "kaldi", RATE)):
        lhotse.validate_recordings_and_supervisions(recordings, supervisions, read_data=True)
        assert (len(recordings), len({own.speaker for own in supervisions})) == (12, 6)
        assert len(supervisions) == len(list(corpus.glob("clips/*/*/*.wav")))
        first = next(iter(supervisions))
        audio = recordings[first.recording_id].load_audio(offset=first.start, duration=first.duration)[0]
        np.testing.assert_allclose(audio, load_mono(corpus / "clips" / f"{first.id.replace('-', '/')}.wav"), atol=1e-4)


def test_kaldi_files_sort_alike_and_train_reads_them(exported):
    corpus, _ = exported
    pairs = [line.split() for line in (corpus / "kaldi/utt2spk").read_bytes().splitlines()]
    assert pairs == sorted(pairs) == sorted(pairs, key=lambda pair: pair[::-1])
    for source in (corpus, corpus / "clips"):
        sessions = load_corpus(source)
        assert (len(sessions), len({session.speaker for session in sessions})) == (24, 6)


def test_clips_have_no_overlapped_speech_and_come_from_their_own_channel(tmp_path):
    (agent, caller), _ = example_channels(2)
    write_wav(tmp_path / "calls/a.wav", [agent, np.roll(caller, -RATE)])
    earmark.run(tmp_path / "calls", tmp_path / "out", model="builtin")
    earmark.export(tmp_path / "out", tmp_path / "x", formats="clips")
    turns, clips = load_rttm(tmp_path / "out/turns.rttm")["a"], list((tmp_path / "x").glob("clips/*/a/*.wav"))
    assert len(clips) > 4
    assert any(early.end > late.start for early, late in pairwise(turns))
    for clip in clips:
        with wave.open(str(clip)) as file:
            start, end = int(clip.stem) / 100, int(clip.stem) / 100 + file.getnframes() / RATE
        assert {turn.speaker for turn in turns if turn.start < end and start < turn.end} == {clip.parts[-3]}
        assert load_mono(clip).std() > 0.01


def test_filters_say_how_many_speakers_they_lose(builtin_archive, tmp_path):
    turns = [turn for own in load_rttm(builtin_archive / "turns.rttm").values() for turn in own]
    longest = sorted(
        {s: max(t.end - t.start for t in turns if t.speaker == s) for s in ("S0001", "S0002", "S0003")}.values()
    )
    chosen = [word for n in (1, 2, 3) for word in ("--speaker", f"S000{n}")]
    text = printed(
        "export",
        builtin_archive,
        "-o",
        tmp_path / "x",
        "--format",
        "rttm,json",
        *chosen,
        "--min-seconds",
        longest[0] + 0.005,
    )
    assert "by 2 speakers" in text
    assert text.splitlines()[1:] == ["The speaker filter lost 3 speakers.", "The length filter lost 1 speaker."]
    assert "no speech passes" in refusal("export", builtin_archive, "-o", tmp_path / "y", "--min-confidence", 1)
    assert "not an empty folder" in refusal("export", builtin_archive, "-o", tmp_path / "x")
    assert "not one of: kaldi" in refusal("export", builtin_archive, "-o", tmp_path / "y", "--format", "csv")


def test_a_recording_that_has_moved_gets_one_line_and_the_rest_are_exported(tmp_path):
    calls, said = copy_calls(tmp_path / "calls", 1, 2), []
    earmark.run(calls, tmp_path / "out", model="builtin", turns=REFERENCE)
    (calls / "call01.opus").unlink()
    assert earmark.export(tmp_path / "out", tmp_path / "x", notify=said.append).missing == ["call01"]
    assert said == [
        f"{calls / 'call01.opus'} has moved, gone or changed: give 'earmark run' the folder that it is in now"
    ]
    assert (tmp_path / "x/kaldi/wav.scp").read_text() == f"call02 {tmp_path / 'x/audio/call02.wav'}\n"


def test_a_relative_output_follows_a_change_of_folder(builtin_archive, tmp_path, monkeypatch):
    for name in ("first", "second"):
        (tmp_path / name).mkdir()
        monkeypatch.chdir(tmp_path / name)
        earmark.export(builtin_archive, "corpus", formats="kaldi", speaker="S0002", jobs=2)
        assert len(list((tmp_path / name).glob("corpus/audio/*.wav"))) == 3


@pytest.mark.parametrize("forgotten", [True, False])
def test_exported_audio_holds_only_the_sides_that_were_asked_for(forgotten, archive, tmp_path):
    turns = load_rttm(archive / "turns.rttm")["call01"]
    if forgotten:
        earmark.forget(archive, speaker="S0002")
    earmark.export(archive, tmp_path / "x", speaker=[] if forgotten else "S0001", where="call=call01", jobs=1)
    audio = load_mono(tmp_path / "x/audio/call01.wav")
    for turn in turns:
        assert audio[round(turn.start * RATE) : round(turn.end * RATE)].any() == (turn.speaker == "S0001")
    assert not (tmp_path / "x/voiceprints").exists()


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGTERM, signal.SIGHUP])
def test_a_killed_export_leaves_nothing_that_outlives_the_next(stop, archive, tmp_path):
    command = [sys.executable, "-m", "earmark", "export", archive, "-o", tmp_path / "first/corpus", "--jobs", "2"]
    with subprocess.Popen(command, preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_DFL)) as export:
        while not list(tmp_path.glob("first/.earmark-*/export/audio/*.wav")):
            assert export.poll() is None
            time.sleep(0.005)
        export.send_signal(stop)
    assert bool(list((tmp_path / "first").iterdir())) == (stop == signal.SIGKILL)
    time.sleep(0.5)  # for the workers to miss their parent
    earmark.export(archive, tmp_path / "elsewhere/corpus", formats="rttm")
    assert list((tmp_path / "first").iterdir()) == list(archive.glob("*.scratch")) == []
