"""Recording tsc at 999 Hz, beside node's own profiler: what each costs, and whether they agree."""

import json
import re
import shutil
import statistics
from collections import Counter
from pathlib import Path

from harness import WICK, need, need_root, parse_folded, weight_of
from harness import run as output_of
from measure import cost_of, report

# Checks TypeScript's own declarations, if it is asked to, and says how long that took.
WORKLOAD = """const [folder, works] = process.argv.slice(2), start = process.hrtime.bigint();
process.on("exit", () => {
  const usage = process.cpuUsage(), wall = Number(process.hrtime.bigint() - start) / 1e9;
  require("fs").writeFileSync("took", JSON.stringify([wall, (usage.user + usage.system) / 1e6]));
});
process.argv.splice(2, 2, "--noEmit", "--lib", "es2020,dom", folder + "/typescript.d.ts");
if (works === "1") require(folder + "/tsc.js");
// More often than once, as an editor or a watcher would: the compiler's code is loaded only once.
for (let i = 0; works > 1 && i < works; i++) {
  const ts = require(folder + "/typescript.js");
  ts.getPreEmitDiagnostics(ts.createProgram([folder + "/typescript.d.ts"],
                                            {lib: ["lib.es2020.d.ts", "lib.dom.d.ts"]}));
}
"""
ROUNDS, WARM_TIMES = 3, 15


def self_shares(stacks):
    """By function, without the object that it is a member of."""
    weights = Counter()
    for stack, weight in stacks.items():
        if found := re.fullmatch(r"(?:\S*\.)?(\S+) \(tsc\.js\)", stack[-1]):
            weights[found[1]] += weight
    return {name: weight / sum(weights.values()) for name, weight in weights.most_common()}


def peer_shares(path):
    profile, weights = json.loads(path.read_text()), Counter()
    frames = {node["id"]: node["callFrame"] for node in profile["nodes"]}
    for frame in map(frames.get, profile["samples"]):
        if frame["url"].endswith("/tsc.js"):
            weights[frame["functionName"].split(".")[-1] or "(anonymous)"] += 1
    return {name: weight / sum(weights.values()) for name, weight in weights.items()}


def report_warm_cost(scratch, command, folder):
    idle, busy = (cost_of([*command, "workload.js", folder, works], alone=True, cwd=scratch).cpu
                  for works in (0, WARM_TIMES))
    report(f"the same, for a warm run of {WARM_TIMES} checks",
           100 * (busy - idle) / json.loads((scratch / "took").read_text())[1], "%", at_most=2)


def run(scratch):
    need_root()
    need("node", "tsc")
    folder = Path(shutil.which("tsc")).resolve().parents[1] / "lib"
    (scratch / "workload.js").write_text(WORKLOAD)
    peer = ["node", "--cpu-prof", "--cpu-prof-interval=1001", "--cpu-prof-name=peer.json"]
    commands = {"alone": ["node"], "wick": [WICK, "record", "-F", 999, "--", "node"], "peer": peer}
    rounds = {name: [] for name in commands}
    for _ in range(ROUNDS):
        for name, command in commands.items():
            idle, busy = (cost_of([*command, "workload.js", folder, works], alone=True, cwd=scratch,
                                  check=False) for works in (0, 1))
            wall, cpu = json.loads((scratch / "took").read_text())
            rounds[name].append((wall, cpu, 100 * (busy.cpu - idle.cpu) / cpu))
    wall, cpu, own = ({name: statistics.median(each[column] for each in costs)
                       for name, costs in rounds.items()} for column in range(3))
    report("wick's CPU time past its start, over node's: a cold run", own["wick"], "%",
           f"--cpu-prof adds {100 * (cpu['peer'] / cpu['alone'] - 1):.1f}%", at_most=2)
    report_warm_cost(scratch, commands["wick"], folder)
    report("node's slow-down", 100 * (wall["wick"] / wall["alone"] - 1), "%",
           f"--cpu-prof: {100 * (wall['peer'] / wall['alone'] - 1):.1f}%", at_most=2)

    # Both watch one run. node's profiler keeps the collector's time apart from the functions.
    output_of("sh", "-c", '"$@" || true', "sh", WICK, "record", "-F", 999, "--", *peer,
              "workload.js", folder, 1, cwd=scratch)
    ours = self_shares(parse_folded(output_of(
        WICK, "export", "--frames", "script", "--ignore", "CollectGarbage",
        "profile.wick", cwd=scratch).decode()))
    theirs = peer_shares(scratch / "peer.json")
    report("the top ten functions' largest difference from --cpu-prof",
           100 * max(abs(ours[name] - theirs.get(name, 0)) for name in list(ours)[:10]), " points")

    output_of("sh", "-c", '"$@" || true', "sh", *commands["wick"], "workload.js", folder, 1,
              cwd=scratch)
    stacks = parse_folded(output_of(WICK, "export", "profile.wick", cwd=scratch).decode())

    def is_flawed(stack):
        return any(frame.startswith(("[unknown", "[truncated", "[jit")) for frame in stack)
    in_runtime = weight_of(stacks, lambda stack: is_flawed(stack) or any(
        re.search(r"\.js\)$|\(node:", frame) for frame in stack))
    report("samples in JavaScript that are named and whole",
           100 - 100 * weight_of(stacks, is_flawed) / in_runtime, "%", at_least=99)
