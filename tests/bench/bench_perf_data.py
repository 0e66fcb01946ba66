"""DWARF-mode perf.data to folded stacks, beside perf script and stackcollapse-perf.pl."""

import shlex
import subprocess

from harness import WICK
from measure import median_costs, peer, report

SOURCE = """
#include <regex>
int main(int, char **words) { return std::regex_match(words[0], std::regex(words[1])); }
"""


def run(scratch):
    perf, compiler, script = peer("perf"), peer("g++"), peer("stackcollapse-perf.pl")
    if not perf or not compiler:
        return
    data, source = scratch / "perf.data", scratch / "regex.cc"
    source.write_text(SOURCE)
    subprocess.run([perf, "record", "-q", "--no-buildid-cache", "-e", "cpu-clock", "-F", "9999",
                    "-m", "1024", "--call-graph", "dwarf", "-o", data,
                    compiler, "-O2", "-c", source, "-o", scratch / "regex.o"], check=True)
    theirs = shlex.join([str(perf), "script", "--no-inline", "-i", str(data)])
    if script:
        theirs += " | " + shlex.join(["perl", str(script)])
    ours, peers = median_costs([WICK, "export", data, "--no-inline", "-f", "folded"], theirs, runs=3)
    rival = "perf script and the Perl script" if script else "perf script alone"
    report(f"DWARF perf.data to folded, over {rival}", peers.wall / ours.wall, "x",
           f"{data.stat().st_size >> 20} MiB in {ours.wall:.2f} s, against {peers.wall:.2f} s",
           at_least=10)
    report("its memory, as a share of perf script's", ours.memory / peers.memory, "",
           f"{ours.memory >> 20} MiB, against {peers.memory >> 20} MiB", at_most=1)
