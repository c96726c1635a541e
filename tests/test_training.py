"""`simulate`, `train` and `experiment`, on the example voices."""

import json

import numpy as np
import pytest
from support import EXAMPLES, RATE, REFERENCE, VOICES, cli, copy_calls, example_channels, refusal, rows, slow, write_wav

import earmark
from earmark.audio.decode import load_audio
from earmark.core.options import DetectorName
from earmark.core.progress import silent
from earmark.core.timeline import speech_from_turns
from earmark.formats.rttm import load_rttm
from earmark.research.experiments.partitioning import try_diarizers
from earmark.research.simulation.calls import plan_calls
from earmark.research.simulation.decoded import DecodedSession
from earmark.research.simulation.line import at_speed
from earmark.research.training.model import _by_gender
from earmark.systems.choice import choose_system
from earmark.systems.models import BUILTIN_PATH, load_model

WOMEN = "Emma", "Hazel", "Nicole"


def speech_table(path, keep=lambda call, turn: True):
    lines = [
        f"{EXAMPLES / call}.opus,{turn.speaker},{call},{turn.start},{turn.end},{'mf'[turn.speaker in WOMEN]}\n"
        for call, turns in load_rttm(REFERENCE).items()
        for turn in turns
        if keep(call, turn)
    ]
    path.write_text("path,speaker,session,start,end,gender\n" + "".join(lines))
    return path


@pytest.fixture(scope="module")
def speech(tmp_path_factory):
    return speech_table(tmp_path_factory.mktemp("speech") / "speech.csv")


@pytest.fixture(scope="module")
def trained(speech):
    assert "small preset on 4 speakers" in cli("train", speech, "-o", speech.parent / "model.npz").stdout
    return speech.parent / "model.npz"


