"""What io costs a call whose file it names, and the memory that a million files take"""

import os
import statistics
import subprocess
import tempfile
from pathlib import Path

from bench_events import Workload, measure
from harness import WICK, compile_program, need_root
from measure import report

RUNS, CALLS, FILES = 3, 400_000, 1_000_000


def cost_of_calls(title, command, folder):
    workload = Workload(title, command, CALLS, "call", [], None)
    tools = [None, [WICK, "record", "-e", "io", "-p", "{pid}"]]
    rounds = [[measure(workload, tool, folder)[0] for tool in tools] for _ in range(RUNS)]
    alone, recorded = map(statistics.median, zip(*rounds))
    report(f"{title}: CPU time", recorded / alone, "x",
           f"{(recorded - alone) * 1e6 / CALLS:.2f} us per call")


def many_files(program, count, folder):
    """wick's peak memory, and the size of its file."""
    recorder = subprocess.Popen([WICK, "record", "-e", "io", "--", program, "many", str(count)],
                                cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(recorder.pid, 0)
    assert status == 0
    return usage.ru_maxrss * 1024, (folder / "profile.wick").stat().st_size


def run(_):
    need_root()
    program = compile_program("known_files.c")
    with tempfile.TemporaryDirectory(dir="/dev/shm") as memory:
        folder = Path(memory, "a/b/c/d")
        folder.mkdir(parents=True)
        cost_of_calls("writes to files seven folders deep", [program, "storm", CALLS], folder)
        cost_of_calls("datagrams to a peer", [program, "datagrams", CALLS], folder)
        few, many = (many_files(program, count, folder) for count in (FILES // 5, FILES))
    for what, less, more in zip(("wick's memory", "the file"), few, many):
        report(f"{what} for 1,000,000 files, over 200,000", more / less, "x",
               f"{more / 1e6:.1f} MB")
