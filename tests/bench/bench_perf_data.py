"""DWARF-mode perf.data to folded stacks, beside perf script and stackcollapse-perf.pl."""

import shlex
import sys

from compiles import compiles
from harness import WICK
from measure import folded_total, median_costs, peer, report


def run(_scratch):
    data = compiles("perf.data")
    ours = [WICK, "export", data, "--no-inline", "-f", "folded"]
    if folded_total(ours)[0] != folded_total([WICK, "collapse", compiles("perf-script.txt")])[0]:
        sys.exit(f"perf and wick disagree about the total of {data}")
    script = shlex.join(["perf", "script", "--no-inline", "-i", str(data)])
    rivals = {name: f"{script} | {shlex.quote(str(path))}"
              for name in ("stackcollapse-perf.pl", "inferno-collapse-perf")
              if (path := peer(name))}
    rivals = rivals or {"nothing": script}
    cost, *costs = median_costs(ours, *rivals.values(), runs=3)
    for name, theirs in zip(rivals, costs):
        report(f"wick: speed over perf script into {name}", theirs.wall / cost.wall, "x",
               f"{data.stat().st_size / 1e6:.0f} MB in {cost.wall:.2f} s "
               f"against {theirs.wall:.2f} s; {theirs.cpu / cost.cpu:.1f}x by CPU time",
               at_least=10)
    least = min(theirs.memory for theirs in costs)
    report("its memory, as a share of perf script's", cost.memory / least, "",
           f"{cost.memory / 1e6:.0f} MB against {least / 1e6:.0f} MB", at_most=1)
