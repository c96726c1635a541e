"""The review page and the report, in Chromium and Firefox."""

import json
import os
import re
import shutil
import socket
import subprocess
import sys
import urllib.error
import urllib.request
from contextlib import contextmanager
from dataclasses import replace
from datetime import date

import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright
from support import EXAMPLES, RATE, VOICES, copy_calls, der, example, exports, printed, refusal, require, speakers_of

import earmark
from earmark.archive.database import open_for_writing
from earmark.archive.publish import publish
from earmark.core.results import Side

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
PLAYING = "(audio => !audio.paused && audio.readyState > 2 && audio.currentTime > %s)(document.querySelector('audio'))"
expect.set_options(timeout=30_000)


@contextmanager
def serving(archive, *options):
    command = [sys.executable, "-m", "earmark", "review", archive, "--no-browser", *options]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield re.search(r"http://127\.0\.0\.1:\d+/[\w-]{32}/", server.stdout.readline())[0]
        finally:
            server.terminate()


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    name = os.environ.get("EARMARK_BROWSER", "chromium")
    program = require(shutil.which(name), name)
    with sync_playwright() as playwright:
        if name == "chromium":
            yield playwright.chromium.launch(executable_path=program, args=QUIET)
        else:
            with silent_sound_card(tmp_path_factory.mktemp("sound")) as environment:
                yield playwright.firefox.launch(channel="moz-firefox", executable_path=program, env=environment)


@contextmanager
def silent_sound_card(folder):
    """Firefox plays nothing without one. This gives the environment in which it finds it."""
    server = require(shutil.which("pulseaudio"), "PulseAudio")
    modules = ["module-null-sink", f"module-native-protocol-unix auth-anonymous=1 socket={folder}/socket"]
    command = [server, "-n", "--exit-idle-time=-1", "--use-pid-file=no", *(f"--load={own}" for own in modules)]
    with subprocess.Popen(command, env=os.environ | {"HOME": str(folder)}) as process:
        try:
            yield os.environ | {"PULSE_SERVER": f"unix:{folder}/socket"}
        finally:
            process.terminate()


@pytest.fixture
def page(browser):
    """It must raise no error, and ask nothing of any other address."""
    page, errors, asked = browser.new_context().new_page(), [], []
    # Firefox also reports the plain errors that the page throws on purpose and shows as messages.
    is_firefox = browser.browser_type.name == "firefox"
    page.on("pageerror", lambda error: (is_firefox and error.name == "Error") or errors.append(error))
    page.on("console", lambda message: "Content Security" in message.text and errors.append(message.text))
    page.on("request", lambda request: asked.append(request.url))
    yield page
    page.context.close()
    assert errors == []
    assert len({url.split("/")[2] for url in asked if url.startswith("http")}) <= 1


def until_playing(page, after):
    for _ in range(600):  # wait_for_function needs eval, which the page forbids
        if page.evaluate(PLAYING % after):
            return page.evaluate("document.querySelector('audio').currentTime")
        page.wait_for_timeout(50)
    raise AssertionError("nothing plays")


def test_listening_searching_and_correcting(archive, page):
    name = "<img src=x onerror=alert(1)> Ó/#?"
    with serving(archive) as address:
        page.goto(address)
        expect(page.locator("tbody tr")).to_have_count(6)
        page.get_by_label("Play S0002").click()
        until_playing(page, 0)
        page.get_by_role("searchbox").fill("s0002")
        expect(page.locator("tbody tr")).to_have_count(1)
        page.get_by_role("link", name="S0002").click()
        expect(page.locator(".call")).to_have_count(3)
        lane = page.locator(".lanes svg").first
        lane.click(position={"x": lane.bounding_box()["width"] / 2, "y": 5})
        assert 15 < until_playing(page, 15) < 31.3

        page.get_by_label("A name for this speaker").fill(name)
        page.keyboard.press("Enter")
        expect(page.locator("h1")).to_have_text(name)
        page.get_by_label("The same person").fill("S0005")
        page.keyboard.press("Enter")
        expect(page.locator(".call")).to_have_count(6)
        page.get_by_label("Tick call03").check()
        page.get_by_role("button", name="Split off").click()
        expect(page.get_by_role("status")).to_contain_text("Not saved. That contradicts correction 2")
        assert "earmark" not in page.get_by_role("status").inner_text()
        page.get_by_role("link", name="Corrections").click()
        page.get_by_role("button", name="Undo").first.click()
        expect(page.get_by_role("button", name="Undo")).to_have_count(1)

        page.get_by_role("link", name="Speakers").click()
        page.locator("input[type=file]").set_input_files(VOICES / "Emma.opus")
        expect(page.get_by_text("Found in 3 of 12 calls")).to_be_visible()
        expect(page.get_by_text(re.compile(r"score \d+\.\d: .* support for one person"))).to_have_count(3)
        assert page.locator("img").count() == 0
    assert list(speakers_of(archive).values()).count(name) == 3


