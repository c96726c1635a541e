"""The share of a transcript's words that `label` gives to the right speaker.

    python benchmarks/words.py ARCHIVE REFERENCE.rttm SUMMED CHANNELS

SUMMED holds Whisper's JSON, with word times, for each summed call. CHANNELS holds CALL.json: a list of its results for
each stereo channel on its own. A word is truly of the channel on which Whisper heard it within a second, so the truth
does not depend on any turn's boundary. Words heard on both channels or neither are judged by the reference instead.
"""

import json
import re
import sys
import tempfile
from collections import Counter
from pathlib import Path

import earmark
from earmark.formats.rttm import load_rttm
from earmark.formats.transcripts import speaker_at
from earmark.research.metrics.der import Comparison


def words_of(transcript):
    words = [word for segment in transcript["segments"] for word in segment["words"]]
    return [word | {"word": re.sub(r"\W", "", word["word"].lower())} for word in words]


def main(archive, reference, summed, channels):
    truth, found, right = load_rttm(reference), load_rttm(archive / "turns.rttm"), {True: [], False: []}
    with tempfile.TemporaryDirectory() as scratch:
        for path, call in earmark.label(archive, sorted(summed.glob("*.json")), scratch).written.items():
            who, label_of = speaker_at(truth[call]), Comparison(truth[call], found[call]).label_of_speaker()
            apart = [words_of(own) for own in json.loads((channels / path.name).read_text())]
            owners = [Counter(who(w["start"], w["end"]) for w in own).most_common(1)[0][0] for own in apart]
            for word in words_of(json.loads(path.read_text())):
                heard = [
                    owner
                    for owner, own in zip(owners, apart, strict=True)
                    if any(other["word"] == word["word"] and abs(other["end"] - word["end"]) < 1 for other in own)
                ]
                speaker = heard[0] if len(heard) == 1 else who(word["start"], word["end"])
                right[len(heard) == 1].append(word["speaker"] == label_of[speaker])
    for title, own in {"by channel": right[True], "all": right[True] + right[False]}.items():
        print(f"{title}: {sum(own) / len(own):.1%} of {len(own)} words")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
