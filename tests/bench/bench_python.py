"""Recording Python at 999 Hz, beside py-spy: what each costs, and whether they agree."""

import json
import re
import statistics
from collections import Counter

from harness import WICK, need_root, parse_folded, share_of, weight_of
from harness import run as output_of
from measure import cost_of, peer, report

# Parses and prints the standard library's source. It says how long that took, and the parsing.
WORKLOAD = """import ast, glob, json, os, sys, time
def work():
    parsing = 0
    for path in sorted(glob.glob(os.path.dirname(os.__file__) + "/*.py")) * int(sys.argv[1]):
        source = open(path, "rb").read()
        parsing -= time.process_time()
        tree = ast.parse(source)
        parsing += time.process_time()
        ast.unparse(tree)
        del tree
    return parsing
start = time.perf_counter(), time.process_time()
parsing = work()
took = [time.perf_counter() - start[0], time.process_time() - start[1], parsing]
json.dump(took, open("took", "w"))
"""
COMMAND = ["/usr/bin/python3", "workload.py"]
ROUNDS = 5


def self_shares(stacks):
    """By function and file, without the class or line."""
    weights = Counter()
    for stack, weight in stacks.items():
        found = re.fullmatch(r"(?:\S*\.)?(\S+) \((?:.*/)?(.*?)(?::\d+)?\)", stack[-1])
        if found:
            weights[found.groups()] += weight
    return {name: weight / sum(weights.values()) for name, weight in weights.most_common()}


def run(scratch):
    need_root()
    (scratch / "workload.py").write_text(WORKLOAD)
    prefixes = {"alone": [], "wick": [WICK, "record", "-F", 999, "--"]}
    if spy := peer("py-spy"):
        # It may report an error when its command ends, after it has written the profile.
        prefixes["py-spy"] = [spy, "record", "-r", 999, "-f", "raw", "-o", "spy.folded", "--"]
    rounds = {name: [] for name in prefixes}
    for _ in range(ROUNDS):
        for name, prefix in prefixes.items():
            idle, busy = (cost_of([*prefix, *COMMAND, times], alone=True, cwd=scratch,
                                  check=name != "py-spy") for times in (0, 2))
            wall, cpu, parsing = json.loads((scratch / "took").read_text())
            rounds[name].append((wall, 100 * (busy.cpu - idle.cpu) / cpu, parsing / cpu))
    wall, own = ({name: statistics.median(each[column] for each in costs)
                  for name, costs in rounds.items()} for column in (0, 1))
    slowed = {name: 100 * (wall[name] / wall["alone"] - 1) for name in wall}
    report("wick's CPU time past its start, as a share of Python's", own["wick"], "%",
           f"py-spy: {own['py-spy']:.1f}%" if spy else "", at_most=2)
    report("Python's slow-down", slowed["wick"], "%",
           f"py-spy: {slowed['py-spy']:.1f}%" if spy else "", at_most=2)

    def exported(frames):
        return parse_folded(output_of(WICK, "export", "--frames", frames, "profile.wick",
                                      cwd=scratch).decode())
    script = exported("script")
    interpreting = weight_of(exported("native"), lambda stack: "_PyEval_EvalFrameDefault" in stack)
    named = share_of(script, lambda stack: stack[-1].endswith(")") and not any(
        frame.startswith("[") for frame in stack)) * weight_of(script)
    report("samples in the interpreter that are named and whole", 100 * named / interpreting, "%",
           at_least=99)
    ours = self_shares(script)
    theirs = spy and self_shares(parse_folded((scratch / "spy.folded").read_text()))

    def error(name, shares):
        return 100 * abs(shares["parse", "ast.py"] - rounds[name][-1][2])
    report("the hottest function's share, against the program's clock", error("wick", ours),
           " points", f"py-spy: {error('py-spy', theirs):.1f}" if spy else "", at_most=3)
    if spy:
        report("the top ten functions' largest difference from py-spy",
               100 * max(abs(ours[name] - theirs.get(name, 0)) for name in list(ours)[:10]),
               " points")
