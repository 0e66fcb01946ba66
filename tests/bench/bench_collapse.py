"""`wick collapse` on a large and varied `perf script` text, beside its peers."""

import sys

from compiles import compiles
from harness import WICK
from measure import folded_total, median_costs, peer, report


def run(_scratch):
    text = compiles("perf-script.txt")
    megabytes = text.stat().st_size / 1e6
    ours = [WICK, "collapse", text]
    weight, stacks = folded_total(ours)
    cost, = median_costs(ours)
    report("wick collapse", megabytes / cost.wall, " MB/s",
           f"{megabytes:.0f} MB, {stacks:,} stacks, {cost.memory / 1e6:.0f} MB of memory")
    for name, target in (("stackcollapse-perf.pl", 30), ("inferno-collapse-perf", 3)):
        if path := peer(name):
            if folded_total([path, text])[0] != weight:
                sys.exit(f"{name} and wick disagree about the total of {text}")
            cost, theirs = median_costs(ours, [path, text], runs=3)
            report(f"wick collapse: speed over {name}'s", theirs.wall / cost.wall, "x",
                   f"{cost.wall:.3f} s against {theirs.wall:.2f} s; "
                   f"by CPU time {theirs.cpu / cost.cpu:.1f}x, {cost.cpu:.3f} s against "
                   f"{theirs.cpu:.2f} s", at_least=target)
