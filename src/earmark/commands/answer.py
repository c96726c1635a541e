"""Turning an answer to one of the review page's questions into a correction."""

from pathlib import Path

from earmark.archive import voices
from earmark.archive.correcting import Correction, apply_correction
from earmark.archive.corrections import Kind, StoredCorrection
from earmark.archive.database import open_for_changing
from earmark.archive.questions import QuestionKind
from earmark.core.errors import InputError
from earmark.core.files import PathLike


def answer(archive: PathLike, doubt: QuestionKind, first: int, second: int, *, same: bool) -> Correction:
    """Record whether two sides, given by id, are the same person."""
    with open_for_changing(Path(archive)) as store:
        own, others = voices.sides_linked_with(store, first), voices.sides_linked_with(store, second)
        if not (own and others) or first == second:
            raise InputError("those sides are no longer in the archive")
        if same and doubt is QuestionKind.MISS:
            return apply_correction(store, StoredCorrection(Kind.MERGE, sorted({*own, *others})))
        if not same and doubt is QuestionKind.LINK:  # the first side is the weak link, so it is the one to leave
            return apply_correction(
                store, StoredCorrection(Kind.SPLIT, [first], [side for side in others if side != first])
            )
        kind, sides, rest = (Kind.SAME, [first, second], []) if same else (Kind.DIFFERENT, [first], [second])
        return apply_correction(store, StoredCorrection(kind, sides, rest, spot_check=doubt is QuestionKind.SPOT))
