"""What recording costs, beside perf record."""

import itertools
import json
import math
import os
import statistics
import subprocess
import time
from typing import NamedTuple

from harness import WICK, cpu_seconds
from measure import cost_of, median_costs, peer, report

SOURCE = """
#include <regex>
int main(int, char **words) { return std::regex_match(words[0], std::regex(words[1])); }
"""
SCRIPT = """
import json, re, sys, zlib
for i in range(int(sys.argv[1])):
    text = json.dumps([{"k": j} for j in range(2000)])
    json.loads(text), re.findall(r"\\d+", text), zlib.compress(text.encode())
"""
# Runs a command, and leaves in the file `times` its wall and CPU seconds, and when it ended.
TIMED = ["bash", "-c",
         'TIMEFORMAT="%R %U %S"; { time "$@"; } 2> times; echo $EPOCHREALTIME >> times', "bash"]
COMPILE = ["g++", "-O2", "-c", "regex.cc"]
PERF_OPTIONS = ["-q", "--no-buildid-cache", "-e", "cpu-clock"]
# Fewer than six give no 95% interval.
PAIRS = max(6, int(os.environ.get("WICK_PAIRS", 41)))


class Times(NamedTuple):
    """A workload's seconds."""
    wall: float
    cpu: float
    aftermath: float  # from its exit to the recorder's


def python(rounds):
    return ["/usr/bin/python3", "-c", SCRIPT, str(rounds)]


def run_timed(scratch, recorder, workload):
    cost_of([*recorder, "--", *TIMED, *workload], cwd=scratch, env={**os.environ, "LC_ALL": "C"})
    finished = time.time()
    wall, user, system, ended = map(float, (scratch / "times").read_text().split())
    return Times(wall, user + system, finished - ended)


def cpu_event(scratch):
    text = subprocess.check_output([WICK, "info", "--json", scratch / "profile.wick"])
    return json.loads(text)["events"][0]


def measure_start(scratch, perf):
    ours, theirs = median_costs([WICK, "record", "--", "true"],
                                [perf, "record", "-g", "--no-buildid-cache", "--", "true"],
                                cwd=scratch)
    report("recording `true`, as a share of perf record -g's time", ours.wall / theirs.wall, "",
           f"{ours.wall * 1000:.0f} ms, against {theirs.wall * 1000:.0f} ms", at_most=0.15)


def median_interval(values):
    """Two of the values, between which the true median lies with 95% confidence or more."""
    count = len(values)
    chances = itertools.accumulate(math.comb(count, below) / 2 ** count for below in range(count))
    outside = sum(chance <= 0.025 for chance in chances)
    return sorted(values)[outside - 1], sorted(values)[-outside]


def measure_shared_core(scratch, perf, name, workload):
    pinned = ["taskset", "-c", max(os.sched_getaffinity(0))]
    recorders = {"ours": [*pinned, WICK, "record", "-F", 9999],
                 # These two flags save perf a second, after the workload has ended.
                 "theirs": [*pinned, perf, "record", *PERF_OPTIONS, "-B", "--no-bpf-event", "-g",
                            "-F", 9999]}
    ratios, waits, events = [], [], []
    for pair in range(PAIRS):
        # They take turns at going first, so that a machine's drift favours neither.
        times = {whose: run_timed(scratch, recorders[whose], workload)
                 for whose in sorted(recorders, reverse=pair % 2)}
        ratios.append(times["ours"].wall / times["theirs"].wall)
        waits.append(times["ours"].wall / times["ours"].cpu - 1)
        events.append(cpu_event(scratch))
    low, high = median_interval(ratios)
    samples, whole, lost = (sum(event[key] for event in events)
                            for key in ("samples", "complete", "lost"))
    report(f"{name} on one core at 9,999 Hz, over perf record -g", statistics.median(ratios), "",
           f"median of {PAIRS} pairs; 95% interval {low:.3f} to {high:.3f}", at_most=1.05)
    report("its wait for the core, as a share of its CPU time", 100 * statistics.median(waits), "%",
           "a busy host hardly blurs this part")
    report("its lost samples", lost, "", f"of {samples:,}; {whole / samples:.1%} whole", at_most=0)


def measure_own_cpu(scratch):
    command = [WICK, "record", "--", "sh", "-c", 'echo $$; exec "$@"', "sh", *python(10**6)]
    with subprocess.Popen(command, cwd=scratch, stdout=subprocess.PIPE,
                          stderr=subprocess.DEVNULL) as wick:
        workload = int(wick.stdout.readline())
        readings = []
        for seconds in (4, 8):
            time.sleep(seconds)
            readings.append((cpu_seconds(wick.pid), cpu_seconds(workload)))
        wick.terminate()
    ours, theirs = (after - before for before, after in zip(*readings))
    report("wick's own CPU at 999 Hz, as a share of python3's", 100 * ours / theirs, "%",
           f"{ours * 1000:.0f} ms in {theirs:.1f} s", at_most=1)


def measure_compile(scratch, perf):
    recorder = [WICK, "record", "-o", "profile.wick", "-o", "profile.svg"]
    ours = statistics.median(run_timed(scratch, recorder, COMPILE).aftermath for _ in range(3))
    run_timed(scratch, [perf, "record", *PERF_OPTIONS, "-F", 999, "--call-graph", "dwarf"], COMPILE)
    theirs, = median_costs([perf, "script", "--no-inline"], cwd=scratch, runs=3)
    report("g++'s exit to an SVG, as a share of perf script's time", ours / theirs.wall, "",
           f"{ours * 1000:.0f} ms, against {theirs.wall * 1000:.0f} ms", at_most=0.5)
    samples, size = cpu_event(scratch)["samples"], (scratch / "profile.wick").stat().st_size
    report("that recording's bytes for each sample", size / samples, "",
           f"{size:,} bytes, against {(scratch / 'perf.data').stat().st_size:,}", at_most=84)


def run(scratch):
    (scratch / "regex.cc").write_text(SOURCE)
    measure_own_cpu(scratch)
    perf = peer("perf")
    if perf:
        measure_start(scratch, perf)
        measure_shared_core(scratch, perf, "python3", python(800))
        (scratch / "input").write_bytes(WICK.read_bytes()[:4_000_000])
        measure_shared_core(scratch, perf, "xz", ["xz", "-9", "-fk", "input"])
        measure_compile(scratch, perf)
