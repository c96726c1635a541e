import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from earmark.core.options import Linkage
from earmark.core.results import Side, matching_sides
from earmark.link import clustering, linkage, neighbours
from earmark.link.agents import find_agents
from earmark.link.clustering import Links, link_speakers
from earmark.link.constraints import Constraints
from earmark.link.graph import graph_tree
from earmark.link.growth import link_fresh
from earmark.link.identity import carry_ids, successors
from earmark.link.naming import NOBODY, Pins, assign_names
from earmark.link.probability import link_probabilities
from earmark.numerics.plda import Projection, unit
from earmark.research.metrics.impurity import impurities
from earmark.research.training.calibration import fit_threshold
from earmark.systems.models import load_campplus_calibration
from earmark.voice.scorer import ProjectedEmbeddings, Scorer


def brute_force(scores, calls, method, threshold):
    clusters = [[side] for side in range(len(scores))]

    def score(pair):
        if method is Linkage.SINGLE:
            return scores[np.ix_(*pair)].max()
        return -np.inf if set(calls[pair[0]]) & set(calls[pair[1]]) else scores[np.ix_(*pair)].mean()

    while (best := max(itertools.combinations(clusters, 2), key=score, default=None)) and score(best) > threshold:
        clusters = [cluster for cluster in clusters if cluster not in best] + [best[0] + best[1]]
    return sorted(map(sorted, clusters))


