"""Turning an answer to one of the review page's questions into a correction."""

from pathlib import Path

from earmark.archive import voices
from earmark.archive.correcting import Correction, apply_correction, describe_correction
from earmark.archive.corrections import Kind, Statements, StoredCorrection, load_corrections, related_corrections
from earmark.archive.database import open_for_changing
from earmark.archive.edits import Move, edits_of
from earmark.archive.questions import QuestionKind
from earmark.archive.records import Call
from earmark.archive.store import Store
from earmark.core.errors import InputError
from earmark.core.files import PathLike


def answer(archive: PathLike, doubt: QuestionKind, first: int, second: int, *, same: bool) -> Correction:
    """Record whether two sides, given by id, are the same person. An answer that is given twice is stored once."""
    with open_for_changing(Path(archive)) as store:
        one, other = store.locate_side(first), store.locate_side(second)
        if not (one and other) or (first == second) != (doubt is QuestionKind.ONE_VOICE):
            raise InputError("those sides are no longer in the archive")
        if first == second or (same and one[0].id == other[0].id):
            return _correct_turns(store, one[0], first, second, same=same)
        (facts, _), kind = related_corrections(store, [first, second]), Kind.SAME if same else Kind.DIFFERENT
        for fact in facts:
            if fact.kind is kind and {*fact.sides, *fact.others} == {first, second}:
                return describe_correction(store, fact)
        if same:
            return apply_correction(
                store, StoredCorrection(kind, [first, second], spot_check=doubt is QuestionKind.SPOT)
            )
        # The side to leave is the one that fewer others were confirmed with, or else the weaker link.
        said, members = Statements.of(facts), {first: one[0].members[one[1]], second: other[0].members[other[1]]}
        leaving, staying = sorted(
            members, key=lambda side: (len(said.person([side])), members[side].link_probability or 0)
        )
        name = (
            voices.name_number(store, members[first].label) if members[first].label == members[second].label else None
        )
        fact = StoredCorrection(kind, [leaving], [staying], denied=name, spot_check=doubt is QuestionKind.SPOT)
        return apply_correction(store, fact)


def _correct_turns(store: Store, call: Call, first: int, second: int, *, same: bool) -> Correction:
    """Two sides of a call are one person, or its only side is one person or two."""
    from earmark.ingest.editing import edit_call  # slow to load, and no other answer needs the audio

    if first != second:
        return edit_call(store, call, [Move(0, call.analysis.seconds, second, first)])
    voices = None if same else 2
    for number, edit in list(edits_of(store, call.id).items())[-1:]:
        if (edit.moves, edit.voices) == ([], voices):
            return describe_correction(store, *load_corrections(store, [number]))
        raise InputError("this call has changed since it was shown: load the page again")
    return edit_call(store, call, [], voices)
