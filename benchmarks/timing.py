"""Timing a command from start to exit, and the function behind it in a process that is already warm."""

import subprocess
import sys
import time


def command(*arguments):
    """Its seconds, and the peak megabytes of its largest process."""
    began = time.perf_counter()
    # A child starts with its parent's peak, so a small process stands between.
    between = "import subprocess, sys; subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)"
    between += "; import resource; print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    earmark = [sys.executable, "-m", "earmark", *map(str, arguments)]
    peak = subprocess.check_output([sys.executable, "-S", "-c", between, *earmark], stderr=subprocess.DEVNULL)
    return time.perf_counter() - began, int(peak) / 1024


def function(call):
    began = time.perf_counter()
    call()
    return time.perf_counter() - began


def show(title, arguments, call=None):
    seconds, peak = command(*arguments)
    api = f"{function(call):9.2f} s as a function" if call else ""
    print(f"{title:44}{seconds:9.2f} s {peak:7.0f} MB{api}", flush=True)
    return seconds
