"""Opening a large flight recording and a large trace."""

import json
import sys

from harness import PROGRAMS, WICK, need, run as output_of
from measure import cost_of, folded_total, median_costs, peer, report


def flight_recording(scratch):
    """The JDK's recording of javac, repeated: each copy is a chunk with constants of its own."""
    need("java", "jfr")
    one, path = scratch / "one.jfr", scratch / "large.jfr"
    output_of("java", "-XX:FlightRecorderOptions:stackdepth=256",
              f"-XX:StartFlightRecording=filename={one},settings=profile,"
              "jdk.ExecutionSample#period=1ms", PROGRAMS / "runtimes/Compiles.java", "10000",
              PROGRAMS / "runtimes/Recorded.java", cwd=scratch)
    path.write_bytes(one.read_bytes() * -(-100_000_000 // one.stat().st_size))
    ours = [WICK, "export", path, "--event", "cpu", "-f", "folded"]
    summary = output_of("jfr", "summary", path).decode().split()
    if folded_total(ours)[0] != int(summary[summary.index("jdk.ExecutionSample") + 1]):
        sys.exit("wick and jfr disagree about the number of samples")
    if converter := peer("jfrconv"):
        name, target = "jfrconv", 3
        theirs = [converter, "-t", "--dot", "-o", "collapsed", path, scratch / "out.collapsed"]
    else:
        name, target = "jfr print", 10
        theirs = ["jfr", "print", "--events", "jdk.ExecutionSample", "--stack-depth", "256", path]
    cost, other = median_costs(ours, theirs, runs=3)
    report(f"JFR to folded stacks: speed over {name}", other.wall / cost.wall, "x",
           f"{path.stat().st_size / 1e6:.0f} MB in {cost.wall:.2f} s against {other.wall:.2f} s; "
           f"{other.cpu / cost.cpu:.1f}x by CPU time; {cost.memory / 1e6:.0f} MB of memory",
           at_least=target)


def trace(scratch):
    """clang's trace of a compile, with every duration, repeated one after another on 8 threads."""
    need("clang++")
    (scratch / "a.cc").write_text("#include <regex>\nbool f() { return std::regex_match(\"a\", "
                                  "std::regex(\"a\")); }\n")
    output_of("clang++", "-c", "-ftime-trace", "-ftime-trace-granularity=0", "a.cc", cwd=scratch)
    events = [event for event in json.loads((scratch / "a.json").read_text())["traceEvents"]
              if event["ph"] == "X" and not event["name"].startswith("Total ")]
    length = max(event["ts"] + event["dur"] for event in events)
    for label, keys in ("as clang writes it", ("name", "dur", "args")), ("bare", ("name", "dur")):
        lines = [(json.dumps({key: event[key] for key in keys if key in event},
                             separators=(",", ":"))[:-1], event["ts"]) for event in events]
        path, copy = scratch / "large.json", 0
        with open(path, "w") as file:
            file.write('{"traceEvents":[\n')
            while file.tell() < 500_000_000:
                file.writelines(f'{start},"ph":"X","pid":1000,"tid":{1000 + copy % 8},'
                                f'"ts":{time + copy // 8 * length}}},\n' for start, time in lines)
                copy += 1
            file.write("{}]}")
        size, cost = path.stat().st_size, cost_of([WICK, "report", path])
        report(f"a trace, {label}: memory over its size", cost.memory / size, "",
               f"{size / 1e6:.0f} MB of {copy * len(lines):,} events in {cost.cpu:.1f} s of CPU "
               f"time and {cost.memory / 1e6:.0f} MB", at_most=1)


def run(scratch):
    flight_recording(scratch)
    trace(scratch)
