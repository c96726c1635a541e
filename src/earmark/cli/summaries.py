"""Results as the lines that the commands print."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

import earmark
from earmark.cli.tables import aligned
from earmark.core.evidence import likelihood_ratio, strength
from earmark.core.options import ERROR_LOG, Status
from earmark.core.timeline import format_duration, format_spans
from earmark.core.words import count, listed
from earmark.formats.tables import to_csv

MAX_FAILURES = 5
MAX_PASSED_OVER = 10
LOG_MEANINGS = ("file", "date", "agent", "account")


def describe_run(run: earmark.RunSummary) -> Iterator[str]:
    skipped = f"; {run.unchanged:,} unchanged" if run.unchanged else ""
    skipped += f", of which {run.moved:,} in another file or place" if run.moved else ""
    skipped += f"; passed over {count(run.passed_over, 'other file')}" if run.passed_over else ""
    skipped += f"; left out {run.forgotten:,} forgotten" if run.forgotten else ""
    yield (
        f"Read {count(run.read, 'call')} ({format_duration(run.audio_seconds)}) "
        f"in {format_duration(run.elapsed_seconds)} with {run.model}{skipped}."
    )
    if names := run.passed_over_files:
        # One file of each kind comes first, so that a thousand transcripts do not hide a recording.
        kinds = {name.rpartition(".")[2]: name for name in reversed(names)}
        shown = list(dict.fromkeys([*sorted(kinds.values()), *names]))[:MAX_PASSED_OVER]
        yield f"Passed over: {', '.join(shown)}" + f" and {len(names) - len(shown):,} more" * (len(names) > len(shown))
    for path, titles in run.log_columns.items():
        columns = [
            f"{meaning} is '{titles[meaning]}'" if meaning in titles else f"no {meaning}" for meaning in LOG_MEANINGS
        ]
        yield f"In {path}: {', '.join(columns)}."
    statuses = ", ".join(f"{run.statuses[status]:,} {status}" for status in Status if status in run.statuses)
    yield f"The archive has {count(sum(run.statuses.values()), 'call')}: {statuses}."
    yield f"{count(run.speakers, 'speaker')}, {run.returning_speakers:,} of them in more than one call."
    if run.alerts:
        yield f"{count(len(run.alerts), 'new alert')}: see 'earmark alerts {run.archive} --after {run.alerts[0] - 1}'."
    yield f"Report: {run.archive / 'report.html'}"
    if rest := run.estimate:
        yield (
            f"The other {count(rest.calls, 'call')} (about {format_duration(rest.audio_seconds)}) will take about "
            f"{format_duration(rest.seconds)} and {_size(rest.disk_bytes)} of disk: run again without --sample."
            if rest.calls
            else "The sample was all that there was to read."
        )


def _size(size: int) -> str:
    return f"{size / 1e9:,.1f} GB" if size >= 1e9 else f"{max(size / 1e6, 0.1):.1f} MB"


def describe_forgetting(gone: earmark.Forgotten) -> Iterator[str]:
    what = _what_goes(gone)
    yield f"Forgot {what}. The recordings themselves are untouched." if what else "No call is that old."


def describe_what_would_go(gone: earmark.Forgotten, most: int | None = None) -> Iterator[str]:
    yield f"This would forget {what}:" if (what := _what_goes(gone)) else "No call is that old."
    lines = [*(f"  {call}" for call in gone.call_ids), *(f"  their side of {call}" for call in gone.sides_in)]
    yield from lines[:most]
    if most and len(lines) > most:
        yield f"  and {len(lines) - most:,} more, which --dry-run lists"


def _what_goes(gone: earmark.Forgotten) -> str:
    parts = [count(gone.calls, "call")] * bool(gone.calls) + [count(gone.sides, "side")] * bool(gone.sides)
    return " and ".join(parts + [f"the name {name}" for name in gone.names])


def describe_export(done: earmark.Exported) -> Iterator[str]:
    if done.redacted:
        yield f"Redacted {count(done.redacted, 'call')} in {done.folder}."
        if done.listen:
            yield f"Listen to {listed(list(done.listen))}: {done.folder / 'listen.csv'} says why."
        return
    speech = f"{format_duration(done.seconds)} of speech by {count(done.speakers, 'speaker')}"
    yield f"Exported {speech} from {count(done.calls, 'call')} to {done.folder}."
    for name, (speakers, seconds) in done.parts.items():
        yield f"{name}: {format_duration(seconds)} by {count(speakers, 'speaker')}."
    yield from (f"The {name} filter lost {count(lost, 'speaker')}." for name, lost in done.lost.items())


def describe_failures(run: earmark.RunSummary) -> Iterator[str]:
    for call, reason in list(run.unreadable.items())[:MAX_FAILURES]:
        yield f"Could not read {call}: {reason}"
    if len(run.unreadable) > MAX_FAILURES:
        yield f"{len(run.unreadable) - MAX_FAILURES:,} more could not be read: see {run.archive / 'calls.csv'}"
    if run.internal_errors:
        yield (
            f"earmark had an internal error on {count(len(run.internal_errors), 'call')}, such as "
            f"{min(run.internal_errors)}. That is a bug: please report it with {run.archive / ERROR_LOG}"
        )


def describe_moves(moved: Mapping[str, str]) -> Iterator[str]:
    for label in dict.fromkeys(moved.values()):
        places = [place for place in moved if moved[place] == label]
        yield f"{listed(places)} {'is' if len(places) == 1 else 'are'} now {label}."


def describe_enrolment(enrolled: earmark.Enrolled) -> Iterator[str]:
    source = f" from {count(enrolled.samples, 'sample')} ({format_duration(enrolled.seconds)} of speech)"
    where = f"stands in {count(enrolled.calls, 'call')}" if enrolled.calls else "matches nobody in the archive yet"
    yield f"Enrolled {enrolled.name}{source if enrolled.samples else ''}. The name {where}."
    if enrolled.watched:
        yield "It is on the watch list: see 'earmark alerts'."


def describe_matches(result: earmark.Search) -> str:
    calls = count(result.searched, "call")
    if not result.matches:
        return f"{result.voice}: nobody matches in {calls}." + " --top 5 lists the nearest." * (not result.hits)
    return f"{result.voice}: found in {result.matches:,} of {calls}."


def describe_search(results: Sequence[earmark.Search]) -> Iterator[str]:
    for number, result in enumerate(results):
        yield from [""] * (number > 0)
        yield describe_matches(result)
        rows = [("Score", "Match", "Call", "Side", "Speaker", "Listen at")] * bool(result.hits) + [
            (
                f"{hit.score:5.1f}",
                "yes" if hit.match else "no",
                hit.call,
                str(hit.side or ""),
                hit.speaker,
                format_spans(hit.listen),
            )
            for hit in result.hits
        ]
        yield from aligned(rows)


def describe_verdict(hit: earmark.Hit) -> Iterator[str]:
    if hit.match:
        yield f"Match, with a score of {hit.score:.1f}: {hit.voice} is side {hit.side} of {hit.call}."
    else:
        yield f"No match, with a score of {hit.score:.1f}: the nearest to {hit.voice} is side {hit.side} of {hit.call}."
    likelier = "if they are one person than if not" if hit.score > 0 else "if they are two people than if not"
    yield f"That is {strength(hit.score)}: the evidence is {likelihood_ratio(hit.score)} times likelier {likelier}."
    yield f"Listen at {format_spans(hit.listen)}."


def hits_to_csv(hits: Iterable[earmark.Hit]) -> list[str]:
    rows = (
        (
            *(hit.voice, hit.call, round(hit.score, 4), int(hit.match), hit.side, hit.speaker),
            *(" ".join(f"{start:.2f}-{end:.2f}" for start, end in hit.listen), str(hit.path)),
        )
        for hit in hits
    )
    return to_csv(("voice", "call", "score", "match", "side", "speaker", "listen", "path"), rows).split("\n")[:-1]


def describe_evaluation(scores: earmark.Evaluation | earmark.Detection) -> Iterator[str]:
    return _describe_detection(scores) if isinstance(scores, earmark.Detection) else _describe_turns(scores)


def _describe_detection(scores: earmark.Detection) -> Iterator[str]:
    yield f"{count(scores.targets, 'target trial')} and {count(scores.nontargets, 'non-target trial')}"
    yield f"EER         {scores.eer:7.2%}"
    yield f"minDCF      {scores.min_dcf:7.4f}  0.1 misses + 0.99 false alarms, at the best threshold"
    yield f"Actual DCF  {scores.actual_dcf:7.4f}  the same, taking the scores as log-likelihood ratios"
    yield f"Cllr        {scores.cllr:7.3f}  bits"


def _describe_turns(scores: earmark.Evaluation) -> Iterator[str]:
    missing = f" ({scores.missing_calls:,} with no result, scored as missed)" if scores.missing_calls else ""
    overlap = "scored" if scores.overlap else "left out"
    rule = f"{scores.collar:g} s forgiven on each side of a boundary; overlap {overlap}"
    yield f"{count(scores.calls, 'call')}{missing}; {rule}"
    yield (
        f"DER               {scores.der:7.2%}  missed {scores.missed:.2%}, false alarm {scores.false_alarm:.2%}, "
        f"wrong speaker {scores.wrong_speaker:.2%}"
    )
    yield f"Confusion         {scores.confusion:7.2%}  under 1% in {scores.clean_calls:.0%} of calls"
    if scores.cluster_impurity is not None:
        clusters = f"{count(scores.sides, 'side')} in {count(scores.clusters, 'cluster')}"
        yield f"Cluster impurity  {scores.cluster_impurity:7.2%}  {clusters}"
        yield f"Speaker impurity  {scores.speaker_impurity:7.2%}  {count(scores.speakers, 'true speaker')}"
    if scores.equal_impurity_clusters is not None:
        yield f"Equal impurity    {scores.equal_impurity:7.2%}  at {count(scores.equal_impurity_clusters, 'cluster')}"
    if scores.speakers and scores.speakers_lost is not None:
        lost = scores.speakers_lost
        yield f"Speakers lost     {lost / scores.speakers:7.2%}  {lost:,} of {scores.speakers:,}"


def describe_training(training: earmark.Training) -> Iterator[str]:
    yield (
        f"Trained the {training.preset} preset on {count(training.speakers, 'speaker')} "
        f"({format_duration(training.speech_seconds)} of speech) in {format_duration(training.elapsed_seconds)}, "
        f"and calibrated it on {training.calibration_speakers:,} others."
    )
    yield f"Use it with: earmark run CALLS -o ARCHIVE --model {training.model}"


def describe_calibration(done: earmark.Calibrated) -> Iterator[str]:
    pairs = "between calls" if done.across_calls else "halves of one side"
    yield f"Tried on {done.held_back:,} of the {count(done.calls, 'call')}, held back. Lower costs are better."
    yield f"{'':52}Before   After"
    for title, change in {
        f"Scores (Cllr, {pairs})": done.scores,
        "Confidence (log loss)": done.confidence,
    }.items():
        before, after = ("-" if cost is None else f"{cost:.3f}" for cost in (change.before, change.after))
        yield f"{title:52}{before:>6}  {after:>6}  kept the {'new' if change.kept else 'old'}"
    yield f"Use it with: earmark run CALLS -o ARCHIVE --model {done.model}"


def describe_simulation(made: earmark.Simulation, asked: int) -> Iterator[str]:
    calls = f"{count(made.calls, 'call')} ({format_duration(made.seconds)})"
    yield f"Made {calls} among {made.speakers:,} speakers in {made.folder}."
    if made.calls < asked:
        yield f"That is fewer than the {asked:,} asked for, because no speech is used twice."
