"""One call, in every form that a phone system writes."""

import io
import os
import shutil
import struct
from pathlib import Path

import av
import numpy as np
import pytest
import soxr
from support import RATE, ROOT, calls_of, der, example, example_channels, rows, write_wav

import earmark
from earmark.audio import decode
from earmark.audio.decode import load_audio, load_mono
from earmark.audio.encode import Codec, encode, to_pcm
from earmark.audio.source import Source
from earmark.core.errors import UnreadableAudioError
from earmark.formats.rttm import load_rttm

CALL = example(5)[0][: 15 * RATE]
STORED = ROOT / "tests" / "data" / "formats"  # CALL, from SoX: PyAV cannot write these codecs


def coded(codec, container, rate=RATE, samples=CALL, video=False):
    frame = av.AudioFrame.from_ndarray(soxr.resample(samples, RATE, rate)[None], "flt", "mono")
    frame.sample_rate, frame.pts = rate, 0
    with av.open(file := io.BytesIO(), "w", container) as output:
        picture = video and output.add_stream("mpeg4", 1, width=16, height=16)
        stream = output.add_stream(codec, rate, layout="mono", **{"bit_rate": 32000} if codec == "g726le" else {})
        if picture:
            output.mux(picture.encode(av.VideoFrame(16, 16, "yuv420p")) + picture.encode(None))
        output.mux(stream.encode(frame) + stream.encode(None))
    return file.getvalue()


def with_sizes(size):
    wav = coded("pcm_s16le", "wav")
    at = wav.index(b"data") + 4
    return wav[:4] + struct.pack("<I", size) + wav[8:at] + struct.pack("<I", size) + wav[at + 4 :]


def sphere(coding, width, body):
    fields = f"channel_count -i 1\nsample_rate -i {RATE}\nsample_n_bytes -i {width}\nsample_count -i {len(CALL)}"
    order = "sample_byte_format -s2 01" if width == 2 else "sample_byte_format -s1 1"
    header = f"NIST_1A\n   1024\n{fields}\n{order}\nsample_coding -s{len(coding)} {coding}\nend_head\n"
    return header.encode().ljust(1024) + body


def floats(*channels):
    return encode(np.array(channels), Codec("pcm_f32le", "wav"))


def every_form():
    wavs = "pcm_u8 pcm_s24le pcm_s32le pcm_f32le pcm_f64le pcm_alaw pcm_mulaw adpcm_ms adpcm_ima_wav".split()
    return {
        **{f"{codec}.wav": coded(codec, "wav") for codec in wavs},  # over 16 bits, the header is the extensible one
        **{f"at-{rate}.wav": coded("pcm_s16le", "wav", rate) for rate in (11025, 16000, 44100, 96000)},
        **{path.name: path.read_bytes() for path in STORED.iterdir()},
        **{f"mu{n}.{suffix}": coded("pcm_mulaw", "mulaw") for n, suffix in enumerate(["ulaw", "ul", "UL"])},
        **{f"a{n}.{suffix}": coded("pcm_alaw", "alaw") for n, suffix in enumerate(["alaw", "al"])},
        "size-0.wav": with_sizes(0),
        "size-unknown.wav": with_sizes(0xFFFFFFFF),
        "cut.wav": coded("pcm_s24le", "wav")[:-1001],
        "cut-flac.flac": coded("flac", "flac")[:-501],
        "mp3.mp3": coded("libmp3lame", "mp3", 16000),
        "tagged.mp3": coded("libmp3lame", "mp3", 16000) + b"TAG\xe9" + bytes(124),
        "aac.m4a": coded("aac", "ipod", 16000),
        "flac.flac": coded("flac", "flac"),
        "ogg.ogg": coded("flac", "ogg"),
        "opus.opus": coded("libopus", "opus"),
        "webm.webm": coded("libopus", "webm", 48000),
        "video.mp4": coded("aac", "mp4", 44100, video=True),
        "wide.g722": coded("g722", "g722", 16000),
        "linear.sln": to_pcm(CALL),
        "linear16.sln16": coded("pcm_s16le", "s16le", 16000),
        "linear192.sln192": coded("pcm_s16le", "s16le", 192000),
        "adpcm.g726-32": coded("g726le", "g726le"),
        "joined.mp3": coded("libmp3lame", "mp3", 44100, CALL[: 7 * RATE])
        + coded("libmp3lame", "mp3", 48000, CALL[7 * RATE :]),
        "stated.raw": coded("pcm_s16be", "s16be", 16000),
        "pcm.sph": sphere("pcm", 2, to_pcm(CALL)),
        "ulaw.sph": sphere("ulaw", 1, coded("pcm_mulaw", "mulaw")),
        "misnamed.mp3": coded("pcm_s16le", "wav"),
        "[no] extension: at all": coded("flac", "flac"),
        "quiet.wav": coded("pcm_s16le", "wav", samples=CALL / 31.6),
        "clipped.wav": floats((4 * CALL / np.abs(CALL).max()).clip(-1, 1)),
        "offset.wav": floats(CALL + 0.2),
        "nan.wav": floats(np.where(np.arange(len(CALL)) % 9973, CALL, np.nan)),
        "dead.wav": floats(0 * CALL, CALL),
        "negative.wav": floats(CALL, -CALL),
    }


