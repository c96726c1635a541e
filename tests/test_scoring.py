import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pyannote.core import Annotation, Segment, Timeline
from pyannote.metrics.diarization import DiarizationErrorRate
from scipy.cluster import hierarchy
from sklearn.metrics import roc_auc_score

from earmark.core.results import Analysis
from earmark.core.timeline import Turn
from earmark.research.metrics.der import Comparison, Errors
from earmark.research.metrics.impurity import EqualImpurity, equal_impurity, impurities, impurity_curve
from earmark.research.metrics.outcome import Outcome
from earmark.research.metrics.ranking import area_under_curve, predict_clean, predict_clean_held_out


def random_turns(rng, speakers):
    spans = {name: np.sort(rng.uniform(0, 30, 2 * rng.integers(1, 6))).reshape(-1, 2) for name in speakers}
    return [Turn(start, end, name) for name, own in spans.items() for start, end in own]


def annotation(turns):
    result = Annotation()
    for number, turn in enumerate(turns):
        result[Segment(turn.start, turn.end), number] = turn.speaker
    return result


@given(st.integers(0, 9999), st.sampled_from([0, 0.25]), st.booleans(), st.integers(1, 3), st.integers(0, 3))
def test_der_matches_pyannote(seed, collar, overlap, speakers, labels):
    rng = np.random.default_rng(seed)
    reference, hypothesis = random_turns(rng, "abc"[:speakers]), random_turns(rng, "xyz"[:labels])
    metric = DiarizationErrorRate(collar=2 * collar, skip_overlap=not overlap)  # its collar is the whole width
    parts = metric(annotation(reference), annotation(hypothesis), uem=Timeline([Segment(0, 30)]), detailed=True)
    expected = [parts[name] for name in ("total", "missed detection", "false alarm", "confusion")]
    found = Comparison(reference, hypothesis, collar).errors(overlap=overlap)
    assert list(vars(found).values()) == pytest.approx(expected, abs=1e-5)


def test_confusion_leaves_out_overlap_and_unlabelled_speech():
    reference = [Turn(0, 10, "a"), Turn(8, 20, "b")]
    hypothesis = [Turn(2, 13, "x"), Turn(13, 25, "y")]
    assert Comparison(reference, hypothesis, 0).confusion() == Errors(speech=16, confused=3)


def test_impurities_count_sides():
    assert impurities("aaabbc", "112222") == pytest.approx((2 / 6, 1 / 6))


@given(st.integers(2, 14), st.integers(0, 9999))
def test_the_impurity_curve_matches_every_cut(leaves, seed):
    rng = np.random.default_rng(seed)
    tree = hierarchy.linkage(rng.normal(size=(leaves, 2)), "average")
    # Some leaves have no known speaker, some have two, and some sides have no leaf.
    sides = [(rng.choice(list("abcd")), None if rng.random() < 0.2 else int(rng.integers(leaves))) for _ in range(10)]
    for row, cut in zip(impurity_curve(tree, sides), hierarchy.cut_tree(tree).T, strict=True):
        clusters = [-1 - number if leaf is None else cut[leaf] for number, (_, leaf) in enumerate(sides)]
        assert row == pytest.approx([*impurities([speaker for speaker, _ in sides], clusters), len(set(clusters))])


def test_equal_impurity_is_interpolated():
    curve = np.array([[0, 0.5, 10], [0.1, 0.2, 9], [0.5, 0.2, 8]])
    assert equal_impurity(curve) == EqualImpurity(pytest.approx(0.2), 9)


def test_auc_matches_scikit_learn():
    rng = np.random.default_rng(0)
    positive = rng.random(200) < 0.3
    scores = np.round(rng.normal(positive))
    assert area_under_curve(scores, positive) == pytest.approx(roc_auc_score(positive, scores))


def test_held_out_predictions_cannot_learn_a_speaker():
    # Each measure only names a speaker, and each speaker's calls are all clean or all not.
    names = [str(speaker) for speaker in range(10)]
    calls = [
        Outcome(
            Errors(100, confused=10 * (int(own) % 2)),
            Analysis(measures={n: float(n == own) for n in names}),
            {own: None},
            [],
        )
        for own in names * 5
    ]
    clean = np.array([call.confusion.is_clean for call in calls])
    assert area_under_curve(predict_clean(calls, calls, names), clean) == 1
    assert area_under_curve(predict_clean_held_out(calls, names), clean) <= 0.5
