"""Calls as real lines give them: one to six voices, transfers, quiet sides, hold music and sounds in the room."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.ndimage import uniform_filter1d

from earmark.core.arrays import Floats, Mask
from earmark.core.timeline import HOP, SAMPLE_RATE, Seconds, Turn, mask_from_runs, runs, speech_from_turns, widen
from earmark.research.simulation.calls import SHORTEST_SIDE, SPEECH_SHARE, SessionSegment
from earmark.research.simulation.conversation import Conversation, Talker, converse
from earmark.research.simulation.decoded import DecodedSession, by_speaker
from earmark.research.simulation.line import at_speed, background, in_a_room, telephone_line
from earmark.research.simulation.segments import faded

VOICE_COUNTS = {1: 0.24, 2: 0.46, 3: 0.13, 4: 0.07, 5: 0.05, 6: 0.05}  # the share of calls with each
TRANSFER_CHANCE = 0.5  # for three voices
ONE_LINE_CHANCE, TELEVISION_CHANCE, HOLD_CHANCE = 0.1, 0.06, 0.15  # for a call
RESTLESS_CHANCE, QUIET_CHANCE, SOUND_CHANCE, BREATH_CHANCE, GATE_CHANCE = 0.4, 0.08, 0.2, 0.3, 0.3  # for a side
LINE_CHANCE = 0.65  # for a recording of sounds alone
FAR_END_CHANCES = {1: 0.6, 2: 0.12}  # by the number of voices


@dataclass(frozen=True)
class RoughCall:
    sides: tuple[SessionSegment, ...]
    seed: int
    transfer: bool = False
    far_end: bool = False  # the first side is not heard, as on one channel of a stereo call
    television: SessionSegment | None = None  # a distant voice that never stops, and is no part of the call

    def perform(self, noises: Sequence[Floats], sounds: Sequence[Floats] = ()) -> Conversation:
        """`noises` run all through the call, and `sounds` come and go. With no sides, there are only sounds."""
        rng = np.random.default_rng(self.seed)
        if not self.sides:
            length, sound = int(rng.uniform(5, 30) * SAMPLE_RATE), _hold if rng.random() < LINE_CHANCE else _sound_alone
            return Conversation(sound(length, rng, noises, sounds)[None], [])
        talkers = [
            _restless(side.load(), rng) if rng.random() < RESTLESS_CHANCE else side.load() for side in self.sides
        ]
        call = converse(talkers, rng, noises, transfer=self.transfer, one_line=rng.random() < ONE_LINE_CHANCE)
        names, skipped = [talker.name for talker in talkers if talker.said], int(self.far_end)
        channels, turns = call.channels[skipped:], [turn for turn in call.turns if turn.speaker in names[skipped:]]
        for channel, name in zip(channels, names[skipped:], strict=True):
            spoken = speech_from_turns([turn for turn in turns if turn.speaker == name], len(channel) // HOP + 1)
            channel[:] = _roughened(channel, spoken, rng, noises, sounds)
        if self.television:
            programme = np.resize(np.concatenate(self.television.load().segments), channels.shape[1])
            distant = telephone_line(in_a_room(programme, rng), rng)
            channels[0] += distant / distant.std() * channels.sum(axis=0).std() * 10 ** -rng.uniform(0.7, 1.3)
        if rng.random() < HOLD_CHANCE:
            spoken = speech_from_turns(turns, channels.shape[1] // HOP)
            at = int(rng.choice(runs(~spoken).sum(axis=1) // 2)) * HOP
            hold = np.zeros((len(channels), int(rng.uniform(3, 20) * SAMPLE_RATE)), np.float32)
            hold[-1] = _hold(hold.shape[1], rng, noises, sounds)
            channels, seconds = np.hstack([channels[:, :at], hold, channels[:, at:]]), hold.shape[1] / SAMPLE_RATE
            turns = [
                t if t.start * SAMPLE_RATE < at else Turn(t.start + seconds, t.end + seconds, t.speaker) for t in turns
            ]
        return Conversation(channels, turns)


def plan_rough_calls(
    decoded: Sequence[DecodedSession], count: int, typical: Seconds, rng: np.random.Generator
) -> list[RoughCall]:
    """Calls of about `typical` seconds, or as long as the sessions allow. Speech may be used more than once."""
    speakers, calls = list(by_speaker(own for own in decoded if own.seconds >= SHORTEST_SIDE).values()), []
    longest = np.array([max(session.seconds for session in own) for own in speakers])
    for _ in range(count):
        voices = int(rng.choice(list(VOICE_COUNTS), p=list(VOICE_COUNTS.values())))
        far_end = rng.random() < FAR_END_CHANCES.get(voices, 0)
        voices = min(voices + far_end, len(speakers))
        speech = SPEECH_SHARE * typical * np.clip(rng.lognormal(0, 0.6), 0.25, 2.5) * (1 + voices) / 3
        wanted, sides = np.maximum(speech * rng.dirichlet([4] * voices), SHORTEST_SIDE), []
        odds = np.minimum(longest / wanted.max(), 1) ** 4
        for speaker, seconds in zip(
            rng.choice(len(speakers), voices, False, odds / odds.sum()), np.sort(wanted)[::-1], strict=True
        ):
            session = speakers[speaker][rng.integers(len(speakers[speaker]))]
            start = rng.uniform(0, max(session.seconds - seconds, 0))
            sides.append(SessionSegment(session, start, min(start + seconds, session.seconds)))
        rng.shuffle(sides)
        other = speakers[rng.integers(len(speakers))][0]
        watching = rng.random() < TELEVISION_CHANCE and all(side.speech.speaker != other.speaker for side in sides)
        television = SessionSegment(other, 0, other.seconds) if watching else None
        transfer = voices == 3 and rng.random() < TRANSFER_CHANCE
        calls.append(RoughCall(tuple(sides), int(rng.integers(1 << 62)), transfer, far_end, television))
    return calls


def _restless(talker: Talker, rng: np.random.Generator) -> Talker:
    """A reader sits still, but a caller moves the handset and changes tone: so level, tilt and pitch vary."""
    segments = []
    for segment in talker.segments:
        tilted = segment + np.float32(rng.uniform(-0.4, 0.4)) * np.roll(segment, 1)
        segments.append(at_speed(tilted * 10 ** rng.normal(0, 0.15), round(rng.normal(1, 0.015), 2)))
    return Talker(talker.name, segments)


def _roughened(
    channel: Floats, spoken: Mask, rng: np.random.Generator, noises: Sequence[Floats], sounds: Sequence[Floats]
) -> Floats:
    """One side's line, perhaps with sounds, breaths before its turns, a noise gate and a low level."""
    loudness = channel[spoken.repeat(HOP)[: len(channel)]].std()

    def envelope(frames: Mask) -> Floats:
        return np.repeat(uniform_filter1d(frames.astype(np.float32), 5), HOP)[: len(channel)]

    if rng.random() < SOUND_CHANCE:
        channel = channel + _sound(len(channel), rng, noises, sounds) * loudness * 10 ** -rng.uniform(0.3, 1.6)
    if rng.random() < BREATH_CHANCE:
        starts = [start - rng.integers(35, 70) for start, _ in runs(spoken) if rng.random() < 0.6]
        breaths = mask_from_runs([(start, start + rng.integers(15, 45)) for start in starts], len(spoken))
        channel = channel + background(len(channel), rng) * envelope(breaths) * loudness * 10 ** -rng.uniform(0.7, 1.7)
    if rng.random() < GATE_CHANCE:  # it opens for speech and now and then for noise, and closes late
        opened = spoken | widen(rng.random(len(spoken)) < 0.002, int(rng.integers(5, 60)))
        lag = int(rng.integers(3, 40))
        channel = channel * envelope(np.roll(widen(opened, lag), lag - 3)).clip(10 ** -rng.uniform(0.5, 3))
    return channel * 10 ** -rng.uniform(0.4, 1.1) if rng.random() < QUIET_CHANCE else channel


