"""Commands that split and link calls."""

import json
from dataclasses import asdict
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

import earmark
from earmark.cli.arguments import SOME_UNREADABLE, Diarizer, Jobs, Model, Raw, Speakers, Speech
from earmark.cli.terminal import progress_bar, say, show
from earmark.core import options
from earmark.core.options import Linkage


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
    metadata: Annotated[Path | None, Option(metavar="CSV", help="The phone system's call log.")] = None,
    day_first: Annotated[
        bool | None, Option("--day-first/--month-first", help="How to read the log's 01/02/2024, if it does not show.")
    ] = None,
    linkage: Annotated[Linkage | None, Option(help="The default is average.")] = None,
    drop_doubtful: Annotated[
        bool | None, Option("--drop-doubtful/--keep-doubtful", help="Leave doubtful calls unlinked.")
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
) -> None:
    """Find who spoke when in each call, and link the voices across calls.

    Running it again reads only new and changed files, and keeps the archive's options.

    Example: earmark run examples/calls -o archive --model builtin
    """
    from earmark.cli.summaries import describe_failures, describe_run

    with progress_bar() as progress:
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
            linkage=linkage,
            drop_doubtful=drop_doubtful,
            doubtful_below=doubtful_below,
            rebuild=rebuild,
            relink=relink,
            sample=sample,
            jobs=jobs,
            scheduler=scheduler,
            progress=progress,
            notify=say,
        )
    for line in describe_failures(summary):
        say(line)
    show(describe_run(summary))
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
    """Print one call's turns: start and end in seconds, and the voice.

    Example: earmark diarize examples/calls/call01.opus --format rttm
    """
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
