"""Who spoke when in two-person phone calls, with each voice linked across all of them.

Each command is a function of the same name. Names load on first use, which keeps start-up quick.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from earmark.archive.speakers import Speaker as Speaker
    from earmark.errors import EarmarkError as EarmarkError
    from earmark.jobs.calibrate import Calibrated as Calibrated
    from earmark.jobs.calibrate import calibrate as calibrate
    from earmark.jobs.correct import Correction as Correction
    from earmark.jobs.correct import corrections as corrections
    from earmark.jobs.correct import merge as merge
    from earmark.jobs.correct import split as split
    from earmark.jobs.correct import undo as undo
    from earmark.jobs.diarize import Diarization as Diarization
    from earmark.jobs.diarize import diarize as diarize
    from earmark.jobs.enroll import Enrolled as Enrolled
    from earmark.jobs.enroll import enroll as enroll
    from earmark.jobs.enroll import name as name
    from earmark.jobs.estimate import Estimate as Estimate
    from earmark.jobs.evaluate import Evaluation as Evaluation
    from earmark.jobs.evaluate import evaluate as evaluate
    from earmark.jobs.experiment import Experiment as Experiment
    from earmark.jobs.experiment import experiment as experiment
    from earmark.jobs.export import Exported as Exported
    from earmark.jobs.export import export as export
    from earmark.jobs.forget import Forgotten as Forgotten
    from earmark.jobs.forget import forget as forget
    from earmark.jobs.hits import Hit as Hit
    from earmark.jobs.label import Labelled as Labelled
    from earmark.jobs.label import label as label
    from earmark.jobs.listing import ListedCall as ListedCall
    from earmark.jobs.listing import calls as calls
    from earmark.jobs.listing import speakers as speakers
    from earmark.jobs.report import report as report
    from earmark.jobs.run import RunSummary as RunSummary
    from earmark.jobs.run import run as run
    from earmark.jobs.search import Search as Search
    from earmark.jobs.search import search as search
    from earmark.jobs.simulate import Simulation as Simulation
    from earmark.jobs.simulate import simulate as simulate
    from earmark.jobs.train import Training as Training
    from earmark.jobs.train import train as train
    from earmark.jobs.verify import verify as verify
    from earmark.page.server import review as review
    from earmark.scoring.detection import Detection as Detection
    from earmark.timeline import Turn as Turn

__version__ = "0.1.0"

_MODULES = {
    "archive.speakers": ("Speaker",),
    "errors": ("EarmarkError",),
    "jobs.calibrate": ("Calibrated", "calibrate"),
    "jobs.correct": ("Correction", "corrections", "merge", "split", "undo"),
    "jobs.diarize": ("Diarization", "diarize"),
    "jobs.enroll": ("Enrolled", "enroll", "name"),
    "jobs.estimate": ("Estimate",),
    "jobs.evaluate": ("Evaluation", "evaluate"),
    "jobs.experiment": ("Experiment", "experiment"),
    "jobs.export": ("Exported", "export"),
    "jobs.forget": ("Forgotten", "forget"),
    "jobs.hits": ("Hit",),
    "jobs.label": ("Labelled", "label"),
    "jobs.listing": ("ListedCall", "calls", "speakers"),
    "jobs.report": ("report",),
    "jobs.run": ("RunSummary", "run"),
    "jobs.search": ("Search", "search"),
    "jobs.simulate": ("Simulation", "simulate"),
    "jobs.train": ("Training", "train"),
    "jobs.verify": ("verify",),
    "page.server": ("review",),
    "scoring.detection": ("Detection",),
    "timeline": ("Turn",),
}
_MODULE_OF = {name: module for module, names in _MODULES.items() for name in names}

if not TYPE_CHECKING:
    __all__ = sorted(_MODULE_OF)

    def __getattr__(name: str) -> object:
        if name not in _MODULE_OF:
            raise AttributeError(f"module 'earmark' has no attribute '{name}'")
        return getattr(import_module(f"earmark.{_MODULE_OF[name]}"), name)
