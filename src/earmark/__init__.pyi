# The public API. `lazy_loader` reads this file too, so it is the only list of these names.

from .archive.correcting import Correction as Correction
from .archive.speakers import Speaker as Speaker
from .commands.calibrate import calibrate as calibrate
from .commands.calls import ListedCall as ListedCall
from .commands.calls import calls as calls
from .commands.corrections import corrections as corrections
from .commands.diarize import Diarization as Diarization
from .commands.diarize import diarize as diarize
from .commands.edit import edit as edit
from .commands.enroll import Enrolled as Enrolled
from .commands.enroll import enroll as enroll
from .commands.evaluate import evaluate as evaluate
from .commands.experiment import Experiment as Experiment
from .commands.experiment import experiment as experiment
from .commands.export import Exported as Exported
from .commands.export import export as export
from .commands.forget import Forgotten as Forgotten
from .commands.forget import forget as forget
from .commands.label import Labelled as Labelled
from .commands.label import label as label
from .commands.merge import merge as merge
from .commands.name import name as name
from .commands.report import report as report
from .commands.run import RunSummary as RunSummary
from .commands.run import run as run
from .commands.search import Search as Search
from .commands.search import search as search
from .commands.simulate import simulate as simulate
from .commands.speakers import speakers as speakers
from .commands.split import split as split
from .commands.train import Training as Training
from .commands.train import train as train
from .commands.undo import undo as undo
from .commands.verify import verify as verify
from .core.errors import EarmarkError as EarmarkError
from .core.timeline import Turn as Turn
from .detectors.hits import Hit as Hit
from .ingest.estimate import Estimate as Estimate
from .page.server import review as review
from .research.metrics.detection import Detection as Detection
from .research.metrics.evaluation import Evaluation as Evaluation
from .research.simulation.writing import Simulation as Simulation
from .research.training.recalibration import Calibrated as Calibrated

__version__: str
