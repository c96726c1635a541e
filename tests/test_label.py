"""Speakers on transcripts."""

import json
import shutil

import pytest
from support import EXAMPLES, REFERENCE, ROOT, cli, copy_calls, printed, refusal

import earmark
from earmark.core.timeline import Turn
from earmark.formats.rttm import load_rttm
from earmark.formats.transcripts import labelled, speaker_at

TRANSCRIPTS = ROOT / "examples" / "transcripts"
WHO = speaker_at([Turn(0, 2, "Ann"), Turn(3, 5, "B<b> & Co")])


def relabelled(tmp_path, name, text):
    (tmp_path / name).write_text(text, newline="")
    return labelled(tmp_path / name, WHO, ["Old Name"]).text


def test_whispers_words_and_lines_get_the_right_speakers(archive, tmp_path):
    for speaker, name in (("S0001", "Hazel"), ("S0002", "Emma")):
        earmark.name(archive, speaker, name)
    for _ in range(2):
        assert "3 transcripts" in printed("label", archive, TRANSCRIPTS, "-o", tmp_path / "out")
    truth, segments = (
        speaker_at(load_rttm(REFERENCE)["call01"]),
        json.loads((tmp_path / "out/call01.json").read_text())["segments"],
    )
    words = [word for segment in segments for word in segment["words"]]
    assert len(words) > 80
    assert [word["speaker"] for word in words] == [truth(word["end"] - 0.15, word["end"] - 0.05) for word in words]
    cues = [block.splitlines()[2] for block in (tmp_path / "out/call01.srt").read_text().strip().split("\n\n")]
    assert [cue.partition(": ")[0] for cue in cues] == [segment["speaker"] for segment in segments]
    assert "<v Emma>" in (tmp_path / "out/call01.vtt").read_text()


def test_srt_keeps_all_but_its_old_labels(tmp_path):
    text = "\ufeff1\r\n00:00:00,500 --> 00:00:01,900\r\n[SPEAKER_00]: Note: hi\r\n42\r\n\r\n"
    text += "2\r\n0:00:02.9 --> 0:00:03.0\r\nOld Name: Yes\r\n"
    assert relabelled(tmp_path, "a.SRT", text) == (
        "1\n00:00:00,500 --> 00:00:01,900\nAnn: Note: hi\nAnn: 42\n\n2\n0:00:02.9 --> 0:00:03.0\nB<b> & Co: Yes\n"
    )


def test_vtt_gets_voice_tags_and_names_stay_text(tmp_path):
    text = "WEBVTT\n\nNOTE kept\n\nintro\n00:03.000 --> 00:04.000 align:start\n<v X>Hi <i>there</i></v>\n"
    assert relabelled(tmp_path, "a.vtt", text) == text.replace("<v X>", "<v B&lt;b&gt; &amp; Co>")


def test_whisperx_words_without_times_follow_their_neighbours(tmp_path):
    words = [
        {"word": "2"},
        {"word": "a", "start": 1, "end": 1.5},
        {"word": "b", "start": 1.5, "end": 3.3},
        {"word": "9"},
    ]
    document = {
        "segments": [{"start": 0, "end": 4, "text": "é", "words": words}],
        "word_segments": words,
        "language": "fr",
    }
    result = json.loads(relabelled(tmp_path, "a.json", json.dumps(document)))
    for own in (result["word_segments"], result["segments"][0]["words"]):
        assert [word["speaker"][0] for word in own] == list("AABB")
    assert (result["language"], result["segments"][0]["text"]) == ("fr", "é")


