"""Arguments and options that several commands share."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from earmark.core.options import DiarizerName

SOME_UNREADABLE, REFUSED = 1, 2  # exit statuses
FROM_PAPERS = "The papers' methods"  # the title of a section of --help


class ScoresFormat(StrEnum):
    TEXT = "text"
    JSON = "json"


class TableFormat(StrEnum):
    TEXT = "text"
    CSV = "csv"
    JSON = "json"


Archive = Annotated[Path, Argument(help="A folder that 'earmark run' made.")]
Speaker = Annotated[str, Argument(help="An id, such as S0007, or a name.")]
Style = Annotated[TableFormat, Option("--format")]
Where = Annotated[
    list[str] | None, Option(metavar="CONDITION", help="Choose calls by a column: agent=Ann, 'date>=2024-06-01'.")
]
Raw = Annotated[str | None, Option(metavar="LAYOUT", help="Of .raw and .pcm files, like s16le:8000 or mulaw:8000:2.")]
Model = Annotated[
    str | None,
    Option(metavar="NAME|FILE", help="campplus (the default), builtin, a file from 'train' or 'calibrate', or ONNX."),
]
Diarizer = Annotated[
    DiarizerName | None,
    Option(
        metavar="NAME",
        help="factors, simplified, bic or som, in place of ours. Ours are neural, the default with campplus, "
        "and builtin.",
        rich_help_panel=FROM_PAPERS,
    ),
]
Speakers = Annotated[
    int | None,
    Option(metavar="N", help="Force this many voices in each call. By default, or with 0, they are counted."),
]
Speech = Annotated[
    Path | None, Option(metavar="RTTM", help="Take the speech regions from this file; its labels are ignored.")
]
Jobs = Annotated[int | None, Option("--jobs", "-j", help="Worker processes. The default is one for each core.")]
Data = Annotated[Path, Argument(help="Folders per speaker, a CSV file, a Kaldi data directory or LibriSpeech.")]
Noise = Annotated[Path | None, Option(metavar="FOLDER", help="Recordings of background noise for the simulated lines.")]
REFERENCE_HELP = "The true turns as RTTM, with names that hold across calls."
Unknown = Annotated[str, Option(help="True names that match this are left out of the impurities.")]
Seed = Annotated[int, Option(help="The same seed gives the same result.")]
