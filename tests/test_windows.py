"""What differs on Windows, simulated."""

import mimetypes
import os
from pathlib import Path

import pytest
from support import EXAMPLES, calls_of, exports, refusal, speakers_of

import earmark
from earmark.page.app import make_app
from earmark.page.publisher import Publisher


@pytest.fixture
def held(monkeypatch):
    """The patterns of the files that another program has open. Nor can a folder be replaced."""
    patterns, replace, unlink = [], os.replace, os.unlink

    def refuse(path):
        if any(map(Path(path).match, patterns)) or Path(path).is_dir():
            raise PermissionError(13, "Access is denied")

    monkeypatch.setattr(os, "replace", lambda source, target: refuse(target) or replace(source, target))
    monkeypatch.setattr(os, "unlink", lambda path, **more: refuse(path) or unlink(path, **more))
    return patterns


@pytest.mark.parametrize("name", ["calls.csv", "sides.csv", "speakers.csv"])
def test_a_file_that_excel_holds_fails_no_run_and_is_written_by_the_next(name, held, builtin_archive, tmp_path):
    calls, out, said = sorted(EXAMPLES.iterdir()), tmp_path / "out", []
    earmark.run(calls[:2], out, model="builtin")
    before = exports(out)
    held.append(name)
    assert earmark.run(calls[:3], out, notify=said.append).read == 1
    assert [own for own, text in exports(out).items() if text == before[own]] == [name]
    assert said == [
        f"{name} is open in another program, so it is out of date. Close it, and the next run will write it."
    ]
    held.clear()
    assert earmark.run(calls[:3], out).read == 0
    assert (len(calls_of(out)), len(speakers_of(out))) == (3, 6)
    assert exports(out)[name] != before[name]


def test_forget_says_that_a_held_file_still_has_the_call(held, archive):
    held.append("calls.csv")
    assert "calls.csv is open in another program" in refusal("forget", archive, "--call", "call01", "--yes")
    held.clear()
    earmark.run([EXAMPLES / "call02.opus"], archive)
    assert "call01" not in calls_of(archive)


def test_an_index_that_a_search_holds_is_removed_later(held, archive):
    (old,) = archive.glob("search-*")
    held.append(old.name)
    earmark.merge(archive, ["S0002", "S0005"])
    assert len(list(archive.glob("search-*"))) == 2
    held.clear()
    earmark.undo(archive)
    assert len(list(archive.glob("search-*"))) == 1


def test_an_export_fills_an_empty_folder_and_has_no_carriage_returns(held, archive, tmp_path, monkeypatch):
    opened = Path.open

    def as_on_windows(path, mode="r", buffering=-1, encoding=None, errors=None, newline=None):
        newline = "\r\n" if newline is None and mode in ("w", "a", "x") else newline
        return opened(path, mode, buffering, encoding, errors, newline)

    monkeypatch.setattr(Path, "open", as_on_windows)
    (tmp_path / "corpus").mkdir()
    earmark.export(archive, tmp_path / "corpus", formats="kaldi")
    assert len(files := [path for path in (tmp_path / "corpus/kaldi").iterdir() if path.is_file()]) >= 4
    assert not [path.name for path in files if b"\r" in path.read_bytes()]


def test_scripts_are_served_as_scripts_whatever_the_registry_says(archive):
    mimetypes.add_type("text/plain", ".js")
    make_app(archive, [], "token", Publisher(archive))
    assert mimetypes.guess_type("main.js")[0] == "text/javascript"
