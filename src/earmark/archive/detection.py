"""An archive's voices and calls, in the form that detectors take.

The code that reads audio is slow to import and the default detector needs none, so it is imported on first use.
"""

from functools import partial

from earmark.archive.index import load_rows
from earmark.archive.records import Sample
from earmark.archive.store import Store
from earmark.archive.voices import Voice
from earmark.audio.source import Source
from earmark.core.arrays import Floats, Ints
from earmark.core.detector import CepstraLoader, EnrolmentSession, SearchedCalls, Target
from earmark.core.results import Analysis
from earmark.detectors.voiceprints import to_rows
from earmark.voice.scorer import Scorer


def to_target(voice: Voice, store: Store | None = None) -> Target:
    """`store` is needed if the voice has sides."""
    samples = [EnrolmentSession(own.voiceprint, own.seconds, partial(_sample_cepstra, own)) for own in voice.samples]
    sides, fallback = (
        [
            EnrolmentSession(side.voiceprint, side.seconds, partial(_side_cepstra, store, number, place), number)
            for number, place, side in own
        ]
        for own in (voice.sides, voice.fallback)
    )
    return Target(voice.name, [*samples, *sides], fallback)


def stored_calls(store: Store, among: Ints | None, *, by_side: bool) -> SearchedCalls:
    def loaders(numbers: Ints) -> list[CepstraLoader]:
        calls = {call.number: (call.recording, call.analysis) for call in store.calls(numbers)}
        chosen = (calls[number] for number in numbers.tolist())
        return [_call_loader(file.source, file.digest, analysis, by_side=by_side) for file, analysis in chosen]

    return SearchedCalls(load_rows(store), loaders, among)


def single_call(source: Source, analysis: Analysis, scorer: Scorer, *, by_side: bool) -> SearchedCalls:
    """A call that is in no archive."""
    rows = to_rows([(1, analysis, range(len(analysis.sides)))], scorer)
    return SearchedCalls(rows, lambda _: [_call_loader(source, source.digest(), analysis, by_side=by_side)])


def _sample_cepstra(sample: Sample) -> Floats:
    from earmark.archive.cepstra import sample_cepstra

    return sample_cepstra(sample)


def _side_cepstra(store: Store | None, number: int, place: int) -> Floats | None:
    from earmark.archive.cepstra import side_cepstra

    return side_cepstra(store.calls([number])[0], place) if store else None


def _call_loader(source: Source, digest: str, analysis: Analysis, *, by_side: bool) -> CepstraLoader:
    from earmark.archive.cepstra import call_cepstra

    return partial(call_cepstra, source, digest, analysis, by_side=by_side)
