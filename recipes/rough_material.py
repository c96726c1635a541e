"""The simulated calls that fit_diarizers.py learns from, with the networks' output for each remembered on its track."""

import pickle
from dataclasses import dataclass
from functools import cache, partial

import numpy as np
from held_out import TESTED_LANGUAGES

from earmark.audio.decode import load_mono
from earmark.core.parallel import in_batches
from earmark.core.progress import counted, silent
from earmark.core.scratch import scratch_beside
from earmark.core.timeline import activity_from_turns
from earmark.core.track import Track
from earmark.diarization.segments import cut_segments
from earmark.networks import download
from earmark.research.simulation.corpus import load_corpus
from earmark.research.simulation.decoded import decode_sessions
from earmark.research.simulation.rough import RoughCall, plan_rough_calls
from earmark.research.simulation.segments import load_noises
from earmark.speech.neural import NeuralSpeechDetector
from earmark.speech.segmentation import Segmenter
from earmark.systems.models import SEGMENTER_PATH
from earmark.voice.network import SpeakerNetwork

# By name: the folder, the prefix of the speakers' names, how many calls, and their typical seconds.
POPULATIONS = {
    "libri": ("train", "libri", 240, 55),
    "an4": ("train", "an4", 60, 25),
    "ar": ("train", "ar", 40, 25),
    "crema": ("train", "crema", 120, 25),
    "languages": ("languages", "", 200, 12),
    "english": ("dev", "", 240, 55),
    "accented": ("accented", "", 400, 35),
    "amharic": ("amharic", "", 160, 35),
    "long libri": ("train", "libri", 50, 150),
}
CALLS_OF_A_SOUND = 30


@dataclass(frozen=True)
class Call:
    track: Track
    turns: list

    @property
    def truth(self):
        """(voice, frame)."""
        frames = self.track.frames
        return activity_from_turns(self.turns, frames) if self.turns else np.zeros((0, frames), bool)


@cache
def networks():
    return Segmenter(SEGMENTER_PATH), SpeakerNetwork(download.campplus_graph(silent))


def perform(noises, sounds, plans):
    (segmenter, network), calls = networks(), []
    for plan in plans:
        call = plan.perform(noises, sounds)
        track = Track.from_samples(call.summed[0])
        network.embed(
            track, cut_segments(segmenter.segment(track), NeuralSpeechDetector(segmenter).detect(track)).frames
        )
        kept = {key: result for key, result in track._results.items() if "filterbank" not in key}
        calls.append(Call(Track(track.samples, kept), call.turns))
    return calls


def gather(data, cache_folder, progress):
    """The calls of each population, and those without a speaker under "sounds"."""
    noises = load_noises(data / "noise")
    sounds = [load_mono(path) for path in sorted((data / "sounds").glob("*.opus"))]
    sounds += 2 * [load_mono(path) for path in sorted((data / "music").glob("*.flac"))] + noises

    def make(name, rng, scratch):
        if name in POPULATIONS:
            folder, prefix, count, seconds = POPULATIONS[name]
            sessions = [own for own in load_corpus(data / "speech" / folder) if own.speaker.startswith(prefix)]
            plans = plan_rough_calls(decode_sessions(sessions, scratch, None, progress), count, seconds, rng)
        else:
            plans = [RoughCall((), int(seed)) for seed in rng.integers(1 << 62, size=CALLS_OF_A_SOUND * len(sounds))]
        return list(counted(in_batches(partial(perform, noises, sounds), plans, None), name, len(plans), progress))

    material = {}
    for number, name in enumerate(["sounds", *POPULATIONS]):
        if not (path := cache_folder / f"{name}.pickle").exists():
            with scratch_beside(path) as scratch:
                path.write_bytes(pickle.dumps(make(name, np.random.default_rng(number), scratch)))
        material[name] = pickle.loads(path.read_bytes())
    return material


@cache
def material(folders):
    """What `gather` has made, loaded once in each worker."""
    calls = gather(*folders, silent)
    calls["languages"] = [
        call for call in calls["languages"] if not any(turn.speaker.startswith(TESTED_LANGUAGES) for turn in call.turns)
    ]
    return calls
