"""Train src/earmark/data/builtin.npz. docs/model-card.md describes the data.

    python recipes/train_builtin.py TRAINING_SPEECH CALIBRATION_SPEECH NOISE [--preset paper -o MODEL]

Of the training speech, only speakers whose names start with "libri" are used.
"""

import argparse
import csv
from pathlib import Path

import earmark
from earmark.cli.terminal import progress_bar
from earmark.core.scratch import scratch_beside
from earmark.research.simulation.corpus import load_corpus
from earmark.systems.models import BUILTIN_PATH


def read_speech(folder):
    """Corpora of single words and fixed sentences teach the model words in place of voices."""
    return [session for session in load_corpus(folder) if session.speaker.startswith("libri")]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    for name in ("training", "calibration", "noise"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--preset", default="standard")
    parser.add_argument("-o", "--output", type=Path, default=BUILTIN_PATH)
    given = parser.parse_args()
    with scratch_beside(given.output) as scratch, progress_bar() as progress:
        rows = [(clip.path, one.speaker, one.name) for one in read_speech(given.training) for clip in one.clips]
        with (scratch / "speech.csv").open("w", encoding="utf-8", newline="") as table:
            csv.writer(table).writerows([("path", "speaker", "session"), *rows])
        options = {"preset": given.preset, "calibrate_on": given.calibration, "noise": given.noise}
        print(earmark.train(scratch / "speech.csv", given.output, **options, progress=progress))


if __name__ == "__main__":
    main()