def test_simulated_calls_match_their_labels_and_are_seeded(speech, tmp_path):
    assert "Made 4 calls" in cli("simulate", speech, "-o", tmp_path / "a", "--calls", 4, "--seconds", 25).stdout
    reference, sides = load_rttm(tmp_path / "a/reference.rttm"), rows(tmp_path / "a/sides.tsv", "\t")
    assert len(sides) == 8
    for number, side in enumerate(sides):
        stereo, (summed,) = (
            load_audio(tmp_path / "a" / layout / f"{side['call']}.wav") for layout in ("stereo", "calls")
        )
        np.testing.assert_allclose(stereo.sum(axis=0), summed, atol=0.05)
        power = stereo[number % 2, : len(summed) // 80 * 80].reshape(-1, 80).var(axis=1)
        own = speech_from_turns([t for t in reference[side["call"]] if t.speaker == side["speaker"]], len(power))
        assert power[own].mean() > 8 * power[~own].mean()
    for name, seed in (("same", 0), ("other", 1)):
        earmark.simulate(speech, tmp_path / name, calls=4, seconds=25, seed=seed, jobs=1)
    first, same, other = ((tmp_path / name / "calls/call0003.wav").read_bytes() for name in ("a", "same", "other"))
    assert first == same != other
    assert "not an empty folder" in refusal("simulate", speech, "-o", tmp_path / "a")


def test_no_speech_is_used_twice():
    decoded = [DecodedSession(f"speaker{number % 5}", str(number), None, 20.0 * number) for number in range(12)]
    plans = plan_calls(decoded, 1000, 60, np.random.default_rng(0))
    assert 15 < len(plans) < 1000
    assert all(plan.sides[0].speech.speaker != plan.sides[1].speech.speaker for plan in plans)
    for speech in decoded:
        edges = [at for plan in plans for side in plan.sides if side.speech == speech for at in (side.start, side.end)]
        assert np.diff([0, *edges, speech.seconds]).min() > -1e-6


def test_playback_speed_moves_the_pitch():
    faster = at_speed(np.sin(np.arange(RATE, dtype=np.float32) * 2 * np.pi * 400 / RATE), 1.25)
    assert np.abs(np.fft.rfft(faster)).argmax() * RATE / len(faster) == pytest.approx(500)


def test_a_trained_model_runs_the_job(trained, tmp_path):
    assert sorted(path.name for path in trained.parent.iterdir()) == ["model.npz", "speech.csv"]
    cli("run", EXAMPLES, "-o", tmp_path, "--model", trained)
    scores = earmark.evaluate(tmp_path, REFERENCE)
    assert scores.der < 0.1
    assert scores.equal_impurity < 0.25
    (found,) = earmark.search(tmp_path, VOICES / "George.opus", detector="isis-top", top=4)
    assert sum("George" in {turn.speaker for turn in load_rttm(REFERENCE)[hit.call]} for hit in found.hits) >= 3


@slow
def test_training_takes_a_cohort_in_place_of_its_own_speakers(speech, trained, tmp_path):
    header, *lines = speech.read_text().splitlines()
    long = [row for line in lines if float((row := line.split(","))[4]) - float(row[3]) > 2.5]
    sessions = [",".join([*row[:2], str(number), *row[3:]]) for number, row in enumerate(long * 3)]
    (tmp_path / "cohort.csv").write_text("\n".join([header, *sessions]))
    earmark.train(speech, tmp_path / "model.npz", cohort=tmp_path / "cohort.csv")
    assert len(load_model(trained).scorer.cohort) == 4 * 5  # each training speaker at each speed
    assert 100 <= len(load_model(tmp_path / "model.npz").scorer.cohort) <= len(sessions)


def test_genders_get_a_covariance_each_only_if_both_have_speakers():
    decoded = [DecodedSession(str(number), "1", None, 9, gender) for number, gender in enumerate("ffmmf")]
    assert {gender: len(own) for gender, own in _by_gender(decoded).items()} == {"f": 3, "m": 2}
    assert list(_by_gender(decoded[:3])) == [""]


@slow
def test_training_is_seeded_and_shows_progress(speech, trained, tmp_path):
    stages = set()
    earmark.train(speech, tmp_path / "again.npz", jobs=1, progress=lambda stage, *_: stages.add(stage))
    assert (tmp_path / "again.npz").read_bytes() == trained.read_bytes()
    assert {"Finding the speech", "PLDA", "Calibrating"} <= stages


def test_a_model_that_changed_under_an_archive_is_an_error(trained, tmp_path):
    calls, model = copy_calls(tmp_path / "calls", 1), tmp_path / "model.npz"
    model.write_bytes(trained.read_bytes())
    earmark.run(calls, tmp_path / "out", model=model)
    model.write_bytes(BUILTIN_PATH.read_bytes())
    assert "has changed" in refusal("run", calls, "-o", tmp_path / "out")
    assert "Read 1 call " in cli("run", calls, "-o", tmp_path / "out", "--rebuild").stdout


def test_too_little_is_refused_with_what_would_be_enough(speech, tmp_path):
    out = ["-o", tmp_path / "model.npz"]
    one = speech_table(tmp_path / "one.csv", lambda _, turn: turn.speaker == "Hazel")
    assert "1 speaker, where the small preset needs 6 speakers and 5.0 min" in refusal("train", one, *out)
    brief = speech_table(tmp_path / "brief.csv", lambda _, turn: turn.end < 14)
    assert "min of speech, where the small preset needs" in refusal("train", brief, *out)
    assert "paper preset needs 100 speakers" in refusal("train", speech, *out, "--preset", "paper")
    assert "calibrate on other speakers" in refusal("train", speech, *out, "--calibrate-on", one)
    assert "is not an earmark model" in refusal("train", speech, "-o", one)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["brief.csv", "one.csv"]


def test_the_experiment_repeats_every_table(tmp_path):
    printed = cli("experiment", EXAMPLES, REFERENCE, "-o", tmp_path).stdout
    assert printed.startswith((tmp_path / "tables.md").read_text())
    assert (tmp_path / "figure2.png").read_bytes().startswith(b"\x89PNG")
    findings = json.loads((tmp_path / "findings.json").read_text())
    assert [row["name"] for row in findings["table1"]] == ["BIC", "Simplified", "Complete", "Ground truth"]
    truth = findings["table1"][-1]
    assert (truth["confusion"], truth["equal_impurity"]["average"]) == (
        pytest.approx(0),
        {"impurity": 0, "clusters": 6},
    )
    assert sum(row["sides"] for row in findings["figure2"]) == 24
    for table in ("table2", "table3"):
        sides = {row["name"]: row["sides"] for row in findings[table]}
        assert sides["All"] == sides["Correct"] + sides["Incorrect"] == sides["Accept"] + sides["Reject"] == 24
    assert any(row["at_random"] for row in findings["table3"])


def test_the_papers_diarizers_always_find_two_voices():
    system, _ = choose_system("builtin", "factors", progress=silent, notify=print)
    alone = VOICES / "George.opus"
    assert {turn.speaker for turn in earmark.diarize(alone, model="builtin", diarizer="factors").turns} == {"A", "B"}
    *published, truth = try_diarizers(system, (alone, earmark.diarize(alone, model="builtin").turns))
    assert [len(outcome.analysis.sides) for outcome in (*published, truth)] == [2, 2, 2, 1]


def test_the_two_wire_experiment_tries_every_detector_under_every_condition(trained, tmp_path):
    for number in range(1, 13):
        write_wav(tmp_path / f"stereo/call{number:02d}.wav", example_channels(number)[0])
    done = earmark.experiment(tmp_path / "stereo", REFERENCE, tmp_path / "out", paper="two-wire", model=trained, jobs=1)
    assert all(f"| {name} |" in (tmp_path / "out/tables.md").read_text() for name in DetectorName)
    assert done.plot.read_bytes().startswith(b"\x89PNG")
    eers = {(r.detector, r.condition, r.norm, r.enrolments): r.eer for r in done.findings}
    assert len(eers) == len(DetectorName) * 4 * 4 * 2
    assert eers["gmm", "4w", "none", 1] < 0.2
    assert eers["gmm", "4w", "none", 1] < eers["gmm", "2w", "none", 1]
    assert eers["voiceprint", "4w", "tz", 1] < 0.2
    with pytest.raises(earmark.EarmarkError, match="a channel each"):
        earmark.experiment(EXAMPLES, REFERENCE, tmp_path / "mono", paper="two-wire", jobs=1)
