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

CPU_COUNTS = [int(count) for count in os.environ.get("WICK_CPUS", "8,32").split(",")]
# Prints wick's resident and locked kilobytes, and its descriptors, as its command sees them.
NEEDS = ("sleep 1; awk '/^Vm(HWM|Pin)/ { print $2 }' /proc/$PPID/status; ls /proc/$PPID/fd | wc -l")


def page_flips(scratch):
    flips = [compile_program("hard_to_sample.c"), "flips", 400000]
    recorders = {"wick": [WICK, "record", "-o", "flips.wick", "--"], "alone": []}
    if perf := peer("perf"):
        recorders["perf"] = [perf, "record", "-q", "-g", "-B", "-e", "cpu-clock", "-F", 999, "--"]
    rounds = [{name: int(output_of(*prefix, *flips, cwd=scratch))
               for name, prefix in recorders.items()} for _ in range(5)]
    used = {name: statistics.median(each[name] for each in rounds) for name in recorders}
    stacks = parse_folded(output_of(WICK, "export", "flips.wick", cwd=scratch).decode())
    report("samples of a JIT's page flips that wake wick",
           100 * share_of(stacks, lambda stack: "irq_work" in "".join(stack)), "%", at_most=5)
    report("its CPU time, over that unrecorded", used["wick"] / used["alone"], "×",
           f"perf: {used['perf'] / used['alone']:.2f}×" if perf else "")


def many_cpus(count):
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
            pinned, resident, descriptors = numbers(
                f"cat >needs <<'END'\n{NEEDS}\nEND\nwick record --backend {backend} sh needs")
            report(f"memory on {count} CPUs, {backend}", resident / 1024, " MB",
                   f"{pinned / 1024:.0f} MB pinned, {descriptors} descriptors", at_most=256)
    finally:
        machine.close()


def run(scratch):
    need_root()
    page_flips(scratch)
    if not (ROOT / "build/static-x86_64/wick").exists():
        raise unittest.SkipTest("the rows on many CPUs need the guests of ./dev test-vm")
    for count in CPU_COUNTS:
        many_cpus(count)