@pytest.mark.parametrize(
    ("name", "text", "words"),
    [
        (
            "other.srt",
            "",
            "matches no call by its name and folder: name it after its recording, or give the id with --call",
        ),
        ("call01.srt", "1\n10:00:00,000 --> 10:00:01,000\nHi\n", "runs past the 31 s of call01"),
        ("call01.srt", "1\n00:00:01,000 --> 00:00:02,000\nHi\n\n2\n00:00:03 -> 00:00:04\nHo\n", "line 6"),
        ("call01.json", '{"text": "hi"}', "has no 'segments'"),
        ("call01.json", '{"segments": [{"text": "hi"}]}', "segment 1 has no 'start'"),
        ("call01.txt", "hi", "is not a transcript"),
    ],
)
def test_a_bad_transcript_gets_one_line(name, text, words, builtin_archive, tmp_path):
    (tmp_path / name).write_text(text)
    assert words in refusal("label", builtin_archive, tmp_path / name, "-o", tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_a_name_that_fits_two_calls_is_asked_about_and_other_files_are_kept(archive, tmp_path):
    (tmp_path / "more/june").mkdir(parents=True)
    shutil.copy(EXAMPLES / "call02.opus", tmp_path / "more/call01.opus")
    earmark.run(tmp_path / "more", archive)
    srt, out = TRANSCRIPTS / "call01.srt", tmp_path / "out"
    assert "call01 or call01~2: say which with --call" in refusal("label", archive, srt, "-o", out)
    shutil.copy(srt, tmp_path / "call02.srt")
    assert "Labelled 1 transcript" in cli("label", archive, srt, tmp_path / "call02.srt", "-o", out, code=1).stdout
    (out / "call01.srt").write_text("mine")
    assert "would be lost" in refusal("label", archive, srt, "-o", out, "--call", "call01")
    assert (out / "call01.srt").read_text() == "mine"


def test_whisper_cpp_and_transformers_json(tmp_path):
    spans = [(0, 1.5), (3, None)]
    cpp = [{"offsets": {"from": 1000 * start, "to": 1000 * (end or 5)}, "text": "a"} for start, end in spans]
    for key, lines in {"transcription": cpp, "chunks": [{"timestamp": span, "text": "a"} for span in spans]}.items():
        result = json.loads(relabelled(tmp_path, "a.json", json.dumps({key: lines})))
        assert [line["speaker"][0] for line in result[key]] == ["A", "B"]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_transcript_as_windows_saves_it_gives_what_the_clean_one_does(encoding, tmp_path):
    text = "1\n00:00:00,500 --> 00:00:01,900\nThe café\n"
    (tmp_path / "saved.srt").write_bytes(text.replace("\n", "\r\n").encode(encoding))
    assert (
        labelled(tmp_path / "saved.srt", WHO).text
        == relabelled(tmp_path, "a.srt", text)
        == text.replace("The", "Ann: The")
    )


@pytest.mark.parametrize("words", [b"two \x98", "é 你".encode()[:-1]])
def test_a_stray_byte_is_kept_and_one_wild_time_survived(words, builtin_archive, tmp_path):
    cues = [
        "00:00:01,000 --> 00:00:03,000",
        "00:00:05,000 --> 00:32:12,100",
        "00:32:12,100 --> 00:00:07,500",
        "00:00:11,000 --> 00:00:13,000",
    ]
    (tmp_path / "call01.srt").write_bytes(b"".join(b"1\n%s\n%s\n\n" % (cue.encode(), words) for cue in cues))
    earmark.label(builtin_archive, tmp_path / "call01.srt", tmp_path / "out")
    lines = (tmp_path / "out/call01.srt").read_bytes().split(b"\n")[2::4]
    assert lines == [b"S000%d: %s" % (speaker, words) for speaker in (1, 2, 2, 1)]


def test_labels_follow_a_rename_and_a_forgotten_persons_lines_get_no_name(archive, tmp_path):
    def second_line(source, target):
        earmark.label(archive, source, tmp_path / target)
        return (tmp_path / target / "call01.srt").read_text().splitlines()[6].partition(" Hello")[0]

    earmark.name(archive, "S0002", "Emma")
    assert second_line(TRANSCRIPTS, "first") == "Emma:"
    earmark.undo(archive)
    earmark.name(archive, "S0002", "Anna")
    assert second_line(tmp_path / "first", "second") == second_line(TRANSCRIPTS, "first") == "Anna:"
    earmark.forget(archive, speaker="Anna")
    assert second_line(tmp_path / "first", "first") == "unknown:"
    assert not any("Anna" in path.read_text() for path in (tmp_path / "first").iterdir())


@pytest.mark.parametrize(
    ("folder", "given", "fits"),
    [("text/july", "text", True), ("text", "text", True), ("june", "june", False), ("text/ann", "text", False)],
)
def test_a_transcripts_folder_must_not_contradict_the_calls(folder, given, fits, tmp_path):
    earmark.run(copy_calls(tmp_path / "calls/july", 1).parent, tmp_path / "archive", model="builtin")
    (tmp_path / folder).mkdir(parents=True)
    shutil.copy(TRANSCRIPTS / "call01.srt", tmp_path / folder / "call01.en.srt")
    command = "label", tmp_path / "archive", tmp_path / given, "-o", tmp_path / "out"
    assert "Labelled 1" in printed(*command) if fits else "matches no call" in refusal(*command)