def double_click(button):
    """Playwright sends Firefox two first clicks. So there, the second is made as a mouse would make it."""
    if button.page.context.browser.browser_type.name == "chromium":
        return button.dblclick(delay=150)
    box = button.bounding_box()
    button.click()
    button.page.wait_for_timeout(300)
    event = "new MouseEvent('click', {bubbles: true, cancelable: true, detail: 2})"
    second = f"([x, y]) => document.elementFromPoint(x, y).dispatchEvent({event})"
    return button.page.evaluate(second, [box["x"] + box["width"] / 2, box["y"] + box["height"] / 2])


def status(page):
    return expect(page.get_by_role("status"))


def question(page):
    expect(page.locator(".pair .card")).to_have_count(2)
    return page.locator(".pair").inner_text()


@pytest.fixture
def mixed(archive):
    """The linking has joined Emma and Michael."""
    with open_for_writing(archive) as store:
        with store.changing() as database:
            database.execute("UPDATE sides SET cluster = 2 WHERE cluster = 4")
        publish(store)
    return archive


def test_the_queue_goes_on_until_a_mixed_speaker_is_right_and_undo_restores_it(mixed, builtin_archive, page):
    truth, before, keys = speakers_of(builtin_archive), exports(mixed), 0
    with serving(mixed) as address:
        page.goto(f"{address}#/queue")
        expect(page.get_by_text(re.compile(r"^\d+ left$"))).to_be_visible()
        page.keyboard.press("2")
        until_playing(page, 0)
        while page.locator(".pair").count():
            calls, labels = (page.locator(f".pair .lead {own}").all_inner_texts() for own in ("a.id", ".chip"))
            people = [
                truth[side]
                for side, label in speakers_of(mixed).items()
                if (side[0], label) in zip(calls, labels, strict=True)
            ]
            page.keyboard.press("s" if people[0] == people[1] else "d")
            keys += 1
            status(page).to_contain_text(re.compile("Saved: .*(is now|are now|Nobody moved)"))
            expect(page.locator("body")).not_to_have_attribute("aria-busy", "true")
            assert len(earmark.corrections(mixed)) == keys
        expect(page.get_by_text("Nothing more needs an ear")).to_be_visible()
        assert (
            len({(truth[side], label) for side, label in speakers_of(mixed).items()})
            == len(earmark.speakers(mixed))
            == 6
        )
        for _ in range(keys):
            page.keyboard.press("u")
            expect(page.locator("body")).not_to_have_attribute("aria-busy", "true")
    assert exports(mixed) == before


def test_an_answer_that_is_not_saved_stays_on_the_page(mixed, page, tmp_path):
    with serving(mixed) as address:
        page.goto(f"{address}#/queue")
        first = question(page)
        page.keyboard.press("s")
        status(page).to_contain_text("Saved")
        second, seen = question(page), []

        def during_the_run(stage, done, total):
            if stage == "Reading calls" and done == total:
                expect(page.locator("#run")).to_be_visible()
                for key in "du":
                    page.keyboard.press(key)
                    status(page).to_contain_text("Not saved. A run is under way")
                    expect(page.locator("body")).not_to_have_attribute("aria-busy", "true")
                seen.extend([question(page), page.evaluate("fetch('api/queue').then(answer => answer.text())")])

        earmark.run({"new": (example(3)[0][::-1], RATE)}, mixed, progress=during_the_run)
        assert (seen[0], '"new"' in seen[1], len(earmark.corrections(mixed))) == (second, False, 1)
        expect(page.locator("#run")).to_be_hidden()
        page.keyboard.press("u")
        status(page).to_contain_text("Took back")
        assert (question(page), earmark.corrections(mixed)) == (first, [])
    page.keyboard.press("d")
    status(page).to_contain_text("Not saved. The review server has stopped")
    assert question(page) == first


