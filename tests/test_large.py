"""What a large archive does to stay quick must give what a small one gives. The examples stand in for one here."""

import json
import os
import shutil
import tempfile
import time
from contextlib import nullcontext, suppress
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from support import EXAMPLES, RATE, assert_saved_table_is_right, example, exports, speakers_of

import earmark
from earmark.archive import index, publish, questions, side_table
from earmark.archive.database import open_for_reading, open_for_writing
from earmark.archive.outputs.splice import splicing
from earmark.archive.side_table import SideTable
from earmark.core.errors import ArchiveBusyError, InputError
from earmark.core.progress import unheard
from earmark.formats.tables import columns_to_csv, first_cell, to_csv
from earmark.link.constraints import first_of_each, renumbered
from earmark.page import publisher
from earmark.page.app import Pages


def as_large():
    return patch.object(publish, "LARGE_FROM_CALLS", 0)


def settle(archive):
    with open_for_writing(archive) as store:
        with store.changing():
            pass
        publish.publish(store)
    return archive


@pytest.fixture
def large(named_archive, tmp_path, monkeypatch):
    monkeypatch.setattr(side_table, "PATCH_BELOW_SHARE", 100)
    with as_large():
        yield settle(shutil.copytree(named_archive, tmp_path / "large"))


def members(archive):
    with open_for_reading(archive) as store:
        return [(call.id, member) for call in store.calls() for member in call.members]


def correct(archive, step, first, second):
    (call, one), (_, other) = (members(archive)[n] for n in (first, second))
    with suppress(InputError):
        if step == "merge":
            earmark.merge(archive, [one.speaker_id, other.speaker_id])
        elif step == "split":
            earmark.split(archive, one.speaker_id, call)
        elif step == "name":
            earmark.name(archive, one.speaker_id, f"N{second}", notify=unheard)
        elif made := earmark.corrections(archive):
            earmark.undo(archive, made[second % len(made)].number)


SIDES = st.integers(0, 23)
STEPS = st.tuples(st.sampled_from(["merge", "split", "name", "undo"]), SIDES, SIDES, st.booleans())


