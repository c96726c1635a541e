"""Commands that measure, train and simulate."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import earmark
from earmark.cli.arguments import REFERENCE_HELP, Data, Jobs, Noise, ScoresFormat, Seed, Unknown
from earmark.cli.terminal import progress_bar, say, show
from earmark.core import options
from earmark.core.options import Paper, PresetName

Cohort = Annotated[
    Path | None, Option(metavar="DATA", help="Speech of many people, in many languages, to normalise scores against.")
]


def evaluate(
    archive: Annotated[Path, Argument(help="An archive, or any system's RTTM file or, with --trials, scores.")],
    reference: Annotated[Path | None, Argument(help=REFERENCE_HELP)] = None,
    collar: Annotated[float, Option(help="Seconds forgiven on each side of a true boundary.")] = options.COLLAR,
    overlap: Annotated[bool, Option("--overlap/--no-overlap", help="Score speech in which two talk at once.")] = True,
    unknown: Unknown = options.UNKNOWN,
    trials: Annotated[Path | None, Option(metavar="LIST", help="Score a search on this NIST or Kaldi list.")] = None,
    det: Annotated[Path | None, Option(metavar="PLOT", help="With --trials, write a DET plot to this file.")] = None,
    style: Annotated[ScoresFormat, Option("--format")] = ScoresFormat.TEXT,
) -> None:
    """Score turns and links against a reference, or a search against a trial list."""
    from earmark.cli.summaries import describe_evaluation

    given: dict[str, Any] = {"collar": collar, "overlap": overlap, "unknown": unknown, "trials": trials, "det": det}
    scores = earmark.evaluate(archive, reference or "", **given)
    show([json.dumps(asdict(scores))] if style is ScoresFormat.JSON else describe_evaluation(scores))


def train(
    data: Data,
    output: Annotated[Path, Option("--output", "-o", metavar="MODEL", help="The model file to write.")],
    preset: Annotated[
        PresetName | None, Option(help="The default is the largest that the data allow, up to standard.")
    ] = None,
    calibrate_on: Annotated[
        Path | None, Option(metavar="DATA", help="Other speakers, to fit the scores and confidence.")
    ] = None,
    cohort: Cohort = None,
    noise: Noise = None,
    seed: Seed = 0,
    jobs: Jobs = None,
) -> None:
    """Train a model on recordings of one speaker each."""
    from earmark.cli.summaries import describe_training

    with progress_bar() as progress:
        training = earmark.train(
            data,
            output,
            preset=preset,
            calibrate_on=calibrate_on,
            cohort=cohort,
            noise=noise,
            seed=seed,
            jobs=jobs,
            progress=progress,
        )
    show(describe_training(training))


def calibrate(
    calls: Annotated[Path, Argument(help="Your own calls: stereo with a side on each channel, or labelled.")],
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="MODEL", help="The file to write. For ONNX it goes beside that.")
    ] = None,
    reference: Annotated[Path | None, Option(metavar="RTTM", help=REFERENCE_HELP)] = None,
    model: Annotated[str, Option(metavar="NAME|FILE", help="The model to start from.")] = options.CAMPPLUS,
    cohort: Cohort = None,
    unknown: Unknown = options.UNKNOWN,
    jobs: Jobs = None,
) -> None:
    """Fit the scores and the confidence to your own lines."""
    from earmark.cli.summaries import describe_calibration

    with progress_bar() as progress:
        done = earmark.calibrate(
            calls,
            output,
            reference=reference,
            model=model,
            cohort=cohort,
            unknown=unknown,
            jobs=jobs,
            progress=progress,
            notify=say,
        )
    show(describe_calibration(done))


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
    """Make labelled phone calls from recordings of one speaker each."""
    from earmark.cli.summaries import describe_simulation

    with progress_bar() as progress:
        made = earmark.simulate(
            data, output, calls=calls, seconds=seconds, noise=noise, seed=seed, jobs=jobs, progress=progress
        )
    show(describe_simulation(made, calls))


def experiment(
    calls: Annotated[Path, Argument(help="A folder of two-person calls.")],
    reference: Annotated[Path, Argument(help=REFERENCE_HELP)],
    output: Annotated[Path, Option("--output", "-o", metavar="FOLDER", help="A new folder for the tables and plot.")],
    paper: Annotated[Paper, Option(help="The two-wire paper needs a side on each channel.")] = Paper.PARTITIONING,
    sessions: Annotated[
        Path | None, Option(metavar="TABLE", help="For two-wire: call, speaker and session, as in sides.tsv.")
    ] = None,
    model: Annotated[str, Option(metavar="NAME|FILE", help="builtin, campplus or a model file.")] = options.BUILTIN,
    doubtful_below: Annotated[float, Option(help="Confidence under which to reject a call.")] = options.DOUBTFUL_BELOW,
    unknown: Unknown = options.UNKNOWN,
    jobs: Jobs = None,
) -> None:
    """Repeat a paper's experiments on labelled calls."""
    with progress_bar() as progress:
        done = earmark.experiment(
            calls,
            reference,
            output,
            paper=paper,
            sessions=sessions,
            model=model,
            doubtful_below=doubtful_below,
            unknown=unknown,
            jobs=jobs,
            progress=progress,
        )
    show([*done.tables.splitlines(), "", f"Plot: {done.plot}"])