def in_pairs(sides):
    return Constraints.from_calls(np.arange(sides) // 2)


def partition(labels):
    return sorted(np.flatnonzero(labels == label).tolist() for label in set(labels))


@given(st.integers(0, 16), st.sampled_from(Linkage), st.floats(-4, 4), st.integers(0, 999))
def test_linkage_matches_brute_force(sides, method, threshold, seed):
    rng = np.random.default_rng(seed)
    embeddings, calls = (
        ProjectedEmbeddings(rng.normal(size=(sides, 3)), *rng.normal(size=(2, sides))),
        np.arange(sides) // 2,
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(linkage, "BLOCK", 5)
        found = linkage.link(embeddings, Constraints.from_calls(calls), method, threshold)
    assert partition(found) == brute_force(embeddings.scores(embeddings), calls, method, threshold)


def test_two_sides_of_a_call_are_not_joined_through_a_third():
    identical = ProjectedEmbeddings(np.ones((3, 1)), *np.zeros((2, 3)))
    first, second, _ = linkage.link(identical, Constraints.from_calls(np.array([0, 0, 1])), Linkage.AVERAGE, 0)
    assert first != second


def test_the_fitted_threshold_separates_new_speakers():
    rng = np.random.default_rng(0)
    speakers = np.arange(200) % 40

    def archive():
        return ProjectedEmbeddings(
            rng.choice([-1, 1], (40, 128))[speakers] + rng.normal(0, 0.3, (200, 128)), *np.zeros((2, 200))
        )

    threshold = fit_threshold(archive(), np.arange(200) // 2, speakers)
    mixed, split = impurities(speakers, linkage.link(archive(), in_pairs(200), Linkage.SINGLE, threshold))
    assert mixed == 0
    assert split < 0.08


@pytest.mark.parametrize(
    ("clusters", "previous", "expected"),
    [
        ([5, 6, 5, 7], [1, 2, 0, 0], [1, 2, 1, 9]),
        ([5, 5, 5], [1, 2, 2], [2, 2, 2]),  # merged: the larger lives on
        ([5, 5], [2, 1], [1, 1]),
        ([5, 6, 6], [1, 1, 1], [9, 1, 1]),  # split: the larger part keeps the id
    ],
)
def test_ids_are_carried_over(clusters, previous, expected):
    assert carry_ids(np.array(clusters), np.array(previous), first_free=9).tolist() == expected


def test_an_id_that_falls_out_of_use_leads_to_where_most_of_its_sides_went():
    assert successors(np.array([1, 2, 2, 2, 3, 0]), np.array([1, 1, 3, 3, 3, 9])) == {2: 3}


def test_a_side_is_matched_with_the_one_whose_speech_it_covers():
    def sides(*spans):
        return [Side(np.array(own), None) for own in spans]

    assert matching_sides(sides([[0, 5], [95, 200]], [[5, 95]]), sides([[0, 100]], [[100, 200]])) == [1, 0]


@pytest.mark.parametrize(
    ("scores", "speakers", "calls", "pins", "expected"),
    [
        ([[9, 4], [1, 4], [1, 1]], [1, 1, 2], [1, 2, 3], [-1, -1, -1], [0, 0, NOBODY]),  # by the speaker's mean
        ([[9, -9], [9, -9]], [1, 1], [1, 2], [1, -1], [1, 1]),  # the log's word beats the scores
        ([[0, 0], [0, 0], [1, 2]], [1, 1, 1], [1, 2, 3], [0, 1, -1], [0, 1, 1]),  # two named people were linked
        ([[5, 0], [8, 0]], [1, 2], [1, 1], [-1, -1], [NOBODY, 0]),  # nobody talks to themselves
        ([[np.nan, np.nan], [8, 0]], [1, 2], [1, 1], [0, -1], [0, NOBODY]),
    ],
)
def test_names_go_to_the_speakers_that_match(scores, speakers, calls, pins, expected):
    rows = np.flatnonzero(np.isfinite(scores).all(axis=1))
    embeddings = ProjectedEmbeddings(np.array(scores, float)[rows], *np.zeros((2, len(rows))))
    voices, constraints = ProjectedEmbeddings(np.eye(2), *np.zeros((2, 2))), Constraints.from_calls(np.array(calls))
    logged = Pins(np.full(len(pins), NOBODY), np.array(pins), np.empty((0, 2), int))
    sizes = np.sort(np.unique_counts(np.array(speakers)[rows]).counts)
    assert assign_names(embeddings, rows, voices, np.array(speakers), logged, constraints, sizes).tolist() == expected


def shipped_world(speakers, seconds, rng, noise=0.55, shared=0):
    """Voiceprints spread as CAM++'s are: strangers' cosines have a deviation of 0.17, and a person's are near 0.72.

    `shared` is the size of what the whole population has in common, beside a voice's own.
    """
    curve = load_campplus_calibration().scorer.calibration
    vectors = rng.normal(size=(speakers.max() + 1, 36))[speakers] + rng.normal(0, noise, (len(speakers), 36))
    scorer = Scorer(Projection(np.zeros(36), np.eye(36)), np.empty((0, 36)), curve)
    return scorer.project(vectors + shared, np.full(len(speakers), seconds))


def linked(embeddings, constraints=None):
    return link_speakers(embeddings, constraints or in_pairs(len(embeddings))).clusters


@pytest.mark.parametrize("count", [4, 200, 4000])
def test_strangers_stay_apart_in_an_archive_of_any_size(count):
    speakers = np.arange(count)
    embeddings = shipped_world(speakers, 30, np.random.default_rng(count))
    assert impurities(speakers, linked(embeddings))[0] <= 0.005
    if count > 1000:  # a threshold that suits a small archive does not
        assert impurities(speakers, linkage.link(embeddings, in_pairs(count), Linkage.AVERAGE, 3))[0] > 0.02


@pytest.mark.parametrize("calls", [6, 100])
def test_a_population_whose_strangers_all_score_high_is_not_one_person(calls):
    results = []
    for seed in range(600 // calls // 3):
        speakers = np.arange(2 * calls) % (calls * 4 // 3)
        embeddings = shipped_world(speakers, 30, np.random.default_rng(seed), noise=0.4, shared=1.1)
        fixed = linkage.link(embeddings, in_pairs(2 * calls), Linkage.AVERAGE, 3)
        results.append([impurities(speakers, fixed)[0], *impurities(speakers, linked(embeddings))])
    with_a_fixed_threshold, mixed, split = np.mean(results, axis=0)
    assert with_a_fixed_threshold > 0.15
    assert mixed < 0.03
    assert split < 0.05


def test_a_group_that_sounds_alike_is_not_one_person():
    speakers, rng = np.arange(300), np.random.default_rng(0)
    embeddings = shipped_world(speakers, 30, rng)
    embeddings.vectors[:60] = unit(embeddings.vectors[:60] + 1.25 * embeddings.vectors[-1])
    assert impurities(speakers, linkage.link(embeddings, in_pairs(300), Linkage.AVERAGE, 3))[0] > 0.15
    assert impurities(speakers, linked(embeddings))[0] < 0.02


def test_a_model_that_cannot_tell_people_apart_links_nobody():
    noise = np.random.default_rng(0).normal(size=(2, 300, 20)).astype(np.float32)
    assert len(set(linked(ProjectedEmbeddings(0.4 * noise[0], *np.zeros((2, 300), np.float32))))) == 300


@pytest.mark.parametrize("calls", [3, 20, 500])
def test_one_agent_holds_together_among_one_time_callers(calls):
    speakers = np.arange(2 * calls) * (np.arange(2 * calls) % 2)
    assert max(impurities(speakers, linked(shipped_world(speakers, 30, np.random.default_rng(0))))) < 0.01


def test_two_people_who_make_every_call_are_two_speakers():
    speakers = np.arange(40) % 2
    assert impurities(speakers, linked(shipped_world(speakers, 30, np.random.default_rng(0)))) == (0, 0)


def test_an_agent_whose_voice_varies_is_not_taken_for_a_crowd():
    speakers, rng = np.arange(2000) * (np.arange(2000) % 2), np.random.default_rng(0)
    assert max(impurities(speakers, linked(with_a_variable_agent(speakers, rng)))) < 0.03


def test_wrong_links_get_low_probabilities():
    speakers, rng = np.arange(1200) % 300, np.random.default_rng(0)
    embeddings = shipped_world(speakers, 30, rng, noise=rng.uniform(0.3, 0.6, (1200, 1)))
    clusters, wrong = speakers.copy(), rng.random(1200) < 0.05
    clusters[wrong] = (speakers[wrong] + 1) % 300
    clusters[0] = 999
    chances = link_probabilities(embeddings, clusters)
    assert np.isnan(chances[0])
    assert np.nanmax(chances[wrong]) < 0.5
    assert np.nanmedian(chances[~wrong]) > 0.95


@given(st.integers(1, 11), st.floats(-4, 4), st.integers(0, 999))
def test_the_graph_matches_brute_force_where_it_has_every_edge(sides, threshold, seed):
    rng = np.random.default_rng(seed)
    embeddings, calls = (
        ProjectedEmbeddings(rng.normal(size=(sides, 3)), *rng.normal(size=(2, sides))),
        np.arange(sides) // 2,
    )
    found = graph_tree(embeddings, Constraints.from_calls(calls), threshold).cut(threshold)
    assert partition(found) == brute_force(embeddings.scores(embeddings), calls, Linkage.AVERAGE, threshold)


@pytest.fixture(scope="module")
def call_centre():
    """Five agents, and callers who call twice on average."""
    rng = np.random.default_rng(0)
    speakers = np.column_stack([rng.integers(0, 5, 1200), rng.integers(5, 600, 1200)]).ravel()
    return speakers, shipped_world(speakers, 30, rng), in_pairs(2400)


def test_neighbours_from_an_index_link_as_all_pairs_do(call_centre, monkeypatch):
    speakers, *archive = call_centre
    exact = impurities(speakers, linked(*archive))
    monkeypatch.setattr(linkage, "EXACT_UP_TO", 0)
    monkeypatch.setattr(clustering, "SAMPLE", 1000)
    for name in ("ALL_PAIRS_UP_TO", "MIN_QUERIES_TO_INDEX", "LIST_SIZE"):
        monkeypatch.setattr(neighbours, name, 100)
    monkeypatch.setattr(neighbours, "MIN_TO_INDEX", 2000)
    assert 0 < exact[1] < 0.25
    assert impurities(speakers, linked(*archive)) == pytest.approx(exact, abs=0.01)


def grown(embeddings, constraints, ends):
    """The clusters after each step."""
    steps = [link_speakers(embeddings[: ends[0]], constraints[np.arange(ends[0])])]
    for before, end in itertools.pairwise(ends):
        earlier = Links(*(np.pad(part, (0, end - before)) for part in (steps[-1].clusters, steps[-1].terms)))
        steps.append(link_fresh(embeddings[:end], constraints[np.arange(end)], earlier, np.arange(end) >= before))
    return [links.clusters for links in steps]


def test_a_new_call_leaves_far_speakers_alone(call_centre):
    before, after = grown(*call_centre[1:], [2000, 2002])
    assert max(impurities(before, after[:2000])) < 0.003


def with_a_variable_agent(speakers, rng, spread=0.8):
    noise = np.where(speakers == 0, spread, 0.55) * rng.lognormal(0, 0.15, len(speakers))
    return shipped_world(speakers, 30, rng, noise[:, None])


@pytest.mark.parametrize("seed", range(3))
def test_ten_increments_link_as_one_run_does(call_centre, seed):
    speakers, _, constraints = call_centre
    # Where an agent's calls score under 2 against one another, it is chance whether they are linked at all.
    embeddings = with_a_variable_agent(speakers, np.random.default_rng(seed), 0.68)
    whole = impurities(speakers, linked(embeddings))
    steps = grown(embeddings, constraints, range(240, 2401, 240))
    assert impurities(speakers, steps[-1]) == pytest.approx(whole, abs=0.005)


def test_a_link_that_the_rising_threshold_overtakes_is_undone():
    # The first two score 7: enough among 100 speakers who each call twice, but not among 1,000. No new side is near.
    vectors = np.eye(1000, dtype=np.float32).repeat(2, axis=0) * np.float32(20**0.5)
    vectors[:2] *= (9.8 / 20) ** 0.5
    embeddings = ProjectedEmbeddings(vectors, np.full(2000, -1.4, np.float32), np.zeros(2000, np.float32))
    before, after = grown(embeddings, Constraints.from_calls(np.arange(2000)), [200, 2000])
    assert before[0] == before[1]
    assert after[0] != after[1]
    assert len(set(after)) == 1001


@pytest.mark.parametrize("exact_up_to", [0, 3000])
def test_rules_hold_against_the_scores(call_centre, exact_up_to, monkeypatch):
    monkeypatch.setattr(linkage, "EXACT_UP_TO", exact_up_to)
    speakers, embeddings, constraints = call_centre
    agent = np.flatnonzero(speakers == 0)
    together = np.where(np.isin(np.arange(2400), [1, 3, 5]), 1, constraints.must_link)
    found = linked(
        embeddings,
        Constraints(together, np.vstack([constraints.cannot_link, agent[:40].reshape(-1, 2)]), constraints.partners),
    )
    assert found[1] == found[3] == found[5]
    assert (found[agent[:40:2]] != found[agent[1:40:2]]).all()
    assert (found[::2] != found[1::2]).all()


def test_an_agent_is_the_voice_common_to_their_calls():
    # Agent 0 has three calls, in one of which the link was missed. Agent 1 has one, and agent 2 has one caller twice.
    speakers, logged = np.array([1, 2, 3, 1, 4, 5, 6, 7, 8, 9, 9, 8]), np.repeat([0, 0, 0, 1, 2, 2], 2)
    vectors = np.eye(10)[[1, 2, 3, 1, 4, 1, 6, 7, 8, 9, 9, 8]]
    embeddings = ProjectedEmbeddings(3 * vectors, np.full(12, -1.0), np.zeros(12))
    found = find_agents(embeddings, speakers, np.arange(12) // 2, logged, np.ones(12, bool))
    assert np.flatnonzero(found >= 0).tolist() == [0, 3, 5]
