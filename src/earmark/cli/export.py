"""Commands that take results out of an archive."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

import earmark
from earmark.cli.arguments import SOME_UNREADABLE, Archive, Jobs, Seed, Where
from earmark.cli.terminal import progress_bar, say, show
from earmark.core.options import ExportFormat
from earmark.core.words import count


def label(
    archive: Archive,
    transcripts: Annotated[
        list[Path], Argument(help="Whisper or WhisperX JSON, SRT or VTT files, or folders of them.")
    ],
    output: Annotated[Path | None, Option("--output", "-o", metavar="FOLDER", help="Where to write them.")] = None,
    call: Annotated[str | None, Option(metavar="ID", help="The call, if the transcript's name does not say.")] = None,
    keep: Annotated[bool, Option("--keep", help="Store the words in the archive, for exports and searches.")] = False,
) -> None:
    """Put the archive's speakers on transcripts."""
    done = earmark.label(archive, transcripts, output, call=call, keep=keep)
    for reason in done.skipped.values():
        say(reason)
    show([f"Labelled {count(len(done.written), 'transcript')} in {output}."] * bool(output))
    show([f"Kept the words of {count(len(done.kept), 'call')}."] * keep)
    if done.skipped:
        raise typer.Exit(SOME_UNREADABLE)


def export(
    archive: Archive,
    output: Annotated[Path, Option("--output", "-o", metavar="FOLDER", help="A new folder.")],
    formats: Annotated[
        list[str] | None,
        Option("--format", metavar="NAME", help=f"Any of {', '.join(ExportFormat)}. By default, all but the last two."),
    ] = None,
    speaker: Annotated[list[str] | None, Option(metavar="ID|NAME", help="Only these people.")] = None,
    where: Where = None,
    min_confidence: Annotated[float, Option(help="The least confidence of a call, and of a turn.")] = 0,
    min_seconds: Annotated[float, Option(help="The shortest turn.")] = 0,
    max_seconds: Annotated[float | None, Option(help="The longest turn.")] = None,
    skip_repeats: Annotated[
        bool, Option("--skip-repeats", help="Leave out duplicates and recorded greetings.")
    ] = False,
    split: Annotated[
        str | None, Option(metavar="80/10/10", help="Train, dev and test, with no speaker in two.")
    ] = None,
    seed: Seed = 0,
    original: Annotated[bool, Option("--original", help="Audio at the recording's own rate and level.")] = False,
    relative: Annotated[
        bool, Option("--relative", help="Paths from the corpus's folder, so that it can be moved.")
    ] = False,
    redact: Annotated[
        list[str] | None, Option(metavar="ID|NAME", help="Write whole calls with this person silenced.")
    ] = None,
    jobs: Jobs = None,
) -> None:
    """Write a speaker-labelled corpus for other tools."""
    from earmark.cli.summaries import describe_export

    with progress_bar() as progress:
        done = earmark.export(
            archive,
            output,
            formats=formats or (),
            speaker=speaker or (),
            where=where or (),
            min_confidence=min_confidence,
            min_seconds=min_seconds,
            max_seconds=max_seconds,
            skip_repeats=skip_repeats,
            split=split,
            seed=seed,
            original=original,
            relative=relative,
            redact=redact or (),
            jobs=jobs,
            progress=progress,
            notify=say,
        )
    show(describe_export(done))
    if done.missing:
        raise typer.Exit(SOME_UNREADABLE)


def report(
    archive: Archive,
    output: Annotated[Path, Option("--output", "-o", metavar="FILE", help="A new HTML file.")],
    audio: Annotated[bool, Option("--audio", help="Include a sample of each of the main speakers.")] = False,
    speaker: Annotated[str | None, Option(metavar="ID|NAME", help="Write this person's case file instead.")] = None,
) -> None:
    """Write a copy of the report to send to someone."""
    show([f"Report: {earmark.report(archive, output, audio=audio, speaker=speaker, notify=say)}"])