def test_every_form_gives_the_same_speakers_and_turns(models, tmp_path):
    forms = every_form()
    write_wav(tmp_path / "calls" / "plain.wav", CALL)
    for name, content in forms.items():
        (tmp_path / "calls" / name).write_bytes(content)
    summary = earmark.run(tmp_path / "calls", tmp_path / "out", raw="s16be:16000")
    assert (summary.read, summary.speakers, summary.unreadable) == (len(forms) + 1, 2, {})
    turns, calls = load_rttm(tmp_path / "out" / "turns.rttm"), calls_of(tmp_path / "out")
    assert {call: row["speakers"] for call, row in calls.items()} == dict.fromkeys(calls, "2")
    assert {call: round(error, 3) for call in calls if (error := der(turns["plain"], turns[call])) > 0.05} == {}
    for call, row in calls.items():
        assert max(turn.end for turn in turns[call]) <= float(row["seconds"]) == pytest.approx(15, abs=0.35), call


@pytest.mark.parametrize("rate", [11025, 44100])
def test_other_rates_and_two_channels_keep_their_timing(rate):
    tone = np.sin(np.arange(20 * RATE, dtype=np.float32) % RATE * 2 * np.pi * 440 / RATE) / 4
    wide = soxr.resample(tone, RATE, rate)
    decoded = load_audio((np.column_stack([wide, -wide / 2]), rate))
    np.testing.assert_allclose(decoded[:, 100:-100], [tone[100:-100], -tone[100:-100] / 2], atol=0.005)


def test_each_audio_track_is_a_channel(tmp_path):
    channels = example_channels(2)[0][:, : 20 * RATE].astype(np.float32)
    with av.open(str(tmp_path / "a.mkv"), "w") as output:
        streams = [output.add_stream("pcm_f32le", RATE, layout="mono") for _ in channels]
        for stream, samples, start in zip(streams, channels, (0, 2 * RATE), strict=True):
            for at in range(start, len(samples), RATE):
                frame = av.AudioFrame.from_ndarray(samples[None, at : at + RATE], "flt", "mono")
                frame.sample_rate, frame.pts = RATE, at
                output.mux(stream.encode(frame))
    channels[1, : 2 * RATE] = 0
    np.testing.assert_array_equal(load_audio(tmp_path / "a.mkv"), channels)


def test_a_file_that_turns_stereo_midway_is_read_to_its_end(tmp_path):
    mp3 = Codec("libmp3lame", "mp3", 48000)
    (tmp_path / "a.mp3").write_bytes(encode(CALL[None], mp3) + encode(np.array([CALL, CALL]), mp3))
    (decoded,) = load_audio(tmp_path / "a.mp3")
    assert len(decoded) / RATE == pytest.approx(30, abs=0.4)
    assert decoded[len(CALL) :].std() == pytest.approx(CALL.std(), rel=0.1)


