"""The phone system's call log: agents, accounts and filters."""

import csv
import io
import json
from datetime import datetime, timedelta
from pathlib import Path

import openpyxl
import pytest
from support import EXAMPLES, ROOT, VOICES, calls_of, copy_calls, exports, printed, refusal, rows

import earmark
from earmark.core.errors import InputError
from earmark.formats.call_log import load_call_log
from earmark.formats.call_paths import CallFinder
from earmark.formats.quantities import in_order

LOG = ROOT / "examples" / "log.csv"


def entries(log, *calls):
    finder = CallFinder({call: f"/calls/{call}.opus" for call in calls})
    return load_call_log(log, None).join(finder, lambda _: {}).entries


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
    assert earmark.export(logged, tmp_path / "x", formats="rttm", where="account=A-101", notify=print).lost == {
        "where": 3
    }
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
        ("Wed 03/04/2024 10:07|Sat 13/04/2024", "2024-04-03"),
        ("10:07 03/04/2024|10:07 13/04/2024", "2024-04-03"),
        ("Wednesday, April 3, 2024 9:00 PM", "2024-04-03"),
        ("03/04/24|15/04/24", "2024-04-03"),
        ("20240403", "2024-04-03"),
        ("0000-00-00 00:00:00|3/4/2024|13/4/2024", "?"),
        ("1970-01-01 00:00:00", "?"),
        ("30/12/1899", "?"),
        ("N/A|2024-04-03", ""),
    ],
)
def test_dates_as_phone_systems_and_spreadsheets_write_them(cells, day, tmp_path):
    (tmp_path / "log.csv").write_text(
        "Call report\n\nFile name;Call date\n" + "".join(f"{n};{c}\n" for n, c in enumerate(cells.split("|")))
    )
    assert entries(tmp_path / "log.csv", "0")["0"].day == day


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("file,date\ncall01,03/04/2024\n", "line 2: '03/04/2024' could be either of two days: pass --day-first"),
        ("file,date\ncall01,April\n", "line 2: 'April' is not a date"),
        ("file,date\ncall01,13/06/2026\ncall02,26-06-03\n", "line 3: '26-06-03' is not a date like the others"),
        ("file,date\ncall01,24-06-03\ncall02,24-06-13\n", "line 2: '24-06-03' could be either of two days"),
        ("file,date\ncall01,13/06/2026\ncall02,06/14/2026\n", "line 2: '13/06/2026' could be either"),
        ("Calls\nName,Phone\nx,1\n", "needs a header row with the column 'file': its columns are 'Name', 'Phone'"),
        ('file,account,note\ncall01,A-1,"urgent\ncall02,A-2,\n', "line 2: a quote is left open"),
        ('file,account,note\ncall01,A-1,"urgent\ncall02,A-2,5"\ncall03,A-3,\n', "line 2: a quote is left open"),
        ("file,name,account\ncall01,Smith, John,A-1\ncall02,Jones,A-2\n", "line 2: it has 4 cells"),
        ("file,name,account\ncall01,Smith, John,\ncall02,Jones,A-2\ncall03,Lee,\n", "line 2: it has 4 cells"),
        ("file,name,account\ncall01,A-1\ncall02,Jones,A-2\n", "line 2: it has 2 cells"),
        ("file\nother.wav\n", "names none of these calls"),
    ],
)
def test_a_log_that_cannot_be_used_is_refused_before_any_work(text, words, tmp_path):
    (tmp_path / "log.csv").write_text(text)
    assert words in refusal("run", EXAMPLES, "-o", tmp_path / "out", "--metadata", tmp_path / "log.csv")
    assert not (tmp_path / "out").exists()


