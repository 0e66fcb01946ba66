"""`wick top` on a busy guest with process churn: its memory over time.

It runs for WICK_SOAK_MINUTES, or for 20 when it is asked for by name: `./dev bench soak`.
"""

import os
import re
import statistics
import subprocess
import sys
import time
import unittest
from contextlib import closing

from guest import PARALLEL, Guest, guest_program
from harness import ROOT
from measure import report

READINGS = 20
MEGABYTE = 1e6

# Short processes; programs that are new files under new names, with threads and deep stacks; and
# time in the kernel.
CHURN = """
while :; do /bin/true; ls -lR /sys/class | sort | gzip >/dev/null; done >/dev/null 2>&1 &
i=0
while i=$((i + 1)); do
    cp /bin/hard_places /tmp/job$i && /tmp/job$i 10
    rm /tmp/job$i
    for each in 1 2 3 4 5 6 7 8 9 10; do /bin/true; done
    echo $i >/tmp/rounds
done >/dev/null 2>&1 &
on_terminal /tmp/screen wick top >/dev/null 2>&1 &
until grep -q "job[0-9]" /tmp/screen || ! kill -0 $!; do sleep 1; done
"""


def minutes_wanted():
    if "WICK_SOAK_MINUTES" in os.environ:
        return float(os.environ["WICK_SOAK_MINUTES"])
    if not any("soak" in word for word in sys.argv[1:]):
        raise unittest.SkipTest("it takes 20 minutes; run `./dev bench soak`")
    return 20


def read_state(guest):
    """wick's resident and peak bytes, its descriptors, and how many tasks the guest has started."""
    done = guest.run("cd /proc/$(pidof wick); cat status /proc/stat; echo files $(ls fd | wc -l)")
    text = done.stdout.decode()
    if "VmRSS" not in text:
        raise AssertionError(f"wick has ended: {guest.run('tail -c 2000 /tmp/screen').stdout}")
    resident, peak, files, tasks = (int(re.search(rf"^{key}\s+(\d+)", text, re.M)[1])
                                    for key in ("VmRSS:", "VmHWM:", "files", "processes"))
    return resident * 1024, peak * 1024, files, tasks


def run(scratch):
    minutes = minutes_wanted()
    subprocess.run([ROOT / "tools/prepare-guests", "x86_64"], cwd=ROOT, check=True)
    programs = [guest_program("x86_64", name) for name in ("hard_places.c", "on_terminal.c")]
    sizes = []
    with closing(Guest("6.1-x86_64", programs, cpus=PARALLEL)) as guest:
        guest.run(CHURN)
        started = time.monotonic()
        for reading in range(1, READINGS + 1):
            due = minutes * 60 * reading / READINGS
            time.sleep(max(started + due - time.monotonic(), 0))
            resident, peak, files, tasks = read_state(guest)
            sizes.append(resident / MEGABYTE)
            report(f"resident after {due / 60:.3g} min", sizes[-1], " MB",
                   f"{tasks:,} tasks started, {files} descriptors")
    report("peak", peak / MEGABYTE, " MB", at_most=100)
    quarter = READINGS // 4
    report("last quarter over second quarter",
           statistics.median(sizes[-quarter:]) / statistics.median(sizes[quarter:2 * quarter]), "×",
           at_most=1.05)
