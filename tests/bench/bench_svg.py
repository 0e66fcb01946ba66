"""Folded stacks to SVG, beside flamegraph.pl and inferno."""

from compiles import compiles
from harness import WICK
from measure import folded_total, median_costs, peer, report


def run(_scratch):
    stacks = compiles("stacks.folded")
    print(f"  {folded_total(['cat', stacks])[1]:,} stacks, {stacks.stat().st_size / 1e6:.0f} MB")
    ours = {"wick flamegraph": [WICK, "flamegraph", stacks],
            "wick export -f svg": [WICK, "export", "-f", "svg", stacks]}
    peers = {name: [path, stacks] for name in ("flamegraph.pl", "inferno-flamegraph")
             if (path := peer(name))}
    commands = {**ours, **peers}
    costs = dict(zip(commands, median_costs(*commands.values())))
    for name, cost in costs.items():
        report(name, cost.wall * 1000, " ms",
               f"{cost.cpu * 1000:.0f} ms of CPU, {cost.memory / 1e6:.0f} MB")
    for name in ours:
        for other in peers:
            report(f"{name}: speed over {other}'s", costs[other].wall / costs[name].wall, "x",
                   f"{costs[other].cpu / costs[name].cpu:.1f}x by CPU time",
                   at_least=40 if other == "flamegraph.pl" else 2)
