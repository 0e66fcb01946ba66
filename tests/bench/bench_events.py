"""What each event costs a program that does nothing else, beside bcc's offcputime and bpftrace"""

import os
import signal
import statistics
import subprocess
import time
from collections import namedtuple
from pathlib import Path

from harness import WICK, compile_program, cpu_seconds, need_root, wait_until
from measure import peer, report

RUNS = 3
Workload = namedtuple("Workload", "title command count unit events probe")
# bpftrace needs tracefs, which is mounted where only it sees that.
WITH_TRACEFS = ["unshare", "-m", "sh", "-c",
                'mount -t tracefs none /sys/kernel/tracing 2>/dev/null; exec "$@"', "sh"]


def workloads():
    waits, calls, allocations = map(compile_program, ("known_waits.c", "known_calls.cc",
                                                      "known_allocations.cc"))
    getppid, count = "tracepoint:syscalls:sys_enter_getppid", "@[ustack] = count();"
    return [
        Workload("context switches", [waits, "storm", 150000], 300000, "switch",
                 ["off-cpu", "wall"],
                 "tracepoint:sched:sched_switch /pid == {pid}/ {{ @[kstack, ustack] = count(); }}"),
        Workload("allocations", [allocations, 150000], 300000, "allocation", ["alloc", "leaks"],
                 "uprobe:libc:malloc /pid == {pid}/ {{ @[ustack] = sum(arg0); }}"),
        Workload("reads and writes", [calls, "io", 300000], 600000, "call", ["io"],
                 "tracepoint:syscalls:sys_exit_read, tracepoint:syscalls:sys_exit_write "
                 "/pid == {pid}/ {{ @[ustack] = sum(args->ret); }}"),
        Workload("system calls", [calls, "calls", 150000], 600000, "hit", [getppid],
                 getppid + " /pid == {pid}/ {{ " + count + " }}"),
        Workload("library calls", [calls, "calls", 50000], 200000, "hit", ["uprobe:libc:getppid"],
                 "uprobe:libc:getppid /pid == {pid}/ {{ " + count + " }}"),
    ]


def has_settled(tracer):
    """It has attached something, and has stopped working."""
    if tracer.poll() is not None:
        raise subprocess.CalledProcessError(tracer.returncode, tracer.args)
    before = cpu_seconds(tracer.pid)
    time.sleep(0.4)
    held = " ".join(os.path.realpath(fd) for fd in Path(f"/proc/{tracer.pid}/fd").iterdir())
    return ("link" in held or "perf_event" in held) and cpu_seconds(tracer.pid) - before < 0.002


def measure(workload, tool, scratch):
    """CPU seconds of the workload and of the tracer while it ran, and the tracer's peak bytes."""
    quiet = {"stdout": subprocess.DEVNULL, "cwd": scratch}
    target = subprocess.Popen(["sh", "-c", 'read go; exec "$@"', "sh", *map(str, workload.command)],
                              stdin=subprocess.PIPE, **quiet)
    tracer = tool and subprocess.Popen([str(word).format(pid=target.pid) for word in tool],
                                       stderr=subprocess.DEVNULL, **quiet)
    try:
        if tracer:
            wait_until(lambda: has_settled(tracer), "the tracer to attach")
        before = tracer and cpu_seconds(tracer.pid)
    finally:
        target.stdin.close()
        usage = os.wait4(target.pid, 0)[2]
    if not tracer:
        return usage.ru_utime + usage.ru_stime, 0, 0
    os.kill(tracer.pid, signal.SIGINT)
    own = os.wait4(tracer.pid, 0)[2]
    return (usage.ru_utime + usage.ru_stime, own.ru_utime + own.ru_stime - before,
            own.ru_maxrss * 1024)


def run(scratch):
    need_root()
    offcputime, bpftrace = peer("offcputime"), peer("bpftrace")
    for workload in workloads():
        tools = {"alone": None}
        tools |= {f"wick -e {event}": [WICK, "record", "-e", event, "-p", "{pid}"]
                  for event in workload.events}
        if offcputime and "off-cpu" in workload.events:
            tools["offcputime"] = [offcputime, "-p", "{pid}"]
        if bpftrace:
            tools["bpftrace"] = [*WITH_TRACEFS, bpftrace, "-p", "{pid}", "-e", workload.probe]
        rounds = [[measure(workload, tool, scratch) for tool in tools.values()]
                  for _ in range(RUNS)]
        costs = {name: [statistics.median(column) for column in zip(*runs)]
                 for name, runs in zip(tools, zip(*rounds))}
        alone, microseconds = costs.pop("alone")[0], 1e6 / workload.count
        print(f"  {workload.count / alone:,.0f} {workload.title} a second, unprofiled")
        for name, (target, tracer, memory) in costs.items():
            report(f"{name}: CPU time", target / alone, "x",
                   f"{(target - alone) * microseconds:.2f} us per {workload.unit}, and "
                   f"{tracer * microseconds:.2f} us in the tool; {memory / 1e6:.0f} MB")
