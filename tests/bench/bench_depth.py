"""What a deep stack costs wick, at 9,999 Hz on one spinning thread."""

import json
import os
import statistics
import subprocess
import time
from pathlib import Path
from typing import NamedTuple

from harness import WICK, compile_program, need_root
from measure import report

ROUNDS = int(os.environ.get("WICK_ROUNDS", 5))
RATE = 9999


class Run(NamedTuple):
    cost: float  # wick's CPU seconds for a sample
    memory: int  # its peak, in bytes
    samples: int
    harmed: int  # lost or cut


def cpu_seconds(pid):
    """Of all its threads, and finer than in clock ticks."""
    return sum(int(path.read_text().split()[0])
               for path in Path(f"/proc/{pid}/task").glob("*/schedstat")) / 1e9


def measure(scratch, depth):
    """The cost is that of two seconds in the middle, without starting and finishing."""
    with subprocess.Popen([compile_program("deep_spinner.c"), str(depth)],
                          stdout=subprocess.PIPE) as spinner:
        spinner.stdout.readline()
        wick = subprocess.Popen([WICK, "record", "-F", str(RATE), "-p", str(spinner.pid)],
                                cwd=scratch, stderr=subprocess.DEVNULL)
        readings = []
        for seconds in (1.25, 2):
            time.sleep(seconds)
            readings.append((cpu_seconds(wick.pid), cpu_seconds(spinner.pid)))
        spinner.kill()
    _, wick.returncode, usage = os.wait4(wick.pid, 0)
    ours, theirs = (after - before for before, after in zip(*readings))
    event = json.loads(subprocess.check_output([WICK, "info", "--json", "profile.wick"],
                                               cwd=scratch))["events"][0]
    return Run(ours / (theirs * RATE), usage.ru_maxrss * 1024, event["samples"],
               event["lost"] + event["samples"] - event["complete"])


def run(scratch):
    need_root()
    depths = (5, 100, 500)
    rounds = [[measure(scratch, depth) for depth in depths] for _ in range(ROUNDS)]
    runs = dict(zip(depths, zip(*rounds)))
    costs = {depth: statistics.median(run.cost for run in runs[depth]) for depth in depths}
    report("wick's CPU time for a sample of 5 frames", costs[5] * 1e6, " µs")
    for depth, target in [(100, 2.5), (500, 8)]:
        report(f"for one of {depth} frames, over that", costs[depth] / costs[5], "×",
               f"{costs[depth] * 1e6:.1f} µs", at_most=target)
    report("samples of 500 frames that were lost or cut", sum(run.harmed for run in runs[500]), "",
           f"of {sum(run.samples for run in runs[500]):,}", at_most=0)
    report("wick's peak memory with them", max(run.memory for run in runs[500]) / 1e6, " MB",
           at_most=100)