CLEAN = (
    "Recording,Date,Agent,Account\r\n"
    "call01.opus,2026-06-01 10:07:00,José,007\r\n"
    "call02.opus,2026-06-13 11:00:00,José,A-2\r\n"
)


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.encode("cp1252"),
        CLEAN.replace(",", "\t").encode("utf-16"),
        CLEAN.encode("utf-8-sig"),
        CLEAN.replace("\r\n", "\r").encode(),
        ("sep=;\r\n" + CLEAN.replace(",", ";")).encode(),
        *((title + CLEAN).encode() for title in ("Call report,,,\n\n", "Recording\n", 'Report,"Calls\nFile,a.csv\n')),
        *(
            (CLEAN + end).encode()
            for end in ("Total,2 calls,,\n", ",,,\nMade by PBX 4\n", "call99,0000-00-00,,\n", CLEAN)
        ),
        CLEAN.replace("007", '="007"').replace("\r\n", ",\r\n").encode(),
    ],
)
def test_a_log_as_people_save_it_gives_what_the_clean_one_does(content, tmp_path):
    (tmp_path / "clean.csv").write_text(CLEAN)
    (tmp_path / "log.csv").write_bytes(content)
    clean = entries(tmp_path / "clean.csv", "call01", "call02")
    assert (clean["call01"].agent, clean["call01"].account) == ("José", "007")
    assert entries(tmp_path / "log.csv", "call01", "call02") == clean


def test_a_workbook_with_a_sheet_for_each_month(tmp_path):
    book, header = openpyxl.Workbook(), ["Recording", "Date", "Account", "Duration"]
    book.active.append(["Notes"])
    for name, row in {"May": [1001, datetime(2026, 5, 6, 9), 7.0], "June": [1002, datetime(2026, 6, 5), "007"]}.items():
        sheet = book.create_sheet(name)
        for cells in (["Calls in " + name], [], header, [*row, timedelta(seconds=75)], ["Total", None, 1]):
            sheet.append(cells)
    book.save(tmp_path / "log.xlsx")
    found = entries(tmp_path / "log.xlsx", "1001", "1002").values()
    assert [(own.day, own.account, own.fields["Duration"]) for own in found] == [
        ("2026-05-06", "7", "0:01:15"),
        ("2026-06-05", "007", "0:01:15"),
    ]


def test_a_column_is_taken_for_what_it_holds(tmp_path):
    (tmp_path / "log.csv").write_text(
        'Call ID,Recording,Start time,Day,Note\ncall01,Yes,10:07,2026-06-01,"a,\nb, c, d, e, f"\n'
    )
    assert entries(tmp_path / "log.csv", "call01")["call01"].day == "2026-06-01"


CALLS = {
    "june/a_b": "/data/june/a b.wav",
    "may/a_b": "/data/may/a b.wav",
    "may/0001": "/data/may/0001.wav",
    "1700.42": "/data/1700.42-in.wav",
    "1700": "/data/1700.wav",
    "x": "/data/x.ogg",
    "x~2": "/data/x.wav",
}


@pytest.mark.parametrize(
    "expected",
    [
        {"D:\\Rec\\June\\A B.WAV": ["june/a_b"], "D:\\Rec\\July\\0001.WAV": []},
        {"https://pbx/may/a%20b.mp3?key=1": ["may/a_b"]},
        {"a b.wav": ["june/a_b", "may/a_b"], "./may/a b": ["may/a_b"], "june/0001.wav": [], "0001": ["may/0001"]},
        {"/var/spool/1700.42": ["1700.42"], "1700.42-out.wav": ["1700.42"], "1700.43": []},
        {"x.wav": ["x~2"], "x": ["x", "x~2"], "x~2": ["x~2"]},
        {"/data/may/a b.wav": ["may/a_b"], "/backup/may/0001.wav": []},
        {"/pbx/may/0001.wav": ["may/0001"], "/old/june/a b.wav": [], "/pbx/may/a b.wav": ["may/a_b"]},
        {"/pbx/april/0001.wav": []},
        {"/data/spam/0001.wav": []},
        {"/pbx/ann/0001.wav": [], "/pbx/bob/0001.wav": []},
        {"/var/spool/monitor/0001.wav": ["may/0001"]},
    ],
)
def test_a_logs_paths_find_only_calls_whose_folders_agree(expected):
    assert CallFinder(CALLS).find_rows(expected, Path("/logs")) == expected


