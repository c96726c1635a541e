"""Compose random tunes for every General MIDI instrument, so that the segmenter learns what hold music is.

    python recipes/make_music.py SOUNDFONT FOLDER

It needs mido, soundfile and the fluidsynth program.
"""

import argparse
import subprocess
import tempfile
from pathlib import Path

import mido
import numpy as np
import soundfile

FILES, TUNES, SECONDS = 5, 80, 8  # tunes in each file, and the length of each
TICKS = 960  # in a second, at MIDI's default tempo
DRUMS = 9  # their channel
SCALES = (0, 2, 4, 5, 7, 9, 11), (0, 2, 3, 5, 7, 8, 10), (0, 3, 5, 7, 10)


def tune(rng):
    """(seconds, message) for up to four instruments, and perhaps drums."""
    beat, scale = rng.uniform(0.3, 0.9), SCALES[rng.integers(len(SCALES))]
    pitches = rng.integers(12) + np.add.outer(np.arange(24, 96, 12), scale).ravel()
    for channel in [*range(rng.integers(1, 5)), *[DRUMS] * (rng.random() < 0.4)]:
        yield 0, mido.Message("program_change", channel=channel, program=int(rng.integers(128)))
        for control, most in ((1, 127 * (rng.random() < 0.4)), (91, 127)):  # vibrato and reverberation
            yield 0, mido.Message("control_change", channel=channel, control=control, value=int(rng.uniform(0, most)))
        now, place, pace = 0.0, rng.integers(8, len(pitches) - 6), beat * rng.choice([0.25, 0.5, 0.5, 1, 2])
        chord, held, gliding = rng.choice([1, 1, 3]), rng.uniform(0.5, 1), rng.random() < 0.25
        while now < SECONDS:
            length = pace * rng.choice([1, 1, 1, 2, 3])
            place = np.clip(place + rng.integers(-3, 4), 0, len(pitches) - 5)
            notes = rng.integers(35, 60, 2) if channel == DRUMS else pitches[place::2][:chord]
            for note in notes.tolist() if rng.random() < 0.9 else []:
                yield now, mido.Message("note_on", channel=channel, note=note, velocity=int(rng.integers(60, 120)))
                yield min(now + held * length, SECONDS), mido.Message("note_off", channel=channel, note=note)
            for step, bend in enumerate(np.linspace(rng.uniform(-8000, 8000) * gliding, 0, 8)):
                yield (
                    min(now + step * length / 16, SECONDS),
                    mido.Message("pitchwheel", channel=channel, pitch=int(bend)),
                )
            now += length


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    for name in ("soundfont", "folder"):
        parser.add_argument(name, type=Path)
    given, rng = parser.parse_args(), np.random.default_rng(0)
    given.folder.mkdir(parents=True, exist_ok=True)
    for number in range(FILES):
        events = [(round((n * SECONDS + at) * TICKS), message) for n in range(TUNES) for at, message in tune(rng)]
        events.sort(key=lambda event: event[0])
        waits = np.diff([at for at, _ in events], prepend=0).tolist()
        track = mido.MidiTrack(message.copy(time=wait) for (_, message), wait in zip(events, waits, strict=True))
        with tempfile.TemporaryDirectory() as scratch:
            score, audio = Path(scratch, "tunes.mid"), Path(scratch, "tunes.wav")
            mido.MidiFile(tracks=[track]).save(score)
            subprocess.run(
                ["fluidsynth", "-niq", "-r", "16000", "-g", "0.6", "-F", audio, given.soundfont, score], check=True
            )
            samples, rate = soundfile.read(audio)
        path = given.folder / f"tunes{number}.opus"
        soundfile.write(path, samples.mean(axis=1), rate, "OPUS", format="OGG", compression_level=0.97)


if __name__ == "__main__":
    main()
