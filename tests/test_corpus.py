"""Corpora to train on: words, original audio, splits, trials and redaction."""

import importlib.util
import json
import shutil
import wave

import numpy as np
import pytest
import soxr
from hypothesis import given
from hypothesis import strategies as st
from praatio import textgrid
from support import EXAMPLES, RATE, REFERENCE, ROOT, example_channels, printed, refusal, require, rows, write_wav

import earmark
from earmark.audio.decode import load_mono
from earmark.formats.rttm import load_rttm
from earmark.formats.transcripts import speaker_at
from earmark.link.partition import share_out

TRANSCRIPTS = ROOT / "examples/transcripts"
TRUTH = load_rttm(REFERENCE)
WORDS = [word for line in json.loads((TRANSCRIPTS / "call01.json").read_text())["segments"] for word in line["words"]]


@pytest.fixture
def worded(archive):
    assert "1 call" in printed("label", archive, TRANSCRIPTS, "--keep")
    return archive


@pytest.fixture(scope="module")
def moved(builtin_archive, tmp_path_factory):
    folder = tmp_path_factory.mktemp("corpus")
    archive = shutil.copytree(builtin_archive, folder / "archive")
    earmark.name(archive, "S0001", "Hazel")
    earmark.name(archive, "S0002", "Emma")
    earmark.label(archive, TRANSCRIPTS, keep=True)
    printed("export", archive, "-o", folder / "first", "--relative", "--original", "--jobs", 1, "--max-seconds", 3)
    return (folder / "first").rename(folder / "second")


def check_utterance(speaker, text, start, end, audio, rate):
    """Against the true turns, the recogniser's words and the recording."""
    assert speaker == speaker_at(TRUTH["call01"])(start, end)
    spoken = "".join(word["word"] for word in WORDS)
    assert text
    assert text in spoken
    assert "".join(word["word"] for word in WORDS if start <= word["start"] and word["end"] <= end).strip() in text
    assert text in "".join(word["word"] for word in WORDS if start <= word["end"] and word["start"] <= end)
    assert 0.3 <= round(end - start, 2) <= 3
    true = load_mono(EXAMPLES / "call01.opus")[round(start * RATE) : round(end * RATE)]
    assert np.corrcoef(soxr.resample(audio, rate, RATE), true)[0, 1] > 0.99


def test_lhotse_loads_a_moved_corpus(moved, monkeypatch):
    require(importlib.util.find_spec("lhotse"), "lhotse")
    import lhotse

    monkeypatch.chdir(moved)
    cuts = lhotse.CutSet.from_manifests(
        *(lhotse.load_manifest(f"lhotse/{name}.jsonl.gz") for name in ("recordings", "supervisions"))
    )
    texts = []
    for cut in cuts.filter(lambda cut: cut.recording_id == "call01").trim_to_supervisions():
        (own,) = cut.supervisions
        check_utterance(own.speaker, own.text, cut.start, cut.end, cut.load_audio()[0], cut.sampling_rate)
        texts.append(own.text)
    assert len(" ".join(texts).split()) > 0.9 * len(WORDS)
    lines = [line.partition(" ") for line in (moved / "kaldi/text").read_text().splitlines()]
    assert sorted(text for *_, text in lines if text) == sorted(texts)


def test_datasets_loads_a_moved_corpus(moved, tmp_path, monkeypatch):
    require(importlib.util.find_spec("datasets"), "datasets")
    require(importlib.util.find_spec("torchcodec"), "torchcodec")
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    import datasets

    ((part, loaded),) = datasets.load_dataset(
        "audiofolder", data_dir=str(moved / "huggingface"), cache_dir=tmp_path
    ).items()
    assert (part, set(loaded.column_names)) == (
        "train",
        {"audio", "speaker", "call", "start", "end", "text", "confidence"},
    )
    worded = [row for row in loaded if row["call"] == "call01"]
    assert len(worded) > 8
    for row in worded:
        audio, rate = row["audio"]["array"], row["audio"]["sampling_rate"]
        check_utterance(row["speaker"], row["text"], row["start"], row["end"], audio, rate)


def test_annotations_hold_the_words(builtin_archive, worded, tmp_path):
    earmark.export(worded, tmp_path / "x", formats="json,textgrid")
    spoken = sorted("".join(word["word"] for word in WORDS).split())
    turns = json.loads((tmp_path / "x/json/call01.json").read_text())["turns"]
    assert sorted(" ".join(turn.get("text", "") for turn in turns).split()) == spoken
    grid = textgrid.openTextgrid(tmp_path / "x/textgrid/call01.TextGrid", includeEmptyIntervals=False)
    assert grid.validate()
    assert "Harbor Cycles" in " ".join(entry.label for entry in grid.getTier("S0001 words").entries)
    assert "Harbor" not in (builtin_archive / "archive.sqlite").read_bytes().decode("latin-1")


def holds(archive, word):
    return any(word.encode() in path.read_bytes().lower() for path in archive.rglob("*") if path.is_file())


def test_words_are_stored_only_on_request_and_can_be_searched(archive, tmp_path):
    earmark.label(archive, TRANSCRIPTS, tmp_path / "labelled")
    assert not holds(archive, "bicycle")
    assert "holds no words" in refusal("calls", archive, "--said", "bicycle")
    earmark.label(archive, TRANSCRIPTS, keep=True)
    found = {
        "TOURING bicycle": 1,
        "bicycle touring": 0,
        "bícycle": 1,
        '" OR bicycle': 0,
        "bicycle*": 1,
        "(": 0,
        "\0": 0,
    }
    assert {phrase: len(earmark.calls(archive, said=phrase)) for phrase in found} == found


