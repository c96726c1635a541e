"""Commands that take results out of an archive."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

import earmark
from earmark.cli.arguments import SOME_UNREADABLE, Archive, Jobs, Style, TableFormat, Where
from earmark.cli.terminal import progress_bar, say, show
from earmark.core.options import ExportFormat, Status


def speakers(
    archive: Archive,
    where: Where = None,
    several_accounts: Annotated[bool, Option("--several-accounts", help="Only voices heard on more than one.")] = False,
    style: Style = TableFormat.TEXT,
) -> None:
    """List the speakers, those with the most calls first.

    Example: earmark speakers archive --several-accounts
    """
    from earmark.cli.tables import show_table

    listed = earmark.speakers(archive, where=where or (), several_accounts=several_accounts)
    show_table(list(earmark.Speaker.__dataclass_fields__), [vars(speaker) for speaker in listed], style)


def calls(
    archive: Archive,
    where: Where = None,
    speaker: Annotated[str | None, Option(metavar="ID|NAME", help="Only this person's calls.")] = None,
    status: Annotated[Status | None, Option(help="Only calls with this status.")] = None,
    several_voices: Annotated[
        bool, Option("--several-voices", help="Only accounts on which more than one voice called.")
    ] = False,
    style: Style = TableFormat.TEXT,
) -> None:
    """List the calls, with their speakers and their rows in the call log.

    Example: earmark calls archive --status doubtful
    """
    from earmark.cli.tables import show_table

    listed = earmark.calls(archive, where=where or (), speaker=speaker, status=status, several_voices=several_voices)
    columns = [name for name in earmark.ListedCall.__dataclass_fields__ if name != "path" or style != TableFormat.TEXT]
    show_table(columns, [vars(call) for call in listed], style)


def label(
    archive: Archive,
    transcripts: Annotated[
        list[Path], Argument(help="Whisper or WhisperX JSON, SRT or VTT files, or folders of them.")
    ],
    output: Annotated[Path, Option("--output", "-o", metavar="FOLDER", help="Where to write them.")],
    call: Annotated[str | None, Option(metavar="ID", help="The call, if the transcript's name does not say.")] = None,
) -> None:
    """Put the archive's speakers on transcripts.

    Example: earmark label archive call01.srt -o labelled
    """
    from earmark.cli.summaries import count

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
        list[str] | None, Option("--format", metavar="NAME", help=f"Any of {', '.join(ExportFormat)}. By default, all.")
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
    """Write a speaker-labelled corpus for other tools.

    Example: earmark export archive -o corpus --format kaldi --min-confidence 0.9
    """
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