def _hold(length: int, rng: np.random.Generator, noises: Sequence[Floats], sounds: Sequence[Floats]) -> Floats:
    return telephone_line(_sound_alone(length, rng, noises, sounds), rng, noises)


def _sound_alone(length: int, rng: np.random.Generator, noises: Sequence[Floats], sounds: Sequence[Floats]) -> Floats:
    """Music, tones or any other sound."""
    sound = _sound(length, rng, noises, sounds) if rng.random() < 0.3 or not sounds else _recorded(length, rng, sounds)
    return sound + np.float32(1e-4)


def _sound(length: int, rng: np.random.Generator, noises: Sequence[Floats], sounds: Sequence[Floats]) -> Floats:
    """Generated events, or a few seconds of a recorded sound at some point."""
    if not sounds or rng.random() < 0.4:
        return random_events(length, rng, noises)
    sound = faded(_recorded(min(int(rng.uniform(1, 10) * SAMPLE_RATE), length), rng, sounds))
    return np.roll(np.pad(sound, (0, length - len(sound))), rng.integers(length))


def _recorded(length: int, rng: np.random.Generator, sounds: Sequence[Floats]) -> Floats:
    """One of `sounds` at unit power. Playing it at another speed makes a few recordings stand for many."""
    source = sounds[int(rng.integers(len(sounds)))]
    sound = np.resize(at_speed(np.roll(source, rng.integers(len(source)))[: 2 * length], rng.uniform(0.7, 1.4)), length)
    scaled: Floats = sound / (sound.std() + np.float32(1e-6))
    return scaled


def random_events(length: int, rng: np.random.Generator, noises: Sequence[Floats]) -> Floats:
    """Beeps, ringing, knocks and rustles at random times, with about unit power while they last."""
    events = np.zeros(length, np.float32)
    for _ in range(1 + rng.poisson(length / SAMPLE_RATE * rng.uniform(0, 0.3))):
        start = int(rng.integers(length - SAMPLE_RATE // 2))
        time = np.arange(min(int(rng.uniform(0.1, 3) * SAMPLE_RATE), length - start)) / SAMPLE_RATE
        if (kind := rng.random()) < 0.3:
            sound = np.sin(
                2 * np.pi * rng.uniform(300, 1700) * np.outer([1, rng.choice([1, 1.09, 1.26, 1.7])], time)
            ).sum(0)
        elif kind < 0.65:
            sound = 2 * background(len(time), rng, noises) * np.exp(-time / rng.uniform(0.005, 0.1))
        else:
            sound = background(len(time), rng, noises) * np.hanning(len(time)) ** rng.uniform(0, 1)
        events[start : start + len(time)] += faded(sound) * rng.uniform(0.3, 1)
    return events
