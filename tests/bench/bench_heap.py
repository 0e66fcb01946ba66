"""The heap's peak beside heaptrack's: how far the total and the top five functions differ"""

import re
import subprocess
from collections import Counter

from harness import WICK
from measure import peer, report

TOP, RUNS = 5, 3
# The allocator, and functions that do nothing but pass a request on to it.
ALLOCATORS = re.compile(r"(m|c|re)alloc$|.*operator new|Perl_safesys|_?Py(Mem|Object)_\w*[a-z]lloc")

TEMPLATES = """#include <map>
#include <regex>
#include <string>
#include <vector>
std::map<std::string, std::vector<int>> places;
bool find(const std::string &text) { return std::regex_search(text, std::regex("a+b")); }
"""
JSON = """import json
rows = [{"id": i, "text": "x" * (600 + i % 900), "values": list(range(i % 200))}
        for i in range(8000)]
back = json.loads(json.dumps(rows))
"""
HASHES = "my %h; $h{$_} = [$_, 'x' x ($_ % 200)] for 1..100000; my @k = sort keys %h"
PROGRAMS = {
    "clang++": ["clang++", "-fintegrated-cc1", "-c", "templates.cc", "-o", "/dev/null"],
    "python3": ["/usr/bin/python3", "rows.py"],
    "perl": ["perl", "-e", HASHES],
}


def output_of(scratch, *command):
    return subprocess.run([str(word) for word in command], cwd=scratch, check=True,
                          capture_output=True, text=True).stdout


def bare_name(frame):
    """Without template arguments, parameters and file, which the two tools write differently."""
    count = 1
    while count:
        frame, count = re.subn(r"<[^<>]*>", "", frame)
    name = frame.replace("(anonymous namespace)", "").split("(")[0].strip()
    return name if "operator" in name else name.rpartition(" ")[2]


def stacks_of(folded):
    for line in folded.splitlines():
        stack, weight = line.rsplit(" ", 1)
        yield [bare_name(frame) for frame in stack.split(";") if frame], int(weight)


def by_function(stacks, names):
    """Each stack's bytes go to the innermost of its functions that is among NAMES."""
    held = Counter()
    for frames, weight in stacks:
        held[next((name for name in reversed(frames) if name in names), None)] += weight
    return held


def peak_by_heaptrack(scratch, heaptrack, title, command):
    output_of(scratch, heaptrack, "-o", title, *command)
    output_of(scratch, f"{heaptrack}_print", "-f", *scratch.glob(f"{title}.*"), "-p0", "-a0", "-T0",
              "--flamegraph-cost-type", "peak", "-F", "peak.txt")
    return list(stacks_of((scratch / "peak.txt").read_text()))


def peak_by_wick(scratch, *arguments):
    output_of(scratch, WICK, "record", "-e", "heap", "-o", "heap.wick", *arguments)
    return list(stacks_of(output_of(scratch, WICK, "export", "heap.wick", "--frames", "native")))


def compare(title, theirs, runs):
    """Sampling is by chance, so each row has the worst of the runs."""
    # Code without symbols has only an address, so it counts for its nearest named caller.
    names = {name for frames, _ in theirs for name in frames
             if not name.startswith("0x") and not ALLOCATORS.match(name)}
    expected, runs = by_function(theirs, names), [by_function(ours, names) for ours in runs]
    report(f"{title}: the peak",
           max(abs(100 * found.total() / expected.total() - 100) for found in runs), "%",
           f"of {expected.total() / 2**20:.1f} MiB", at_most=5)
    errors = {name: max((100 * found[name] / held - 100 for found in runs), key=abs)
              for name, held in expected.most_common(TOP)}
    report(f"{title}: the top five", max(map(abs, errors.values())), "%",
           ", ".join(f"{name} {error:+.1f}" for name, error in errors.items()), at_most=5)


def run(scratch):
    heaptrack = peer("heaptrack")
    (scratch / "templates.cc").write_text(TEMPLATES)
    (scratch / "rows.py").write_text(JSON)
    for title, command in PROGRAMS.items() if heaptrack else ():
        theirs = peak_by_heaptrack(scratch, heaptrack, title, command)
        for options in [[], *([["--alloc-interval", "1"]] if title == "python3" else [])]:
            compare(" ".join([title, *options]), theirs,
                    [peak_by_wick(scratch, *options, "--", *command) for _ in range(RUNS)])
