"""Applying a reviewer's changes to a call's turns, and taking its voiceprints again."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce
from operator import or_

import numpy as np
from scipy.optimize import linear_sum_assignment

from earmark.archive.correcting import Correction, taking_effect
from earmark.archive.corrections import Kind, StoredCorrection, add_correction
from earmark.archive.edits import CUT, NEW, Edit, Move, edits_of, reserve_side_ids, restore_call, save_edit
from earmark.archive.links import place_sides
from earmark.archive.records import Call, Repair
from earmark.archive.side_table import SideTable
from earmark.archive.store import Store
from earmark.audio.decode import read_again
from earmark.core.arrays import Ints, Mask
from earmark.core.errors import InputError, UnreadableAudioError
from earmark.core.options import MAX_VOICES, DiarizerName
from earmark.core.parallel import lending_cores, on_one_thread
from earmark.core.progress import silent
from earmark.core.results import Analysis, Layout, Side, matching_sides
from earmark.core.timeline import format_clock, mask_from_runs, runs, to_frames
from earmark.diarization.pipeline import Given
from earmark.ingest.given import as_checked
from earmark.ingest.long_calls import analyse_chunks
from earmark.systems.choice import System, archive_system

FIXED_WEIGHT = 1000  # of a frame that the user fixed, against one of the old split


def edit_call(store: Store, call: Call, moves: Sequence[Move], voices: int | None = None) -> Correction:
    if voices is not None and voices not in range(1, MAX_VOICES + 1):
        raise InputError(f"a call has 1 to {MAX_VOICES} voices")
    if not call.analysis.readable:
        raise InputError(f"{call.id} could not be read, so it has no turns")
    for move in moves:
        if not 0 <= move.start < min(move.end, call.analysis.seconds):
            raise InputError(f"a span must end after it starts, within the {call.analysis.seconds:.1f} s of {call.id}")

    def change() -> int:
        spare = reserve_side_ids(store)
        own = [replace(move, target=spare) if move.target == NEW else move for move in moves]
        number = add_correction(store, StoredCorrection(Kind.TURNS, [m.side_id for m in call.members]))
        _apply(store, number, call, Edit(own, voices, spare, _describe(call, moves, voices)))
        return number

    return taking_effect(store, change)


def undo_edit(store: Store, number: int) -> None:
    """Within a transaction. Later edits of the call are applied again."""
    call = restore_call(store, number)
    for later, edit in edits_of(store, call).items():
        if later > number:
            _apply(store, later, store.call(call), edit, without=number)


@dataclass
class _Voices:
    """A call's turns while they are changed. Both dictionaries are by side id."""

    frames: int
    layout: Layout
    spoken: dict[int, Mask]
    tracks: dict[int, int]

    @classmethod
    def of(cls, call: Call) -> _Voices:
        frames, sides = to_frames(call.analysis.seconds), dict(zip(call.side_ids, call.analysis.sides, strict=True))
        spoken = {own: mask_from_runs(side.spans, frames) for own, side in sides.items()}
        return cls(
            frames, call.analysis.layout or Layout.GIVEN, spoken, {own: side.track for own, side in sides.items()}
        )

    def span(self, move: Move) -> Mask:
        return mask_from_runs([(to_frames(move.start), to_frames(move.end))], self.frames)

    def speech(self) -> Mask:
        return reduce(or_, self.spoken.values(), np.zeros(self.frames, bool))

    def move(self, move: Move) -> None:
        """A span in which nobody spoke is given whole, since its speech was missed."""
        span = self.span(move)
        sources = [own for own, spoken in self.spoken.items() if move.source in (None, own) and (spoken & span).any()]
        moved = span & np.any([self.spoken[own] for own in sources], axis=0) if sources else span
        for own in sources:
            self.spoken[own] = self.spoken[own] & ~span
        if move.target != CUT:
            self.spoken[move.target] = self.spoken.get(move.target, False) | moved
            tracks = {self.tracks[own] for own in (*sources, move.target) if own in self.tracks}
            self.layout = Layout.MIXED if len(tracks) > 1 else self.layout
            self.tracks.setdefault(move.target, min(tracks or self.tracks.values(), default=0))

    def sides(self) -> dict[int, Side]:
        return {own: Side(runs(spoken), None) for own, spoken in self.spoken.items() if spoken.any()}

    def given(self) -> Given:
        sides = self.sides()
        turns = sorted(turn for n, side in enumerate(sides.values()) for turn in side.turns(f"{n:04d}"))
        return Given(turns, True, self.layout, [] if self.layout.is_mixed_down else [self.tracks[own] for own in sides])


