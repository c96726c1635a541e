"""Endless windows of simulated calls for train_segmenter.py.

A network needs far more audio than earmark's own simulator makes in the same time. So here a window is just a few
tracks that read from the bank, each through its own line.
"""

from dataclasses import dataclass

import numpy as np
import torch
from bank import CODECS, CORPORA, HOP, RATE
from scipy.ndimage import maximum_filter1d, uniform_filter1d
from torch.nn import functional

FRAMES = 1600  # in a window
FFT_SIZE, ROOM_TAPS, COLOUR_KNOTS = 1 << 17, 3000, 10
SPEEDS = (0.84, 0.92, 1, 1.08, 1.17)  # each makes another voice of a speaker
GROUP = 6  # windows that draw on as many voices, so that each voice is heard in several
SIDES = 3
NOISE, SOUND, BREATH = range(SIDES, SIDES + 3)  # the other tracks
TRACKS = BREATH + 1
# The chance of each kind of sound: as a line's steady noise, and as something that comes and goes.
NOISES = {"hiss": 0.25, "noise": 0.3, "pauses": 0.25, "sounds": 0.12, "tones": 0.03, "tunes": 0.05}
SOUNDS = {"sounds": 0.42, "music": 0.08, "tunes": 0.28, "beeps": 0.1, "tones": 0.04, "noise": 0.08}


def decibels(level):
    return 10 ** (level / 20)


def random_line(rng, colour=4.0, room=0.3):
    """The band's edges and steepness, the room's seconds and level, and the handset's colouring."""
    band = rng.uniform(40, 380), rng.uniform(3000, 4000), rng.integers(2, 6)
    reverberation = rng.uniform(0.1, 0.6), decibels(-rng.uniform(2, 16)) * (rng.random() < room)
    return np.array([*band, *reverberation, *rng.normal(0, colour * rng.uniform(0.3, 1.4), COLOUR_KNOTS)])


@dataclass
class Voice:
    number: int  # within the batch
    phrases: np.ndarray
    speed: float
    codec: int
    line: np.ndarray


