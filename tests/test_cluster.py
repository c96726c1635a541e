"""A real Dask cluster and a real S3 server, on loopback."""

import os
import shutil
import socket
import subprocess
import sys
import threading
import time
from contextlib import ExitStack, contextmanager

import pytest
from pyftpdlib.authorizers import DummyAuthorizer
from pyftpdlib.handlers import FTPHandler
from pyftpdlib.servers import ThreadedFTPServer
from support import EXAMPLES, calls_of, cli, copy_calls, refusal, require

import earmark


@contextmanager
def running(*command, **options):
    with subprocess.Popen(list(map(str, command)), stderr=subprocess.DEVNULL, **options) as process:
        try:
            yield process
        finally:
            process.kill()


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def wait_for(port):
    for _ in range(600):
        with socket.socket() as probe:
            if not probe.connect_ex(("127.0.0.1", port)):
                return
        time.sleep(0.1)
    raise TimeoutError


def test_a_killed_worker_changes_nothing(default_archive, models, tmp_path):
    port, dask = free_port(), [sys.executable, "-m", "dask"]
    address, local = (
        f"tcp://127.0.0.1:{port}",
        ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"],
    )
    # The workers have no models of their own.
    bare = {
        "env": os.environ
        | {"EARMARK_MODELS": str(tmp_path), "EARMARK_CACHE": str(tmp_path / "none"), "OMP_NUM_THREADS": "1"}
    }
    with ExitStack() as stack:
        stack.enter_context(running(*dask, "scheduler", *local, "--port", port))
        worker = [*dask, "worker", address, *local, "--nthreads", 1, "--no-nanny", "--local-directory", tmp_path]
        first, second = (stack.enter_context(running(*worker, **bare)) for _ in range(2))
        wait_for(port)

        def kill_one(stage, done, total):
            if total / 3 < done < total:
                first.kill()

        summary = earmark.run(EXAMPLES, tmp_path / "out", scheduler=address, progress=kill_one, notify=print)
        assert (first.poll(), second.poll(), summary.read) == (-9, None, 12)
    for name in ("turns.rttm", "calls.csv"):
        assert (tmp_path / "out" / name).read_text() == (default_archive / name).read_text()
    assert not (tmp_path / "none").exists()


def test_no_scheduler_gets_one_line(tmp_path, monkeypatch):
    monkeypatch.setattr("earmark.ingest.cluster.CONNECT_SECONDS", 0.2)
    command = (
        "run",
        EXAMPLES,
        "-o",
        tmp_path / "out",
        "--model",
        "builtin",
        "--scheduler",
        f"tcp://127.0.0.1:{free_port()}",
    )
    assert "cannot reach a Dask scheduler" in refusal(*command)
    assert not (tmp_path / "out").exists()


@pytest.fixture
def bucket(tmp_path):
    """Its folder, and the environment in which it is s3://calls."""
    rclone, port = require(shutil.which("rclone"), "rclone 1.65 or later"), free_port()
    (tmp_path / "s3/calls").mkdir(parents=True)
    serve = (
        "serve",
        "s3",
        tmp_path / "s3",
        "--addr",
        f"127.0.0.1:{port}",
        "--auth-key",
        "key,secret",
        "--dir-cache-time",
        "0s",
    )
    with running(rclone, *serve):
        wait_for(port)
        keys = {"AWS_ACCESS_KEY_ID": "key", "AWS_SECRET_ACCESS_KEY": "secret", "AWS_EC2_METADATA_DISABLED": "true"}
        yield tmp_path / "s3/calls", os.environ | keys | {"AWS_ENDPOINT_URL": f"http://127.0.0.1:{port}"}


def test_calls_in_s3_give_what_local_ones_do(bucket, builtin_archive, tmp_path):
    (folder, environment), out = bucket, tmp_path / "out"
    copy_calls(folder / "june 1", 1, 2)
    (folder / "notes.txt").write_text("passed over")
    run = "run", "s3://calls", "-o", out, "--model", "builtin"
    assert "Read 2 calls" in cli(*run, env=environment).stdout
    assert "2 unchanged; passed over 1" in cli(*run, env=environment).stdout
    assert calls_of(out)["june_1/call01"]["path"] == "s3://calls/june 1/call01.opus"
    assert (out / "turns.rttm").read_text().replace("june_1/", "") in (builtin_archive / "turns.rttm").read_text()
    (line,) = cli(*run, env=environment | {"AWS_SECRET_ACCESS_KEY": "wrong"}, code=2).stderr.splitlines()
    assert "cannot list s3://calls" in line


def test_a_url_keeps_its_host(tmp_path):
    class Handler(FTPHandler):
        authorizer = DummyAuthorizer()

    Handler.authorizer.add_anonymous(str(copy_calls(tmp_path / "served/calls", 1).parent))
    server = ThreadedFTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, kwargs={"timeout": 0.05}, daemon=True).start()
    try:
        url = f"ftp://127.0.0.1:{server.address[1]}/calls"
        cli("run", url, "-o", tmp_path / "out", "--model", "builtin", timeout=60)
    finally:
        server.close_all()
    assert "secret" not in refusal("run", url.replace("//", "//ann:secret@"), "-o", tmp_path / "other")
    call = calls_of(tmp_path / "out")["call01"]
    assert (call["path"], call["status"]) == (f"{url}/call01.opus", "ok")