def _apply(store: Store, number: int, call: Call, edit: Edit, without: int = 0) -> None:
    system, voices = archive_system(store.made_with(), silent), _Voices.of(call)
    save_edit(store, number, call, edit)
    for move in edit.moves:
        voices.move(move)
    if edit.voices:
        moves = [m for n, own in edits_of(store, call.id).items() if without != n <= number for m in own.moves]
        _split_again(system, call, voices, moves, edit)
    if gone := call.analysis.forgotten:
        for own in voices.spoken:
            earlier = _Voices.of(call).spoken.get(own, False)
            voices.spoken[own] &= earlier | ~mask_from_runs(gone.spans, voices.frames)
    if len(sides := voices.sides()) > MAX_VOICES:
        raise InputError(f"a call can have {MAX_VOICES} voices at most")
    analysis = _analyse(system, call, given := voices.given())
    ids = [list(sides)[place or 0] for place in matching_sides(analysis.sides, list(sides.values()))]
    recording = replace(call.recording, method=store.made_with().method, given=as_checked(given))
    with store.changing(voices=True):
        store.replace_call(recording, analysis, Repair.TRIED, ids)
        table = SideTable.load(store)
        place_sides(store, table, table.side_rows(np.array(ids, int)))


def _split_again(system: System, call: Call, voices: _Voices, moves: Sequence[Move], edit: Edit) -> None:
    """The speech that no move has fixed is shared among `edit.voices`, starting from the speech that is fixed."""
    fixed = {own: np.zeros(voices.frames, bool) for own in voices.spoken}
    for move in moves:
        if move.target in fixed:
            fixed[move.target] |= voices.span(move) & voices.spoken[move.target]
    fixed = {own: frames for own, frames in fixed.items() if frames.any()}
    if len(fixed) > (edit.voices or 0):
        raise InputError(f"turns were given to {len(fixed)} voices in {call.id}, so it has at least that many")
    speech = Side(runs(voices.speech()), None)
    found: Sequence[Side] = [speech]
    if edit.voices != 1:
        system = replace(
            system, speakers=edit.voices, diarizer=system.diarizer if system.counts_voices else DiarizerName.BUILTIN
        )
        analysis = _analyse(system, call, Given(speech.turns("")), [runs(frames) for frames in fixed.values()])
        found, voices.layout = analysis.sides, analysis.layout or voices.layout
    elif len(set(voices.tracks.values())) > 1:
        voices.layout = Layout.MIXED
    else:
        found = [replace(speech, track=min(voices.tracks.values(), default=0))]
    masks, ids = [mask_from_runs(side.spans, voices.frames) for side in found], list(voices.spoken)
    weights = [voices.spoken[own] + FIXED_WEIGHT * fixed.get(own, 0) for own in ids]
    shared = np.array([[own[mask].sum() for own in weights] for mask in masks]).reshape(len(masks), len(ids))
    shared += [FIXED_WEIGHT * (own in fixed) for own in ids]  # a voice that the user fixed never goes without a side
    heirs: dict[int, int] = dict(np.transpose(linear_sum_assignment(shared, maximize=True)).tolist())
    free = ~reduce(or_, fixed.values(), np.zeros(voices.frames, bool))
    voices.spoken = dict(fixed)
    for n, (side, mask) in enumerate(zip(found, masks, strict=True)):
        own = ids[heirs[n]] if n in heirs else edit.spare + 1 + n
        voices.spoken[own], voices.tracks[own] = mask & free | fixed.get(own, False), side.track


def _analyse(system: System, call: Call, given: Given, seeds: Sequence[Ints] = ()) -> Analysis:
    source = call.recording.source
    try:
        with on_one_thread(), lending_cores():
            return analyse_chunks(system.pipeline(), read_again(source, call.recording.digest), given, seeds)
    except UnreadableAudioError:
        raise source.gone_error() from None


def _describe(call: Call, moves: Sequence[Move], voices: int | None) -> str:
    """It names sides by their places, since a name may be forgotten."""
    targets = {CUT: "is cut", NEW: "is a new voice"} | {own: f"is side {n}" for n, own in enumerate(call.side_ids, 1)}
    parts = [f"{format_clock(move.start)}-{format_clock(move.end)} {targets[move.target]}" for move in moves]
    parts += [f"there {'is 1 voice' if voices == 1 else f'are {voices} voices'}"] * bool(voices)
    return f"in {call.id}, {' and '.join(parts) or 'the turns are right'}"