def test_a_double_click_and_a_stale_tab_each_store_one_correction(mixed, page):
    with serving(mixed) as address:
        stale = page.context.new_page()
        for tab in (stale, page):
            tab.goto(f"{address}#/queue")
            question(tab)
        for tab in (page, stale):
            tab.bring_to_front()
            double_click(tab.get_by_role("button", name="Different"))
            status(tab).to_contain_text("Saved")
        assert len(earmark.corrections(mixed)) == 1
        stale.close()
        page.get_by_role("link", name="Corrections").click()
        expect(page.locator(".correction time")).to_contain_text(str(date.today().year))
        page.get_by_label("Play correction 1").click()
        until_playing(page, 0)
        expect(page.locator(".correction a")).to_have_attribute("href", re.compile("#/call/call"))
        double_click(page.get_by_role("button", name="Undo"))
        expect(page.get_by_text("None yet")).to_be_visible()
        status(page).to_contain_text("Took back")


def test_a_call_with_one_voice_is_asked_about_and_split_again(tmp_path, page):
    calls, out = copy_calls(tmp_path / "calls", 1), tmp_path / "out"
    earmark.run(calls, out, model="builtin", speakers=1)
    with open_for_writing(out) as store, store.changing() as database:  # as if the count had missed the second voice
        database.execute("UPDATE calls SET confidence = 0.6")
    with serving(out) as address:
        stale = page.context.new_page()
        for tab in (stale, page):
            tab.goto(f"{address}#/queue")
            expect(tab.get_by_text("Only one voice was found")).to_be_visible()
        page.keyboard.press("1")
        until_playing(page, 0)
        for tab in (page, stale):
            tab.bring_to_front()
            tab.keyboard.press("d")
            status(tab).to_contain_text("Saved: in call01, there are 2 voices")
        expect(page.get_by_text("Nothing more needs an ear")).to_be_visible()
    assert len(earmark.corrections(out)) == 1
    assert der(example(1)[1], earmark.open(out).diarization("call01").turns) < 0.05


def test_the_spot_check_judges_each_link_once(tmp_path, page):
    earmark.run(copy_calls(tmp_path / "calls", 1, 3, 5), tmp_path / "out", model="builtin")
    with serving(tmp_path / "out") as address:
        page.goto(f"{address}#/spot-check")
        for judged, key in enumerate("sd", 1):
            expect(page.get_by_text(f"{3 - judged} left")).to_be_visible()
            page.keyboard.press(key)
            expect(page.locator("dd").first).to_have_text(str(judged))
            page.reload()
        expect(page.get_by_text("Nothing more needs an ear")).to_be_visible()
        expect(page.locator("dd")).to_have_text(["2", "1", "50%", "9.5% to 91%"])


def test_names_from_the_log_obey_the_page_and_a_name_in_use_is_asked_about(logged, page):
    def submit(label, text):
        page.get_by_label(label).fill(text)
        page.keyboard.press("Enter")

    with serving(logged) as address:
        page.goto(f"{address}#/speaker/Hazel")
        submit("The same person", "George")
        status(page).to_contain_text("Not saved. They talk to each other in call09")
        page.get_by_label("Tick call11").check()
        page.get_by_role("button", name="Split off").click()
        status(page).to_contain_text("Split off as S0007")
        page.goto(f"{address}#/speaker/S0004")
        expect(page.locator("h1")).to_have_text("S0004")
        for name in ("michael", "Michael"):
            submit("A name for this speaker", name)
            expect(page.locator("h1")).to_have_text(name)
        page.goto(f"{address}#/speaker/S0005")
        expect(page.locator("h1")).to_have_text("S0005")
        submit("A name for this speaker", "Michael")
        expect(page.get_by_role("alertdialog")).to_contain_text("Is S0005 the same person?")
        assert len(earmark.calls(logged, speaker="Michael")) == 3
        page.get_by_role("button", name="Yes, the same person").click()
        expect(page.locator(".call")).to_have_count(6)
    assert len(earmark.calls(logged, speaker="Hazel")) == 6


