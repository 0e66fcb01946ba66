"""Recording Java at 999 Hz, beside async-profiler: what each costs, and whether they agree."""

import re
import shutil
import statistics
from collections import Counter

from harness import PROGRAMS, WICK, need, need_root, parse_folded, weight_of
from harness import run as output_of
from measure import cost_of, peer, report

# Runs javac so many times, and says how much CPU time its own thread took, and the whole JVM.
WORKLOAD = """import java.nio.file.*;
public class Workload {
    public static void main(String[] words) throws Exception {
        var clock = java.lang.management.ManagementFactory.getThreadMXBean();
        long start = clock.getCurrentThreadCpuTime();
        for (int i = 0; i < Integer.parseInt(words[0]); i++)
            javax.tools.ToolProvider.getSystemJavaCompiler().run(null, null, null, "-d", "out",
                                                                 words[1]);
        Files.writeString(Path.of("took"), "" + (clock.getCurrentThreadCpuTime() - start));
        Files.writeString(Path.of("whole"), "" +
            ProcessHandle.current().info().totalCpuDuration().get().toNanos());
    }
}
"""
POM = """<project><modelVersion>4.0.0</modelVersion><groupId>a</groupId><artifactId>b</artifactId>
<version>1</version></project>"""
SOURCE = PROGRAMS / "runtimes/java/Known.java"
ROUNDS, TIMES, WARM_TIMES = 3, 40, 400


def exported(scratch, frames, *options):
    return parse_folded(output_of(WICK, "export", "--frames", frames, *options, "profile.wick",
                                  cwd=scratch).decode())


def is_method(frame):
    return re.fullmatch(r"[\w$./]+\.[\w$<>]+", frame) and ".so" not in frame


def self_shares(stacks):
    """By the innermost method."""
    weights = Counter()
    for stack, weight in stacks.items():
        if "Workload.main" in stack:
            weights[next(filter(is_method, reversed(stack))).replace("/", ".")] += weight
    return {name: weight / sum(weights.values()) for name, weight in weights.most_common()}


def report_whole(scratch, program):
    native = exported(scratch, "native")
    in_java = weight_of(native, lambda stack: "call_stub" in stack or "[truncated]" in stack)

    def is_named_and_whole(stack):
        return (any(frame.endswith("_[j]") and is_method(frame[:-4]) for frame in stack) and not
                any(frame.startswith(("[truncated]", "[unknown Java frames]")) for frame in stack))
    whole = weight_of(exported(scratch, "mixed", "--annotate"), is_named_and_whole)
    report(f"{program}: samples in Java that are named and whole", 100 * whole / in_java, "%",
           at_least=99)


def report_agreement(scratch, label):
    ours = self_shares(exported(scratch, "script"))
    theirs = self_shares(parse_folded((scratch / "peer.folded").read_text()))
    name = max([*ours][:10] + [*theirs][:10],
               key=lambda name: abs(ours.get(name, 0) - theirs.get(name, 0)))
    report(f"the top ten's largest difference, {label}",
           100 * abs(ours.get(name, 0) - theirs.get(name, 0)), " points",
           f"{name}: {ours.get(name, 0):.1%} and {theirs.get(name, 0):.1%}")


def report_warm_cost(scratch, wick, idle):
    folder = scratch / "warm"
    folder.mkdir()
    own = cost_of([*wick, "java", "-cp", scratch, "Workload", WARM_TIMES, SOURCE], alone=True,
                  cwd=folder).cpu
    report("the same, for a warm run of ten times the work",
           100 * (own - idle) / (int((folder / "whole").read_text()) / 1e9), "%", at_most=2)


def run(scratch):
    need_root()
    need("java", "javac")
    (scratch / "Workload.java").write_text(WORKLOAD)
    output_of("javac", "Workload.java", cwd=scratch)
    wick = [WICK, "record", "-F", 999, "--"]
    commands = {"alone": ["java"], "wick": [*wick, "java"]}
    if library := peer("libasyncProfiler.so"):
        agent = f"-agentpath:{library}=start,event=cpu,interval=1001000,collapsed,file=peer.folded"
        commands["peer"] = ["java", agent]
    work = ["Workload", TIMES, SOURCE]
    took, own = {name: [] for name in commands}, []
    for _ in range(ROUNDS):
        idle = cost_of([*wick, "true"], alone=True, cwd=scratch).cpu
        for name, command in commands.items():
            cost = cost_of([*command, *work], alone=True, cwd=scratch)
            took[name].append(int((scratch / "took").read_text()))
            if name == "alone":
                jvm = cost.cpu
            elif name == "wick":
                own.append(100 * (cost.cpu - idle) / jvm)
    slowed = {name: 100 * (statistics.median(took[name]) / statistics.median(took["alone"]) - 1)
              for name in took}
    report("wick's CPU time past its start, over the JVM's: a cold run", statistics.median(own),
           "%", "async-profiler's is part of its slow-down", at_most=2)
    report_warm_cost(scratch, wick, idle)
    report("javac's slow-down", slowed["wick"], "%",
           f"async-profiler: {slowed['peer']:.1f}%" if library else "", at_most=2)
    report_whole(scratch, "javac")
    if library:
        report_agreement(scratch, "in runs of their own")
        output_of(*wick, "java", agent, *work, cwd=scratch)
        report_agreement(scratch, "in one run")
    if shutil.which("mvn"):
        (scratch / "pom.xml").write_text(POM)
        output_of(*wick, "mvn", "--offline", "--quiet", "validate", cwd=scratch)
        report_whole(scratch, "Maven")
