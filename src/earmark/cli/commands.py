"""The commands. Each parses its arguments, calls the function of the same name, and prints."""

import io
import json
import sys
from collections.abc import Iterable
from dataclasses import asdict
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

import earmark
from earmark import options
from earmark.cli.terminal import printable, progress_bar, say
from earmark.errors import EarmarkError, UnreadableAudioError
from earmark.options import DiarizerName, Linkage, PresetName

SOME_UNREADABLE, REFUSED = 1, 2

app = typer.Typer(
    help="Who spoke when in two-person phone calls, with each voice linked across all of them.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


class TurnsFormat(StrEnum):
    TEXT = "text"
    RTTM = "rttm"
    JSON = "json"


class ScoresFormat(StrEnum):
    TEXT = "text"
    JSON = "json"


Model = Annotated[
    str | None, Option(metavar="NAME|FILE", help="campplus (the default), builtin, or a file from 'earmark train'.")
]
Diarizer = Annotated[DiarizerName | None, Option(help="The default is neural with campplus, and otherwise builtin.")]
Speech = Annotated[
    Path | None, Option(metavar="RTTM", help="Take the speech regions from this file; its labels are ignored.")
]
Jobs = Annotated[int | None, Option("--jobs", "-j", help="Worker processes. The default is one for each core.")]
Data = Annotated[Path, Argument(help="Folders per speaker, a CSV file, a Kaldi data directory or LibriSpeech.")]
Noise = Annotated[Path | None, Option(metavar="FOLDER", help="Recordings of background noise for the simulated lines.")]
Reference = Annotated[Path, Argument(help="The true turns as RTTM, with names that hold across calls.")]
Unknown = Annotated[str, Option(help="True names that match this are left out of the impurities.")]
Seed = Annotated[int, Option(help="The same seed gives the same result.")]


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"earmark {earmark.__version__}")
        raise typer.Exit