def test_a_calls_turns_are_corrected_on_its_screen(logged, page):
    earmark.run(EXAMPLES, logged, doubtful_below=1)
    before = exports(logged)

    def press(key, saying):
        page.keyboard.press(key)
        status(page).to_contain_text(saying)
        expect(page.locator("body")).not_to_have_attribute("aria-busy", "true")

    with serving(logged) as address:
        page.goto(f"{address}#/calls")
        page.get_by_role("link", name="call01").click()
        expect(page.locator(".wave path")).to_have_attribute("d", re.compile("^M"))
        expect(page.locator(".facts")).to_contain_text("A-101")
        turns = page.get_by_role("option").count()
        for key in ("ArrowRight", "ArrowRight", "ArrowLeft"):
            page.keyboard.press(key)
        expect(page.get_by_role("timer")).to_have_text("0:05.0 / 0:31")
        page.keyboard.press("ArrowDown")
        press("n", "is a new voice")
        expect(page.locator(".lane")).to_have_count(3)
        expect(page.get_by_text("Checked", exact=True)).to_be_visible()
        page.get_by_role("option").nth(1).click()
        press("1", "is side 1")
        page.get_by_role("option").last.click()
        press("x", "is cut")
        expect(page.get_by_role("option")).to_have_count(turns - 1)
        page.get_by_label("Number of voices").press("ArrowDown")
        press("Enter", "there is 1 voice")
        assert earmark.calls(logged, status="ok")[0].speakers == ("Hazel",)
        for words in ("1 voice", "is cut", "side 1", "new voice"):
            press("u", re.compile(f"Took back.*{words}"))
    assert exports(logged) == before


def test_one_box_finds_calls_and_back_and_reload_keep_the_place(logged, page):
    earmark.name(logged, "S0002", "Zoë Ørsted")
    with open_for_writing(logged) as store:
        model = store.call("call04")
        for number in range(50):
            store.save_call(replace(model.recording, call=f"more{number}", digest=str(number)), model.analysis)
        publish(store)
    with serving(logged) as address:
        page.goto(f"{address}#/calls")
        for text, count in {
            "555-0144": 2,
            "george A-103": 2,
            "call07.opus": 1,
            "agent=Hazel and Start time>2026-06-08 zoe": 1,
            "zoe orsted": 53,
        }.items():
            page.get_by_role("searchbox").fill("nothing like it")
            expect(page.get_by_text("No call matches")).to_be_visible()
            page.get_by_role("searchbox").fill(text)
            expect(page.locator(".count")).to_have_text(f"{count} call{'s' * (count > 1)}")
        page.get_by_role("button", name="Show more").click()
        page.get_by_role("link", name="more9").click()
        expect(page.locator("h1")).to_have_text("more9")
        for leave in (page.go_back, page.reload):
            leave()
            expect(page.get_by_role("searchbox")).to_have_value("zoe orsted")
            expect(page.get_by_role("link", name="more9")).to_be_in_viewport()
        page.get_by_role("link", name="Speakers").click()
        page.locator("input[type=file]").set_input_files(VOICES / "Emma.opus")
        page.get_by_role("button", name="Show more").click()
        expect(page.locator(".call")).to_have_count(53)


def test_long_names_and_the_account_are_whole_on_a_phone(logged, page):
    name = "Maria-Alexandra Featherstonehaugh of Accounts"
    earmark.name(logged, "S0002", name)
    page.set_viewport_size({"width": 380, "height": 800})
    cut_off = (
        "[...document.querySelectorAll('.chip, .account')].filter(own => own.scrollWidth > own.clientWidth).length"
    )
    with serving(logged) as address:
        for place in ("speakers", "call/call01", "calls", None):
            page.goto("about:blank")
            page.goto(f"{address}#/{place}" if place else (logged / "report.html").as_uri())
            expect(page.get_by_text(name, exact=True).filter(visible=True).first).to_be_visible()
            assert (page.evaluate(cut_off), page.evaluate("document.documentElement.scrollWidth") <= 380) == (0, True)
        expect(page.get_by_text("Account A-101").first).to_be_visible()
        expect(page.locator(".summary")).to_contain_text(
            "covers 12 calls, 6.9 min in all, from 2026-06-01 to 2026-06-16"
        )


