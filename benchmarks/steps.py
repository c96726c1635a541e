"""What each step of the default diarizer gains, by leaving it out.

    python benchmarks/steps.py SET

Prints the DER, the confusion, the share of clean calls and the share with the right number of voices. The networks'
outputs are shared between the variants, so this says nothing of speed.
"""

import sys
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
from earmark.diarization import counting, neural
from earmark.formats.rttm import load_rttm
from earmark.research.metrics.der import Comparison, Errors
from earmark.speech import neural as neural_speech
from earmark.systems.choice import choose_system

WITHOUT = {
    "nothing": ({}, []),
    "evidence from segments": ({}, [(neural, "FRAME_SEGMENT_WEIGHT", 0)]),
    "the second pass": ({"second_pass_below": 0}, []),
    "third voices": ({}, [(counting, "SUSPECT_BELOW", -np.inf)]),
    "any counting": ({"speakers": 2}, []),
    "the music rule": ({}, [(neural_speech, "MURMUR_PROBABILITY", 0)]),
    "the tone filter": ({}, [(neural_speech, "without_tones", lambda track, speech, music: speech)]),
}


def try_variants(system, call):
    path, truth = call
    track, results = Track.from_samples(load_mono(path)), []
    for changes, patches in WITHOUT.values():
        pipeline = replace(system.pipeline(), voice=None, **changes)
        with ExitStack() as stack:
            for target in patches:
                stack.enter_context(patch.object(*target))
            analysis = pipeline.analyse_mono(track, pipeline.detector.detect(track))
        comparison = Comparison(truth, analysis.turns())
        results.append(
            (comparison.errors(), comparison.confusion(), len(analysis.sides) == len({t.speaker for t in truth}))
        )
    return results


def main():
    folder, (system, _) = Path(sys.argv[1]), choose_system("campplus", None, progress=silent, notify=print)
    calls = [(folder / "calls" / f"{call}.wav", turns) for call, turns in load_rttm(folder / "reference.rttm").items()]
    for name, results in zip(
        WITHOUT, zip(*in_parallel(partial(try_variants, system), calls, None), strict=True), strict=True
    ):
        errors, confusions, counted = zip(*results, strict=True)
        clean = np.mean([confusion.is_clean for confusion in confusions])
        rates = sum(errors, Errors()).rate, sum(confusions, Errors()).rate_confused, clean, np.mean(counted)
        print(f"without {name:24}", *(f"{100 * rate:7.2f}" for rate in rates))


if __name__ == "__main__":
    main()
