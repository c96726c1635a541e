"""`search`: the calls in which a known voice is heard.

A search by name reads only the archive. What handles audio is imported when it is needed, being slow to load.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from earmark.archive.database import open_for_reading
from earmark.archive.index import load_vectors
from earmark.archive.log import calls_where
from earmark.archive.records import Call
from earmark.archive.store import Store
from earmark.archive.voices import Voice, find_voice, near_names
from earmark.audio.source import Audio, as_audios, as_sources
from earmark.core.arrays import Floats, Ints, Mask
from earmark.core.errors import InputError
from earmark.core.files import PathLike
from earmark.core.options import DetectorName, Norm
from earmark.core.progress import Notify, Progress, silent, warn
from earmark.core.words import as_list
from earmark.detectors.hits import Hit, choose_detector, locate, unsearched_score
from earmark.detectors.voiceprints import CallScores, matches
from earmark.link.normalisation import crowd_penalties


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
        among = calls_where(store, conditions) if (conditions := as_list(where)) else None
        sought = _find_voices(store, as_audios(voices), side, jobs, progress)
        vectors, scorer = load_vectors(store), store.scorer()
        chosen, rescored = np.isin(vectors.calls, vectors.calls if among is None else among), None
        if name is not DetectorName.VOICEPRINT:
            rescored = np.full((len(sought), len(chosen)), np.nan)
            rescored[:, chosen] = _rescore(
                store, sought, vectors.calls[chosen], model, name, norm, by_side, jobs, progress
            )
        every = {call.number: call for call in store.calls(among)} if all_calls else {}
        results = []
        for number, voice in enumerate(sought):
            if (point := voice.point(scorer)) is None:
                raise InputError(f"'{voice.name}' has no voiceprint to search with: enrol a sample of the voice")
            located = vectors.score(point, voice.points_without(scorer))
            scores = located.scores if rescored is None else rescored[number]
            rows = np.flatnonzero(np.isfinite(scores) & chosen)
            found = np.zeros(len(scores), bool)
            penalty = crowd_penalties(located.speakers[None], scorer.calibration) if rescored is None else 0
            found[rows] = matches(scores[rows] - penalty)
            shown = rows if all_calls or top else np.flatnonzero(found)
            shown = shown[np.argsort(-scores[shown], kind="stable")][:top]
            calls = every or {call.number: call for call in store.calls(vectors.calls[shown])}
            hits = list(_hits(voice.name, dict(calls), vectors.calls, shown, scores, found, located))
            results.append(Search(voice.name, len(rows), int(found.sum()), sorted(hits, key=lambda hit: -hit.score)))
        _report_gaps(store, int(chosen.sum()), results[0].searched, notify)
    return results


def _hits(
    voice: str, calls: dict[int, Call], numbers: Ints, rows: Ints, scores: Floats, found: Mask, located: CallScores
) -> Iterator[Hit]:
    """For `rows` of the index, and then for whatever else is in `calls`."""
    for row in rows.tolist():
        call = calls.pop(int(numbers[row]))
        side, listen = locate(call.analysis, located, row)
        score, match = float(scores[row]), bool(found[row])
        yield Hit(voice, call.id, call.recording.source.path, score, match, side + 1, call.speakers[side], listen)
    for call in calls.values():
        yield Hit(voice, call.id, call.recording.source.path, unsearched_score(call.status), match=False)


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


def _rescore(
    store: Store,
    voices: Sequence[Voice],
    numbers: Ints,
    model: PathLike | None,
    name: DetectorName,
    norm: Norm,
    by_side: bool,
    jobs: int | None,
    progress: Progress,
) -> Floats:
    from earmark.archive.detection import FrameDetector, Recorded, enrolled_sessions
    from earmark.systems.choice import trained_model

    detector = FrameDetector(trained_model(model or store.made_with().model).two_wire, name, norm, by_side)
    calls = [Recorded.from_call(call) for call in store.calls(numbers)]
    scores = detector.score_left_out(
        [enrolled_sessions(voice, store) for voice in voices], calls, numbers, jobs, progress
    )
    if calls and np.isnan(scores).all():
        raise InputError(
            f"this detector needs the recordings, and none is as it was read, such as {calls[0].source.path}"
        )
    return scores


def _report_gaps(store: Store, indexed: int, searched: int, notify: Notify) -> None:
    if unsearchable := store.count_unsearchable():
        notify(
            f"{unsearchable:,} of the calls were not searched, being unreadable or of an earlier model: see calls.csv"
        )
    if searched < indexed:
        notify(f"{indexed - searched:,} of the calls were not searched, since their recordings have gone or changed")
