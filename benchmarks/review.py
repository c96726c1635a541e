"""What answering the review page's queue gains, when the truth gives the answers.

    python benchmarks/review.py SET ARCHIVE [--answers 40]

ARCHIVE is a run on SET/calls, and is left as it is. A linking error is a true side that counts towards the cluster
impurity or the speaker impurity. The queue is set against spot checks, which are random links.
"""

import argparse
import shutil
import tempfile
from pathlib import Path

import numpy as np

import earmark
from earmark.archive.database import open_for_reading
from earmark.archive.questions import queue, random_links
from earmark.archive.side_table import SideTable
from earmark.commands.answer import answer
from earmark.core.results import Side
from earmark.core.timeline import FRAME_RATE
from earmark.formats.rttm import load_rttm


def true_speaker(store, truth, side_id):
    call, place = store.locate_side(side_id)

    def shared(speaker):
        spans = [[turn.start, turn.end] for turn in truth[call.id] if turn.speaker == speaker]
        return call.analysis.sides[place].shared_frames(Side(np.array(spans) * FRAME_RATE, None))

    return max({turn.speaker for turn in truth[call.id]}, key=shared)


def is_one_person(store, truth, sides):
    if sides[0] == sides[1]:  # the question is about a whole call
        return len({turn.speaker for turn in truth[store.locate_side(sides[0])[0].id]}) == 1
    return len({true_speaker(store, truth, side) for side in sides}) == 1


def errors(archive, reference):
    scores = earmark.evaluate(archive, reference)
    return round(scores.sides * (scores.cluster_impurity + scores.speaker_impurity))


def errors_after(archive, reference, ask, answers):
    truth = load_rttm(reference)
    with tempfile.TemporaryDirectory() as scratch:
        archive = shutil.copytree(archive, Path(scratch) / "archive")
        for _ in range(answers):
            with open_for_reading(archive) as store:
                table = SideTable.load(store)
                if not (questions := ask(store, table, np.ones(len(table.calls), bool), 1)[0]):
                    break
                sides = table.sides["id"][[questions[0].first, questions[0].second]].tolist()
                same = is_one_person(store, truth, sides)
            answer(archive, questions[0].doubt, *sides, same=same)
        return errors(archive, reference)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("set", type=Path)
    parser.add_argument("archive", type=Path)
    parser.add_argument("--answers", type=int, default=40)
    given, rng = parser.parse_args(), np.random.default_rng(0)
    reference = given.set / "reference.rttm"
    print("linking errors at first:", errors(given.archive, reference))
    print("after the queue:", errors_after(given.archive, reference, queue, given.answers))
    at_random = [
        errors_after(given.archive, reference, lambda *own: random_links(*own, rng), given.answers) for _ in range(3)
    ]
    print("after random links, three times over:", *at_random)


if __name__ == "__main__":
    main()