class Window:
    """The plan of one window. Its arrays are (track, frame), or by track."""

    def __init__(self, sources, voices, rng):
        self._sources, self._rng = sources, rng
        self.positions = np.zeros((TRACKS, FRAMES))
        self.speeds, self.gains = np.zeros((2, TRACKS, FRAMES), np.float32)
        self.lines = np.array([random_line(rng, 7) for _ in range(TRACKS)], np.float32)
        self.codecs = rng.integers(len(CODECS) + 1, size=TRACKS)
        self.whispers = (np.arange(TRACKS) < SIDES) & (rng.random(TRACKS) < 0.02)
        self.numbers = np.zeros(SIDES, int)
        self.truth = np.zeros((SIDES, FRAMES), bool)
        count = rng.choice(SIDES + 1, p=[0.11, 0.16, 0.58, 0.15])
        if count:
            self._converse([voices[n] for n in rng.permutation(GROUP)[:count]])
        if 0 < count < SIDES and rng.random() < 0.06:
            self._television(voices[rng.integers(GROUP)])
        self._add_sounds(count)

    def _play(self, track, at, start, frames, speed, gain):
        """`frames` of the window from `at`, which may lie outside it."""
        steps = np.arange(max(-at, 0), min(frames, FRAMES - at))
        self.positions[track, at + steps] = start + steps * speed
        self.speeds[track, at + steps], self.gains[track, at + steps] = speed, gain
        return at + steps

    def _say(self, side, voice, at, seconds, gain=1.0):
        """Some of a phrase, cut at quiet spots. Returns the frame at which it ends."""
        rng, levels = self._rng, self._sources.levels
        start, end = voice.phrases[rng.integers(len(voice.phrases))]
        wanted = max(int(seconds * 100), 20)
        if end - start > wanted + 60 and rng.random() < 0.6:
            near = rng.integers(start, end - wanted - 30)
            start = near + levels[near : near + 30].argmin()
        if (last := start + int(1.3 * wanted)) + 25 < end:
            end = (first := start + int(0.7 * wanted)) + levels[first:last].argmin()
        speed = voice.speed * (1 + self._restless * rng.normal(0, 0.02))
        frames, at = int((end - start) / speed), max(at, self._free[side])
        gain *= decibels(self._restless * rng.normal(0, 3.5))
        self.truth[side, self._play(side, at, start, frames, speed, gain)] = True
        self._free[side] = at + frames + 8
        return at + frames

    def _converse(self, voices):
        rng = self._rng
        self._restless, self._free = rng.choice([0, rng.random()]), [-FRAMES] * SIDES
        self._eagerness = rng.uniform(0.1, 0.8)  # to interject
        rudeness = rng.choice([0.02, 0.02, 0.4])  # the chance of starting long before the other has ended
        now, who = int(rng.integers(-300, 200)), 0
        pace, slow = rng.lognormal(0.8, 0.4), rng.choice([0.03, 0.05, 0.1, 0.4])
        while now < FRAMES:
            following = (who + rng.integers(1, max(len(voices), 2))) % len(voices)
            until = now + 100 * max(pace * rng.lognormal(0, 0.8), 0.3)
            while True:
                end = self._say(who, voices[who], now, (until - now) / 100)
                if following != who and end - now > 100 and rng.random() < self._eagerness:
                    at, gain = int(rng.integers(now + 40, end)), decibels(-rng.exponential(2))
                    self._say(following, voices[following], at, rng.uniform(0.25, 0.7), gain)
                now = end + int(25 + rng.exponential(30))
                if now + 30 > until:
                    break
            gap = rng.normal(10, 50) if following != who else rng.uniform(30, 500)
            gap -= rng.uniform(50, 350) * (following != who and rng.random() < rudeness)
            now, who = int(end + gap + rng.uniform(100, 600) * (rng.random() < slow)), following
        for side, voice in enumerate(voices):
            self.lines[side], self.codecs[side] = voice.line, voice.codec
            self.lines[side, -COLOUR_KNOTS:] += self._restless * rng.normal(0, 2, COLOUR_KNOTS)
            self.numbers[side] = voice.number
            self.gains[side] *= decibels(rng.normal(0, 3) - rng.uniform(6, 22) * (side > 0 and rng.random() < 0.1))
            if rng.random() < 0.4:  # a phone's noise suppression, or its automatic gain
                levels = self._sources.levels[self.positions[side].astype(int)]
                slope = rng.uniform(-0.35, 0.8)
                self.gains[side] *= decibels(slope * (uniform_filter1d(levels, 6) + 10).clip(-30, 10 * (slope < 0)))

    def _television(self, voice):
        """A distant voice that never stops, and is no part of the call."""
        side, now, gain = SIDES - 1, -100, decibels(-self._rng.uniform(16, 28))
        while now < FRAMES:
            now = self._say(side, voice, now, 5, gain)
        self.truth[side], self.lines[side] = False, random_line(self._rng, room=1)

    def _fill(self, track, kind, at, frames, gain):
        rng, recordings = self._rng, self._sources.sounds[kind]
        (start, end), speed = recordings[rng.integers(len(recordings))], float(np.exp(rng.uniform(-0.45, 0.35)))
        frames = min(frames, int((end - start) / speed) - 2)
        start = rng.integers(start, end - int(frames * speed))
        loudness = np.quantile(self._sources.levels[start : start + int(frames * speed) + 1], 0.85)
        if rng.random() < 0.2:  # backwards
            start, speed = start + int(frames * speed), -speed
        self._play(track, at, start + (speed < 0), frames, speed, gain / decibels(max(loudness, -20)))

    def _add_sounds(self, voices):
        rng, spoken = self._rng, self.truth.any(axis=0)
        below = (9, 38) if rng.random() < 0.8 else (30, 70)
        self._fill(NOISE, _drawn(NOISES, rng), 0, FRAMES, decibels(-rng.uniform(*below)))
        if not voices and rng.random() < 0.9:
            self._fill(SOUND, _drawn(SOUNDS, rng), 0, FRAMES, 1)
        elif voices and rng.random() < 0.15:  # a hold, in which nobody speaks
            at, frames = int(rng.integers(-300, FRAMES - 200)), int(rng.integers(300, 1000))
            self._fill(SOUND, _drawn(SOUNDS, rng), at, frames, decibels(rng.normal(-2, 4)))
            held = slice(max(at - 20, 0), at + frames + 20)
            self.gains[:SIDES, held], self.truth[:, held] = 0, False
        elif rng.random() < 0.4:
            for _ in range(rng.integers(1, 5)):
                at, frames = int(rng.integers(FRAMES)), int(rng.lognormal(4.3, 0.9)) + 5
                self._fill(SOUND, _drawn(SOUNDS, rng), at, frames, decibels(-rng.uniform(0, 30)))
        if rng.random() < 0.45:
            self.gains[SOUND] *= _bursts(rng)
        if rng.random() < 0.35:  # what a microphone hears between phrases
            self._fill(BREATH, "pauses", 0, FRAMES, decibels(-rng.uniform(5, 36)))
            self.gains[BREATH] *= ~spoken * (_bursts(rng).clip(max=1) if rng.random() < 0.5 else 1)
        elif rng.random() < 0.45:
            starts, gain = np.flatnonzero(spoken[1:] & ~spoken[:-1]), decibels(-rng.uniform(10, 34))
            for start in starts[rng.random(len(starts)) < 0.6]:
                self._fill(BREATH, "hiss", start - int(rng.integers(35, 70)), int(rng.integers(15, 45)), gain)
            self.gains[BREATH] = uniform_filter1d(self.gains[BREATH], 12) * (self.gains[BREATH] > 0)
        if voices and rng.random() < 0.35:  # a gate opens for speech and now and then for noise, and closes late
            opened = self.truth[: rng.integers(1, SIDES + 1)].any(axis=0) | (self.gains[SOUND] > 0.1)
            opened |= maximum_filter1d(rng.random(FRAMES) < 0.002, rng.integers(10, 120))
            lag = int(rng.integers(3, 40))
            gate = uniform_filter1d(np.roll(maximum_filter1d(opened, 2 * lag), lag - 3).astype(np.float32), 5)
            self.gains[[NOISE, BREATH]] *= gate.clip(decibels(-rng.uniform(10, 70)))


