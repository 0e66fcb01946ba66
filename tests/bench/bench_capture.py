"""What a recording costs a JIT and a new thread, and what wick needs on many CPUs.

The guests are those of `./dev test-vm`, which must have run. WICK_CPUS lists their sizes.
"""

import os
import statistics
import unittest

import guest
from harness import ROOT, WICK, compile_program, need_root, parse_folded, share_of
from harness import run as output_of
from measure import peer, report

CPU_COUNTS = [int(count) for count in os.environ.get("WICK_CPUS", "8,128").split(",")]
# The guest's free memory shows what the kernel holds for wick too, such as its rings.
FREE = "awk '/^MemFree/ { print $2 }' /proc/meminfo"
NEEDS = f"sleep 1; {FREE}; ls /proc/$PPID/fd | wc -l"


def page_flips(scratch):
    flips = [compile_program("hard_to_sample.c"), "flips", 400000]
    recorders = {"wick": [WICK, "record", "-o", "flips.wick", "--"], "alone": []}
    if perf := peer("perf"):
        recorders["perf"] = [perf, "record", "-q", "-g", "-B", "-e", "cpu-clock", "-F", 999,
                             "-o", "perf.data", "--"]
    rounds = [{name: int(output_of(*prefix, *flips, cwd=scratch))
               for name, prefix in recorders.items()} for _ in range(5)]
    used = {name: statistics.median(each[name] for each in rounds) for name in recorders}
    stacks = parse_folded(output_of(WICK, "export", "flips.wick", cwd=scratch).decode())
    report("samples of a JIT's page flips that wake wick",
           100 * share_of(stacks, lambda stack: "irq_work" in "".join(stack)), "%", at_most=5)
    report("its CPU time, over that unrecorded", used["wick"] / used["alone"], "×",
           f"perf: {used['perf'] / used['alone']:.2f}×" if perf else "")


def many_cpus(count):
    """Gives what a new thread costs with eBPF, over its time unrecorded."""
    program = guest.guest_program("x86_64", "hard_to_sample.c")
    machine = guest.Guest("6.1-x86_64", [program], memory=1024 + 16 * count,
                          cpus=["-accel", "tcg,thread=single", "-smp", str(count)])

    def numbers(script):
        return [int(word) for word in machine.run(script).stdout.split()]
    try:
        joins = "taskset 1 hard_to_sample joins 300"
        prefixes = ["", "wick record -F 9 --backend bpf", "wick record -F 9 --backend perf"]
        rounds = [[numbers(f"{prefix} {joins}")[0] for prefix in prefixes] for _ in range(3)]
        alone, bpf, perf = map(statistics.median, zip(*rounds))
        report(f"a new thread on {count} CPUs, over its time unrecorded", bpf / alone, "×",
               f"with inherited events, without eBPF: {perf / alone:.2f}×")
        for backend in ("bpf", "perf"):
            before, during, descriptors = numbers(
                f"cat >needs <<'END'\n{NEEDS}\nEND\nsleep 2; {FREE}; "
                f"wick record --backend {backend} sh needs")
            report(f"memory on {count} CPUs, {backend}", (before - during) / 1024, " MB",
                   f"{descriptors} descriptors", at_most=256)
        return bpf / alone
    finally:
        machine.close()


def run(scratch):
    need_root()
    page_flips(scratch)
    if not (ROOT / "build/static-x86_64/wick").exists():
        raise unittest.SkipTest("the rows on many CPUs need the guests of ./dev test-vm")
    costs = [many_cpus(count) for count in CPU_COUNTS]
    report(f"a new thread on {CPU_COUNTS[-1]} CPUs, over that on {CPU_COUNTS[0]}",
           costs[-1] / costs[0], "×", at_most=1.25)
