"""What the plots share, and the DET plot."""

import importlib.util
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from scipy.special import ndtri

from earmark.core.arrays import Floats
from earmark.core.errors import InputError
from earmark.research.metrics.detection import error_rates

if TYPE_CHECKING:
    from matplotlib.figure import Figure

PLOT_SUFFIXES = (".png", ".svg", ".pdf")
TICKS = np.array([0.1, 0.2, 0.5, 1, 2, 5, 10, 20, 40, 60])


def require_matplotlib() -> None:
    if not importlib.util.find_spec("matplotlib"):
        raise InputError("the plot needs matplotlib: install it, or install earmark with its 'plots' extra")


def new_figure(width: float, height: float) -> Figure:
    from matplotlib.figure import Figure  # an optional dependency

    return Figure(figsize=(width, height), dpi=110, layout="constrained")


def plot_det(systems: Mapping[str, tuple[Floats, Floats]], path: Path) -> None:
    """Misses against false alarms on normal scales, from each system's target and non-target scores."""
    figure = new_figure(5.5, 5.5)
    axes = figure.subplots()
    for name, scores in systems.items():
        misses, alarms = (ndtri(rates.clip(1e-6, 1 - 1e-6)) for rates in error_rates(*scores))
        axes.plot(alarms, misses, label=name)
    places, labels = ndtri(TICKS / 100), [f"{tick:g}" for tick in TICKS]
    limits = places[0] - 0.2, places[-1]
    axes.plot(limits, limits, ":", color="grey", linewidth=0.8)
    axes.set(xlabel="False alarms, %", ylabel="Misses, %", xticks=places, yticks=places, xlim=limits, ylim=limits)
    axes.set(xticklabels=labels, yticklabels=labels)
    axes.grid(alpha=0.3)
    if len(systems) > 1:
        axes.legend()
    figure.savefig(path)
