"""Bringing a stored model up to the present format. A migration that was released never changes."""

from collections.abc import Callable, MutableMapping
from typing import Any

import numpy as np

type Arrays = MutableMapping[str, Any]


def _to_cosine_scoring(outline: dict[str, Any], arrays: Arrays) -> None:
    """Version 1 calibrated a PLDA score. That is nearly linear in a cosine, and for a network exactly so."""
    old = outline["model"] if outline["kind"] == "Scorer" else outline["model"]["scorer"]
    spreads, curve = arrays[old["spreads"]], old["calibration"]
    whitening, axes = (stored_array(arrays, old[name]["matrix"]) for name in ("whitening", "plda"))
    # PLDA's axis weights, damped on the widest axes. Without the damping, six times as many strangers would match.
    arrays["projection"] = whitening @ (axes * np.sqrt(spreads / (1 + 2 * spreads) / np.cbrt(1 + spreads)))
    arrays["cohort"] = np.empty((0, len(spreads)), np.float32)
    # A network's score was a third of the cosine, plus a constant. PLDA's strangers have a cosine near 0.
    distance = 3 * (curve["identical"] - curve["stranger"]) if (spreads == 1).all() else 1
    # The new duration term is fitted to the old one at two points: two sides of 50 s, and two of 7 s.
    shortness = np.array([0.04, 0.3])
    damped = 1 / (1 + curve["damping"] * shortness.mean())
    offsets = damped * (curve["offset"] + curve["scale"] * np.log(distance) + curve["lift"] * shortness)
    duration_weight, offset = np.polyfit(np.log(0.1 + shortness), offsets, 1).tolist()
    new = {
        "segment_scale": old["stretch_scale"],
        "segment_offset": old["stretch_offset"],
        "single_threshold": old["single_threshold"],
        "projection": {"mean": old["whitening"]["mean"], "matrix": "projection"},
        "cohort": "cohort",
        "calibration": {"scale": damped * curve["scale"], "offset": offset, "duration_weight": duration_weight}
        | {"cohort_weight": 0, "cohort_floor": 0, "stranger_density": 0.25},
    }
    if outline["kind"] == "Scorer":
        outline["model"] = new
    else:
        # The confidence of `neural` and `builtin` read other measures then, so theirs give way to the shipped ones.
        odds = outline["model"].pop("odds")
        papers = {name: odds[name] for name in odds if name != "builtin"} if outline["kind"] == "TrainedModel" else None
        outline["model"] |= {"scorer": new, "plda": old, "regressions": papers}


# Migration n takes a model's outline and arrays from version n + 1 to the next, in place.
MIGRATIONS: tuple[Callable[[dict[str, Any], Arrays], None], ...] = (_to_cosine_scoring,)


def stored_array(arrays: Arrays, name: str) -> Any:
    """An array by name. A large one is stored as int8, with a scale for each row."""
    return arrays[name] * arrays[f"{name}.step"] if f"{name}.step" in arrays else arrays[name]