@app.callback()
def _global_options(
    version: Annotated[bool, Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    pass


@app.command()
def run(
    calls: Annotated[list[Path], Argument(help="Recordings, or folders of them.")],
    archive: Annotated[Path, Option("--output", "-o", metavar="ARCHIVE", help="The folder for the results.")],
    model: Model = None,
    diarizer: Diarizer = None,
    speech: Speech = None,
    turns: Annotated[
        Path | None, Option(metavar="RTTM", help="Take who spoke when from this file, and only link.")
    ] = None,
    linkage: Annotated[Linkage | None, Option(help="The default is average.")] = None,
    drop_doubtful: Annotated[
        bool | None, Option("--drop-doubtful/--keep-doubtful", help="Leave doubtful calls unlinked.")
    ] = None,
    doubtful_below: Annotated[
        float | None, Option(help=f"Confidence under which a call is doubtful ({options.DOUBTFUL_BELOW}).")
    ] = None,
    rebuild: Annotated[bool, Option("--rebuild", help="Read every call again. Speakers keep their ids.")] = False,
    jobs: Jobs = None,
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
            speech=speech,
            turns=turns,
            linkage=linkage,
            drop_doubtful=drop_doubtful,
            doubtful_below=doubtful_below,
            rebuild=rebuild,
            jobs=jobs,
            progress=progress,
            notify=say,
        )
    for line in describe_failures(summary):
        say(line)
    _print(describe_run(summary))
    if summary.unreadable:
        raise typer.Exit(SOME_UNREADABLE)


@app.command()
def diarize(
    call: Annotated[Path, Argument(help="A recording.")],
    model: Model = None,
    diarizer: Diarizer = None,
    speech: Speech = None,
    style: Annotated[TurnsFormat, Option("--format")] = TurnsFormat.TEXT,
) -> None:
    """Print one call's turns: start and end in seconds, and the voice.

    Example: earmark diarize examples/calls/call01.opus --format rttm
    """
    from earmark.rttm import to_rttm

    with progress_bar() as progress:
        result = earmark.diarize(call, model=model, diarizer=diarizer, speech=speech, progress=progress, notify=say)
    if style is TurnsFormat.JSON:
        print(json.dumps(asdict(result)))
    elif style is TurnsFormat.RTTM:
        print(to_rttm(result.call, result.turns), end="")
    else:
        _print(f"{turn.start:8.2f} {turn.end:8.2f}  {turn.speaker}" for turn in result.turns)
    if result.reason:
        say(f"{result.status}: {result.reason}")


@app.command()
def evaluate(
    archive: Annotated[Path, Argument(help="An archive, or an RTTM file from any system.")],
    reference: Reference,
    collar: Annotated[float, Option(help="Seconds forgiven on each side of a true boundary.")] = options.COLLAR,
    overlap: Annotated[bool, Option("--overlap/--no-overlap", help="Score speech in which two talk at once.")] = True,
    unknown: Unknown = options.UNKNOWN,
    style: Annotated[ScoresFormat, Option("--format")] = ScoresFormat.TEXT,
) -> None:
    """Score turns and links against a reference.

    Example: earmark evaluate archive examples/reference.rttm
    """
    from earmark.cli.summaries import describe_evaluation

    scores = earmark.evaluate(archive, reference, collar=collar, overlap=overlap, unknown=unknown)
    _print([json.dumps(asdict(scores))] if style is ScoresFormat.JSON else describe_evaluation(scores))


@app.command()
def train(
    data: Data,
    output: Annotated[Path, Option("--output", "-o", metavar="MODEL", help="The model file to write.")],
    preset: Annotated[
        PresetName | None, Option(help="The default is the largest that the data allow, up to standard.")
    ] = None,
    calibrate_on: Annotated[
        Path | None, Option(metavar="DATA", help="Other speakers, to set the threshold and confidence.")
    ] = None,
    noise: Noise = None,
    seed: Seed = 0,
    jobs: Jobs = None,
) -> None:
    """Train a model on recordings of one speaker each.

    Example: earmark train LibriSpeech/train-clean-100 -o model.npz
    """
    from earmark.cli.summaries import describe_training

    with progress_bar() as progress:
        training = earmark.train(
            data, output, preset=preset, calibrate_on=calibrate_on, noise=noise, seed=seed, jobs=jobs, progress=progress
        )
    _print(describe_training(training))


@app.command()
def simulate(
    data: Data,
    output: Annotated[
        Path, Option("--output", "-o", metavar="FOLDER", help="A new folder for the calls and their labels.")
    ],
    calls: Annotated[int, Option(help="How many calls to make.")] = options.SIMULATED_CALLS,
    seconds: Annotated[float, Option(help="The length of a typical call.")] = options.SIMULATED_SECONDS,
    noise: Noise = None,
    seed: Seed = 0,
    jobs: Jobs = None,
) -> None:
    """Make labelled phone calls from recordings of one speaker each.

    Example: earmark simulate LibriSpeech/dev-clean -o simulated
    """
    from earmark.cli.summaries import describe_simulation

    with progress_bar() as progress:
        made = earmark.simulate(
            data, output, calls=calls, seconds=seconds, noise=noise, seed=seed, jobs=jobs, progress=progress
        )
    _print(describe_simulation(made, calls))


@app.command()
def experiment(
    calls: Annotated[Path, Argument(help="A folder of two-person calls.")],
    reference: Reference,
    output: Annotated[Path, Option("--output", "-o", metavar="FOLDER", help="A new folder for the tables and plot.")],
    model: Annotated[str, Option(metavar="NAME|FILE", help="builtin, campplus or a model file.")] = options.BUILTIN,
    doubtful_below: Annotated[float, Option(help="Confidence under which to reject a call.")] = options.DOUBTFUL_BELOW,
    unknown: Unknown = options.UNKNOWN,
    jobs: Jobs = None,
) -> None:
    """Repeat the partitioning paper's experiments on labelled calls.

    Example: earmark experiment examples/calls examples/reference.rttm -o findings
    """
    with progress_bar() as progress:
        done = earmark.experiment(
            calls,
            reference,
            output,
            model=model,
            doubtful_below=doubtful_below,
            unknown=unknown,
            jobs=jobs,
            progress=progress,
        )
    _print([*done.tables.splitlines(), "", f"Figure 2: {done.folder / 'figure2.png'}"])


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # for names that the terminal cannot show
    try:
        app(prog_name="earmark")
    except (EarmarkError, OSError) as error:
        say(f"earmark: {error}")
        sys.exit(SOME_UNREADABLE if isinstance(error, UnreadableAudioError) else REFUSED)


def _print(lines: Iterable[str]) -> None:
    for line in lines:
        print(printable(line))
