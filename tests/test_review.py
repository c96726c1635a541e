"""The review page and the report, in Chromium."""

import json
import re
import shutil
import socket
import subprocess
import sys
import urllib.error
import urllib.request
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright
from support import EXAMPLES, VOICES, copy_calls, printed, refusal, require, speakers_of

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
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=require(shutil.which("chromium"), "chromium"), args=QUIET)


@pytest.fixture
def page(browser):
    """It must raise no error, and ask nothing of any other address."""
    page, errors, asked = browser.new_page(), [], []
    page.on("pageerror", lambda error: errors.append(error))
    page.on("console", lambda message: "Content Security" in message.text and errors.append(message.text))
    page.on("request", lambda request: asked.append(request.url))
    yield page
    page.close()
    assert errors == []
    assert len({url.split("/")[2] for url in asked if not url.startswith("data:")}) == 1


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
        expect(page.get_by_role("status")).to_contain_text("contradicts correction 2")
        page.get_by_role("link", name="Corrections").click()
        page.get_by_role("button", name="Undo").first.click()
        expect(page.get_by_role("button", name="Undo")).to_have_count(1)

        page.get_by_role("link", name="Speakers").click()
        page.locator("input[type=file]").set_input_files(VOICES / "Emma.opus")
        expect(page.get_by_text("Found in 3 of 12 calls")).to_be_visible()
        assert page.locator("img").count() == 0
    assert list(speakers_of(archive).values()).count(name) == 3


def test_the_queue_and_the_spot_check_by_keyboard(archive, page):
    earmark.run(EXAMPLES, archive, doubtful_below=1)
    with serving(archive) as address:
        page.goto(f"{address}#/queue")
        expect(
            page.get_by_text(re.compile(r"not surely. The chance that they are one person is \d\d%"))
        ).to_be_visible()
        page.keyboard.press("n")
        expect(page.get_by_text("whose split is doubtful")).to_be_visible()
        page.keyboard.press("2")
        until_playing(page, 0)
        page.keyboard.press("s")
        expect(page.get_by_role("status")).to_contain_text("are one person")
        assert [own.kind for own in earmark.corrections(archive)] == ["same"]
        page.keyboard.press("u")
        expect(page.get_by_role("status")).to_contain_text("Took back")

        page.get_by_role("link", name="Spot check").click()
        for judged, key in enumerate("ssd", 1):
            expect(page.get_by_text("drawn at random")).to_be_visible()
            page.keyboard.press(key)
            expect(page.locator("dd").first).to_have_text(str(judged))
        expect(page.locator("dd")).to_have_text(["3", "1", "33%", "6.1% to 79%"])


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
        assert b"has moved, gone or changed: give 'earmark run'" in ask(f"{address}api/audio?call=call02")[1]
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
