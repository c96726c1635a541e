"""Commands that take results out of an archive."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

import earmark
from earmark.cli.arguments import SOME_UNREADABLE, Archive, Jobs, Where
from earmark.cli.terminal import progress_bar, say, show
from earmark.core.options import ExportFormat
from earmark.core.words import count


def label(
    archive: Archive,
    transcripts: Annotated[
        list[Path], Argument(help="Whisper or WhisperX JSON, SRT or VTT files, or folders of them.")
    ],
    output: Annotated[Path, Option("--output", "-o", metavar="FOLDER", help="Where to write them.")],
    call: Annotated[str | None, Option(metavar="ID", help="The call, if the transcript's name does not say.")] = None,
) -> None:
    """Put the archive's speakers on transcripts."""
    done = earmark.label(archive, transcripts, output, call=call)
    for reason in done.skipped.values():
        say(reason)
    show([f"Labelled {count(len(done.written), 'transcript')} in {output}."])
    if done.skipped:
        raise typer.Exit(SOME_UNREADABLE)


def export(
    archive: Archive,
    output: Annotated[Path, Option("--output", "-o", metavar="FOLDER", help="A new folder.")],
    formats: Annotated[
        list[str] | None,
        Option("--format", metavar="NAME", help=f"Any of {', '.join(ExportFormat)}. By default, all but the last."),
    ] = None,
    speaker: Annotated[list[str] | None, Option(metavar="ID|NAME", help="Only these people.")] = None,
    where: Where = None,
    min_confidence: Annotated[float, Option(help="The least confidence of a call, and of a turn.")] = 0,
    min_seconds: Annotated[float, Option(help="The shortest turn.")] = 0,
    max_seconds: Annotated[float | None, Option(help="The longest turn.")] = None,
    skip_repeats: Annotated[
        bool, Option("--skip-repeats", help="Leave out duplicates and recorded greetings.")
    ] = False,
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
