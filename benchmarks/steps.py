"""What each step of the default diarizer gains, by leaving it out.

    python benchmarks/steps.py SET... [--fits FITS --without NAME]

FITS and NAME are as for calls.py. For all the sets together, it prints the DER with and without a collar, the
confusion, the share of clean calls and the share with the right number of voices. The networks' outputs are shared
between the variants, so this says nothing of speed.
"""

import argparse
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path
from unittest.mock import patch

import numpy as np

from earmark.audio.decode import load_mono
from earmark.core.parallel import in_parallel
from earmark.core.progress import silent
from earmark.core.track import Track
from earmark.diarization import diarizer, pipeline, resegmentation
from earmark.formats.rttm import load_rttm
from earmark.research.metrics.der import Comparison, Errors
from earmark.systems import models
from earmark.systems.choice import choose_system


def variants(whole):
    """By the step that is left out: the pipeline, and the constants to patch."""

    def changed(**changes):
        return replace(whole, diarizer=replace(whole.diarizer, **changes))

    def unweighted(**zeros):
        return changed(weights=replace(whole.diarizer.weights, hmm=replace(whole.diarizer.weights.hmm, **zeros)))

    return {
        "nothing": (whole, []),
        "the voiceprints' verdict": (changed(comparer=None), []),
        "the prior": (changed(prior=(0, 0)), []),
        "more segments in doubt": (whole, [(diarizer, "EMBEDDED_SEGMENTS", diarizer.EMBEDDED_SEGMENTS[:1])]),
        "fewer segments at first": (whole, [(diarizer, "EMBEDDED_SEGMENTS", diarizer.EMBEDDED_SEGMENTS[1:])]),
        "held-out mixtures": (unweighted(mixtures=0), []),
        "evidence from segments": (unweighted(segments=0), []),
        "evidence from voice vectors": (unweighted(vectors=0), []),
        "the second round": (whole, [(resegmentation, "ROUNDS", 1)]),
        "overlap": (whole, [(diarizer, "with_overlap", lambda activity, overlap: activity)]),
        "bridging pauses": (whole, [(pipeline, "bridge_pauses", lambda track, voice: voice)]),
        "the verifier": (replace(whole, detector=replace(whole.detector, verifier=None)), []),
    }


def try_variants(system, diarizers, call):
    (path, truth), results = call, {}
    models.DIARIZERS_PATH, track = diarizers, Track.from_samples(load_mono(path))
    for name, (own, patches) in variants(replace(system.pipeline(), voiceprints=False)).items():
        with ExitStack() as stack:
            for target in patches:
                stack.enter_context(patch.object(*target))
            analysis = own.analyse_mono(track, own.detector.detect(track))
        loose, strict = Comparison(truth, analysis.turns()), Comparison(truth, analysis.turns(), 0)
        counted = len(analysis.sides) == len({turn.speaker for turn in truth})
        results[name] = loose.errors(), strict.errors(), loose.confusion(), counted
    return results


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("sets", type=Path, nargs="+")
    parser.add_argument("--fits", type=Path)
    parser.add_argument("--without")
    given = parser.parse_args()
    model, diarizers = "campplus", models.DIARIZERS_PATH
    if given.fits:
        model, diarizers = (given.fits / folder / f"{given.without}.npz" for folder in ("campplus", "diarizers"))
    system, _ = choose_system(model, None, progress=silent, notify=print)
    truths = {folder: load_rttm(folder / "reference.rttm") for folder in given.sets}
    calls = [(folder / "calls" / f"{call}.wav", own[call]) for folder, own in truths.items() for call in own]
    results = list(in_parallel(partial(try_variants, system, diarizers), calls, None))
    for name in results[0]:
        *errors, confusions, counted = zip(*(own[name] for own in results), strict=True)
        rates = [*(sum(own, Errors()).rate for own in errors), sum(confusions, Errors()).rate_confused]
        rates += [np.mean([confusion.is_clean for confusion in confusions]), np.mean(counted)]
        print(f"without {name:26}", *(f"{100 * rate:7.2f}" for rate in rates))


if __name__ == "__main__":
    main()
