"""How wick's CPU time and memory grow with ten times the samples, threads or modules."""

import statistics

from harness import WICK, compile_program
from measure import cost_of, report

SMALL_COUNTS = {"samples": 1000, "threads": 400, "modules": 300}
RUNS = 3


def write_libraries(scratch, count):
    """Each has debug information, and a build id of its own."""
    mark = b"one build id of many"
    library = compile_program("named_spinner.c", "-DNAME=plugin", "-g", "-shared", "-fPIC",
                              f"-Wl,--build-id=0x{mark.hex()}", name="plugin.so").read_bytes()
    for number in range(count):
        (scratch / f"{number}.so").write_bytes(library.replace(mark, b"%020d" % number))


def costs(scratch, kind, count):
    """Median CPU seconds and peak bytes to record, and to draw the file."""
    command = [WICK, "record", "-F", 9999, "-o", "profile.wick", "--",
               compile_program("many_things.c"), kind, count]
    draw = [WICK, "export", "profile.wick", "--group", "thread", "-o", "profile.svg"]
    rounds = [[cost_of(step, alone=True, cwd=scratch) for step in (command, draw)]
              for _ in range(RUNS)]
    return (statistics.median(sum(cost.cpu for cost in steps) for steps in rounds),
            statistics.median(max(cost.memory for cost in steps) for steps in rounds))


def run(scratch):
    write_libraries(scratch, 10 * SMALL_COUNTS["modules"])
    for kind, count in SMALL_COUNTS.items():
        (cpu, memory), (more_cpu, more_memory) = (costs(scratch, kind, count * scale)
                                                  for scale in (1, 10))
        report(f"ten times the {kind}: CPU time to record and draw", more_cpu / cpu, "x",
               f"{cpu:.2f} s to {more_cpu:.2f} s", at_most=10)
        report("its peak memory", more_memory / memory, "x",
               f"{memory >> 20} MiB to {more_memory >> 20} MiB", at_most=10)
