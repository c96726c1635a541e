"""The program. Each command parses its arguments, calls the function of the same name, and prints."""

import atexit
import gc
import io
import sys
from typing import Annotated

import typer
from typer import Option

import earmark
from earmark.cli import calls, research, results, review, voices
from earmark.cli.arguments import REFUSED, SOME_UNREADABLE
from earmark.cli.terminal import say
from earmark.core.errors import EarmarkError, UnreadableAudioError

app = typer.Typer(
    help="Who spoke when in two-person phone calls, with each voice linked across all of them.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for _command in (
    *(calls.run, calls.diarize),
    *(voices.enroll, voices.search, voices.verify),
    *(review.review, review.name, review.merge, review.split, review.undo, review.corrections, review.forget),
    *(results.speakers, results.calls, review.report, results.label, results.export),
    *(research.evaluate, research.calibrate, research.train, research.simulate, research.experiment),
):
    app.command()(_command)


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"earmark {earmark.__version__}")
        raise typer.Exit


@app.callback()
def _global_options(
    version: Annotated[bool, Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    pass


def main() -> None:
    atexit.register(gc.freeze)  # the last collection would walk all of SciPy
    gc.set_threshold(100_000)  # at the default, a tenth of start-up goes on collecting what the imports made
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # for names that the terminal cannot show
    try:
        app(prog_name="earmark")
    except (EarmarkError, OSError) as error:
        say(f"earmark: {error}")
        sys.exit(SOME_UNREADABLE if isinstance(error, UnreadableAudioError) else REFUSED)
