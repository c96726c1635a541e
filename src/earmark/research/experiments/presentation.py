"""The partitioning experiments as Markdown tables and a plot."""

from collections.abc import Sequence
from pathlib import Path

from earmark.core.options import Linkage
from earmark.research.experiments.partitioning import Findings, Row
from earmark.research.experiments.plots import new_figure

LINKAGES = (Linkage.SINGLE, Linkage.AVERAGE)  # the paper's first


def to_markdown(findings: Findings) -> str:
    aucs = ["-" if auc is None else f"{auc:.3f}" for auc in findings.auc.values()]
    sections = {
        "Table 1: diarizers, given the speech regions": _table(findings.table1, subsets=False),
        "Table 2: the detector on the calls that it was fitted to": _table(findings.table2, subsets=True),
        "Table 3: the detector on speakers that it was not fitted to": _table(findings.table3, subsets=True),
        "AUC for confusion under 1%, on speakers not fitted to": markdown_table([list(findings.auc), aucs]),
    }
    return markdown_sections(sections)


def markdown_sections(sections: dict[str, str]) -> str:
    return "\n\n".join(f"## {title}\n\n{table}" for title, table in sections.items()) + "\n"


def plot_figure2(rows: Sequence[Row], path: Path) -> None:
    figure = new_figure(7, 3.6)
    axes = figure.subplots()
    positions = range(1, len(rows) + 1)
    lows, highs = ([100 * row.confusion_range[end] for row in rows] for end in (0, 1))
    axes.fill_between(positions, lows, highs, alpha=0.2, label="DER range")
    axes.plot(positions, [100 * row.confusion for row in rows], marker="o", label="DER")
    for linkage in LINKAGES:
        values = [100 * row.equal_impurity[linkage].impurity if row.equal_impurity else float("nan") for row in rows]
        axes.plot(positions, values, "--", marker="s", label=f"Equal impurity, {linkage} linkage")
    axes.set(xlabel="Subset of calls, from the highest DER to the lowest", ylabel="%", xticks=positions, ylim=0)
    axes.grid(alpha=0.3)
    axes.legend()
    figure.savefig(path)


def _table(rows: Sequence[Row], *, subsets: bool) -> str:
    cells = []
    for row in rows:
        line = {"Calls" if subsets else "Diarizer": row.name, "Sides": str(row.sides), "DER %": _percent(row.confusion)}
        for linkage in LINKAGES:
            crossing = row.equal_impurity.get(linkage)
            line[f"EI % (C), {linkage}"] = f"{_percent(crossing.impurity)} ({crossing.clusters})" if crossing else "-"
            if any(other.at_random for other in rows):
                line[f"Random, {linkage}"] = _percent(row.at_random[linkage]) if row.at_random else "-"
        cells.append(line | ({"S": str(row.speakers), "Lost %": _percent(row.lost)} if subsets else {}))
    return markdown_table([list(cells[0]), *(list(line.values()) for line in cells)])


def markdown_table(lines: list[list[str]]) -> str:
    return "\n".join(f"| {' | '.join(line)} |" for line in [lines[0], ["---"] * len(lines[0]), *lines[1:]])


def _percent(rate: float) -> str:
    return f"{100 * rate:.2f}"
