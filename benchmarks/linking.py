"""Linking at scale, on generated voiceprints.

    python benchmarks/linking.py ARCHIVE SIDES... [--exact] [--increments N]

ARCHIVE is a real one, whose voiceprints give the spread. Each size prints its seconds, peak memory, and cluster and
speaker impurity. `--exact` also links from all pairs, and `--increments` in so many equal steps.
"""

import argparse
import resource
import time
from pathlib import Path
from unittest.mock import patch

import numpy as np
from voices import World

from earmark.link import linkage, neighbours
from earmark.link.clustering import Links, link_speakers
from earmark.link.constraints import Constraints
from earmark.link.growth import link_fresh
from earmark.research.metrics.impurity import impurities


def exactly(embeddings, constraints):
    with patch.object(linkage, "EXACT_UP_TO", len(embeddings)), patch.object(neighbours, "MIN_TO_INDEX", np.inf):
        return link_speakers(embeddings, constraints)


def in_steps(steps, embeddings, constraints):
    first, *later = (np.arange(end) for end in np.linspace(0, len(embeddings), steps + 1, dtype=int)[1:])
    links = link_speakers(embeddings[first], constraints[first])
    for sides in later:
        earlier = Links(*(np.pad(part, (0, len(sides) - len(part))) for part in (links.clusters, links.terms)))
        links = link_fresh(embeddings[sides], constraints[sides], earlier, sides >= len(links.clusters))
    return links


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("archive", type=Path)
    parser.add_argument("sides", type=int, nargs="+")
    parser.add_argument("--exact", action="store_true")
    parser.add_argument("--increments", type=int)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--similarity", type=float, default=0, help="of the callers who sound alike, from 0 to 1")
    given = parser.parse_args()
    world, methods = World(given.archive, given.similarity), {"graph": link_speakers}
    methods |= {"increments": lambda *all_: in_steps(given.increments, *all_)} if given.increments else {}
    methods |= {"exact": exactly} if given.exact else {}
    for count in given.sides:
        rng = np.random.default_rng(given.seed)
        speakers = world.speakers(count, rng)
        embeddings, constraints = world.embeddings(speakers, rng), Constraints.from_calls(np.arange(count) // 2)
        for name, method in methods.items():
            began = time.perf_counter()
            clusters = method(embeddings, constraints).clusters
            seconds, peak = time.perf_counter() - began, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
            mixed, split = impurities(speakers.tolist(), clusters.tolist())
            print(f"{count:9} {name:10} {seconds:7.1f} s {peak:5.2f} GB {mixed:7.2%} {split:7.2%}", flush=True)


if __name__ == "__main__":
    main()
