"""`search`: the calls in which a known voice is heard.

A search by name reads only the archive. What handles audio is imported when it is needed, being slow to load.
"""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from earmark.archive.conditions import calls_where
from earmark.archive.database import open_for_reading
from earmark.archive.detection import stored_calls, to_target
from earmark.archive.records import Call
from earmark.archive.store import Store
from earmark.archive.voices import Voice, find_voice, near_names
from earmark.audio.source import Audio, as_audios, as_sources
from earmark.core.arrays import Ints
from earmark.core.detector import CallScores
from earmark.core.errors import InputError
from earmark.core.files import PathLike
from earmark.core.options import DetectorName, Norm
from earmark.core.progress import Notify, Progress, silent, warn
from earmark.core.words import as_list
from earmark.detectors.hits import Hit, locate, unsearched_score
from earmark.detectors.table import DETECTORS, DetectorSetup, choose_detector
from earmark.detectors.voiceprints import matches

if TYPE_CHECKING:
    from earmark.detectors.paper.model import TwoWireModel


@dataclass(frozen=True)
class Search:
    """The result for one voice."""

    voice: str
    searched: int  # calls
    matches: int  # 0 means that nobody matches
    hits: list[Hit]  # the best first


def search(
    archive: PathLike,
    voices: Audio | Iterable[Audio],
    *,
    all_calls: bool = False,
    top: int | None = None,
    where: str | Iterable[str] = (),
    side: str | None = None,
    detector: DetectorName | str = DetectorName.VOICEPRINT,
    norm: Norm | str | None = None,
    by_side: bool = False,
    model: PathLike | None = None,
    jobs: int | None = None,
    progress: Progress = silent,
    notify: Notify = warn,
) -> list[Search]:
    """Look for each voice: an enrolled name, a speaker's id, or a recording of one person.

    The hits are the calls that match, or else the `top` best, or with `all_calls` every call.
    """
    name, norm = choose_detector(detector, norm, by_side)
    if top is not None and (top < 1 or all_calls):
        raise InputError("give either --all or a --top of at least 1")
    if model and name is DetectorName.VOICEPRINT:
        raise InputError("voiceprints are compared with the archive's own model: --model is for the other detectors")
    with open_for_reading(Path(archive)) as store:
        among = calls_where(store, conditions, notify) if (conditions := as_list(where)) else None
        targets = [to_target(voice, store) for voice in _find_voices(store, as_audios(voices), side, jobs, progress)]
        setup = DetectorSetup(targets, store.scorer(), partial(_two_wire_model, store, model), jobs, progress)
        scored = DETECTORS[name](setup, norm).score(stored_calls(store, among, by_side=by_side))
        every = {call.number: call for call in store.calls(among)} if all_calls else {}
        results: list[Search] = []
        for target, scores in zip(targets, scored, strict=True):
            if not results:
                _report_gaps(store, scores, among, notify)
            results.append(_rank(store, target.name, scores, every, all_calls=all_calls, top=top))
    return results


def _rank(
    store: Store, voice: str, scored: CallScores, every: Mapping[int, Call], *, all_calls: bool, top: int | None
) -> Search:
    """`every` holds the calls to list whether or not they could be searched, by number."""
    rows, found = np.flatnonzero(np.isfinite(scored.scores)), np.zeros(len(scored.calls), bool)
    found[rows] = matches(scored.scores[rows] - scored.penalty)
    shown = rows if all_calls or top else np.flatnonzero(found)
    shown = shown[np.argsort(-scored.scores[shown], kind="stable")][:top]
    calls, hits = dict(every) or {call.number: call for call in store.calls(scored.calls[shown])}, []
    for row in shown.tolist():
        call = calls.pop(int(scored.calls[row]))
        side, listen = locate(call.analysis, scored, row)
        score, match = float(scored.scores[row]), bool(found[row])
        hits.append(
            Hit(voice, call.id, call.recording.source.path, score, match, side + 1, call.speakers[side], listen)
        )
    for call in calls.values():
        hits.append(Hit(voice, call.id, call.recording.source.path, unsearched_score(call.status), match=False))
    return Search(voice, len(rows), int(found.sum()), sorted(hits, key=lambda hit: -hit.score))


def _find_voices(
    store: Store, wanted: Sequence[Audio], side: str | None, jobs: int | None, progress: Progress
) -> list[Voice]:
    if not wanted:
        raise InputError("give a voice to search for")
    settings = store.made_with()
    sources = dict(zip(as_sources(wanted), wanted, strict=True))
    known = {source: find_voice(store, given) if isinstance(given, str) else None for source, given in sources.items()}
    files = [source for source, voice in known.items() if voice is None]
    for source in files:
        if not source.is_there():
            hint = "give the files in it" if Path(source.path).is_dir() else near_names(store, source.path)
            raise InputError(f"'{source.path}' is not a file, an enrolled name or a speaker's id: {hint}")
    if side and not files:
        raise InputError("--side picks a voice in a recording, and none was given")
    if files:
        from earmark.ingest.samples import read_samples
        from earmark.systems.choice import archive_system

        samples = read_samples(files, archive_system(settings, progress), side, jobs, progress)
        uses = Counter([file.name.stem for file in files] + [voice.name for voice in known.values() if voice])
        for file, sample in zip(files, samples, strict=True):
            known[file] = Voice(file.name.stem if uses[file.name.stem] == 1 else file.path, [sample])
    return [voice for voice in known.values() if voice]


def _two_wire_model(store: Store, model: PathLike | None) -> TwoWireModel:
    from earmark.systems.choice import trained_model

    return trained_model(model or store.made_with().model).two_wire


def _report_gaps(store: Store, scored: CallScores, among: Ints | None, notify: Notify) -> None:
    wanted = scored.calls if among is None else np.intersect1d(scored.calls, among)
    gone = len(wanted) - int(np.isfinite(scored.scores).sum())
    if gone and gone == len(wanted):
        path = store.calls(wanted[:1])[0].recording.source.path
        raise InputError(f"this detector needs the recordings, and none is as it was read, such as {path}")
    if unsearchable := store.count_unsearchable():
        notify(
            f"{unsearchable:,} of the calls were not searched, being unreadable or of an earlier model: see calls.csv"
        )
    if gone:
        notify(f"{gone:,} of the calls were not searched, since their recordings have gone or changed")