@pytest.mark.parametrize(
    "form", ["{month}/0001.opus", "{root}/{month}/0001.opus", "D:\\pbx\\{month}\\0001.opus", "0001"]
)
def test_a_month_at_a_time_and_no_row_lands_on_another_months_call(form, tmp_path):
    out, logs = tmp_path / "out", []
    for number, month in enumerate(("june", "july"), 6):
        (copy_calls(tmp_path / month, number) / f"call0{number}.opus").rename(tmp_path / month / "0001.opus")
        logs.append(tmp_path / f"{month}.csv")
        logs[-1].write_text(f"file,date\n{form.format(month=month, root=tmp_path)},2026-0{number}-01\n")
        printed("run", tmp_path / month, "-o", out, "--model", "builtin", *(f"--metadata={log}" for log in logs))
    assert [row["date"] for row in calls_of(out).values()] == ["2026-06-01", "2026-07-01"]
    assert earmark.forget(out, before="2026-06-15").call_ids == ["0001"]
    if form != "0001":
        assert "names none" in refusal("run", tmp_path / "july", "-o", tmp_path / "new", "--metadata", logs[0])


@pytest.mark.parametrize(
    ("title", "cells", "wanted", "above"),
    [
        ("Amount", "1,200|900|$5,000|-50|(1,000.50)", "1000", "1,200|$5,000"),
        ("Amount", "1.200,50 €|900 €|12,5 €", "1000", "1.200,50 €"),
        ("Score", "0.5|12.345|1e3", "2", "12.345|1e3"),
        ("Duration", "9:05|12:30|0:40|1:00:10", "5:00", "9:05|12:30|1:00:10"),
        ("Talk time", "00:05:30|00:04:00", "5:00", "00:05:30"),
        ("billsec", "330|59", "5:00", "330"),
        ("Length", "5m 30s|45s|1h", "300", "5m 30s|1h"),
        ("Start time", "09:05:00|13:00:00", "12:00", "13:00:00"),
        ("Ended", "9:05 AM|1:10 PM|12:30 AM", "12:00", "1:10 PM"),
        ("Ended", "6/15/2026|10/1/2026|12/2/2025", "2026-06-15", "10/1/2026"),
        ("Ended", "15/6/2026 9:00|15/6/2026 17:30", "2026-06-15 12:00", "15/6/2026 17:30"),
        ("Ended", "2026-06-15 09:00|2026-06-01 17:30", "17:00", "2026-06-01 17:30"),
    ],
)
def test_cells_are_ordered_as_what_they_are(title, cells, wanted, above):
    numbers, value = in_order(title, cells.split("|"), wanted, None)
    assert [cell for cell, number in numbers.items() if number > value] == above.split("|")


@pytest.mark.parametrize(
    ("cells", "wanted", "words"),
    [
        ("Ann|Bob", "B", "since it holds 'Ann'"),
        ("5|about 7", "6", "since it holds 'about 7'"),
        ("$5|€7", "6", "mixes"),
        ("1.200|900", "1000", "either of two numbers"),
        ("5|7", "June", "holds numbers"),
        ("00:05:30|00:04:00", "5:00", "times or durations"),
    ],
)
def test_cells_that_have_no_order_are_refused(cells, wanted, words):
    with pytest.raises(InputError, match=words):
        in_order("Column", cells.split("|"), wanted, None)


def test_where_takes_earmarks_own_columns_and_counts_calls_with_no_value(archive, tmp_path):
    def chosen(*where):
        return [call.call for call in earmark.calls(archive, where=where, notify=said.append)]

    said, table = [], calls_of(archive)
    assert (
        chosen("seconds>35", "status=ok", "speakers=2") == [c for c in table if float(table[c]["seconds"]) > 35] != []
    )
    assert chosen("confidence<0.95") == [call for call in table if float(table[call]["confidence"]) < 0.95] != []
    (tmp_path / "log.csv").write_text(
        "file,date,Ended,Status\ncall01,2026-06-01,1/6/2026,busy\ncall02,2026-06-03,3/6/2026,\n"
    )
    earmark.run(EXAMPLES, archive, metadata=tmp_path / "log.csv")
    assert (chosen("Ended>2026-06-02"), said) == (["call02"], ["10 of the 12 calls have no value for 'Ended'."])
    assert chosen("status=busy", "earmark_status=ok") == ["call01"]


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


