"""Make the synthetic example calls, their reference turns and two voice samples with the Kokoro text-to-speech model.

    python examples/make_calls.py KOKORO_FOLDER

The folder holds model.onnx and tokenizer.json from huggingface.co/onnx-community/Kokoro-82M-v1.0-ONNX,
and the voices folder of the npm package kokoro-js. The espeak-ng program must be installed.
"""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnxruntime
import soxr

from earmark.audio.encode import Codec, encode
from earmark.core.timeline import HOP, SAMPLE_RATE, Turn, runs
from earmark.formats.rttm import to_rttm
from earmark.research.simulation.line import telephone_line
from earmark.research.simulation.segments import faded, find_speech

HERE = Path(__file__).parent
KOKORO_RATE = 24000
VOICES = {
    "Hazel": "af_heart",
    "George": "bm_george",
    "Emma": "bf_emma",
    "Michael": "am_michael",
    "Nicole": "af_nicole",
    "Lewis": "bm_lewis",
}
GREETING = "Thank you for calling Harbour Cycles, this is {agent}. How can I help you?"
GOODBYES = (
    "Thank you very much, that is all I needed to know. Have a pleasant day.",
    "Perfect, you have been a great help. I will see you soon, then. Goodbye.",
    "Right, that settles it. Thanks again for your time, and goodbye for now.",
)
SAMPLE = (
    "I am leaving this message so that you will know my voice the next time I ring. The weather has been kind "
    "this week, and I hope to ride along the river on Sunday, if the path is dry enough by then."
)
SAMPLED = ("Emma", "George")
OPUS = Codec("libopus", "ogg", 20000)


class Kokoro:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.network = onnxruntime.InferenceSession(folder / "model.onnx")
        self.vocabulary = json.loads((folder / "tokenizer.json").read_text("utf-8"))["model"]["vocab"]

    def speak(self, text: str, voice: str) -> np.ndarray:
        accent = "en-gb" if voice.startswith("b") else "en-us"
        clauses = subprocess.check_output(["espeak-ng", "-q", "--ipa", "-v", accent, text], text=True).splitlines()
        phonemes = ", ".join(clause.strip() for clause in clauses if clause.strip()) + text[-1]
        tokens = [self.vocabulary[phoneme] for phoneme in phonemes if phoneme in self.vocabulary]
        style = np.fromfile(self.folder / "voices" / f"{voice}.bin", np.float32).reshape(-1, 1, 256)[len(tokens)]
        inputs = {"input_ids": np.array([[0, *tokens, 0]]), "style": style, "speed": np.ones(1, np.float32)}
        return soxr.resample(self.network.run(None, inputs)[0].ravel(), KOKORO_RATE, SAMPLE_RATE)


def make_call(kokoro: Kokoro, number: int, dialogue: str) -> tuple[np.ndarray, list[Turn]]:
    rng = np.random.default_rng(number)
    cast, *lines = dialogue.splitlines()
    names = cast.split()
    script = [GREETING.format(agent=names[0]), *lines, GOODBYES[number % len(GOODBYES)]]
    dry, turns, now = np.zeros((2, 120 * SAMPLE_RATE), np.float32), [], SAMPLE_RATE // 2
    for position, line in enumerate(script):
        side = position % 2
        speech = kokoro.speak(line, VOICES[names[side]])
        phrases = runs(find_speech(speech)) * HOP
        for start, end in phrases:
            at = now + start - phrases[0, 0]
            dry[side, at : at + end - start] = faded(speech[start:end])
            turns.append(Turn(at / SAMPLE_RATE, (at + end - start) / SAMPLE_RATE, names[side]))
        now = round((turns[-1].end + rng.uniform(0.1, 0.8)) * SAMPLE_RATE)
    return np.array([telephone_line(track[:now], rng) for track in dry]), turns


def main() -> None:
    kokoro, reference = Kokoro(Path(sys.argv[1])), []
    (HERE / "calls").mkdir(exist_ok=True)
    for number, dialogue in enumerate((HERE / "dialogues.txt").read_text("utf-8").split("\n\n")[1:], 1):
        channels, turns = make_call(kokoro, number, dialogue)
        summed = channels.sum(axis=0, keepdims=True).clip(-1, 1)
        (HERE / "calls" / f"call{number:02d}.opus").write_bytes(encode(summed, OPUS))
        reference.append(to_rttm(f"call{number:02d}", turns))
    (HERE / "reference.rttm").write_text("".join(reference), "utf-8")
    (HERE / "voices").mkdir(exist_ok=True)
    for number, name in enumerate(SAMPLED, 100):
        heard = telephone_line(kokoro.speak(SAMPLE, VOICES[name]), np.random.default_rng(number))
        (HERE / "voices" / f"{name}.opus").write_bytes(encode(heard[None], OPUS))


if __name__ == "__main__":
    main()
