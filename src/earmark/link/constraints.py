"""The must-link and cannot-link constraints, which linking obeys whatever the scores say."""

from dataclasses import dataclass

import numpy as np

from earmark.core.arrays import Ints


@dataclass(frozen=True)
class Constraints:
    must_link: Ints  # (side,): sides with one label are one person
    cannot_link: Ints  # (pair, 2): sides that are two people
    partners: Ints  # the cannot-link pairs that are two sides of one call

    @classmethod
    def from_calls(cls, calls: Ints) -> Constraints:
        """The constraints that two sides of one call are two people. `calls` gives each side's call."""
        order, pairs = np.argsort(calls, kind="stable"), [np.empty((0, 2), int)]
        for gap in range(1, len(calls)):
            if not len(first := np.flatnonzero(calls[order[gap:]] == calls[order[:-gap]])):
                break
            pairs.append(np.column_stack([order[first], order[first + gap]]))
        partners = np.concatenate(pairs)
        return cls(np.arange(len(calls)), partners, partners)

    def of_calls_alone(self) -> Constraints:
        return Constraints(np.arange(len(self.must_link)), self.partners, self.partners)

    def __getitem__(self, sides: Ints) -> Constraints:
        place = np.full(len(self.must_link), -1)
        place[sides] = np.arange(len(sides))
        apart, partners = (pairs[(pairs >= 0).all(axis=1)] for pairs in (place[self.cannot_link], place[self.partners]))
        return Constraints(self.must_link[sides], apart, partners)


def components(pairs: Ints, count: int) -> Ints:
    """A label for each of `count` things, shared by all that `pairs` connect."""
    import scipy  # a search by name has no need of it

    graph = scipy.sparse.coo_array((np.ones(len(pairs), bool), pairs.T), (count, count))
    labels: Ints = scipy.sparse.csgraph.connected_components(graph, directed=False)[1]
    return labels


def joined(first: Ints, second: Ints) -> Ints:
    """The finest grouping that splits no group of either."""
    pairs = [np.column_stack([np.arange(len(labels)), first_of_each(labels)]) for labels in (first, second)]
    return components(np.concatenate(pairs), len(first))


def first_of_each(labels: Ints) -> Ints:
    """For each item, the first item with its label."""
    own = renumbered(labels)
    return first_places(own)[own]


def first_places(labels: Ints) -> Ints:
    """For each label, its first item. The labels must be `renumbered`."""
    first = np.full(labels.max(initial=-1) + 1, len(labels))
    np.minimum.at(first, labels, np.arange(len(labels)))
    return first


def renumbered(labels: Ints) -> Ints:
    """The same grouping, with labels that count from 0 without gaps, in the same order."""
    if not len(labels) or np.ptp(labels) > 8 * len(labels):
        return np.unique(labels, return_inverse=True)[1]
    places = labels - labels.min()  # a lookup table is ten times as quick as sorting
    used = np.zeros(places.max() + 1, bool)
    used[places] = True
    own: Ints = (used.cumsum() - 1)[places]
    return own
