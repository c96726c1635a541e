import inspect
import os
import pkgutil
import re
import subprocess
import sys

from support import EXAMPLES, ROOT, calls_of, cli

import earmark
from earmark.cli.main import app


def test_a_built_wheel_runs_the_job_outside_the_checkout(tmp_path):
    pip = [sys.executable, "-m", "pip", "--quiet"]
    subprocess.run([*pip, "wheel", "--no-deps", "--wheel-dir", tmp_path, ROOT], check=True)
    subprocess.run([*pip, "install", "--no-deps", "--target", tmp_path / "site", *tmp_path.glob("*.whl")], check=True)
    outside = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": str(tmp_path / "site")}}
    where = subprocess.check_output([sys.executable, "-c", "import earmark; print(earmark.__file__)"], **outside)
    assert where.decode().startswith(str(tmp_path))
    cli("run", EXAMPLES / "call01.opus", "-o", "out", "--model", "builtin", **outside)
    assert calls_of(tmp_path / "out")["call01"]["speakers"] == "2"
    assert (tmp_path / "site/earmark/py.typed").exists()


def test_each_command_is_a_function_with_the_same_options():
    for command in app.registered_commands:
        function = getattr(earmark, command.callback.__name__)
        options, parameters = (set(inspect.signature(own).parameters) for own in (command.callback, function))
        asks_first = {"confirm"} if "yes" in options else set()  # the function is given a callback for that
        assert options - {"style", "talk", "yes"} == parameters - {"progress", "notify"} - asks_first


def test_dir_lists_the_api_and_no_folder_shadows_it():
    commands = {command.callback.__name__ for command in app.registered_commands}
    assert commands | {"EarmarkError", "Turn", "Hit"} <= set(dir(earmark))
    assert all(getattr(earmark, name).__name__ == name for name in earmark.__all__)
    assert {module.name for module in pkgutil.iter_modules(earmark.__path__)}.isdisjoint(earmark.__all__)


def test_all_sql_is_in_the_archive_folder():
    sql = re.compile(r"store\.(database|value|column)\b|\b(SELECT|INSERT|UPDATE|DELETE|PRAGMA) ")
    package = ROOT / "src" / "earmark"
    assert {path.relative_to(package).parts[0] for path in package.rglob("*.py") if sql.search(path.read_text())} == {
        "archive"
    }


def test_help_loads_no_numerical_library():
    imports = cli("--help", env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}).stderr
    assert "typer" in imports
    assert "numpy" not in imports


def test_the_documented_python_runs(tmp_path):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    (code,) = re.findall(r"```python\n(.*?)```", (ROOT / "docs/usage.md").read_text(), re.DOTALL)
    (tmp_path / "script.py").write_text(code)
    assert "6 speakers" in subprocess.check_output([sys.executable, "script.py"], cwd=tmp_path, text=True)
