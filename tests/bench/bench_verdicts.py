"""How often `wick bench compare` is right on this machine

WICK_VERDICT_TRIALS sets the number of planted slow-downs (default 20); twice as many comparisons
are made of unchanged code.
"""

import json
import os
import statistics
import subprocess
import time

from harness import WICK
from measure import report
from repositories import Repository

UNCHANGED, TENTH_SLOWER = "-DPARSE=100 -DEMIT=100", "-DPARSE=120 -DEMIT=100"

# A noisy machine could spend the usual 30 s on each, only to prove that nothing changed.
UNCHANGED_BUDGET = "5s"


def compare(repository, old, new, *options):
    started = time.perf_counter()
    done = subprocess.run([WICK, "bench", "compare", old, new, "--json", "--rebuild", *options],
                          cwd=repository.path, env={**os.environ, **repository.env}, check=True,
                          capture_output=True)
    return {**json.loads(done.stdout)["benchmarks"][0], "seconds": time.perf_counter() - started}


def count(results, *verdicts):
    return sum(result["verdict"] in verdicts for result in results)


def summary(results):
    def median(key):
        return statistics.median(result[key] for result in results)

    return (f"{count(results, 'unsure')} unsure; median ratio {median('ratio'):.3f}, "
            f"{median('runs'):.0f} rounds, {median('seconds'):.1f} s")


def run(scratch):
    trials = int(os.environ.get("WICK_VERDICT_TRIALS", 20))
    repository = Repository(scratch / "project", scratch)
    start = repository.commit_stages(UNCHANGED)
    # Its own checkout and build of the same code, which is harder than one build against itself.
    twin = repository.commit("Add notes", {"notes": ""})
    slower = repository.commit("Parse more", {"flags": TENTH_SLOWER})
    halved = repository.commit("Skip parsing", {"flags": "-DPARSE=0 -DEMIT=100"})

    same = [compare(repository, start, twin, "--no-profile", "--budget", UNCHANGED_BUDGET)
            for _ in range(2 * trials)]
    report(f"false alarms in {len(same)} comparisons of unchanged code",
           count(same, "slower", "faster"), detail=summary(same), at_most=len(same) // 40)
    planted = [compare(repository, start, slower, "--no-profile") for _ in range(trials)]
    report(f"10% slow-downs found of {trials}", count(planted, "slower"), detail=summary(planted),
           at_least=trials - trials // 20)
    profiled = [compare(repository, start, slower)["functions"][0] for _ in range(3)]
    report(f"its function comes first, of {len(profiled)}",
           sum(first["name"] == "parse" for first in profiled),
           detail=f"{sum(first['significant'] for first in profiled)} significant")
    plain = compare(repository, start, halved)
    report("a plain case, with builds and profiles", plain["seconds"], " s",
           f"{plain['verdict']} after {plain['runs']} rounds")