@settings(max_examples=int(os.environ.get("EARMARK_FUZZ", 1000)) // 200, phases=[Phase.generate])
@given(steps=st.lists(STEPS, min_size=6, max_size=12))
def test_a_local_correction_moves_the_sides_that_a_whole_one_does(named_archive, steps):
    with tempfile.TemporaryDirectory() as scratch, patch.object(side_table, "PATCH_BELOW_SHARE", 100):
        small, large = (shutil.copytree(named_archive, Path(scratch) / name) for name in ("small", "large"))
        with as_large():
            settle(large)
        for *step, on_the_page in steps:
            correct(small, *step)
            with as_large(), publish.postponing() if on_the_page else nullcontext():
                correct(large, *step)
            assert [own.speaker_id for _, own in members(large)] == [own.speaker_id for _, own in members(small)]
            labels = [own.label for _, own in members(large)]
            assert all(first != second for first, second in zip(labels[::2], labels[1::2], strict=True))
            assert_saved_table_is_right(large)
        assert exports(settle(large)) == exports(small)


def test_a_correction_reads_only_its_speakers_calls_and_still_writes_the_files(large, named_archive, tmp_path):
    small, read, sizes = shutil.copytree(named_archive, tmp_path / "small"), SideTable.read, []
    with patch.object(SideTable, "read", lambda *own: sizes.append(len((table := read(*own)).calls)) or table):
        assert earmark.split(large, "Emma", "call04").moved == {"call04:2": "S0007"}
    assert max(sizes) == 3
    with patch.object(publish, "LARGE_FROM_CALLS", 100):
        earmark.split(small, "Emma", "call04")
    assert speakers_of(large) == speakers_of(small)
    earmark.undo(large)
    assert speakers_of(large) == speakers_of(named_archive)


def test_an_agent_who_is_split_and_joined_again_keeps_name_and_role(large):
    before = [(own.label, own.role) for _, own in members(large)]
    earmark.split(large, "Hazel", "call11")
    assert len(earmark.calls(large, speaker="Hazel")) == 6
    earmark.undo(large)
    assert [(own.label, own.role) for _, own in members(large)] == before


def test_a_local_correction_withdraws_an_alert_at_once(large):
    alert = next(own for own in earmark.alerts(large) if own.kind == "new-account")
    earmark.split(large, alert.voice, alert.call)
    assert alert.number not in [own.number for own in earmark.alerts(large)]
    earmark.undo(large)
    assert (alert.kind, alert.call) in [(own.kind, own.call) for own in earmark.alerts(large)]


def test_a_new_voice_in_a_call_is_seen_at_once(large):
    earmark.edit(large, "call01", give=[(4.8, 7.9, "new")])
    assert len([side for side in speakers_of(large) if side[0] == "call01"]) == 3
    assert_saved_table_is_right(large)
    earmark.undo(large)
    assert len(earmark.calls(large)[0].speakers) == 2


def test_the_saved_table_is_only_a_cache_and_hides_a_runs_calls(large):
    def during_the_run(stage, done, total):
        assert_saved_table_is_right(large)

    earmark.run({"call05b": (example(3)[0][::-1], RATE)}, large, progress=during_the_run)
    assert_saved_table_is_right(large)
    listed, (saved,) = earmark.speakers(large), large.glob("sides-*.npz")
    saved.write_bytes(saved.read_bytes()[:1000])
    assert earmark.speakers(large) == listed
    earmark.forget(large, call="call05b")
    assert not any(b"call05b" in path.read_bytes() for path in large.iterdir())


@pytest.mark.parametrize("ending", ["a pause", "Ctrl-C", "a run"])
def test_the_page_saves_at_once_and_the_files_follow(large, monkeypatch, ending):
    monkeypatch.setattr(publisher, "IDLE_SECONDS", 0 if ending == "a pause" else 600)
    before, behind = exports(large), publisher.Publisher(large)
    pages = Pages(large, [], behind)
    for call in ("call09", "call11"):
        pages.correct({}, json.dumps({"action": "split", "speaker": "Hazel", "calls": [call]}).encode())
    if ending == "a pause":
        deadline = time.monotonic() + 120
        while behind.is_at_work() and time.monotonic() < deadline:
            time.sleep(0.05)
    else:
        assert (exports(large), pages.calls({"speaker": "Hazel"}, b"")["total"]) == (before, 5)
        behind.finish(unheard) if ending == "Ctrl-C" else earmark.run(EXAMPLES, large)
    assert list(speakers_of(large).values()).count("Hazel") == 5
    behind.finish(unheard)


def test_a_correction_refused_during_a_run_leaves_the_page_nothing_to_write(large):
    behind, said = publisher.Publisher(large), []
    with open_for_writing(large) as store:
        with store.changing():
            pass
        with pytest.raises(ArchiveBusyError), behind.held_back():
            earmark.split(large, "Hazel", "call09")
        behind.finish(said.append)
    assert not said


def test_a_first_publishing_projects_each_voiceprint_once(archive):
    for path in archive.glob("search-*.npy"):
        path.unlink()
    with patch.object(index, "to_rows", wraps=index.to_rows) as projecting:
        earmark.run(EXAMPLES, archive, metadata=EXAMPLES.parent / "log.csv")
    assert sum(len(call.args[0]) for call in projecting.call_args_list) == 12


def test_near_misses_keep_a_side_of_every_speaker_that_is_compared(monkeypatch):
    monkeypatch.setattr(questions, "MAX_POOLED", 100)
    own = np.random.default_rng(0).zipf(1.5, 5000) % 60
    kept = questions._thinned(own, np.arange(20), np.bincount(own))
    assert set(own[kept]) == set(range(20))
    assert len(kept) < 200


@given(st.lists(st.integers(-20, 20) | st.just(10**9)))
def test_labels_are_renumbered_as_sorting_would(labels):
    _, first, own = np.unique(labels := np.array(labels, int), return_index=True, return_inverse=True)
    assert (renumbered(labels).tolist(), first_of_each(labels).tolist()) == (own.tolist(), first[own].tolist())


@given(st.lists(st.tuples(st.text("a ,'\"=\n\t-é"), st.text("ab"), st.none() | st.floats(1, 2))))
def test_columns_are_written_as_rows_are(rows):
    columns = {title: [row[n] for row in rows] for n, title in enumerate(["a", "=b", "c,d"])}
    assert columns_to_csv(columns) == to_csv(list(columns), rows)


def test_workers_write_the_same_exports(archive, monkeypatch):
    before = exports(archive)
    monkeypatch.setattr(publish.exports, "PARALLEL_FROM_CALLS", 0)
    monkeypatch.setattr(publish.exports, "CALLS_AT_ONCE", 5)
    (archive / "turns.rttm").unlink()
    assert exports(settle(archive)) == before


LINE_COUNTS = st.dictionaries(st.text("abc", min_size=1, max_size=4), st.integers(0, 3) | st.just(400))


@given(old=LINE_COUNTS, changes=LINE_COUNTS, header=st.sampled_from(["", "call,n\n"]))
def test_splicing_gives_what_writing_afresh_does(old, changes, header):
    def lines(counts):
        return "".join(f"{call},{count}\n" * count for call, count in sorted(counts.items()))

    with tempfile.TemporaryDirectory() as scratch:
        (path := Path(scratch) / "file").write_text(header + lines(old))
        with splicing(path, header, first_cell, afresh=False) as splicer:
            for call in sorted(changes):
                splicer.put(call, lines({call: changes[call]}))
        assert path.read_text() == header + lines(old | changes)
