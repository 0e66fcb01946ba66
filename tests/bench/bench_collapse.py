"""`wick collapse` on a large and varied `perf script` text, beside its peers."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

from measure import median_costs, peer, report

ROOT = Path(__file__).resolve().parents[2]
WICK = ROOT / "build/wick"
WANTED_BYTES = 100_000_000

SOURCE = """
#include <algorithm>
#include <map>
#include <regex>
#include <sstream>
int main(int, char **words) {
    std::map<std::string, std::vector<int>> found;
    std::smatch match;
    std::string text = words[1];
    while (std::regex_search(text, match, std::regex("[a-z]+"))) {
        found[match.str()].push_back(text.size());
        text = match.suffix();
    }
    for (auto &entry : found)
        std::sort(entry.second.begin(), entry.second.end());
    return found.size();
}
"""


def make_text(scratch):
    """Compiler runs, recorded until their text is large enough. No sample is repeated."""
    (scratch / "work.cc").write_text(SOURCE)
    text, data = scratch / "perf-script.txt", scratch / "collapse.perf.data"
    text.write_bytes(b"")
    while text.stat().st_size < WANTED_BYTES:
        subprocess.run(["perf", "record", "-q", "-N", "-e", "cpu-clock", "-F", "4999", "-m", "1024",
                        "--call-graph", "dwarf", "-o", data, "--", "g++", "-O2", "-c", "work.cc"],
                       cwd=scratch, check=True)
        with open(text, "ab") as output:
            subprocess.run(["perf", "script", "--no-inline", "-i", data], stdout=output,
                           stderr=subprocess.DEVNULL, check=True)
        data.unlink()
    return text


def total_weight(command):
    folded = subprocess.run(command, capture_output=True, check=True).stdout
    return sum(map(int, re.findall(rb" (\d+)$", folded, re.M))), folded.count(b"\n")


def run(scratch):
    if not shutil.which("perf") or not shutil.which("g++"):
        print("  (needs perf and g++)")
        return
    text = make_text(scratch)
    megabytes = text.stat().st_size / 1e6
    ours = [WICK, "collapse", text]
    weight, stacks = total_weight(ours)
    cost, = median_costs(ours)
    report("wick collapse", megabytes / cost.wall, " MB/s",
           f"{megabytes:.0f} MB, {stacks:,} stacks, {cost.memory / 1e6:.0f} MB of memory")
    for name, target in (("stackcollapse-perf.pl", 30), ("inferno-collapse-perf", 1)):
        if path := peer(name):
            if total_weight([path, text])[0] != weight:
                sys.exit(f"{name} and wick disagree about the total of {text}")
            cost, theirs = median_costs(ours, [path, text], runs=3)
            report(f"wick collapse against {name}", theirs.wall / cost.wall, "×",
                   f"{cost.wall:.3f} s against {theirs.wall:.2f} s", at_least=target)
