"""Commands about known voices."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import earmark
from earmark.cli.arguments import FROM_PAPERS, Archive, Jobs, Model, Style, TableFormat, Where
from earmark.cli.terminal import progress_bar, say, show
from earmark.core import options
from earmark.core.options import DetectorName, Norm

Side = Annotated[
    str | None, Option(metavar="A|B", help="Which voice to take from a sample that has two, as 'diarize' labels them.")
]
Detector = Annotated[
    DetectorName,
    Option(
        metavar="NAME",
        help=f"voiceprint, or one of the two-wire paper's detectors: {', '.join(options.PAPER_DETECTORS)}.",
        rich_help_panel=FROM_PAPERS,
    ),
]
Normalisation = Annotated[
    Norm | None, Option(help="Their score normalisation. The default is tz.", rich_help_panel=FROM_PAPERS)
]
BySide = Annotated[
    bool, Option("--by-side", help="Have them score each side, not the summed call.", rich_help_panel=FROM_PAPERS)
]


def enroll(
    archive: Archive,
    name: Annotated[str, Argument(help="What to call the person.")],
    audio: Annotated[list[Path] | None, Argument(help="Recordings of the person, with 3 s of speech or more.")] = None,
    speaker: Annotated[str | None, Option(metavar="ID", help="A speaker of the archive, such as S0007.")] = None,
    side: Side = None,
    remove: Annotated[bool, Option("--remove", help="Take the name and its samples out again.")] = False,
    alert: Annotated[
        bool | None, Option("--alert/--no-alert", help="Put the name on the watch list, or take it off.")
    ] = None,
    jobs: Jobs = None,
) -> None:
    """Put a name on a voice, in every output and in later calls."""
    from earmark.cli.summaries import describe_enrolment

    with progress_bar() as progress:
        enrolled = earmark.enroll(
            archive,
            name,
            audio or (),
            speaker=speaker,
            side=side,
            remove=remove,
            alert=alert,
            jobs=jobs,
            progress=progress,
            notify=say,
        )
    show([f"Removed the name {enrolled.name}."] if remove else describe_enrolment(enrolled))


def search(
    archive: Archive,
    voices: Annotated[list[str], Argument(help="Enrolled names, speakers' ids, or recordings of one person each.")],
    all_calls: Annotated[bool, Option("--all", help="List every call, not only those that match.")] = False,
    top: Annotated[int | None, Option(metavar="N", help="List the best N calls, whether or not they match.")] = None,
    where: Where = None,
    side: Side = None,
    detector: Detector = DetectorName.VOICEPRINT,
    norm: Normalisation = None,
    by_side: BySide = False,
    model: Annotated[
        str | None, Option(metavar="FILE", help="Take them from this model.", rich_help_panel=FROM_PAPERS)
    ] = None,
    jobs: Jobs = None,
    style: Style = TableFormat.TEXT,
) -> None:
    """Find the calls that a voice is in, the likeliest first.

    The score is a natural-log likelihood ratio. A match is a lead, not proof.
    """
    from earmark.cli.summaries import describe_matches, describe_search, hits_to_csv

    with progress_bar() as progress:
        results = earmark.search(
            archive,
            voices,
            all_calls=all_calls,
            top=top,
            where=where or (),
            side=side,
            detector=detector,
            norm=norm,
            by_side=by_side,
            model=model,
            jobs=jobs,
            progress=progress,
            notify=say,
        )
    if style is TableFormat.JSON:
        print(json.dumps([asdict(result) for result in results], default=str))
    elif style is TableFormat.CSV:
        show(hits_to_csv(hit for result in results for hit in result.hits))
        for result in results:
            if not result.hits:
                say(describe_matches(result))
    else:
        show(describe_search(results))


def verify(
    voice: Annotated[Path, Argument(help="A recording of one person.")],
    call: Annotated[Path, Argument(help="A recording of one or two.")],
    side: Side = None,
    detector: Detector = DetectorName.VOICEPRINT,
    norm: Normalisation = None,
    by_side: BySide = False,
    model: Model = None,
    style: Style = TableFormat.TEXT,
) -> None:
    """Say whether the voice in one recording is heard in another."""
    from earmark.cli.summaries import describe_verdict, hits_to_csv

    with progress_bar() as progress:
        hit = earmark.verify(
            voice,
            call,
            side=side,
            detector=detector,
            norm=norm,
            by_side=by_side,
            model=model,
            progress=progress,
            notify=say,
        )
    if style is TableFormat.JSON:
        print(json.dumps(asdict(hit), default=str))
    else:
        show(hits_to_csv([hit]) if style is TableFormat.CSV else describe_verdict(hit))


def alerts(
    archive: Archive,
    after: Annotated[
        int, Option(metavar="NUMBER", help="Only alerts with a higher number: the last that you saw.")
    ] = 0,
    where: Where = None,
    confirm: Annotated[list[int] | None, Option(metavar="NUMBER", help="Mark an alert as right.")] = None,
    dismiss: Annotated[list[int] | None, Option(metavar="NUMBER", help="Mark an alert as needing nothing.")] = None,
    all_alerts: Annotated[bool, Option("--all", help="Also those that were dismissed or withdrawn.")] = False,
    style: Style = TableFormat.TEXT,
) -> None:
    """List watched voices that called, voices on a new account, and new voices on an account.

    An alert is a lead, not proof.
    """
    from earmark.cli.tables import show_table
    from earmark.core.timeline import format_spans

    found = earmark.alerts(
        archive,
        after=after,
        where=where or (),
        confirm=confirm or (),
        dismiss=dismiss or (),
        all_alerts=all_alerts,
        notify=say,
    )
    records = [
        vars(own) if style is TableFormat.JSON else vars(own) | {"listen": format_spans(own.listen)} for own in found
    ]
    show_table(list(earmark.Alert.__dataclass_fields__), records, style)
