import hashlib
import io
import json
import os
import pickle
import shutil
import subprocess
import zipfile
from dataclasses import replace

import numpy as np
import onnx
import pytest
import soxr
from support import EXAMPLES, ROOT, VOICES, calls_of, cli, copy_calls, example, refusal, require

import earmark
from earmark.audio.decode import load_mono
from earmark.core.errors import ModelError, ModelUnavailableError
from earmark.core.filterbank import log_mel
from earmark.core.options import DiarizerName
from earmark.core.progress import silent
from earmark.core.track import Track
from earmark.detectors.paper import front_end
from earmark.diarization.speaker_factors import factor_features
from earmark.formats import model_file
from earmark.networks import download
from earmark.networks.checkpoint import load_weights
from earmark.networks.runtime import Network
from earmark.numerics.gmm import fit_gmm
from earmark.numerics.plda import unit
from earmark.speech import segmentation
from earmark.systems.choice import choose_system
from earmark.systems.models import (
    BUILTIN_PATH,
    SEGMENTER_PATH,
    NetworkCalibration,
    load_campplus_calibration,
    load_trained,
)

CONTENT = bytes(range(256)) * 4000


@pytest.fixture
def tiny(mirror):
    (mirror.folder / "tiny.bin").write_bytes(CONTENT)
    return download.ModelFile("tiny.bin", f"{mirror.url}/tiny.bin", hashlib.sha256(CONTENT).hexdigest(), len(CONTENT))


def test_a_model_is_downloaded_once_with_progress_and_no_token(tiny, mirror, monkeypatch):
    monkeypatch.delenv("EARMARK_MIRROR")
    monkeypatch.setenv("HF_TOKEN", "secret")
    steps = []
    for _ in range(2):
        assert download.fetch(tiny, lambda *step: steps.append(step)).read_bytes() == CONTENT
    ((_, headers),) = mirror.requests
    assert "secret" not in str(headers)
    assert len(steps) > 2
    assert steps[-1] == ("Downloading tiny.bin", len(CONTENT), len(CONTENT))


@pytest.mark.parametrize("served", [CONTENT[:-1], CONTENT * 3, b"<html>Sign in</html>"], ids=["short", "long", "page"])
def test_wrong_bytes_are_not_kept(tiny, mirror, served):
    (mirror.folder / "tiny.bin").write_bytes(served)
    with pytest.raises(ModelUnavailableError, match="wrong SHA-256"):
        download.fetch(tiny, silent)
    assert not list(download.cache_folder().iterdir())


def test_a_broken_download_is_tried_again(tiny, mirror):
    (mirror.folder / "tiny.bin").write_bytes(CONTENT[:9])

    def mend(_, done, total):
        if done == 9:
            (mirror.folder / "tiny.bin").write_bytes(CONTENT)

    assert download.fetch(tiny, mend).read_bytes() == CONTENT
    assert [path for path, _ in mirror.requests] == ["/tiny.bin"] * 2


def test_a_damaged_cache_is_mended(tiny):
    download.fetch(tiny, silent).write_bytes(b"rot")
    assert download.fetch(tiny, silent).read_bytes() == CONTENT


def test_a_supplied_folder_is_searched_before_any_download(tiny, mirror, tmp_path, monkeypatch):
    supplied = tmp_path / "mine" / "deep" / "tiny.bin"
    supplied.parent.mkdir(parents=True)
    supplied.write_bytes(CONTENT)
    monkeypatch.setenv("EARMARK_MODELS", str(tmp_path / "mine"))
    assert download.fetch(tiny, silent) == supplied
    supplied.write_bytes(b"rot")
    with pytest.raises(ModelError, match="damaged"):
        download.fetch(tiny, silent)
    assert not mirror.requests


@pytest.mark.parametrize("frames", [31, 200, 457])
def test_the_graph_gives_what_pytorch_gives(models, frames):
    """The expected values come from the network's PyTorch implementation, in floats, on this input."""
    fbank = log_mel(soxr.resample(example(2)[0], 8000, 16000), 80, 16000)[100 : 100 + frames]
    expected = json.loads((ROOT / "tests" / "data" / "campplus.json").read_text())[str(frames)]
    embedding = Network(download.campplus_graph(silent))((fbank - fbank.mean(axis=0)).T[None, None].copy())[0]
    assert unit(embedding) @ unit(np.array(expected)) > (0.97 if frames > 100 else 0.94)


