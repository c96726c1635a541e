"""Commands that diarize and link calls, and list the results."""

import json
from contextlib import nullcontext
from dataclasses import asdict
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

import earmark
from earmark.cli.arguments import (
    FROM_PAPERS,
    SOME_UNREADABLE,
    Archive,
    Diarizer,
    Jobs,
    Model,
    Raw,
    ScoresFormat,
    Speakers,
    Speech,
    Style,
    TableFormat,
    Where,
)
from earmark.cli.terminal import progress_bar, say, show
from earmark.core import options
from earmark.core.options import Channel, Linkage, Status
from earmark.core.progress import silent


class TurnsFormat(StrEnum):
    TEXT = "text"
    RTTM = "rttm"
    JSON = "json"


def run(
    calls: Annotated[list[str], Argument(help="Recordings, folders of them, or URLs such as s3://bucket/calls.")],
    archive: Annotated[Path, Option("--output", "-o", metavar="ARCHIVE", help="The folder for the results.")],
    model: Model = None,
    diarizer: Diarizer = None,
    speakers: Speakers = None,
    speech: Speech = None,
    turns: Annotated[
        Path | None, Option(metavar="RTTM", help="Take who spoke when from this file, and only link.")
    ] = None,
    raw: Raw = None,
    metadata: Annotated[
        list[Path] | None, Option(metavar="LOG", help="The phone system's call log, or several.")
    ] = None,
    day_first: Annotated[
        bool | None, Option("--day-first/--month-first", help="How to read the log's 01/02/2024, if it does not show.")
    ] = None,
    column: Annotated[
        list[str] | None, Option(metavar="MEANING=TITLE", help="The log's title for file, date, agent or account.")
    ] = None,
    agent_channel: Annotated[Channel | None, Option(help="The agent's channel in stereo calls.")] = None,
    linkage: Annotated[
        Linkage | None, Option(help="The default is average. The paper's is single.", rich_help_panel=FROM_PAPERS)
    ] = None,
    drop_doubtful: Annotated[
        bool | None,
        Option("--drop-doubtful/--keep-doubtful", help="Leave doubtful calls unlinked.", rich_help_panel=FROM_PAPERS),
    ] = None,
    doubtful_below: Annotated[
        float | None, Option(help=f"Confidence under which a call is doubtful ({options.DOUBTFUL_BELOW}).")
    ] = None,
    rebuild: Annotated[bool, Option("--rebuild", help="Read every call again. Speakers keep their ids.")] = False,
    relink: Annotated[bool, Option("--relink", help="Link a large archive afresh, not only what is new.")] = False,
    sample: Annotated[
        int | None, Option(metavar="N", help="Read N calls, and estimate what the rest will cost.")
    ] = None,
    jobs: Jobs = None,
    scheduler: Annotated[str | None, Option(metavar="ADDRESS", help="A Dask scheduler, like tcp://host:8786.")] = None,
    watch: Annotated[bool, Option("--watch", help="Go on to follow the folders, until Ctrl-C.")] = False,
    style: Annotated[ScoresFormat, Option("--format")] = ScoresFormat.TEXT,
) -> None:
    """Find who spoke when in each call, and link the voices across calls.

    Running it again reads only new and changed files, and keeps the archive's options.
    """
    from earmark.cli.summaries import describe_failures, describe_run

    def report(summary: earmark.RunSummary) -> None:
        for line in describe_failures(summary):
            say(line)
        show(
            [json.dumps(asdict(summary), default=str)] if style is ScoresFormat.JSON else describe_run(summary),
            flush=True,
        )

    # A bar would stand in the way of the summaries of a folder that is followed.
    with nullcontext(silent) if watch else progress_bar() as progress:
        summary = earmark.run(
            calls,
            archive,
            model=model,
            diarizer=diarizer,
            speakers=speakers,
            speech=speech,
            turns=turns,
            raw=raw,
            metadata=metadata,
            day_first=day_first,
            column={
                meaning.strip().lower(): title.strip()
                for meaning, _, title in (own.partition("=") for own in column or ())
            },
            agent_channel=agent_channel,
            linkage=linkage,
            drop_doubtful=drop_doubtful,
            doubtful_below=doubtful_below,
            rebuild=rebuild,
            relink=relink,
            sample=sample,
            jobs=jobs,
            scheduler=scheduler,
            watch=report if watch else None,
            progress=progress,
            notify=say,
        )
    report(summary)
    if summary.unreadable or summary.internal_errors:
        raise typer.Exit(SOME_UNREADABLE)


def diarize(
    call: Annotated[str, Argument(help="A recording.")],
    model: Model = None,
    diarizer: Diarizer = None,
    speakers: Speakers = None,
    speech: Speech = None,
    raw: Raw = None,
    style: Annotated[TurnsFormat, Option("--format")] = TurnsFormat.TEXT,
) -> None:
    """Print one call's turns: start and end in seconds, and the voice."""
    from earmark.formats.rttm import to_rttm

    with progress_bar() as progress:
        result = earmark.diarize(
            call,
            model=model,
            diarizer=diarizer,
            speakers=speakers,
            speech=speech,
            raw=raw,
            progress=progress,
            notify=say,
        )
    if style is TurnsFormat.JSON:
        print(json.dumps(asdict(result)))
    elif style is TurnsFormat.RTTM:
        print(to_rttm(result.call, result.turns), end="")
    else:
        show(f"{turn.start:8.2f} {turn.end:8.2f}  {turn.speaker}" for turn in result.turns)
    if result.reason:
        say(f"{result.status}: {result.reason}")


def speakers(
    archive: Archive,
    where: Where = None,
    several_accounts: Annotated[bool, Option("--several-accounts", help="Only voices heard on more than one.")] = False,
    enrolled: Annotated[bool, Option("--enrolled", help="Only the names, whether or not they were heard.")] = False,
    style: Style = TableFormat.TEXT,
) -> None:
    """List the speakers, those with the most calls first."""
    from earmark.cli.tables import show_columns
    from earmark.commands.speakers import speaker_columns

    show_columns(
        speaker_columns(archive, where or (), say, several_accounts=several_accounts, enrolled=enrolled), style
    )


def calls(
    archive: Archive,
    where: Where = None,
    speaker: Annotated[str | None, Option(metavar="ID|NAME", help="Only this person's calls.")] = None,
    status: Annotated[Status | None, Option(help="Only calls with this status.")] = None,
    said: Annotated[list[str] | None, Option(metavar="PHRASE", help="Only calls whose kept words have this.")] = None,
    several_voices: Annotated[
        bool, Option("--several-voices", help="Only accounts on which more than one voice called.")
    ] = False,
    talk: Annotated[bool, Option("--talk", help="Add the talk figures, which CSV and JSON always have.")] = False,
    style: Style = TableFormat.TEXT,
) -> None:
    """List the calls, with their speakers and their rows in the call log."""
    from earmark.cli.tables import show_table
    from earmark.core.talk import TALK_COLUMNS

    listed = earmark.calls(
        archive,
        where=where or (),
        speaker=speaker,
        status=status,
        said=said or (),
        several_voices=several_voices,
        notify=say,
    )
    # As text, the lines are long enough without the path and the talk figures.
    left_out = {"talk"} if style != TableFormat.TEXT else {"talk", "path"}
    columns = [name for name in earmark.ListedCall.__dataclass_fields__ if name not in left_out]
    columns += TALK_COLUMNS if talk or style != TableFormat.TEXT else ()
    show_table(columns, [dict.fromkeys(TALK_COLUMNS) | call.talk | vars(call) for call in listed], style)