def cdr(account, start, uniqueid):
    return (
        f'"{account}","555","101","internal","""Ann, Lee"" <555>","PJSIP/a-01","PJSIP/101-02","Dial","PJSIP/101,,tT",'
        f'"{start}",,"{start}",40,35,"ANSWERED","DOCUMENTATION","{uniqueid}",""\n'
    )


def contact(number):
    own = f"0a1b2c3d-0000-4000-8000-00000000000{number}"
    return {
        "ContactId": own,
        "AWSAccountId": "123456789012",
        "InitiationTimestamp": f"2024-06-0{number}T10:00:00Z",
        "Agent": {"Username": "ann", "HierarchyGroups": None},
        "Attributes": {"accountNumber": f"A-{number}"},
        "Recording": {"Location": f"bucket/connect/x/CallRecordings/2024/06/0{number}/{own}_20240601T10:00_UTC.wav"},
        "Recordings": [{"Type": "AUDIO"}],
    }


CONNECT = [f"{contact(n)['ContactId']}_20240601T10:00_UTC" for n in (1, 2)]
ASTERISK = ["exten-101-555-20240601-100000-1719741600.4", "exten-101-555-20240602-100000-1719741600.42"]


@pytest.mark.parametrize(
    ("text", "calls"),
    [
        (
            cdr("A-1", "2024-06-01 10:00:00", "1719741600.4") + cdr("A-2", "2024-06-02 10:00:00", "1719741600.42"),
            ASTERISK,
        ),
        (
            "calldate,clid,accountcode,uniqueid,recordingfile\n"
            + "".join(f"2024-06-0{n} 10:00:00,x,A-{n},1.{n},{own}.wav\n" for n, own in enumerate(ASTERISK, 1)),
            ASTERISK,
        ),
        ("".join(json.dumps(contact(n)) for n in (1, 2)), CONNECT),
        (json.dumps([contact(1), contact(2)], indent=2), CONNECT),
    ],
    ids=["Master.csv", "FreePBX", "Connect from Kinesis", "Connect as a list"],
)
def test_the_logs_that_phone_systems_write(text, calls, tmp_path):
    (tmp_path / "log").write_text(text)
    found = entries(tmp_path / "log", *calls, "1719741600")
    assert {call: (own.day, own.account) for call, own in found.items()} == {
        call: (f"2024-06-0{n}", f"A-{n}") for n, call in enumerate(calls, 1)
    }


def test_twilios_two_lists_and_a_layout_that_the_archive_remembers(tmp_path):
    calls, out, logs = tmp_path / "calls", tmp_path / "out", [tmp_path / "calls.json", tmp_path / "recordings.json"]
    for n in (1, 2):
        (copy_calls(calls, n) / f"call0{n}.opus").rename(calls / f"RE{n:032d}.opus")
        about = {"account_sid": "AC1", "start_time": f"Mon, 0{n} Jun 2024 22:23:00 +0000", "price": None}
        logs[0].write_text(json.dumps({"page": 0, "calls": [about | {"sid": f"CA{n:032d}", "from": f"+155500{n}"}]}))
        logs[1].write_text(json.dumps({"recordings": [about | {"sid": f"RE{n:032d}", "call_sid": f"CA{n:032d}"}]}))
        options = ["--column", "account=From"] * (n == 1)
        said = printed("run", calls, "-o", out, "--model", "builtin", *(f"--metadata={log}" for log in logs), *options)
        assert f"In {logs[0]}: file is 'sid', date is 'start_time', no agent, account is 'from'." in said
        assert [own.call[-1] for own in earmark.calls(out, where=[f"account=+155500{n}", f"date=2024-06-0{n}"])] == [
            str(n)
        ]
    assert "the column 'Ticket': its columns are" in refusal(
        "run", calls, "-o", out, "--metadata", logs[0], "--column", "file=Ticket"
    )
    assert "not 'colour'" in refusal("run", calls, "-o", out, "--metadata", logs[0], "--column", "colour=Sid")