def test_a_pair_of_one_sided_files_is_one_call(tmp_path):
    (agent, caller), turns = example_channels(2)
    calls = tmp_path / "calls"
    write_wav(calls / "1700.42-in.wav", caller)
    write_wav(calls / "1700.42-out.wav", agent[:-999])
    write_wav(calls / "check-in.wav", CALL)
    write_wav(calls / "check-out.wav", CALL[: 8 * RATE])
    for read in (3, 0):
        assert earmark.run(calls, tmp_path / "out", model="builtin").read == read
    table = calls_of(tmp_path / "out")
    assert {call: row["layout"] for call, row in table.items()} == {
        "1700.42": "stereo",
        "check-in": "mono",
        "check-out": "mono",
    }
    assert der(turns, load_rttm(tmp_path / "out" / "turns.rttm")["1700.42"]) < 0.03
    assert earmark.run(calls.rename(tmp_path / "moved"), tmp_path / "out").unchanged == 3


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("a.raw", lambda: to_pcm(CALL), "--raw s16le:8000"),
        ("a.pcm", lambda: to_pcm(CALL), "--raw mulaw:8000"),
        ("a.sph", lambda: sphere("ulaw,embedded-shorten-v2.00", 1, b"ajkg\x02" + bytes(999)), "sph2pipe"),
        ("a.wav", lambda: coded("pcm_s16le", "wav", 1000), "its rate is 1,000 Hz"),
        ("a.wav", lambda: Source.of((np.zeros((99, 9)), RATE)).contents[0], "9 channels"),
        ("a.wav", lambda: b"ffconcat version 1.0\nfile other.wav\n", "not audio"),
    ],
)
def test_what_cannot_be_read_says_why(name, content, words, tmp_path):
    write_wav(tmp_path / "other.wav", CALL)
    (tmp_path / name).write_bytes(content())
    with pytest.raises(UnreadableAudioError, match=words):
        load_audio(tmp_path / name)


def test_a_playlist_opens_no_address(mirror, tmp_path):
    write_wav(mirror.folder / "a.wav", CALL)
    for name in ("list.wav", "list.m3u8"):
        (tmp_path / name).write_text(
            f"#EXTM3U\n#EXT-X-TARGETDURATION:15\n#EXTINF:15,\n{mirror.url}/a.wav\n#EXT-X-ENDLIST\n"
        )
        with pytest.raises(UnreadableAudioError):
            load_audio(tmp_path / name)
    assert not mirror.requests


def test_a_recording_past_the_limit_is_refused_before_it_is_decoded(tmp_path, monkeypatch):
    with (tmp_path / "week.ulaw").open("wb") as file:
        file.truncate(25 * 3600 * RATE)
    monkeypatch.delattr(decode.av, "AudioResampler")
    with pytest.raises(UnreadableAudioError, match="limit of 24 hours"):
        load_audio(tmp_path / "week.ulaw")


@pytest.mark.skipif("EARMARK_SPHERE_SAMPLES" not in os.environ, reason="needs sph2pipe's samples")
def test_sphere_decodes_as_sph2pipe_does():
    files = [p for p in Path(os.environ["EARMARK_SPHERE_SAMPLES"]).glob("*.sph") if "ulaw_shn" not in p.name]
    assert files
    for path in files:
        np.testing.assert_array_equal(
            load_audio(path), load_audio(path.with_name(path.stem.removesuffix("_shn") + ".wav"))
        )


def test_arrays_stand_for_files(archive, tmp_path):
    voice = load_mono(ROOT / "examples" / "voices" / "Emma.opus")
    whole_numbers = np.rint(soxr.resample(CALL, RATE, 16000) * 32767).astype(np.int16)
    on_disk = earmark.diarize(write_wav(tmp_path / "a.wav", CALL), model="builtin").turns
    assert earmark.diarize((CALL.astype(float), RATE), model="builtin").turns == on_disk
    assert der(on_disk, earmark.diarize((whole_numbers, 16000), model="builtin").turns) < 0.01
    assert earmark.verify((voice, RATE), (example(1)[0], RATE), model="builtin").match
    assert (
        earmark.search(archive, (voice, RATE))[0].matches == earmark.enroll(archive, "Emma", (voice, RATE)).calls == 3
    )
    for read in (1, 0):
        assert earmark.run({"live": (example(4)[0], RATE)}, archive).read == read
    assert "Emma" in [row["speaker"] for row in rows(archive / "sides.csv") if row["call"] == "live"]
    with pytest.raises(earmark.EarmarkError, match=r"with its rate"):
        earmark.diarize(CALL)


def test_a_file_that_is_replaced_by_rubbish_keeps_its_result(tmp_path):
    path = write_wav(tmp_path / "calls" / "a.wav", CALL)
    earmark.run(path, tmp_path / "out", model="builtin")
    before = (tmp_path / "out" / "turns.rttm").read_text()
    shutil.copy(__file__, path)
    assert list(earmark.run(path, tmp_path / "out").unreadable) == ["a"]
    assert (tmp_path / "out" / "turns.rttm").read_text() == before != ""