def test_alerts_are_heard_confirmed_and_dismissed(logged, page):
    with serving(logged) as address:
        page.goto(f"{address}#/alerts")
        expect(page.get_by_text("S0004 is not the usual voice on A-103")).to_be_visible()
        page.get_by_role("button", name="Listen at").first.click()
        until_playing(page, 1)
        for left, verdict in ((2, "Confirm"), (1, "Dismiss")):
            page.get_by_role("button", name=verdict).first.click()
            expect(page.locator(".count")).to_contain_text(f"{left} of 3 open")
    assert [own.status for own in earmark.alerts(logged, all_alerts=True)] == ["open", "dismissed", "confirmed"]


def test_a_report_says_which_recordings_it_could_not_find(tmp_path):
    calls, said = copy_calls(tmp_path / "calls", 1, 2), []
    earmark.run(calls, tmp_path / "out", model="builtin")
    (calls / "call02.opus").unlink()
    text = earmark.report(tmp_path / "out", tmp_path / "a.html", audio=True, notify=said.append).read_text()
    assert (text.count("<audio"), "were not found: call02" in text, said[0].endswith("not found: call02")) == (
        2,
        True,
        True,
    )


def test_the_server_answers_only_its_own_page_and_serves_only_the_archives_calls(tmp_path):
    calls, out = copy_calls(tmp_path / "calls", 1, 2), tmp_path / "out"
    earmark.run(calls, out, model="builtin")
    shutil.copy(EXAMPLES / "call03.opus", calls / "call02.opus")
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def ask(url, data=None, **headers):
        try:
            with opener.open(urllib.request.Request(url, data, headers)) as response:
                return response.status, response.read()
        except urllib.error.HTTPError as error:
            return error.code, error.read()

    with serving(out) as address:
        root, merge = (
            address.rsplit("/", 2)[0],
            json.dumps({"action": "merge", "speakers": ["S0001", "S0003"]}).encode(),
        )
        assert ask(f"{address}api/audio?call=call01", Range="bytes=0-3") == (206, b"RIFF")
        assert [ask(url)[0] for url in (f"{root}/", f"{root}/api/overview", f"{root}/{'x' * 32}/api/overview")] == [
            403
        ] * 3
        assert ask(f"{address}api/overview", Host="elsewhere.example")[0] == 403
        assert ask(f"{address}api/correct", merge, Origin="http://127.0.0.1:1")[0] == 403
        assert ask(f"{address}api/correct", b"[]")[0] == 400
        assert ask(f"{address}api/audio?call={calls / 'call01.opus'}")[0] == 400
        assert ask(f"{address}..%2Fapp.py")[0] == 404
        assert b"has moved, gone or changed" in ask(f"{address}api/audio?call=call02")[1]
    assert earmark.corrections(out) == []


def test_a_port_in_use_gets_one_line(builtin_archive):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "is in use: choose another" in refusal("review", builtin_archive, "--port", taken.getsockname()[1])


@pytest.mark.parametrize("width", [1200, 380])
def test_the_report_stands_alone_and_has_audio_only_if_asked(builtin_archive, page, width, tmp_path):
    page.set_viewport_size({"width": width, "height": 800})
    page.goto((builtin_archive / "report.html").as_uri())
    assert [page.locator(what).count() for what in (".call", ".bars div", "audio")] == [12, 20, 0]
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    printed("report", builtin_archive, "-o", tmp_path / "loud.html", "--audio")
    page.goto((tmp_path / "loud.html").as_uri())
    assert page.locator("audio").count() == 6
    page.mouse.click(1, 1)
    page.evaluate("document.querySelector('audio').play()")
    until_playing(page, 0)


def test_the_report_of_the_worst_archive_is_small(archive):
    rng = np.random.default_rng(0)
    with open_for_writing(archive) as store:
        store.database.execute("PRAGMA synchronous = OFF")
        model = store.calls()[0]
        busy = Side(np.arange(0, 400_000, 1000).reshape(-1, 2), None)
        analysis = replace(
            model.analysis, seconds=4000, sides=(busy,) * 5, confidence=0.1, reason="<" * 999, segments=()
        )
        for number in range(230):
            store.save_call(replace(model.recording, call="&" * 999 + str(number), digest=str(rng.random())), analysis)
        publish(store)
    assert 1e6 < (archive / "report.html").stat().st_size < 2e6  # 60 samples add 1.4 MB
