"""All the audio that train_segmenter.py learns from, end to end in one array: the bank."""

import csv
import io
import re
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, replace

import numpy as np
import onnxruntime
import soundfile
import soxr
from held_out import TESTED_LANGUAGES
from scipy.ndimage import maximum_filter1d, minimum_filter1d, uniform_filter1d

RATE, HOP = 8000, 80
CODECS = ("GSM610",)  # the speech has been through Opus already
CORPORA = {"libri": 0.36, "crema": 0.14, "an4": 0.04, "ar": 0.03, "sc": 0.03, "languages": 0.4}  # each one's share
TEACHER_FRAMES, TEACHER_STEP, TEACHER_FIELD = 1000, 135, 495  # its window, and its clock in samples at our rate
LONGEST_PAUSE, SOFT_EDGE = 30, 4  # frames that are part of a phrase, whatever the teacher says
SHORTEST_PHRASE, LOUDEST_PAUSE = 15, -6  # frames; decibels


def coded(samples):
    """(codec, sample): plain, and then through each codec. It is padded to whole frames."""
    samples = np.pad(samples / np.abs(samples).max() * 0.7, (0, -len(samples) % HOP))
    versions = [samples]
    for codec in CODECS:
        soundfile.write(file := io.BytesIO(), samples, RATE, codec, format="WAV")
        file.seek(0)
        with soundfile.SoundFile(file) as decoder:
            versions.append(decoder.read(len(samples), fill_value=0))
    return (np.array(versions) / samples.std()).astype(np.float16)


def load(path):
    samples, rate = soundfile.read(path, dtype="float32", always_2d=True)
    return coded(soxr.resample(samples.mean(axis=1), rate, RATE))


def generated(kind):
    """Five minutes of white noise, of steady tones and hum, or of beeps and knocks."""
    rng, time = np.random.default_rng(0), np.arange(5 * RATE) / RATE
    parts = []
    for _ in range(60):
        pitches = rng.uniform(300, 1700) * np.array([1, rng.choice([1, 1.09, 1.26, 1.7])])
        pitches = rng.uniform(50, 250) * np.arange(1, 15) if rng.random() < 0.3 else pitches
        tone = np.sin(2 * np.pi * np.outer(pitches, time)).T @ rng.uniform(0.2, 1, len(pitches))
        hiss, phase = rng.standard_normal(len(time)), time % (period := rng.uniform(0.1, 3))
        knocks, beeps = hiss * np.exp(-phase / rng.uniform(0.005, 0.1)), tone * (phase < period * rng.uniform(0.2, 0.8))
        part = {"hiss": hiss, "tones": tone, "beeps": beeps if rng.random() < 0.5 else knocks}[kind]
        parts.append(part / part.std())
    return coded(np.concatenate(parts))


@dataclass
class Sources:
    """Where things lie in the bank, in frames."""

    phrases: list  # for each speaker and each of their sessions, (phrase, start and end)
    corpora: dict  # by name: its speakers, and the chance of each
    sounds: dict  # by kind: (recording, start and end)
    levels: np.ndarray  # of each frame, in decibels


