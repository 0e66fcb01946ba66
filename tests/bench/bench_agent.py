"""`wick agent` at its default rate and interval: its CPU time, with curl's, and what it sends."""

import os
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

from harness import ROOT, WICK, cpu_seconds, need, need_root, wait_until
from measure import report
from push_server import PushServer

INTERVAL, INTERVALS = 15, 3

# On each CPU: a compiler's short processes and large programs, Python, and the shell's tools.
WORK = f"""
while :; do
    gcc -O2 -D_GNU_SOURCE -I{ROOT}/src -c {ROOT}/src/model/profile.c -o /dev/null
    {sys.executable} -c 'import ast, inspect; [ast.dump(ast.parse(inspect.getsource(ast)))
                                               for _ in range(4)]'
    cat {ROOT}/src/*/*.c | sort | gzip -9 | wc -c
done >/dev/null &
"""


def machine_seconds():
    """The CPU time that the whole machine has spent on work."""
    ticks = [int(word) for word in Path("/proc/stat").read_text().split()[1:8]]
    return (sum(ticks) - ticks[3] - ticks[4]) / os.sysconf("SC_CLK_TCK")


def helper_seconds(pid):
    fields = Path(f"/proc/{pid}/stat").read_text().rsplit(") ", 1)[1].split()
    return (int(fields[13]) + int(fields[14])) / os.sysconf("SC_CLK_TCK")


def run(scratch):
    need("curl")
    need_root()
    cpus = len(os.sched_getaffinity(0))
    script = f"{WORK * cpus} trap 'kill $(jobs -p)' TERM; wait"
    with closing(PushServer().start()) as server, subprocess.Popen(
            [WICK, "agent", "--push", server.url, "--spool", scratch / "spool", "--", "bash", "-c",
             script], stderr=subprocess.DEVNULL) as agent:
        def reading():
            return (cpu_seconds(agent.pid), helper_seconds(agent.pid), machine_seconds(),
                    len(server.accepted))

        try:
            # The first interval also pays for loading eBPF programs and symbol tables.
            wait_until(lambda: server.accepted, "the first interval")
            time.sleep(2)
            first = reading()
            time.sleep(INTERVAL * INTERVALS)
            last = reading()
        finally:
            agent.terminate()
    own, helpers, machine, requests = (after - before for before, after in zip(first, last))
    report("share of the busy machine's CPU time", 100 * (own + helpers) / machine, "%",
           f"wick {own:.3f} s and curl {helpers:.2f} s of {machine:.0f} s; {cpus} CPUs",
           at_most=0.5)
    report("CPU time of the start and the first interval", first[0] + first[1], " s")
    sent = server.accepted[first[3]:last[3]]
    report("sent for each interval", sum(len(each.body) for each in sent) / INTERVALS / 1000, " kB",
           f"in {requests / INTERVALS:.1f} requests")
