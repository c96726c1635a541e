"""`calibrate`, and speaker networks in ONNX."""

import re

import kaldi_native_fbank
import numpy as np
import onnx
import pytest
import soxr
from onnx import helper
from support import EXAMPLES, RATE, REFERENCE, VOICES, cli, copy_calls, example, example_channels, write_wav

import earmark
from earmark.core.errors import InputError, ModelError
from earmark.core.progress import silent
from earmark.core.results import Side
from earmark.core.track import Track
from earmark.formats.rttm import load_rttm
from earmark.networks import download
from earmark.numerics.plda import Projection, unit
from earmark.research.training.adaptation import adapt_scorer
from earmark.research.training.trials import Trials
from earmark.systems.models import load_model
from earmark.voice.network import SpeakerNetwork
from earmark.voice.scorer import Calibration, Scorer


def like_wespeaker(path):
    """CAM++ behind the input that WeSpeaker's and sherpa-onnx's networks have."""
    network = onnx.load(download.campplus_graph(silent))
    network.graph.initializer.append(helper.make_tensor("axis", onnx.TensorProto.INT64, [1], [1]))
    network.graph.node.insert(0, helper.make_node("Unsqueeze", ["bands", "axis"], ["fbank"]))
    network.graph.node.insert(0, helper.make_node("Transpose", ["x"], ["bands"], perm=[0, 2, 1]))
    network.graph.input[0].CopyFrom(helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, ["B", "T", 80]))
    onnx.save(network, path)
    return path


def test_labelled_calls_give_a_model_that_runs(tmp_path):
    mine = tmp_path / "mine.npz"
    calls = copy_calls(tmp_path / "labelled", *range(5, 13))
    printed = cli("calibrate", calls, "--reference", REFERENCE, "--model", "builtin", "-o", mine, "-j", 1).stdout
    assert "Tried on 3 of the 8 calls" in printed
    costs = re.findall(r"(\d\.\d{3}) +(\d\.\d{3})  kept the (new|old)", printed)
    assert len(costs) == 2
    assert all(kept == ("new" if after < before else "old") or before == after for before, after, kept in costs)
    assert earmark.run(copy_calls(tmp_path / "calls", 1, 2, 4), tmp_path / "out", model=mine, jobs=1).speakers == 4
    assert earmark.search(tmp_path / "out", VOICES / "Emma.opus", top=1)[0].hits[0].call in ("call01", "call04")


def test_an_onnx_network_gets_its_thresholds_from_stereo_calls(models, tmp_path):
    network = like_wespeaker(tmp_path / "voices.onnx")
    with pytest.raises(ModelError, match="earmark calibrate CALLS --model"):
        earmark.run(EXAMPLES, tmp_path / "out", model=network)
    for number in range(5, 11):
        write_wav(tmp_path / f"stereo/{number}.wav", example_channels(number)[0])
    done = earmark.calibrate(tmp_path / "stereo", model=network, jobs=1)
    assert (done.model.name, done.calls, done.across_calls, done.scores.kept) == ("voices.earmark.npz", 6, False, True)
    summary = earmark.run(copy_calls(tmp_path / "calls", 1, 2, 11), tmp_path / "out", model=network, jobs=1)
    assert (summary.speakers, summary.returning_speakers) == (4, 2)
    network.write_bytes(network.read_bytes() + b"\0")
    with pytest.raises(ModelError, match="gone or changed"):
        earmark.diarize(EXAMPLES / "call01.opus", model=network)