def _drawn(chances, rng):
    return rng.choice(list(chances), p=list(chances.values()))


def _bursts(rng):
    """An envelope that makes knocks, coughs or strokes of a steady sound. Speech, too, comes in bursts."""
    onsets = np.cumsum(rng.lognormal(rng.uniform(2.6, 5), rng.uniform(0, 0.8), FRAMES // 4)).astype(int)
    pulses = np.bincount(onsets[onsets < FRAMES], minlength=FRAMES) * rng.uniform(0.5, 2, FRAMES)
    decay = np.exp(-np.arange(100) / np.exp(rng.uniform(0.5, 3)))
    return maximum_filter1d(np.convolve(pulses, decay)[:FRAMES], int(np.exp(rng.uniform(0, 3.3))))


class Plans(torch.utils.data.IterableDataset):
    def __init__(self, sources, groups):
        self._sources, self._groups = sources, groups

    def __iter__(self):
        rng = np.random.default_rng(torch.initial_seed())
        while True:
            groups = [self._voices(number * GROUP, rng) for number in range(self._groups)]
            windows = [Window(self._sources, voices, rng) for voices in groups for _ in range(GROUP)]
            names = "positions", "speeds", "gains", "lines", "codecs", "whispers", "numbers", "truth"
            yield {name: np.array([getattr(window, name) for window in windows]) for name in names}

    def _voices(self, first, rng):
        """Often they are of one corpus, and on one line, so that nothing but the voices tells them apart."""
        corpora = rng.choice(list(CORPORA), GROUP if rng.random() < 0.3 else 1, p=list(CORPORA.values()))
        one_line, speakers, voices = rng.random() < 0.25, set(), []
        while len(speakers) < GROUP:
            members, chances = self._sources.corpora[rng.choice(corpora)]
            speakers.add(rng.choice(members, p=chances))
        for number, speaker in enumerate(speakers, first):
            sessions, speed = self._sources.phrases[speaker], rng.integers(len(SPEEDS))
            codec, line = rng.integers(len(CODECS) + 1), random_line(rng)
            codec, line = (voices[0].codec, voices[0].line) if one_line and voices else (codec, line)
            phrases = sessions[rng.integers(len(sessions))]
            voices.append(Voice(number, phrases, SPEEDS[speed], codec, line))
        return voices


class Mixer:
    def __init__(self, bank, device):
        # At twice the rate, reading between two samples by a straight line is exact enough.
        self._length = 2 * bank.shape[1]
        self._bank = torch.zeros(len(bank) * self._length + 8 * HOP, dtype=torch.half, device=device)
        for start in range(0, bank.size, block := 1 << 22):
            samples = torch.from_numpy(bank.ravel()[start : start + block]).to(device).float()
            doubled = 2 * torch.fft.irfft(torch.fft.rfft(samples, block), 2 * block)[: 2 * len(samples)]
            self._bank[2 * start : 2 * start + len(doubled)] = doubled

    def __call__(self, plan):
        """(window, sample), at the level of a `Track`."""
        tracks = plan["gains"].any(dim=2).nonzero()
        mixed = torch.zeros(len(plan["gains"]), FRAMES * HOP, device=tracks.device)
        for batch in tracks.split(2 if tracks.is_cpu else len(tracks)):  # a processor's cache holds only a few
            own = {name: plan[name][*batch.T] for name in ("positions", "speeds", "gains", "codecs", "lines")}
            dry = self._read(own)
            if (whispers := plan["whispers"][*batch.T]).any():
                dry[whispers] = _whispered(dry[whispers])
            heard = torch.fft.irfft(torch.fft.rfft(dry, FFT_SIZE) * _responses(own["lines"]))[:, : dry.shape[1]]
            mixed.index_add_(0, batch[:, 0], heard * (dry.norm(dim=1) / (heard.norm(dim=1) + 1e-9))[:, None])
        chance = torch.rand(6, len(mixed), 1, device=mixed.device)
        # Clipping and mu-law, at the level of a real line.
        ceiling = torch.where(chance[0] < 0.1, 1.5 + 4 * chance[1], 8 + 40 * chance[1])
        steps = (torch.log1p(255 * (mixed / ceiling).abs().clip(max=1)) * (127 / np.log(256))).round()
        coarse = mixed.sign() * torch.expm1(steps * (np.log(256) / 127)) / 255 * ceiling
        mixed = torch.where(chance[2] < 0.7, coarse, mixed)
        # A track's gain is set by the whole call's loud frames. Those may be this window's, or mere noise.
        loud = mixed.unflatten(1, (-1, HOP)).std(dim=2).quantile(0.98, dim=1, keepdim=True).clip(1e-3)
        gain = torch.where(chance[3] < 0.4, 0.1 / loud, 0.04 * decibels(14 * chance[4] - 9))
        return mixed * gain * torch.where(chance[5] < 0.03, decibels(800 * chance[5]), 1)

    def _read(self, plan):
        first = (2 * HOP * plan["positions"]).clip(4 * HOP) + self._length * plan["codecs"][..., None].double()
        within = first.frac().float()[..., None] + 2 * plan["speeds"][..., None] * torch.arange(
            HOP, device=first.device
        )
        index = first.long()[..., None] + (whole := within.floor()).long()
        samples = torch.lerp(self._bank.take(index).float(), self._bank[1:].take(index).float(), within - whole)
        # The gain ramps within each frame, so that a cut does not click.
        gains = plan["gains"]
        edges = functional.pad(torch.minimum(gains[..., 1:], gains[..., :-1]), (1, 1))[..., None]
        ramp = torch.lerp(edges[:, :-1], edges[:, 1:], torch.arange(HOP, device=first.device) / HOP)
        return (samples * ramp).flatten(1)


def _whispered(samples):
    """Noise with the same spectral envelope."""
    window = torch.hann_window(2 * HOP, device=samples.device)
    sizes = torch.stft(samples, 2 * HOP, window=window, return_complex=True).abs()
    envelope = functional.avg_pool2d(sizes, (5, 1), 1, (2, 0))
    noise = torch.stft(torch.randn_like(samples), 2 * HOP, window=window, return_complex=True)
    whispers = torch.istft(envelope * noise, 2 * HOP, window=window, length=samples.shape[1])
    return whispers * samples.std(dim=1, keepdim=True) / (whispers.std(dim=1, keepdim=True) + 1e-9)


def _responses(lines):
    """The frequency response of each line. The filters are short, so they are designed on a coarse grid."""
    low, high, order, seconds, reverberation = lines[:, :5, None].unbind(dim=1)
    hertz = torch.linspace(1, RATE / 2, 257, device=lines.device)
    band = ((1 + (low / hertz) ** (2 * order)) * (1 + (hertz / high) ** (10 * order))) ** -0.5
    colour = decibels(functional.interpolate(lines[None, :, 5:], len(hertz), mode="linear", align_corners=True))
    taps = torch.arange(ROOM_TAPS, device=lines.device)
    room = torch.randn(len(lines), ROOM_TAPS, device=lines.device) * decibels(-60 * taps / (seconds * RATE))
    room *= reverberation / room.norm(dim=1, keepdim=True)
    room[..., 0] = 1
    handset = functional.interpolate(band * colour, FFT_SIZE // 2 + 1, mode="linear", align_corners=True)
    return handset[0] * torch.fft.rfft(room, FFT_SIZE)