def test_the_segmenter_gives_the_same_in_windows_as_in_one_pass():
    track = Track.from_samples(np.concatenate([example(2)[0], example(3)[0]]))
    track = Track(track.samples[: len(track.samples) // 320 * 320])
    assert track.frames > 3 * segmentation.WINDOW_FRAMES
    whole = Network(SEGMENTER_PATH)(track.samples[None])[0]
    found, speech = segmentation.Segmenter(SEGMENTER_PATH).segment(track), whole[:, [0, 3]].ravel().repeat(2) > 0
    assert np.mean(speech == (found.speech > 0)) > 0.97
    frames = np.flatnonzero(speech)
    assert np.median(np.vecdot(unit(whole[frames // 4, 6:]), unit(found.voices(frames)))) > 0.95


def test_a_checkpoints_pickle_is_not_executed(tmp_path):
    class Trap:
        def __reduce__(self):
            return open, (str(tmp_path / "sprung"), "w")

    with zipfile.ZipFile(tmp_path / "trap.pt", "w") as bundle:
        bundle.writestr("archive/data.pkl", pickle.dumps({"weight": Trap()}, 2))
    assert load_weights(tmp_path / "trap.pt") == {}
    assert not (tmp_path / "sprung").exists()


def test_the_default_model_comes_from_a_mirror(mirror, model_folder):
    shutil.copy(model_folder / download.CAMPPLUS.name, mirror.folder)
    done = cli("diarize", EXAMPLES / "call01.opus")
    assert done.stdout
    assert not done.stderr
    assert len(mirror.requests) == 1


@pytest.mark.parametrize("agrees", [True, False])
def test_a_second_source_is_taken_only_if_its_voiceprints_agree(agrees, models, mirror, monkeypatch):
    """Our own graph stands in for that source's file. The one that disagrees reads its input at another scale."""
    graph = onnx.load(download.campplus_graph(silent))
    if not agrees:
        step = next(own for own in graph.graph.initializer if own.name == graph.graph.node[0].input[1])
        step.CopyFrom(onnx.numpy_helper.from_array(np.array(0.5, np.float32), step.name))
    data = graph.SerializeToString()
    second = replace(download.FLOAT_CAMPPLUS, sha256=hashlib.sha256(data).hexdigest(), size=len(data))
    (mirror.folder / second.name).write_bytes(data)
    monkeypatch.setattr(download, "FLOAT_CAMPPLUS", second)
    monkeypatch.delenv("EARMARK_MODELS")
    system, settings = choose_system(None, "builtin", progress=silent, notify=print)
    assert (settings.model, system.network and system.network.name) == (
        ("campplus", second.name) if agrees else ("builtin", None)
    )
    assert [path for path, _ in mirror.requests] == [f"/{download.CAMPPLUS.name}", f"/{second.name}"]
    assert choose_system(None, "builtin", progress=silent, notify=print)[0] == system
    assert len(mirror.requests) == (2 if agrees else 3)


def test_the_graphs_run_alike_on_onnx_runtime_1_23(models, tmp_path):
    """That is the last version for Intel Macs. It has no build for this Python, so it runs in another."""
    python = require(os.environ.get("EARMARK_OLD_RUNTIME"), "a Python with ONNX Runtime 1.23")
    code = """import sys, numpy, onnxruntime
assert onnxruntime.__version__.startswith("1.23")
session = onnxruntime.InferenceSession(sys.argv[1])
numpy.save(sys.argv[2], session.run(None, {session.get_inputs()[0].name: numpy.load(sys.argv[2])})[0])"""
    shapes = {download.campplus_graph(silent): (1, 1, 80, 200), SEGMENTER_PATH: (2, 16000)}
    for graph, shape in shapes.items():
        np.save(tmp_path / "values.npy", values := np.random.default_rng(0).standard_normal(shape, np.float32))
        subprocess.run([python, "-c", code, graph, tmp_path / "values.npy"], check=True)
        assert np.load(tmp_path / "values.npy") == pytest.approx(Network(graph)(values), abs=0.05)


def test_builtin_touches_no_network(mirror, tmp_path):
    cli("run", copy_calls(tmp_path / "calls", 1), "-o", tmp_path / "out", "--model", "builtin")
    assert not mirror.requests


def test_a_new_archive_falls_back_to_builtin_and_says_so(mirror, tmp_path):
    (line,) = cli("run", copy_calls(tmp_path / "calls", 1), "-o", tmp_path / "out").stderr.splitlines()
    assert all(words in line for words in ("built-in model", download.CAMPPLUS.name, "EARMARK_MODELS"))
    assert "Voice model builtin" in (tmp_path / "out" / "report.html").read_text()
    assert calls_of(tmp_path / "out")["call01"]["speakers"] == "2"


@pytest.mark.parametrize("has_recordings", [True, False])
def test_an_archive_that_fell_back_moves_up_once_it_can(has_recordings, mirror, model_folder, tmp_path):
    calls, said = copy_calls(tmp_path / "calls", 1), []
    assert [earmark.run(calls, tmp_path / "out", notify=said.append).model for _ in range(2)] == ["builtin"] * 2
    shutil.copytree(model_folder, mirror.folder, dirs_exist_ok=True)
    if not has_recordings:
        (calls / "call01.opus").unlink()
    summary = earmark.run(calls, tmp_path / "out", notify=said.append)
    expected = ("campplus", "neural", 1) if has_recordings else ("builtin", "builtin", 0)
    assert (summary.model, summary.diarizer, summary.read) == expected


def test_a_named_model_is_never_replaced(mirror, tmp_path):
    line = refusal("run", EXAMPLES, "-o", tmp_path / "out", "--model", "campplus")
    assert download.CAMPPLUS.name in line
    assert "EARMARK_MODELS" in line
    assert not (tmp_path / "out").exists()


def test_an_archives_model_is_never_replaced(default_archive, mirror):
    before = (default_archive / "archive.sqlite").read_bytes()
    assert download.CAMPPLUS.name in refusal("run", EXAMPLES, "-o", default_archive)
    assert "--rebuild" in refusal("run", EXAMPLES, "-o", default_archive, "--model", "builtin")
    assert (default_archive / "archive.sqlite").read_bytes() == before


def test_the_builtin_mixtures_fit_the_features_that_the_code_computes():
    """After a change to the features, the shipped mixtures would lose to one Gaussian fitted to the call."""
    model, track = load_trained(BUILTIN_PATH), Track.from_samples(example(2)[0])
    mel = track.speech_mel(model.speech.detect(track))
    mixtures = {
        "eigenvoices": (model.space.model.ubm, factor_features(mel)),
        "simplified": (model.simplified_space.model.ubm, factor_features(mel)),
        "two-wire": (model.two_wire.ubm, front_end.features(front_end.speech_cepstra(track.mel))),
        **{f"i-vectors {n}": (own.model.ubm, own.front_end(mel)) for n, own in enumerate(model.voice.extractors)},
    }
    for name, (ubm, features) in mixtures.items():
        gain = (ubm.log_likelihoods(features) - fit_gmm(features, 1).log_likelihoods(features)).mean()
        assert gain > (-1.5 if name in ("eigenvoices", "simplified") else 1.2), name  # their features keep the line


@pytest.mark.parametrize("diarizer", list(DiarizerName))
def test_each_shipped_confidence_model_reads_the_measures_that_its_diarizer_gives(diarizer, models):
    system, _ = choose_system("campplus", diarizer, progress=silent, notify=print)
    pipeline = system.pipeline()
    measures = set(pipeline.analyse(example(2)[0][None]).measures) - {"plda"}  # that one is only for `experiment`
    assert set(pipeline.regressions.clean.weights) == measures
    assert set(pipeline.regressions.turn.weights) == measures | {"certainty", "length"}


def test_the_shipped_models_give_the_voiceprints_that_their_scores_were_fitted_on(model):
    """The stored vectors date from that fit. Archives hold such vectors too, so they must not drift."""
    system, _ = choose_system(model, None, progress=silent, notify=print)
    track = Track.from_samples(load_mono(VOICES / "Emma.opus"))
    voiceprint = system.pipeline().voice.voiceprint(track, np.ones(track.frames, bool))
    assert unit(voiceprint) @ unit(np.load(ROOT / "tests/data/voiceprints.npz")[model]) > 0.995


def test_the_builtin_model_is_small_and_survives_saving():
    assert BUILTIN_PATH.stat().st_size < 15e6
    saved = model_file.to_bytes(load_trained(BUILTIN_PATH))
    with np.load(io.BytesIO(saved)) as again, np.load(BUILTIN_PATH) as shipped:
        assert all(np.array_equal(again[name], shipped[name]) for name in shipped)


@pytest.mark.parametrize(
    "damage",
    [lambda data: b"", lambda data: data[:-999], lambda data: data[:99_999] + b"rot!" + data[100_003:]],
    ids=["empty", "cut", "altered"],
)
def test_a_damaged_model_file_is_refused(damage, tmp_path):
    (tmp_path / "mine.npz").write_bytes(damage(BUILTIN_PATH.read_bytes()))
    assert "mine.npz is damaged" in refusal("run", EXAMPLES, "-o", tmp_path / "out", "--model", tmp_path / "mine.npz")
    assert not (tmp_path / "out").exists()


def test_a_newer_model_format_is_refused(monkeypatch):
    with monkeypatch.context() as future:
        future.setattr(model_file, "MIGRATIONS", (*model_file.MIGRATIONS, print))
        newer = model_file.to_bytes(load_campplus_calibration())
    with pytest.raises(ModelError, match="newer earmark"):
        model_file.from_bytes(NetworkCalibration, newer, "it")
