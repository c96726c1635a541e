"""The commands in the guides work as they are written."""

import re
import shlex
import shutil

import pytest
from support import ROOT, printed

GUIDES = {
    "review": "Took back correction",
    "transcripts": "Labelled 3",
    "corpus": "Exported",
    "call-logs": "A-105",
    "privacy": "Forgot",
}


@pytest.mark.parametrize("guide", GUIDES)
def test_a_guide(guide, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("uvicorn.Server.run", lambda *_: None)  # test_review.py drives the page itself
    monkeypatch.setattr("webbrowser.open", lambda _: None)
    blocks = re.findall(r"```sh\n(.*?)```", (ROOT / "docs" / f"{guide}.md").read_text(), re.DOTALL)
    commands = [shlex.split(line, comments=True) for line in "".join(blocks).splitlines()]
    assert {command[0] for command in commands} == {"earmark"}
    assert GUIDES[guide] in "".join(printed(*command[1:]) for command in commands)
