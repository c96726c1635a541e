"""The two-wire experiments as Markdown, in the paper's order."""

from collections.abc import Sequence

from earmark.core.options import PAPER_DETECTORS, Norm
from earmark.research.experiments.presentation import markdown_sections, markdown_table
from earmark.research.experiments.two_wire import BASELINES, Condition, Result

TESTS = Condition.FOUR_WIRE, Condition.TWO_WIRE, Condition.SEGMENTED
WEIGHTED = [f"{system}{weight}" for system in ("supervector", "isis") for weight in ("", "-ratio", "-difference")]
LAYOUT: dict[str, tuple[Sequence[str], Sequence[Condition]]] = {
    "Table 1: baselines": (BASELINES, TESTS),
    "Section 3.2: sides end to end, not summed": (BASELINES, (*TESTS[:2], Condition.CONCATENATED)),
    "Table 2: top-F": (("gmm", "gmm-top"), TESTS),
    "Table 3: frame weights": (("gmm", "gmm-expected", "gmm-discriminative"), TESTS),
    "Section 4.3: top-F before the supervector": (("supervector", "supervector-top", "isis", "isis-top"), TESTS),
    "Table 4: supervector weights": (WEIGHTED, TESTS),
    "Section 5.2: training the SVM": ([name for name in PAPER_DETECTORS if name.startswith("svm")], TESTS),
    "Beyond the paper: earmark's default detector": (("voiceprint",), TESTS),
}


def two_wire_tables(results: Sequence[Result]) -> str:
    cells = {
        (r.detector.value, r.condition, r.norm, r.enrolments): f"{100 * r.eer:.1f} ({r.min_dcf:.3f})" for r in results
    }
    sizes = {r.enrolments: f"{r.voices} voices and {r.targets} target trials" for r in results}
    sections = {
        "Trials": "Each cell is the EER in percent, and the minDCF. The number after a condition is that of the "
        "enrolment sessions: " + "; ".join(f"{count} has {size}" for count, size in sizes.items()) + "."
    }
    for title, (detectors, conditions) in LAYOUT.items():
        columns = [(condition, count) for count in sizes for condition in conditions]
        rows = [[name, *(cells[name, test, Norm.TZ, count] for test, count in columns)] for name in detectors]
        sections[title] = markdown_table([["Detector", *(f"{test}, {count}" for test, count in columns)], *rows])
    rows = [
        [f"{name}, {test}", *(cells[name, test, norm, 1] for norm in Norm)] for name in BASELINES for test in TESTS[:2]
    ]
    sections["Score normalisation, with one enrolment session"] = markdown_table([["Detector", *Norm], *rows])
    return markdown_sections(sections)
