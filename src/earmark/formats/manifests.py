"""Kaldi data directories and Lhotse manifests."""

import gzip
import json
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from earmark.core.timeline import SAMPLE_RATE, Turn


@dataclass(frozen=True)
class WavTrack:
    """One track of a call, as a WAV file. Speakers are made of word characters, so that Kaldi's sort orders agree."""

    id: str
    path: Path
    samples: int
    utterances: Sequence[Turn]

    def named_utterances(self) -> list[tuple[str, Turn]]:
        return [(f"{turn.speaker}-{self.id}-{round(100 * turn.start):07d}", turn) for turn in self.utterances]


def write_kaldi(folder: Path, wavs: Sequence[WavTrack]) -> None:
    every = [(name, wav, turn) for wav in wavs for name, turn in wav.named_utterances()]
    spoken = defaultdict(list)
    for name, _, turn in every:
        spoken[turn.speaker].append(name)
    tables: dict[str, Sequence[tuple[str, object]]] = {
        "wav.scp": [(wav.id, wav.path) for wav in wavs],
        "reco2dur": [(wav.id, wav.samples / SAMPLE_RATE) for wav in wavs],
        "segments": [(name, f"{wav.id} {turn.start:.2f} {turn.end:.2f}") for name, wav, turn in every],
        "text": [(name, "") for name, *_ in every],  # empty, but Lhotse and most recipes need it
        "utt2spk": [(name, turn.speaker) for name, _, turn in every],
        "spk2utt": [(speaker, " ".join(sorted(names))) for speaker, names in spoken.items()],
    }
    folder.mkdir()
    for name, rows in tables.items():
        (folder / name).write_text(
            "".join(sorted(f"{key} {value}\n" for key, value in rows)), "utf-8", "surrogateescape"
        )


def write_lhotse(folder: Path, wavs: Sequence[WavTrack]) -> None:
    recordings = (
        {"id": wav.id, "sources": [{"type": "file", "channels": [0], "source": str(wav.path)}], "channel_ids": [0]}
        | {"sampling_rate": SAMPLE_RATE, "num_samples": wav.samples, "duration": wav.samples / SAMPLE_RATE}
        for wav in wavs
    )
    supervisions = (
        {"id": name, "recording_id": wav.id, "start": turn.start, "duration": round(turn.end - turn.start, 3)}
        | {"channel": 0, "speaker": turn.speaker, "custom": {"confidence": turn.confidence}}
        for wav in wavs
        for name, turn in wav.named_utterances()
    )
    folder.mkdir()
    _write_lines(folder / "recordings.jsonl.gz", recordings)
    _write_lines(folder / "supervisions.jsonl.gz", supervisions)


def _write_lines(path: Path, items: Iterable[object]) -> None:
    with gzip.open(path, "wt", encoding="utf-8") as file:
        file.writelines(json.dumps(item) + "\n" for item in items)
