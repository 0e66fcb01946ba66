"""What the memory events cost a command, over its time with -e cpu, beside heaptrack"""

from harness import WICK, compile_program
from measure import median_costs, peer, report

TARGET = 1.15
TEMPLATES = """#include <future>
#include <iostream>
#include <map>
#include <regex>
#include <unordered_map>
#include <variant>
template <int N> struct row {
    std::map<std::string, std::vector<row<N - 1>>> children;
    std::variant<int, std::string, std::unordered_map<int, row<N - 1>>> value;
};
template <> struct row<0> {};
bool find(const std::string &text) { return std::regex_search(text, std::regex("a+b")); }
int main() { row<3> first, second = first; std::cout << std::async(find, "ab").get(); }
"""
JSON = """import json
rows = [{"id": i, "text": "x" * (i % 1500), "values": list(range(i % 100))} for i in range(4000)]
for _ in range(35):
    json.loads(json.dumps(rows))
"""


def run(scratch):
    heaptrack = peer("heaptrack")
    (scratch / "templates.cc").write_text(TEMPLATES)
    (scratch / "rows.py").write_text(JSON)
    for title, command, target in (
            ("clang++", ["clang++", "-std=c++17", "-c", "templates.cc", "-o", "/dev/null"], TARGET),
            ("python3", ["/usr/bin/python3", "rows.py"], TARGET),
            ("a bare loop", [compile_program("known_allocations.cc"), 10000000], None)):
        tools = {f"-e {event}": [WICK, "record", "-e", event, "--"]
                 for event in ("cpu", "leaks", "heap")}
        if heaptrack and target:
            tools["heaptrack"] = [heaptrack, "-o", "traced"]
        base, *costs = median_costs(*([*tool, *command] for tool in tools.values()), runs=3,
                                    cwd=scratch)
        for name, cost in zip(list(tools)[1:], costs):
            report(f"{title}: {name}", cost.wall / base.wall, "x",
                   f"{cost.wall:.2f} s, over {base.wall:.2f} s; CPU {cost.cpu / base.cpu:.2f}x",
                   at_most=target if name != "heaptrack" else None)
