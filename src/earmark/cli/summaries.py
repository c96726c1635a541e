"""Results as the lines that the commands print."""

from collections.abc import Iterator

import earmark
from earmark.results import Status
from earmark.timeline import format_duration

MOST_FAILURES = 5


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def describe_run(run: earmark.RunSummary) -> Iterator[str]:
    skipped = f"; {run.unchanged:,} unchanged" if run.unchanged else ""
    skipped += f"; passed over {count(run.passed_over, 'other file')}" if run.passed_over else ""
    yield (
        f"Read {count(run.read, 'call')} ({format_duration(run.audio_seconds)}) "
        f"in {format_duration(run.elapsed_seconds)} with {run.model}{skipped}."
    )
    statuses = ", ".join(f"{run.statuses[status]:,} {status}" for status in Status if status in run.statuses)
    yield f"The archive has {count(sum(run.statuses.values()), 'call')}: {statuses}."
    yield f"{count(run.speakers, 'speaker')}, {run.returning_speakers:,} of them in more than one call."
    yield f"Report: {run.archive / 'report.html'}"


def describe_failures(run: earmark.RunSummary) -> Iterator[str]:
    for call, reason in list(run.unreadable.items())[:MOST_FAILURES]:
        yield f"Could not read {call}: {reason}"
    if len(run.unreadable) > MOST_FAILURES:
        yield f"{len(run.unreadable) - MOST_FAILURES:,} more could not be read: see {run.archive / 'calls.csv'}"


def describe_evaluation(scores: earmark.Evaluation) -> Iterator[str]:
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


def describe_simulation(made: earmark.Simulation, asked: int) -> Iterator[str]:
    calls = f"{count(made.calls, 'call')} ({format_duration(made.seconds)})"
    yield f"Made {calls} among {made.speakers:,} speakers in {made.folder}."
    if made.calls < asked:
        yield f"That is fewer than the {asked:,} asked for, because no speech is used twice."