def test_words_follow_corrections(worded):
    def speaker_of(word):
        (turn,) = (turn for turn in earmark.open(worded).turns("call01") if word in turn["text"])
        return turn["speaker"]

    assert (speaker_of("Harbor"), speaker_of("touring")) == ("S0001", "S0002")
    earmark.name(worded, "S0002", "Emma")
    earmark.merge(worded, ["Emma", "S0004"])
    assert speaker_of("touring") == "Emma"


@pytest.mark.parametrize(("what", "left"), [({"speaker": "S0002"}, True), ({"call": "call01"}, False)])
def test_forget_erases_words(worded, what, left):
    assert holds(worded, "touring")
    earmark.forget(worded, **what)
    assert (holds(worded, "touring"), holds(worded, "harbor")) == (False, left)
    if left:
        earmark.label(worded, TRANSCRIPTS, keep=True)
        assert not holds(worded, "touring")


def test_original_audio_has_the_recordings_rate_level_and_channel(tmp_path):
    channels, turns = example_channels(2)
    wide = 0.1 * soxr.resample(channels.T, RATE, 44100).T
    earmark.run(write_wav(tmp_path / "calls/a.wav", wide, 44100), tmp_path / "out", model="builtin")
    earmark.export(tmp_path / "out", tmp_path / "x", formats="clips", original=True)
    clips, names = list(tmp_path.glob("x/clips/*/a/*.wav")), sorted({turn.speaker for turn in turns})
    assert len(clips) > 4
    for clip in clips:
        with wave.open(str(clip)) as file:
            assert (file.getframerate(), file.getnchannels()) == (44100, 1)
            samples, start = np.frombuffer(file.readframes(-1), np.int16) / 32768, int(clip.stem) / 100
        channel = names.index(speaker_at(turns)(start, start + len(samples) / 44100))
        np.testing.assert_allclose(samples, wide[channel, round(start * 44100) :][: len(samples)], atol=2**-15)


def test_a_split_shares_no_speaker_and_its_trials_are_true(default_archive, tmp_path):
    def export(name, seed):
        done = earmark.export(default_archive, tmp_path / name, formats="kaldi", split="60/20/20", seed=seed, jobs=1)
        lost.append(done.lost.get("split", 0))
        return [(tmp_path / name / "kaldi" / part / "segments").read_text() for part in ("train", "dev", "test")]

    def true_speaker(clip):
        *_, call, name = clip.split("/")
        return speaker_at(TRUTH[call])(start := int(name.removesuffix(".wav")) / 100, start + 1)

    lost = []
    parts = export("a", 1)
    people = [
        {speaker_at(TRUTH[call])(float(start), float(end)) for _, call, start, end in map(str.split, own.splitlines())}
        for own in parts
    ]
    assert all(people)
    assert sum(map(len, people)) == len(set.union(*people)) == 6 - lost[0] >= 5
    assert export("b", 1) == parts
    # The six voices are only three groups of surely different people, and a trial of strangers needs two in test.
    earmark.export(default_archive, tmp_path / "pairs", formats="trials", split="30/70", jobs=1)
    trials = [line.split() for line in (tmp_path / "pairs/trials/trials.txt").read_text().splitlines()]
    assert {label for label, *_ in trials} == {"0", "1"}
    for label, first, second in trials:
        assert (tmp_path / "pairs" / first).exists()
        assert first.split("/")[-2] != second.split("/")[-2]
        assert (true_speaker(first) == true_speaker(second)) == (label == "1")
    assert "| test |" in (tmp_path / "a/README.md").read_text()
    assert "like 80/10/10" in refusal("export", default_archive, "-o", tmp_path / "c", "--split", "most")


@given(st.integers(0, 1000))
def test_shares_are_met_and_possible_links_do_not_cross(seed):
    rng = np.random.default_rng(seed)
    speakers, seconds, pairs = rng.integers(300, size=900), rng.uniform(1, 60, 900), rng.integers(900, size=(60, 2))
    chances = rng.choice([0.001, 0.5], 60)
    parts, _ = share_out(speakers, seconds, pairs, chances, [80, 10, 10], rng)
    assert len(set(zip(speakers, parts, strict=True))) == len(set(speakers))
    assert (np.diff(parts[pairs[chances == 0.5]]) == 0).all()
    np.testing.assert_allclose(np.bincount(parts, seconds) / seconds.sum(), [0.8, 0.1, 0.1], rtol=0.06)


def test_redaction_silences_a_person_and_their_words(worded, tmp_path):
    earmark.name(worded, "S0002", "Emma")
    earmark.split(worded, "Emma", "call01")  # as a missed link
    printed("export", worded, "-o", tmp_path / "x", "--redact", "Emma", "--jobs", 1)
    left = {True: [], False: []}
    for call, turns in TRUTH.items():
        before, after = load_mono(EXAMPLES / f"{call}.opus"), load_mono(tmp_path / f"x/redacted/{call}.wav")
        assert len(after) == pytest.approx(len(before), abs=80)
        for turn in turns:
            left[turn.speaker == "Emma"] += list(abs(after[round(turn.start * RATE) : round(turn.end * RATE)]) > 1e-6)
    assert np.mean(left[True]) < 0.01
    assert np.mean(left[False]) > 0.8
    assert (holds(tmp_path / "x", "touring"), holds(tmp_path / "x", "harbor")) == (False, True)
    assert "sounds like them" in {row["call"]: row["reason"] for row in rows(tmp_path / "x/listen.csv")}["call01"]
