"""No lost work: kills, crashes, full disks, moves and old formats."""

import errno
import os
import resource
import shutil
import subprocess
import sys
import time
from functools import partial
from unittest.mock import Mock

import pytest
from support import EXAMPLES, ROOT, calls_of, cli, copy_calls, exports, refusal, rows, slow

import earmark
from earmark.archive import links, schema
from earmark.archive.database import open_for_reading
from earmark.formats import model_file
from earmark.ingest.workers import in_workers, watched
from earmark.systems.models import load_model

STORED = ROOT / "tests" / "data"
BREAKS_THE_DECODER = """
import os, av
def open_or_crash(file, *arguments, open=av.open, **options):
    return os.abort() if getattr(file, "name", "").endswith("crash.opus") else open(file, *arguments, **options)
av.open = open_or_crash
"""


@slow
def test_fifty_kills_change_nothing(tmp_path):
    calls = copy_calls(tmp_path / "calls", 1, 2, 3, 4, 5, 7, 8)
    assert subprocess.check_output([sys.executable, ROOT / "tests/kills.py", calls, tmp_path, "50"]) == b"50 kills\n"


def test_a_file_that_crashes_the_decoder_costs_only_itself(tmp_path):
    calls = copy_calls(tmp_path / "calls", 1, 2, 3)
    (calls / "call02.opus").rename(calls / "crash.opus")
    (tmp_path / "sitecustomize.py").write_text(BREAKS_THE_DECODER)
    done = cli(
        "run",
        calls,
        "-o",
        tmp_path / "out",
        "--model",
        "builtin",
        code=1,
        env=os.environ | {"PYTHONPATH": str(tmp_path)},
    )
    assert done.stderr == "Could not read crash: it crashed or stalled the decoder, or memory ran out\n"
    assert [row["speakers"] for row in calls_of(tmp_path / "out").values()] == ["2", "2", "0"]


def test_a_stall_costs_only_its_item_and_a_chance_death_costs_nothing(tmp_path):
    def work(item):
        if item == "unlucky" and not (tmp_path / item).exists():
            (tmp_path / item).touch()
            os.kill(os.getpid(), 9)
        return list(watched(map(time.sleep, [999 if item == "stall" else 0]), 0.3))

    items = ["a", "unlucky", "b", "stall", "c", "d", "e"]
    assert dict(in_workers(work, items, 2)) == {item: None if item == "stall" else [None] for item in items}


def test_a_full_disk_is_named_and_loses_nothing(archive, tmp_path):
    more, whole = copy_calls(tmp_path / "more", 1), shutil.copytree(archive, tmp_path / "whole")
    (more / "call01.opus").rename(more / "new.opus")
    before, full = exports(archive), partial(resource.setrlimit, resource.RLIMIT_FSIZE, (2000, 2000))
    (line,) = cli("run", more, "-o", archive, code=2, preexec_fn=full).stderr.splitlines()
    assert "free some space" in line
    assert exports(archive) == before
    for folder in (archive, whole):
        earmark.run(more, folder)
    assert exports(archive) == exports(whole) != before


def test_a_disk_that_fills_while_the_exports_are_written_loses_nothing(archive, monkeypatch):
    before, files = exports(archive), sorted(archive.iterdir())
    with monkeypatch.context() as full:
        full.setattr(os, "fsync", Mock(side_effect=OSError(errno.ENOSPC, "No space left on device")))
        assert "(No space left on device): free some space" in refusal("name", archive, "S0002", "Emma")
    assert (exports(archive), sorted(archive.iterdir())) == (before, files)
    earmark.run(EXAMPLES, archive)
    assert exports(archive)["turns.rttm"] == before["turns.rttm"].replace("S0002", "Emma")


def test_an_export_that_was_edited_or_deleted_comes_back(archive):
    earmark.run(EXAMPLES, archive)
    before, written = exports(archive), (archive / "turns.rttm").stat().st_mtime_ns
    earmark.run(EXAMPLES, archive)
    assert (archive / "turns.rttm").stat().st_mtime_ns == written
    (archive / "calls.csv").write_text("sorted by hand")
    (archive / "sides.csv").unlink()
    earmark.run(EXAMPLES, archive)
    assert exports(archive) == before


def test_adding_to_a_large_archive_gives_the_files_that_writing_afresh_does(archive, tmp_path, monkeypatch):
    monkeypatch.setattr(links, "WHOLE_UP_TO", 0)
    monkeypatch.setattr("earmark.archive.outputs.exports.SPLICE_BELOW_SHARE", 1)
    earmark.run(EXAMPLES, archive)
    (tmp_path / "more").mkdir()
    for name in ("'=first", "call05,b", "zz"):
        shutil.copy(EXAMPLES / "call04.opus", tmp_path / "more" / f"{name}.opus")
        earmark.run(tmp_path / "more", archive)
    earmark.forget(archive, call="call07")
    earmark.name(archive, "S0002", "Emma")
    spliced = exports(archive)
    assert [row["speaker"] for row in rows(archive / "sides.csv") if row["call"] == "zz"] == ["S0003", "Emma"]
    (archive / "turns.rttm").unlink()
    earmark.run(tmp_path / "more", archive)
    assert exports(archive) == spliced
    earmark.run(tmp_path / "more", archive, relink=True)
    assert exports(archive)["turns.rttm"] == spliced["turns.rttm"]


@pytest.mark.parametrize("version", range(1, len(schema.MIGRATIONS) + 1))
def test_a_stored_archive_of_each_version_opens_whole(version, tmp_path, monkeypatch):
    monkeypatch.setattr(schema, "MIGRATIONS", (*schema.MIGRATIONS, "CREATE TABLE later (x);"))
    shutil.copy(STORED / f"archive-{version}.sqlite", tmp_path / "archive.sqlite")
    assert [(s.speaker, s.calls) for s in earmark.speakers(tmp_path)] == [("Emma", 2), ("Hazel", 2), ("S0003", 2)]
    assert [hit.call for hit in earmark.search(tmp_path, "Emma")[0].hits] in (
        ["call01", "call04"],
        ["call04", "call01"],
    )
    assert [call.log["account"] for call in earmark.calls(tmp_path)] == ["A1", "A2", "A1"]
    assert earmark.undo(tmp_path).kind == "merge"
    assert earmark.evaluate(tmp_path, EXAMPLES.parent / "reference.rttm").missing_calls == 9
    with open_for_reading(tmp_path) as store:
        assert store.value("SELECT count(*) FROM later") == 0


@pytest.mark.parametrize("version", range(1, len(model_file.MIGRATIONS) + 2))
def test_a_stored_model_of_each_version_opens(version, monkeypatch):
    def rename(outline, _):
        outline["model"]["network"] = "new"

    monkeypatch.setattr(model_file, "MIGRATIONS", (*model_file.MIGRATIONS, rename))
    model = load_model(STORED / f"model-{version}.npz")
    assert (len(model.scorer.projection.mean), model.network) == (192, "new")
