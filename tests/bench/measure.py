"""Timing commands side by side, and printing the ratios."""

import os
import shutil
import statistics
import subprocess
import time
from collections import namedtuple
from pathlib import Path

from harness import cpu_seconds

Cost = namedtuple("Cost", "wall cpu memory")  # seconds, seconds, peak bytes


def peer(name):
    """A peer's path; or None, which is said.

    WICK_PEERS lists folders, as PATH does. Each holds peers, or checkouts that do.
    """
    listed = [Path(folder) for folder in os.environ.get("WICK_PEERS", "").split(":") if folder]
    folders = [place for folder in listed for place in (folder, *sorted(folder.glob("*/")))]
    found = shutil.which(name, path=":".join([*map(str, folders), os.environ["PATH"]]))
    if not found:
        print(f"  ({name} is not on PATH or in WICK_PEERS)")
    return found and Path(found)


def words_of(command):
    """A string goes to the shell."""
    words = ["bash", "-o", "pipefail", "-c", command] if isinstance(command, str) else command
    return [str(word) for word in words]


def cost_of(command, alone=False, check=True, **options):
    """Run once. ALONE leaves out the CPU time of its children."""
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    # A child's peak memory starts from its parent's, so that is set back to the present size.
    Path("/proc/self/clear_refs").write_text("5")
    started = time.perf_counter()
    process = subprocess.Popen(words_of(command), **{**quiet, **options})
    os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)
    own_cpu = cpu_seconds(process.pid)
    _, status, usage = os.wait4(process.pid, 0)
    wall = time.perf_counter() - started
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode and check:
        raise subprocess.CalledProcessError(process.returncode, command)
    return Cost(wall, own_cpu if alone else usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024)


def median_costs(*commands, runs=5, **options):
    """The median cost of each command, with their runs interleaved."""
    rounds = [[cost_of(command, **options) for command in commands] for _ in range(runs)]
    return [Cost(*map(statistics.median, zip(*costs))) for costs in zip(*rounds)]


def folded_total(command):
    """The total weight and the number of the folded stacks that a command prints."""
    weight = stacks = 0
    with subprocess.Popen(words_of(command), stdout=subprocess.PIPE,
                          stderr=subprocess.DEVNULL) as process:
        for line in process.stdout:
            weight += int(line.rsplit(b" ", 1)[1])
            stacks += 1
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)
    return weight, stacks


def report(label, value, unit="", detail="", at_most=None, at_least=None):
    """One row of the table, with its target if it has one."""
    target = ""
    if at_most is not None:
        target = f"at most {at_most}{unit}: {'met' if value <= at_most else 'MISSED'}"
    if at_least is not None:
        target = f"at least {at_least}{unit}: {'met' if value >= at_least else 'MISSED'}"
    figure = f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"
    print(f"  {label:<58} {figure + unit:>10}  {target:<24} {detail}".rstrip(), flush=True)
