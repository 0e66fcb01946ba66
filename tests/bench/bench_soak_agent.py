"""`wick agent` as a service in a guest, with process churn and an outage: its memory over time.

It runs for WICK_SOAK_MINUTES, or for 20 when it is asked for by name: `./dev bench soak_agent`.
"""

import re
import statistics
import subprocess
import time
from contextlib import closing

import service_guest
from bench_soak import MEGABYTE, READINGS, minutes_wanted
from guest import Guest, guest_program
from harness import ROOT
from measure import report
from service_guest import AGENT_PID, JOURNAL, SERVE, STOP_SERVING, start_agent

OUTAGE = range(6, 11)

# Each round runs a new file under a new name, outside any unit, and so is a new service.
CHURN = """
sh -c 'echo $$ >/sys/fs/cgroup/cgroup.procs; i=0
while i=$((i + 1)); do
    cp /bin/hard_places /tmp/job$i && /tmp/job$i 5
    rm /tmp/job$i
    for each in 1 2 3 4 5 6 7 8 9 10; do /bin/true; done
    sleep 4
done' >/dev/null 2>&1 &
"""


def read_state(guest, pid):
    text = guest.run(f"""cat /proc/{pid}/status /proc/stat; echo files $(ls /proc/{pid}/fd | wc -l)
                         echo waiting $(ls /var/lib/wick-agent/spool | wc -l)""").stdout.decode()
    if "VmRSS" not in text:
        raise AssertionError(f"wick has ended: {guest.run(JOURNAL).stdout.decode()}")
    return [int(re.search(rf"^{key}\s+(\d+)", text, re.M)[1])
            for key in ("VmRSS:", "VmHWM:", "files", "processes", "waiting")]


def run(scratch):
    minutes = minutes_wanted()
    subprocess.run([ROOT / "tools/prepare-guests", "x86_64"], cwd=ROOT, check=True)
    files = service_guest.files(guest_program("x86_64", "hard_places.c"))
    sizes = []
    with closing(Guest(service_guest.GUEST, files, options=service_guest.KERNEL_OPTIONS)) as guest:
        guest.run(f"{SERVE}; {start_agent()}").check_returncode()
        pid = int(guest.run(f"{CHURN} echo {AGENT_PID}").stdout)
        started = time.monotonic()
        for reading in range(1, READINGS + 1):
            if reading in (OUTAGE.start, OUTAGE.stop):
                guest.run(STOP_SERVING if reading in OUTAGE else SERVE)
            due = minutes * 60 * reading / READINGS
            time.sleep(max(started + due - time.monotonic(), 0))
            resident, peak, descriptors, tasks, waiting = read_state(guest, pid)
            sizes.append(resident * 1024 / MEGABYTE)
            report(f"resident after {due / 60:.3g} min", sizes[-1], " MB",
                   f"{tasks:,} tasks started, {descriptors} descriptors, {waiting} in the spool")
        journal = guest.run(f"systemctl stop wick-agent; journalctl --sync; {JOURNAL}").stdout
        arrived = int(guest.run("ls got | wc -l").stdout)
    report("peak", peak * 1024 / MEGABYTE, " MB", at_most=100)
    quarter = READINGS // 4
    report("last quarter over second quarter",
           statistics.median(sizes[-quarter:]) / statistics.median(sizes[quarter:2 * quarter]), "×",
           at_most=1.05)
    totals = re.search("wick: (sent .*)", journal.decode())
    report("profiles that arrived", arrived, "", totals[1] if totals else journal[-400:].decode())
