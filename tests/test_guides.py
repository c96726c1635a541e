"""The commands in the guides and in --help work as they are written."""

import re
import shlex
import shutil

import pytest
from support import ROOT, printed, slow

from earmark.cli.main import app

GUIDES = "usage", "search", "review", "transcripts", "corpus", "call-logs", "privacy", "alerts"


@pytest.fixture
def clone(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("uvicorn.Server.run", lambda *_: None)  # test_review.py drives the page itself
    monkeypatch.setattr("webbrowser.open", lambda _: None)
    return tmp_path


@pytest.mark.parametrize("guide", GUIDES)
def test_a_guide(guide, clone):
    """The output is as shown, but that `...` stands for anything, and times and scores may differ."""
    blocks = re.findall(r"```console\n(.*?)```", (ROOT / "docs" / f"{guide}.md").read_text(), re.DOTALL)
    steps = re.findall(r"^\$ earmark (.*)\n((?:[^$].*\n)*)", "".join(blocks), re.MULTILINE)
    assert len(steps) == "".join(blocks).count("$ ") > 2
    for command, shown in steps:
        pattern = ".*".join(re.escape(without_measurements(part)) for part in shown.split("..."))
        assert re.fullmatch(pattern, without_measurements(printed(*shlex.split(command))), re.DOTALL), command


def without_measurements(text):
    return "".join(re.sub(r"\d+[.:]\d+|\d+ s\b", "#", text).split())


COMMANDS = [command.callback.__name__ for command in app.registered_commands]


@pytest.mark.parametrize("name", [pytest.param(name, marks=[slow] * (name == "train")) for name in COMMANDS])
def test_the_example_in_a_commands_help_works(name, logged_archive, models, clone):
    lines = printed(name, "--help").partition("Example:\n")[2].splitlines()
    commands = [shlex.split(line) for line in lines]
    assert commands[-1][:2] == ["earmark", name]
    if name != "run":
        shutil.copytree(logged_archive, clone / "archive")
    assert all(printed(*command[1:]) for command in commands)


def test_help_groups_the_commands_by_task_and_sets_the_papers_options_apart():
    titles = re.findall(r"^(\w+).*:$", printed("--help"), re.MULTILINE)
    assert titles == ["Options", "Analyse", "Find", "Correct", "Export", "Research"]
    for command, options in {"run": {"--diarizer", "--linkage"}, "search": {"--detector", "--norm"}}.items():
        ours, _, papers = printed(command, "--help").partition("The papers' methods:")
        assert options <= set(papers.split()) - set(ours.split())
