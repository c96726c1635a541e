"""The program. Each command parses its arguments, calls the function of the same name, and prints."""

import atexit
import gc
import io
import signal
import sys
import warnings
from collections.abc import Callable
from typing import Annotated

import typer
from typer import Option

import earmark
from earmark.cli import analyse, correct, export, find, research
from earmark.cli.arguments import REFUSED, SOME_UNREADABLE
from earmark.cli.help import CommandsByTask, OptionsByTopic
from earmark.cli.terminal import say
from earmark.core.errors import EarmarkError, UnreadableAudioError

# Each task's commands, with an example that works in a clone of the repository once run's has made `archive`.
TASKS: dict[str, dict[Callable[..., None], str]] = {
    "Analyse calls": {
        analyse.run: "earmark run examples/calls -o archive --model builtin --metadata examples/log.csv",
        analyse.diarize: "earmark diarize examples/calls/call01.opus --format rttm",
        analyse.speakers: "earmark speakers archive --several-accounts",
        analyse.calls: "earmark calls archive --speaker S0001",
    },
    "Find a known voice": {
        find.enroll: "earmark enroll archive Emma examples/voices/Emma.opus",
        find.search: "earmark search archive examples/voices/Emma.opus",
        find.verify: "earmark verify examples/voices/Emma.opus examples/calls/call01.opus",
        find.alerts: "earmark enroll archive Emma examples/voices/Emma.opus --alert\nearmark alerts archive",
    },
    "Correct an archive": {
        correct.review: "earmark review archive",
        correct.name: "earmark name archive S0002 Emma",
        correct.merge: "earmark merge archive S0004 S0005",
        correct.split: "earmark split archive S0001 call03 call07",
        correct.edit: "earmark edit archive call01 --give 4.8-7.9=new --cut 0-0.4",
        correct.undo: "earmark merge archive S0004 S0005\nearmark undo archive",
        correct.corrections: "earmark name archive S0002 Emma\nearmark corrections archive",
        correct.forget: "earmark forget archive --speaker S0004",
    },
    "Export results": {
        export.report: "earmark report archive -o findings.html --audio",
        export.label: "earmark label archive examples/transcripts/call01.srt -o labelled",
        export.export: "earmark export archive -o corpus --format kaldi --min-confidence 0.9",
    },
    "Research": {
        research.evaluate: "earmark evaluate archive examples/reference.rttm",
        research.calibrate: "earmark calibrate examples/calls --reference examples/reference.rttm -o mine.npz",
        research.train: "earmark export archive -o speech --format kaldi\nearmark train speech -o model.npz",
        research.simulate: "earmark export archive -o speech --format kaldi\nearmark simulate speech -o simulated",
        research.experiment: "earmark experiment examples/calls examples/reference.rttm -o findings",
    },
}

app = typer.Typer(
    cls=CommandsByTask,
    help="Who spoke when in two-person phone calls, with each voice linked across all of them.",
    epilog="'earmark COMMAND --help' shows a command's options and an example. Start with run's: the other examples "
    "use the archive that it makes from the calls in earmark's repository.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for _task, _commands in TASKS.items():
    for _command, _example in _commands.items():
        app.command(cls=OptionsByTopic, rich_help_panel=_task, epilog=_example)(_command)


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
    for stop in (own for own in signal.Signals if own.name in ("SIGTERM", "SIGHUP")):
        if signal.getsignal(stop) is signal.SIG_DFL:  # under nohup, it is ignored
            signal.signal(stop, lambda number, _: sys.exit(128 + number))  # an exit removes the work files
    warnings.showwarning = lambda message, *_: say(str(message))
    try:
        app(prog_name="earmark")
    except (EarmarkError, OSError) as error:
        say(f"earmark: {error}")
        sys.exit(SOME_UNREADABLE if isinstance(error, UnreadableAudioError) else REFUSED)
