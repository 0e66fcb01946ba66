"""The conversion benchmarks' inputs: one recording of real compiles, its text, and its stacks."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from harness import WICK, cached_build, need

LEAST_TEXT_BYTES = 100_000_000
SOURCES = {
    "search.cc": """
#include <algorithm>
#include <map>
#include <regex>
int main(int, char **words) {
    std::map<std::string, std::vector<int>> found;
    std::smatch match;
    for (std::string text = words[1]; std::regex_search(text, match, std::regex("[a-z]+"));) {
        found[match.str()].push_back(text.size());
        text = match.suffix();
    }
    for (auto &entry : found)
        std::sort(entry.second.begin(), entry.second.end());
    return found.size();
}
""",
    "tasks.cc": """
#include <bits/stdc++.h>
int main(int count, char **words) {
    std::unordered_map<std::string, std::future<std::variant<double, std::string>>> tasks;
    for (auto &entry : std::filesystem::recursive_directory_iterator(words[1]))
        tasks[entry.path()] = std::async([=]() -> std::variant<double, std::string> {
            std::mt19937 chance(count);
            std::deque<double> values(entry.file_size());
            for (auto &value : values)
                value = std::gamma_distribution<>()(chance);
            std::stable_sort(values.begin(), values.end());
            return values.front();
        });
    for (auto &[name, task] : tasks)
        std::visit([](auto value) { std::cout << value; }, task.get());
}
""",
}
COMPILES = "g++ -O2 -g -c search.cc; g++ -std=c++20 -O3 -c tasks.cc"


def record(folder, rounds):
    with tempfile.TemporaryDirectory() as scratch:
        for name, source in SOURCES.items():
            Path(scratch, name).write_text(source)
        subprocess.run(["perf", "record", "-q", "--no-buildid-cache", "-e", "cpu-clock",
                        "-F", "9999", "-m", "4096", "--call-graph", "dwarf",
                        "-o", folder / "perf.data", "--",
                        "sh", "-ec", "; ".join([COMPILES] * rounds)], cwd=scratch, check=True)
    with open(folder / "perf-script.txt", "wb") as text:
        subprocess.run(["perf", "script", "--no-inline", "-i", folder / "perf.data"], stdout=text,
                       stderr=subprocess.DEVNULL, check=True)
    return (folder / "perf-script.txt").stat().st_size


def make(folder):
    folder.mkdir(exist_ok=True)
    print(f"  (recording compiles into {folder}, once)", flush=True)
    size = record(folder, 1)
    if size < LEAST_TEXT_BYTES:
        size = record(folder, int(1.2 * LEAST_TEXT_BYTES / size) + 1)
    if size < LEAST_TEXT_BYTES:
        sys.exit(f"perf wrote only {size:,} bytes of text; does it lose samples?")
    (folder / "perf.data.old").unlink(missing_ok=True)
    with open(folder / "stacks.folded", "wb") as stacks:
        subprocess.run([WICK, "collapse", folder / "perf-script.txt"], stdout=stacks, check=True)


def compiles(name):
    """perf.data, perf-script.txt or stacks.folded. No sample in them is repeated."""
    need("perf", "g++")
    # The recording can be unwound only beside the programs that it saw.
    compiler = os.stat(shutil.which("g++"))
    key = SOURCES, COMPILES, compiler.st_size, compiler.st_mtime, os.uname().release
    return cached_build("compiles", key, make, under="cache/bench") / name