def gather(data):
    """The sources, and the bank as (codec, sample)."""
    sessions = defaultdict(list)
    for folder in ("train", "languages"):
        with (data / "speech" / folder / "phrases.tsv").open() as file:
            for row in csv.DictReader(file, delimiter="\t"):
                path = data / "speech" / folder / f"{row['speaker']}-{row['session']}.opus"
                if not row["speaker"].startswith(TESTED_LANGUAGES):
                    sessions[path].append([round(float(row[edge]) * RATE / HOP) for edge in ("start", "end")])
    others = [path for kind in ("noise", "music", "sounds", "tunes") for path in sorted((data / kind).iterdir())]
    others, made = [path for path in others if path.suffix != ".txt"], ["hiss", "tones", "beeps"]
    with ProcessPoolExecutor() as pool:
        audio = [*pool.map(load, [*others, *sessions]), *pool.map(generated, made)]
    edges = np.cumsum([0, *(own.shape[1] // HOP for own in audio)])
    speakers, sounds = defaultdict(list), defaultdict(list)
    for source, start, end in zip([*others, *sessions, *made], edges, edges[1:], strict=False):
        if source in sessions:
            corpus = re.match("|".join(CORPORA), source.name)[0] if source.parent.name == "train" else "languages"
            phrases = np.minimum(start + np.array(sessions[source]), end - 1)
            speakers[corpus, source.stem.rpartition("-")[0]].append(phrases[np.ptp(phrases, axis=1) > 10])
        else:
            sounds[source if source in made else source.parent.name].append((start, end - 1))
    corpora, frames = {}, np.array([sum(np.ptp(own, axis=1).sum() for own in every) for every in speakers.values()])
    for name in CORPORA:
        members = np.flatnonzero([corpus == name for corpus, _ in speakers])
        corpora[name] = members, frames[members] / frames[members].sum()
    levels = np.concatenate([frame_levels(own[0]) for own in audio])
    return Sources(list(speakers.values()), corpora, dict(sounds), levels), np.concatenate(audio, axis=1)


def frame_levels(samples):
    return 10 * np.log10(uniform_filter1d(samples.astype(np.float32).reshape(-1, HOP).var(axis=1), 3).clip(1e-8))


def speech_chances(teacher, sources, bank):
    """For each frame of the phrases, the probability of speech by pyannote's segmentation network."""
    session, chances = onnxruntime.InferenceSession(teacher), np.zeros(len(sources.levels), np.float32)
    edges = np.concatenate([phrases for sessions in sources.phrases for phrases in sessions])
    steps = np.rint(((np.arange(TEACHER_FRAMES) + 0.5) * HOP - TEACHER_FIELD / 2) / TEACHER_STEP).astype(int)
    for start in range(edges.min(), edges.max(), TEACHER_FRAMES):
        samples = bank[0, start * HOP : (start + TEACHER_FRAMES) * HOP].astype(np.float32)
        (classes,) = session.run(None, {"input_values": soxr.resample(samples, RATE, 2 * RATE)[None, None]})
        chances[start : start + TEACHER_FRAMES] = 1 - np.exp(classes[0, :, 0]).take(steps, mode="clip")
    return chances


def without_pauses(sources, bank, chances):
    """The phrases were found by their energy, so they hold breaths and the sound of the room.

    A network that hears those only there takes them for speech. So they are cut out, and become a kind of sound.
    """
    joined = minimum_filter1d(maximum_filter1d(chances > 0.4, LONGEST_PAUSE), LONGEST_PAUSE)
    speech = maximum_filter1d(joined, 2 * SOFT_EDGE)
    silence, pauses = ~speech, []

    def spans(mask, start, end):
        found = start + np.flatnonzero(np.diff(mask[start:end], prepend=False, append=False)).reshape(-1, 2)
        return found[np.ptp(found, axis=1) >= SHORTEST_PHRASE]

    def trimmed(phrases):
        pauses.extend(span for phrase in phrases for span in spans(silence, *phrase))
        kept = np.concatenate([spans(speech, *phrase) for phrase in phrases])
        return kept if len(kept) else phrases

    phrases = [[trimmed(own) for own in sessions] for sessions in sources.phrases]
    quiet = [bank[0, a * HOP : b * HOP] for a, b in pauses if sources.levels[a:b].mean() < LOUDEST_PAUSE]
    ramps = [np.minimum(np.arange(len(own)) / HOP, 1) for own in quiet]
    added = coded(np.concatenate([own * ramp * ramp[::-1] for own, ramp in zip(quiet, ramps, strict=True)]))
    levels = np.append(sources.levels, frame_levels(added[0]))
    sounds = sources.sounds | {"pauses": [(len(sources.levels), len(levels) - 1)]}
    return replace(sources, phrases=phrases, sounds=sounds, levels=levels), np.concatenate([bank, added], axis=1)
