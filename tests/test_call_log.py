"""The phone system's call log: agents, accounts and filters."""

import csv
import io
import json

import pytest
from support import EXAMPLES, ROOT, VOICES, calls_of, exports, printed, refusal, rows

import earmark
from earmark.core.errors import InputError
from earmark.formats.call_log import CallFinder, load_call_log

LOG = ROOT / "examples" / "log.csv"


@pytest.fixture
def logged(archive):
    earmark.run(EXAMPLES, archive, metadata=LOG)
    return archive


def test_the_agent_is_named_and_the_other_side_is_the_customer(logged):
    agents = {row["Recording"][:6]: row["Agent"] for row in rows(LOG)}
    for side in rows(logged / "sides.csv"):
        if side["side"] == "1":
            assert (side["speaker"], side["role"]) == (agents[side["call"]], "agent")
        else:  # in call09, George calls Hazel
            assert side["role"] == ("agent" if side["call"] == "call09" else "customer")
    assert calls_of(logged)["call04"].items() >= {"Agent": "George", "Account": "A-101"}.items()
    assert {hit.speaker for hit in earmark.search(logged, "hazel", top=7)[0].hits} == {"Hazel"}
    before = exports(logged)
    earmark.run(EXAMPLES, logged, relink=True)
    assert exports(logged) == before


def test_voices_on_several_accounts_and_accounts_with_several_voices(logged):
    (michael,) = json.loads(printed("speakers", logged, "--several-accounts", "--format", "json"))
    assert (michael["first_call"], michael["accounts"]) == ("call02", ["A-102", "A-103", "A-105"])
    shared = list(csv.DictReader(io.StringIO(printed("calls", logged, "--several-voices", "--format", "csv"))))
    assert [(row["call"], row["Account"]) for row in shared] == [(f"call{n:02d}", "A-103") for n in (3, 8, 10, 12)]


def test_the_log_filters_lists_searches_and_exports(logged, tmp_path):
    assert [c.call for c in earmark.calls(logged, where=["agent=george", "date>=2026-06-04"])] == [
        "call06",
        "call08",
        "call10",
    ]
    assert [c.call for c in earmark.calls(logged, where="Number = 555-0144")] == ["call06", "call07"]
    (found,) = earmark.search(logged, VOICES / "Emma.opus", where="Agent=Hazel")
    assert (found.searched, {hit.call for hit in found.hits}) == (7, {"call01", "call11"})
    assert earmark.export(logged, tmp_path / "x", formats="rttm", where="account=A-101").lost == {"where": 3}
    assert "no column 'colour', only Start time, Agent" in refusal("calls", logged, "--where", "colour=red")
    assert "like 2024-06-30" in refusal("calls", logged, "--where", "date>June")


def test_a_corrected_log_takes_its_old_names_away(logged, tmp_path):
    (tmp_path / "log.csv").write_text(LOG.read_text().replace("Hazel", "Hazel B"))
    earmark.run(EXAMPLES, logged, metadata=tmp_path / "log.csv")
    assert [speaker.speaker for speaker in earmark.speakers(logged)][:2] == ["Hazel B", "George"]
    assert "did you mean 'Hazel B'" in refusal("search", logged, "Hazel")


@pytest.mark.parametrize(
    ("cells", "day"),
    [
        ("03/04/2024 09:00|13/04/2024", "2024-04-03"),
        ("3/4/24 9:00 AM|4/13/24", "2024-03-04"),
        ("03.04.2024", "2024-04-03"),
        ("2024-04-03T09:00:00Z", "2024-04-03"),
        ("2024/04/03 09:00", "2024-04-03"),
        ("3 Apr 2024", "2024-04-03"),
        ("45385,375", "2024-04-03"),
        ("1712134800", "2024-04-03"),
    ],
)
def test_dates_as_phone_systems_and_spreadsheets_write_them(cells, day, tmp_path):
    (tmp_path / "log.csv").write_text(
        "Call report\n\nFile name;Call date\n" + "".join(f"a;{c}\n" for c in cells.split("|"))
    )
    assert load_call_log(tmp_path / "log.csv", None).rows[0][1].day == day


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("file,date\ncall01,03/04/2024\n", "line 2: '03/04/2024' could be either of two days: pass --day-first"),
        ("file,date\ncall01,April\n", "line 2: 'April' is not a date"),
        ("call01,Hazel\n", "needs a header row"),
        ("file\nother.wav\n", "names none of these calls"),
    ],
)
def test_a_log_that_cannot_be_used_is_refused_before_any_work(text, words, tmp_path):
    (tmp_path / "log.csv").write_text(text)
    assert words in refusal("run", EXAMPLES, "-o", tmp_path / "out", "--metadata", tmp_path / "log.csv")
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("D:\\Rec\\June\\A B.WAV", ["june/a_b"]),
        ("https://pbx/may/a%20b.mp3?key=1", ["may/a_b"]),
        ("a b.wav", ["june/a_b", "may/a_b"]),
        ("/var/spool/1700.42", ["1700.42"]),
        ("1700.42-in.wav", ["1700.42"]),
        ("x.wav", ["x", "x~2"]),
        ("x~2", ["x~2"]),
        ("v1.2.en.srt", ["v1.2"]),
        ("1700.43", []),
    ],
)
def test_a_path_from_anywhere_finds_its_call(path, expected):
    assert CallFinder(["june/a_b", "may/a_b", "1700.42", "1700", "x", "x~2", "v1.2"]).find(path) == expected


def test_without_a_log_there_are_no_accounts(archive):
    with pytest.raises(InputError, match="--metadata"):
        earmark.speakers(archive, several_accounts=True)


def test_a_sample_estimates_the_rest(tmp_path):
    calls = EXAMPLES
    tried = earmark.run(calls, tmp_path / "out", model="builtin", sample=5)
    before = sum(path.stat().st_size for path in (tmp_path / "out").iterdir())
    rest = earmark.run(calls, tmp_path / "out")
    grown = sum(path.stat().st_size for path in (tmp_path / "out").iterdir()) - before
    assert (tried.read, tried.estimate.calls, rest.read) == (5, 7, 7)
    assert tried.estimate.audio_seconds == pytest.approx(rest.audio_seconds, rel=0.15)
    assert tried.estimate.disk_bytes == pytest.approx(grown, rel=0.5)


def test_one_account_typed_two_ways_is_one(logged, tmp_path):
    (tmp_path / "log.csv").write_text("file,account\ncall01,a-101\u200b\ncall04,\uff21-101\n", "utf-8")
    earmark.run(EXAMPLES, logged, metadata=tmp_path / "log.csv")
    assert [speaker.first_call for speaker in earmark.speakers(logged, several_accounts=True)] == ["call02"]
