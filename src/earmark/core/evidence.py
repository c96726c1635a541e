"""A score in words, on the verbal scale of ENFSI's Guideline for Evaluative Reporting in Forensic Science (2015)."""

import math

# By the likelihood ratio from which each applies.
SCALE = {
    2: "weak",
    10: "moderate",
    100: "moderately strong",
    1000: "strong",
    10**4: "very strong",
    10**6: "extremely strong",
}


def strength(score: float) -> str:
    """`score` is the natural logarithm of the likelihood ratio that two voices are one person."""
    words = [word for ratio, word in SCALE.items() if abs(score) >= math.log(ratio)]
    return (
        f"{words[-1]} support for {'one person' if score > 0 else 'two people'}" if words else "no support either way"
    )


def likelihood_ratio(score: float) -> str:
    """To two figures, and the larger way round."""
    return f"{float(f'{math.exp(min(abs(score), 30)):.2g}'):,g}" if abs(score) < math.log(1e6) else "over a million"
