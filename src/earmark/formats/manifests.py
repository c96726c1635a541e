"""Kaldi data directories, Lhotse manifests and Hugging Face's metadata. Each is written as its rows come."""

import gzip
import json
from collections.abc import Callable, Iterable, Iterator
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from earmark.core.timeline import Seconds


class Wav(NamedTuple):
    """One track of a call."""

    id: str
    path: str
    samples: int
    rate: int


class Segment(NamedTuple):
    """An utterance. Its ids are made of word characters, so that Kaldi's sort orders agree."""

    speaker_id: str
    wav: str
    start: Seconds
    end: Seconds
    speaker: str  # the name as it is
    call: str
    confidence: float
    text: str
    clip: str  # its own file

    @property
    def id(self) -> str:
        return f"{self.speaker_id}-{self.wav}-{round(100 * self.start):07d}"


def write_kaldi(folder: Path, wavs: Callable[[], Iterator[Wav]], segments: Callable[[], Iterator[Segment]]) -> None:
    """Both come in the byte order of their ids, which are ASCII: Kaldi's validation takes no other."""
    by_speaker = groupby(segments(), lambda own: own.speaker_id)
    tables: dict[str, Iterable[tuple[str, object]]] = {
        "wav.scp": ((wav.id, wav.path) for wav in wavs()),
        "reco2dur": ((wav.id, wav.samples / wav.rate) for wav in wavs()),
        "segments": ((own.id, f"{own.wav} {own.start:.2f} {own.end:.2f}") for own in segments()),
        "text": ((own.id, own.text) for own in segments()),  # Lhotse and most recipes need it even if it is empty
        "utt2spk": ((own.id, own.speaker_id) for own in segments()),
        "spk2utt": ((speaker, " ".join(own.id for own in spoken)) for speaker, spoken in by_speaker),
    }
    for name, rows in tables.items():
        with (folder / name).open("w", encoding="utf-8", errors="surrogateescape", newline="") as file:
            file.writelines(f"{key} {value}\n" for key, value in rows)


def write_lhotse(folder: Path, wavs: Callable[[], Iterator[Wav]], segments: Callable[[], Iterator[Segment]]) -> None:
    recordings = (
        {"id": wav.id, "sources": [{"type": "file", "channels": [0], "source": wav.path}], "channel_ids": [0]}
        | {"sampling_rate": wav.rate, "num_samples": wav.samples, "duration": wav.samples / wav.rate}
        for wav in wavs()
    )
    supervisions = (
        {"id": own.id, "recording_id": own.wav, "start": own.start, "duration": round(own.end - own.start, 3)}
        | {"channel": 0, "speaker": own.speaker_id, "custom": {"confidence": own.confidence, "name": own.speaker}}
        | ({"text": own.text} if own.text else {})
        for own in segments()
    )
    for name, items in (("recordings", recordings), ("supervisions", supervisions)):
        with gzip.open(folder / f"{name}.jsonl.gz", "wt", 1, encoding="utf-8", newline="") as file:
            file.writelines(json.dumps(item) + "\n" for item in items)


def huggingface_line(segment: Segment, file_name: str) -> str:
    columns = {name: getattr(segment, name) for name in ("speaker", "call", "start", "end", "text", "confidence")}
    return json.dumps({"file_name": file_name, **columns}) + "\n"
