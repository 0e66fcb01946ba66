"""What lock costs a program that contends, one that doesn't, and others"""

import os
import statistics

from bench_events import RUNS, WITH_TRACEFS, Workload, measure
from harness import WICK, compile_program, need_root
from measure import peer, report

PROBE = ("tracepoint:syscalls:sys_enter_futex /pid == {pid}/ {{ @began[tid] = nsecs; }} "
         "tracepoint:syscalls:sys_exit_futex /@began[tid]/ "
         "{{ @[ustack] = sum(nsecs - @began[tid]); delete(@began[tid]); }}")


def run(scratch):
    need_root()
    program, bpftrace = compile_program("known_locks.c"), peer("bpftrace")
    tools = {"alone": None, "wick -e lock": [WICK, "record", "-e", "lock", "-p", "{pid}"]}
    if bpftrace:
        tools["bpftrace"] = [*WITH_TRACEFS, bpftrace, "-p", "{pid}", "-e", PROBE]
    for workload in (
            Workload("a contended mutex", [program, "storm", 40000], 120000, "wait", [], ""),
            Workload("a free mutex", [program, "free", 3 * 10**7], 3 * 10**7, "lock", [], ""),
            Workload("semaphores", ["taskset", "-c", min(os.sched_getaffinity(0)), program, "turns",
                                    50000], 100000, "turn", [], ""),
            Workload("other system calls", [compile_program("known_calls.cc"), "calls", 300000],
                     1200000, "call", [], "")):
        rounds = [[measure(workload, tool, scratch)[0] for tool in tools.values()]
                  for _ in range(RUNS)]
        alone, *others = map(statistics.median, zip(*rounds))
        for name, target in zip(list(tools)[1:], others):
            report(f"{workload.title}, {name}: CPU time", target / alone, "x",
                   f"{(target - alone) * 1e6 / workload.count:.2f} us per {workload.unit}, of "
                   f"{workload.count / alone:,.0f} a second")
