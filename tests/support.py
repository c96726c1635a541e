import csv
import io
import os
import shutil
import subprocess
import sys
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import av
import numpy as np
import pytest
from scipy.io import wavfile

from earmark.archive.database import open_for_reading
from earmark.archive.saved_table import load_columns
from earmark.archive.side_table import CALL, SIDE, SideTable
from earmark.audio.decode import load_mono
from earmark.cli.main import main
from earmark.core.seams import Split
from earmark.core.timeline import Turn, mask_from_runs, runs
from earmark.diarization.confidence import ConfidenceRegressions
from earmark.formats.rttm import load_rttm
from earmark.numerics.logistic import Logistic
from earmark.research.metrics.der import Comparison

ROOT = Path(__file__).parent.parent
EXAMPLES = ROOT / "examples" / "calls"
REFERENCE = ROOT / "examples" / "reference.rttm"
VOICES = ROOT / "examples" / "voices"
RATE = 8000


def cli(*arguments, code=0, **options):
    """Run the command as users do. It must end with `code` and without a traceback."""
    done = subprocess.run(
        [sys.executable, "-m", "earmark", *map(str, arguments)], capture_output=True, text=True, **options
    )
    assert done.returncode == code, done.stderr
    assert "Traceback" not in done.stderr
    assert "Warning" not in done.stderr
    return done


def refusal(*arguments):
    """The one line with which the command is refused. It runs in this process, which saves its start-up."""
    with (
        patch.object(sys, "argv", ["earmark", *map(str, arguments)]),
        redirect_stderr(io.StringIO()) as said,
        pytest.raises(SystemExit) as ended,
    ):
        main()
    (line,) = said.getvalue().splitlines()
    assert ended.value.code == 2, line
    return line


def printed(*arguments):
    """What a command that succeeds prints, in this process."""
    with (
        patch.object(sys, "argv", ["earmark", *map(str, arguments)]),
        redirect_stdout(io.StringIO()) as shown,
        pytest.raises(SystemExit) as ended,
    ):
        main()
    assert ended.value.code == 0
    return shown.getvalue()


slow = pytest.mark.skipif("EARMARK_TEST_EVERYTHING" not in os.environ, reason="takes most of a minute, so CI runs it")


def require(present, what):
    """CI installs everything, so there a test never skips."""
    if not present:
        (pytest.fail if os.environ.get("EARMARK_TEST_EVERYTHING") else pytest.skip)(f"needs {what}")
    return present


def exports(archive):
    return {name: (archive / name).read_text() for name in ("turns.rttm", "calls.csv", "sides.csv", "speakers.csv")}


def assert_saved_table_is_right(archive):
    with open_for_reading(archive) as store:
        assert load_columns(store, CALL, SIDE)
        loaded, read = SideTable.load(store), SideTable.read(store)
    assert loaded.call_of.tolist() == read.call_of.tolist()
    for table, names in (("calls", CALL.names), ("sides", SIDE.names)):
        for name in names:
            assert getattr(loaded, table)[name].tolist() == getattr(read, table)[name].tolist(), name


def rows(path, delimiter=","):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file, delimiter=delimiter))


def calls_of(archive):
    return {row["call"]: row for row in rows(archive / "calls.csv")}


def speakers_of(archive):
    return {(row["call"], row["side"]): row["speaker"] for row in rows(archive / "sides.csv")}


def remux(source, target, **tags):
    """The same packets in the container that `target` names, with these tags."""
    target.parent.mkdir(parents=True, exist_ok=True)
    with av.open(io.BytesIO(source.read_bytes())) as given, av.open(str(target), "w") as output:
        output.metadata.update(tags)
        stream = output.add_stream_from_template(given.streams.audio[0])
        for packet in given.demux(audio=0):
            if packet.size:
                packet.stream = stream
                output.mux(packet)
    return target


def copy_calls(folder, *numbers):
    folder.mkdir(parents=True, exist_ok=True)
    for number in numbers:
        shutil.copy(EXAMPLES / f"call{number:02d}.opus", folder)
    return folder


def example(number):
    """A call's samples and true turns."""
    name = f"call{number:02d}"
    return load_mono(EXAMPLES / f"{name}.opus"), load_rttm(REFERENCE)[name]


def example_channels(number):
    """The call with each speaker on a channel of their own, over faint hiss."""
    samples, turns = example(number)
    names = sorted({turn.speaker for turn in turns})
    channels = np.random.default_rng(0).normal(0, 3e-4, (2, len(samples)))
    for turn in turns:
        span = slice(round(turn.start * RATE), round(turn.end * RATE))
        channels[names.index(turn.speaker), span] += samples[span]
    return channels, turns


def write_wav(path, channels, rate=RATE):
    path.parent.mkdir(parents=True, exist_ok=True)
    wavfile.write(path, rate, np.asarray(channels, np.float32).T)
    return path


class AlternatingDiarizer:
    """Swaps the voices at every pause, so that both sides are mixtures."""

    def split(self, track, speech, voices=None, seeds=None):
        return Split(np.array([mask_from_runs(runs(speech)[n::2], track.frames) for n in (0, 1)]), {"unused": 0})


def botched(pipeline):
    """A pipeline that splits every call badly, and doubts it."""
    unsure = ConfidenceRegressions(Logistic({}, -3), Logistic({}, 0))
    return replace(pipeline, diarizer=AlternatingDiarizer(), regressions=unsure)


def one_after_another(first, second):
    """Each is the samples and turns of a call."""
    shift = len(first[0].T) / RATE
    later = [Turn(turn.start + shift, turn.end + shift, turn.speaker) for turn in second[1]]
    return np.concatenate([first[0], second[0]], axis=-1), first[1] + later


def count_voices(result):
    return len({turn.speaker for turn in result.turns})


def der(reference, hypothesis):
    return Comparison(reference, hypothesis).errors().rate
