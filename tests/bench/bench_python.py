"""Recording Python at 999 Hz, beside py-spy: what each costs, and whether they agree."""

import json
import math
import re
import statistics
from collections import Counter

from harness import WICK, need_root, parse_folded, weight_of
from harness import run as output_of
from measure import cost_of, peer, report

# Parses and prints the standard library's source. It says how long each file took, and the parsing.
WORKLOAD = """import ast, glob, json, os, sys, time
def work():
    parsing, files = 0, []
    for path in sorted(glob.glob(os.path.dirname(os.__file__) + "/*.py")) * int(sys.argv[1]):
        source = open(path, "rb").read()
        started = time.perf_counter()
        parsing -= time.process_time()
        tree = ast.parse(source)
        parsing += time.process_time()
        ast.unparse(tree)
        del tree
        files.append(time.perf_counter() - started)
    return {"files": files, "parsing": parsing, "cpu": time.process_time()}
json.dump(work(), open("took", "w"))
"""
COMMAND = ["/usr/bin/python3", "workload.py"]
RECORD = [WICK, "record", "-F", 999, "--"]
ROUNDS = 5


def measure(scratch, prefix, passes):
    """What the workload says, and the recorder's own CPU time."""
    # py-spy may report an error when its command ends, after it has written the profile.
    own = cost_of([*prefix, *COMMAND, passes], alone=True, cwd=scratch,
                  check="spy.folded" not in prefix).cpu
    return {**json.loads((scratch / "took").read_text()), "own": own}


def spy_prefix(spy, rate):
    return [spy, "record", "-r", rate, "-f", "raw", "-o", "spy.folded", "--"]


def report_costs(scratch, spy):
    prefixes = {"alone": [], "wick": RECORD}
    if perf := peer("perf"):
        prefixes["perf"] = [perf, "record", "-F", 999, "-g", "-B", "--no-bpf-event", "--"]
    rounds = {name: [] for name in prefixes}
    for _ in range(ROUNDS):
        for name, prefix in prefixes.items():
            rounds[name].append(measure(scratch, prefix, 1))
    if spy:  # Once only: on a busy machine it falls behind, and then hardly lets the program run.
        prefixes["py-spy"] = spy_prefix(spy, 999)
        rounds["py-spy"] = [measure(scratch, prefixes["py-spy"], 1)]
    # File by file, since other work on the machine comes in bursts that are shorter than a run.
    wall = {name: sum(map(statistics.median, zip(*(each["files"] for each in runs))))
            for name, runs in rounds.items()}
    slowed = {name: 100 * (wall[name] / wall["alone"] - 1) for name in wall}
    report("Python's slow-down", slowed["wick"], "%", at_most=2, detail=", ".join(
        f"{name}: {slowed[name]:.1f}%" for name in ("py-spy", "perf") if name in slowed))

    def share(name, busy):
        idle = statistics.median(measure(scratch, prefixes[name], 0)["own"] for _ in range(3))
        return 100 * statistics.median((each["own"] - idle) / each["cpu"] for each in busy)
    report("wick's CPU time past its start, over Python's: one pass", share("wick", rounds["wick"]),
           "%", f"py-spy: {share('py-spy', rounds['py-spy']):.1f}%" if spy else "")
    report("the same, for five passes", share("wick", [measure(scratch, RECORD, 5)]), "%",
           at_most=2)


def self_counts(stacks):
    """By function and file, without the class or line."""
    counts = Counter()
    for stack, count in stacks.items():
        if found := re.fullmatch(r"(?:\S*\.)?(\S+) \((?:.*/)?(.*?)(?::\d+)?\)", stack[-1]):
            counts[found.groups()] += count
    return counts


def report_accuracy(scratch, spy):
    """Both watch one run. py-spy stops the program for each sample, and so keeps its own rate."""
    took = measure(scratch, [*RECORD, *(spy_prefix(spy, 100) if spy else [])], 5)
    script, native = (parse_folded(output_of(
        WICK, "export", "--only-comm", "python3", "--frames", frames, "profile.wick",
        cwd=scratch).decode()) for frames in ("script", "native"))
    named = weight_of(script, lambda stack: stack[-1].endswith(")") and not any(
        frame.startswith("[") for frame in stack))
    report("samples in the interpreter that are named and whole",
           100 * named / weight_of(native, lambda stack: "_PyEval_EvalFrameDefault" in stack), "%",
           at_least=99)
    ours = self_counts(script)
    theirs = spy and self_counts(parse_folded((scratch / "spy.folded").read_text()))

    def error(counts):
        return 100 * abs(counts["parse", "ast.py"] / counts.total() - took["parsing"] / took["cpu"])

    def distance(name):
        share = ours[name] / ours.total()
        return abs(share - theirs[name] / theirs.total()) / math.sqrt(
            share * (1 - share) * (1 / ours.total() + 1 / theirs.total()))
    report("the hottest function's share, against the program's clock", error(ours), " points",
           f"py-spy: {error(theirs):.1f}" if spy else "", at_most=3)
    if spy:
        report("the top ten's largest distance from py-spy, in standard errors",
               max(distance(name) for name, _ in ours.most_common(10)), at_most=3)


def run(scratch):
    need_root()
    (scratch / "workload.py").write_text(WORKLOAD)
    spy = peer("py-spy")
    report_costs(scratch, spy)
    report_accuracy(scratch, spy)