@pytest.mark.parametrize(
    ("name", "window", "scale", "rate"),
    [("feats", "hamming", 2**15, 16000), ("x", "povey", 1, 16000), ("feats", "hamming", 2**15, 8000)],
)
def test_a_network_gets_the_filterbanks_that_its_makers_trained_it_on(name, window, scale, rate, tmp_path):
    """The network here gives back its input, so its embedding shows what it was given."""
    shape, output = ["B", "T", 80], helper.make_tensor_value_info("y", onnx.TensorProto.FLOAT, None)
    inputs = [helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape)]
    graph = helper.make_graph([helper.make_node("Identity", [name], ["y"])], "echo", inputs, [output])
    network = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    helper.set_model_props(network, {"sample_rate": str(rate)})
    onnx.save(network, tmp_path / "echo.onnx")
    track, frames = Track.from_samples(example(1)[0][: 4 * RATE]), np.arange(100, 300)
    (given,) = SpeakerNetwork(tmp_path / "echo.onnx").embed(track, [frames])

    options = kaldi_native_fbank.FbankOptions()
    options.mel_opts.num_bins, settings = 80, options.frame_opts
    settings.samp_freq, settings.window_type, settings.dither, settings.snip_edges = rate, window, 0, False
    kaldi = kaldi_native_fbank.OnlineFbank(options)
    kaldi.accept_waveform(rate, (soxr.resample(track.samples, RATE, rate) * scale).tolist())
    expected = np.array([kaldi.get_frame(int(frame)) for frame in frames])
    assert np.linalg.norm(given - unit((expected - expected.mean(axis=0)).ravel())) < 0.005


def test_a_cohort_takes_the_place_of_the_models_own(tmp_path):
    turns = [(call, turn) for call, own in load_rttm(REFERENCE).items() for turn in own if turn.end - turn.start > 2.5]
    lines = [
        f"{EXAMPLES / call}.opus,{turn.speaker},{n},{turn.start},{turn.end}\n"
        for n, (call, turn) in enumerate(turns * 3)
    ]
    (table := tmp_path / "cohort.csv").write_text("path,speaker,session,start,end\n" + "".join(lines))
    calls, mine = copy_calls(tmp_path / "labelled", *range(5, 13)), tmp_path / "mine.npz"
    options = {"reference": REFERENCE, "model": "builtin", "cohort": table}
    assert earmark.calibrate(calls, mine, **options).scores.before is None
    assert 100 <= len(load_model(mine).scorer.cohort) <= len(lines)
    table.write_text("path,speaker,session,start,end\n" + "".join(lines[:9]))
    with pytest.raises(InputError, match="a cohort needs 100 sessions of speech, and there are 9"):
        earmark.calibrate(calls, mine, **options)


def test_what_cannot_be_calibrated_is_refused(tmp_path):
    (tmp_path / "text.onnx").write_text("not a network")
    out = tmp_path / "mine.npz"
    for words, job in {
        "needs 6 calls with a voice on each channel": lambda: earmark.calibrate(EXAMPLES, out, model="builtin", jobs=1),
        "name the new model": lambda: earmark.calibrate(EXAMPLES),
        "is not an earmark model": lambda: earmark.calibrate(EXAMPLES, tmp_path / "text.onnx"),
        "cannot load .*Protobuf parsing failed": lambda: earmark.calibrate(EXAMPLES, model=tmp_path / "text.onnx"),
    }.items():
        with pytest.raises((InputError, ModelError), match=words):
            job()
    assert [path.name for path in tmp_path.iterdir()] == ["text.onnx"]


def test_adapting_takes_out_what_all_of_a_sites_calls_share():
    rng = np.random.default_rng(0)
    site = rng.normal(0, 1.2, 32)

    def trials():
        speakers = np.arange(240) % 60
        vectors = site + rng.normal(size=(60, 32))[speakers] + rng.normal(0, 0.6, (240, 32))
        sides = [Side(np.array([[0, 3000]]), vector) for vector in vectors]
        return Trials(sides, speakers, np.arange(240) // 2, ~np.eye(240, dtype=bool))

    before = Scorer(Projection(np.zeros(32), np.eye(32)), np.empty((0, 32)), Calibration(9, -3.5))
    unseen = trials()
    assert unseen.detection(before).cllr > 1
    assert unseen.detection(adapt_scorer(before, trials())).cllr < 0.1
