"""Whether a model trained on an export of unlabelled calls beats the built-in one that labelled them.

    python benchmarks/own_lines.py SET [PRESET]

SET is as for calls.py. Three speakers in five are exported and trained on, and the calls among the rest are scored.
"""

import sys
import tempfile
from pathlib import Path

import earmark
from earmark.formats.rttm import load_rttm, to_rttm


def main(folder, scratch, preset=None):
    truth = load_rttm(folder / "reference.rttm")
    people = sorted({turn.speaker for turns in truth.values() for turn in turns})
    unseen = {person for number, person in enumerate(people) if number % 5 < 2}
    heard, scored = (
        [call for call, turns in truth.items() if all((turn.speaker in unseen) == wanted for turn in turns)]
        for wanted in (False, True)
    )
    earmark.run([folder / "calls" / f"{call}.wav" for call in heard], scratch / "unlabelled", model="builtin")
    print(earmark.export(scratch / "unlabelled", scratch / "corpus", formats="kaldi", min_confidence=0.5))
    print(earmark.train(scratch / "corpus", scratch / "own.npz", preset=preset))
    (scratch / "truth.rttm").write_text("".join(to_rttm(call, truth[call]) for call in scored))
    for name, model in {"builtin": "builtin", "own": scratch / "own.npz"}.items():
        earmark.run([folder / "calls" / f"{call}.wav" for call in scored], scratch / name, model=model)
        print(name, earmark.evaluate(scratch / name, scratch / "truth.rttm"))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        main(Path(sys.argv[1]), Path(name), *sys.argv[2:])
