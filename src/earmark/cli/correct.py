"""Commands that review and correct an archive."""

import re
import sys
from dataclasses import asdict
from typing import Annotated

import typer
from typer import Argument, Option

import earmark
from earmark.cli.arguments import Archive, Speaker, Style, TableFormat, Where
from earmark.cli.terminal import printable, say, show
from earmark.core.errors import InputError, NameInUseError

MAX_LISTED = 20


def review(
    archive: Archive,
    where: Where = None,
    port: Annotated[int, Option(help="On 127.0.0.1. The default is any that is free.")] = 0,
    browser: Annotated[bool, Option("--browser/--no-browser", help="Open the page, or only print its address.")] = True,
) -> None:
    """Listen to an archive and correct it, on a local page."""
    earmark.review(archive, where=where or (), port=port, browser=browser, notify=lambda line: show([line], flush=True))


def name(
    archive: Archive,
    speaker: Speaker,
    name: Annotated[str, Argument(help="What to call the person.")],
    same: Annotated[bool, Option("--same", help="If another speaker has that name, they are one person.")] = False,
) -> None:
    """Name a speaker of the archive, or change their name."""
    from earmark.cli.summaries import describe_enrolment

    try:
        enrolled = earmark.name(archive, speaker, name, same=same, notify=say)
    except NameInUseError as error:
        question = printable(f"{error.cause}. Is {speaker} the same person?")
        if not (sys.stdin.isatty() and typer.confirm(question, err=True)):
            raise
        enrolled = earmark.name(archive, speaker, name, same=True, notify=say)
    show(describe_enrolment(enrolled))


def merge(archive: Archive, speakers: Annotated[list[str], Argument(help="Ids or names.")]) -> None:
    """Say that several speakers are one person."""
    done = earmark.merge(archive, speakers)
    show([f"Correction {done.number}: {done.description}, now {done.speaker}."])


def split(
    archive: Archive,
    speaker: Speaker,
    calls: Annotated[list[str], Argument(help="The ids of the calls in which it is someone else.")],
) -> None:
    """Say that in some calls a speaker is another person."""
    done = earmark.split(archive, speaker, calls)
    show([f"Correction {done.number}: {done.description}, and is now {done.speaker}."])


def edit(
    archive: Archive,
    call: Annotated[str, Argument(help="The call's id.")],
    give: Annotated[
        list[str] | None,
        Option(metavar="START-END=VOICE", help="Give this span's speech to a side's number, a speaker, or 'new'."),
    ] = None,
    cut: Annotated[list[str] | None, Option(metavar="START-END", help="Nobody speaks in this span.")] = None,
    of: Annotated[str | None, Option(metavar="VOICE", help="Change only this voice's speech in the spans.")] = None,
    voices: Annotated[int | None, Option(metavar="N", help="Split the rest again, among this many voices.")] = None,
) -> None:
    """Correct a call's turns, and mark it as checked.

    Times are seconds, or like 1:05.5. With no option, the turns are confirmed as they are.
    """
    from earmark.cli.summaries import describe_moves

    given = [(*_span(span), voice.strip()) for span, _, voice in (text.partition("=") for text in give or ())]
    done = earmark.edit(archive, call, give=given, cut=map(_span, cut or ()), of=of, voices=voices)
    show([f"Correction {done.number}: {done.description}.", *describe_moves(done.moved)])


def _span(text: str) -> tuple[float, float]:
    time = r"\s*((?:\d+:){0,2}\d+(?:\.\d*)?)\s*"
    if not (match := re.fullmatch(f"{time}-{time}", text)):
        raise InputError(f"write a span like 12.5-15 or 1:05-1:09, not '{text}'")
    start, end = (sum(float(part) * 60**n for n, part in enumerate(own.split(":")[::-1])) for own in match.groups())
    return start, end


def undo(archive: Archive, number: Annotated[int | None, Argument(help="The default is the last.")] = None) -> None:
    """Take a correction back."""
    done = earmark.undo(archive, number)
    show([f"Took back correction {done.number}: {done.description}."])


def corrections(archive: Archive, style: Style = TableFormat.TEXT) -> None:
    """List the corrections that stand."""
    from earmark.cli.tables import show_table

    show_table(["number", "kind", "description", "time"], [asdict(own) for own in earmark.corrections(archive)], style)


def forget(
    archive: Archive,
    speaker: Annotated[list[str] | None, Option(metavar="ID|NAME", help="Their sides, name and samples.")] = None,
    call: Annotated[list[str] | None, Option(metavar="ID", help="A whole call.")] = None,
    before: Annotated[str | None, Option(metavar="DATE", help="All calls before a day like 2024-06-30.")] = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Only list what would go.")] = False,
    yes: Annotated[bool, Option("--yes", help="Do not ask first, even at a terminal.")] = False,
) -> None:
    """Remove a speaker or calls from the archive for good.

    The recordings stay where they are, and later runs leave them out.
    """
    from earmark.cli.summaries import describe_forgetting, describe_what_would_go

    def confirm(going: earmark.Forgotten) -> bool:
        if yes or not sys.stdin.isatty():
            return True
        for line in describe_what_would_go(going, MAX_LISTED):
            say(line)
        return typer.confirm("It cannot be undone. Go on?", err=True)

    gone = earmark.forget(
        archive, speaker=speaker or (), call=call or (), before=before, dry_run=dry_run, confirm=confirm, notify=say
    )
    show(describe_what_would_go(gone) if dry_run else describe_forgetting(gone))
