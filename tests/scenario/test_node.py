"""JavaScript's own functions in recordings, judged by programs whose times and paths are known."""

import json
import os
import re
import shutil
import unittest
from pathlib import Path

from harness import (PROGRAMS, SANITIZED, Scenario, alone, compile_program, need, need_root,
                     optimised_only, share_of, slow, wait_until, weight_of)

KNOWN = PROGRAMS / "runtimes/known_node.js"
# Those that tools/install-extras fetches.
OTHER_VERSIONS = ("18", "24")

SPIN = """let sink = 0;
function used() { const usage = process.cpuUsage(); return (usage.user + usage.system) / 1000; }
function spin(milliseconds) {
  for (const end = used() + milliseconds; used() < end; )
    for (let i = 0; i < 50000; i++) sink = (sink * 31 + i) % 1000003;
}
"""
# Gives a wick that is slowed by a sanitizer, or by other tests, the time to catch up.
SETTLE = ("Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, "
          f"{1000 if SANITIZED else 200});\n")
SLEEPERS = """const cell = new Int32Array(new SharedArrayBuffer(4));
function nap() {
  require("fs").writeFileSync("ready", "");
  Atomics.wait(cell, 0, 0);
}
nap();
"""
# Each function is freed, and the heap compacted, before the next is made. Its callee, which the
# compiler does not inline, bears the same number.
REUSED = SPIN + """const vm = require("vm");
const callees = Array.from({ length: 40 }, (_, i) =>
  vm.runInThisContext(`(function (work) { return function g${i}() { work(4); }; })`, "g.js")(spin));
for (let i = 10; i < 40; i++) {
  vm.runInThisContext(`(function f${i}(callee) { callee(); })`, `m${i}.js`)(callees[i]);
  gc();
}
"""
# The workers are alike, so each gets the addresses and the script's id of an earlier one.
WORKERS = """function start(n) {
  require("fs").writeFileSync(`w${n}.js`, `
function work${n}(x) { for (let i = 0; i < 200000; i++) x = (x * 31 + i) % 1000003; return x; }
(function run${n}() { for (let i = 0; i < 30; i++) work${n}(i); })();`);
  new (require("worker_threads").Worker)(`./w${n}.js`).on("exit", () => n < 6 && start(n + 1));
}
start(1);
"""


def functions(stack):
    """The names of JavaScript's frames, without their files."""
    return [found[1] for frame in stack
            if (found := re.fullmatch(r"(.+) \((.*\.m?js|node:.*|\[eval\].*)\)(_\[.\])?", frame))]


def runs(name):
    return lambda stack: name in functions(stack)


def having(stacks, name):
    return {stack: weight for stack, weight in stacks.items() if runs(name)(stack)}


class NodeScenario(Scenario):
    def setUp(self):
        need("node")
        super().setUp()

    def record_unprivileged(self, *arguments):
        self.recorded = self.wick_unprivileged("record", *arguments)
        return self.folded("profile.wick")

    def lines(self):
        report = json.loads(self.wick("report", "--by", "line", "--json", "--frames", "script",
                                      "profile.wick").stdout)
        return {row["name"]: row for row in report["rows"]}

    def problems(self):
        return json.dumps(self.info("profile.wick")["problems"])

    def check_known_paths(self, record, *node):
        program = self.write(KNOWN.name, KNOWN.read_bytes())
        addon = self.write("addon.node",
                           compile_program("runtimes/addon.c", "-shared", "-fPIC").read_bytes())
        stacks = record("--", *node, program, 100, addon)
        used = json.loads(self.recorded.stdout)
        if record != self.record:
            # These take page faults, and time in the kernel is seen only with privileges.
            del used["churn"], used["compress"]
        weights = {name: weight_of(stacks, runs(name)) for name in used}
        for name, spent in used.items():
            self.assertAlmostEqual(weights[name] / sum(weights.values()),
                                   spent / sum(used.values()), delta=0.03, msg=(name, weights))
        paths = {"Parser.feed": r"main repeat \(anonymous\) Parser.feed spin",
                 "consume": "main repeat consume produce spin",
                 "handle": "serve repeat handle spin",
                 "recurse": r"repeat \(anonymous\)( recurse){101} spin",
                 "inlining": "main repeat inlining middle innermost",
                 "viaBuiltin": "repeat viaBuiltin visit spin", "churn": "repeat churn allocate",
                 "viaAddon": "repeat viaAddon( calledBack spin)?",
                 "größe𐐀": "repeat größe𐐀 spin", "inWorker": "repeat inWorker spin"}
        for name, path in paths.items():
            self.assertGreater(share_of(having(stacks, name), lambda stack: re.search(
                path + "$", " ".join(functions(stack)))), 0.7, (name, having(stacks, name)))
        for name, order in (("viaAddon", r";grind;(grind_in_c|napi_call_function;.*;calledBack )"),
                            ("compress", r";compress \(.*\(node:zlib\);.*deflate"),
                            ("viaBuiltin", r";viaBuiltin [^;]*;[^;]*[fF]orEach;visit ")):
            self.assertGreater(share_of(having(stacks, name), lambda stack: re.search(
                order, ";".join(stack))), 0.7, name)
        self.assertFalse([stack for stack in stacks if functions(stack) and
                          "Builtins_InterpreterEntryTrampoline" in stack])

        source, lines = KNOWN.read_text().split("\n"), self.lines()
        longer, shorter = (lines.get(f"{program}:{number}", {"self": 0})["self"]
                           for mark in ("// longer", "// shorter")
                           for number, line in enumerate(source, 1) if mark in line)
        self.assertAlmostEqual(longer / (longer + shorter), 0.8, delta=0.19)

    def check_tier(self, node, *flags):
        """Gives the stacks of a program that runs with these flags, all in one tier."""
        path = self.write("tier.js", SPIN + """function inner(x) {
  for (let i = 0; i < 300; i++) x = (x * 31 + i) % 1000003;
  return x;
}
function outer(x) {
  x++;
  return inner(x);
}
for (const end = used() + 150; used() < end; ) for (let i = 0; i < 100; i++) sink = outer(sink);
""" + SETTLE)
        self.record("--", node, *flags, path)
        stacks, lines = self.folded("--annotate", "profile.wick"), self.lines()
        inner = weight_of(stacks, lambda stack: functions(stack)[-2:] == ["outer", "inner"])
        self.assertGreater(inner, 50, stacks)
        self.assertGreater(lines[f"{path}:8"]["self"], 0.7 * inner * 1e6, (flags, lines))
        self.assertGreater(lines[f"{path}:13"]["total"], 0.7 * inner * 1e6, (flags, lines))
        return stacks

    def check_reused_code(self, record, node):
        stacks = record("--", node, "--expose-gc", "--stress-compaction", "--no-compilation-cache",
                        self.write("reused.js", SETTLE + REUSED + SETTLE))
        pairs = {found.groups() for stack in stacks if (found := re.search(
            r";f(\d+) \(m(\d+).js\);g(\d+) ", ";".join(stack)))}
        self.assertEqual([pair for pair in pairs if len(set(pair)) > 1], [])
        return pairs

    def check_workers_in_turn(self, record):
        stacks = record("--", "node", self.write("workers.js", WORKERS))
        pairs = {found.groups() for stack in stacks
                 if (found := re.search(r";run(\d) [^;]*;work(\d) ", ";".join(stack)))}
        self.assertTrue(pairs, stacks)
        self.assertEqual([pair for pair in pairs if len(set(pair)) > 1], [])


class Recording(NodeScenario):
    def setUp(self):
        need_root()
        super().setUp()

    @optimised_only
    def test_known_times_in_known_paths(self):
        self.check_known_paths(self.record, "node")
        self.assertRegex(self.wick("info", "profile.wick").stdout, r"V8 1\d\.\d")

    @optimised_only
    def test_the_lines_of_the_interpreter_and_of_baseline_code(self):
        self.check_tier("node", "--jitless")
        self.check_tier("node", "--always-sparkplug", "--no-opt")

    def test_code_that_is_freed_or_moved_leaves_no_name_behind(self):
        self.assertGreater(len(self.check_reused_code(self.record, "node")), 20)

    @optimised_only
    def test_a_worker_that_has_ended_leaves_no_name_behind(self):
        self.check_workers_in_turn(self.record)

    @optimised_only
    def test_the_last_moment_of_a_short_process_keeps_its_names(self):
        self.write("short.js", SPIN + """function last() { spin(15); }
last();
process.kill(process.pid, "SIGKILL");""")
        stacks = self.record("--", "sh", "-c", "for i in 1 2 3 4; do node short.js; done; true")
        self.assertGreater(weight_of(stacks, runs("last")), 15, stacks)
        self.assertGreater(weight_of(stacks, runs("last")), 0.8 * weight_of(stacks, runs("spin")),
                           stacks)

    def test_the_line_that_waits_in_a_running_process(self):
        path = self.write("server.js", SLEEPERS)
        process = self.spawn("node", path)
        wait_until(lambda: (self.dir / "ready").exists() and "futex" in Path(
            f"/proc/{process.pid}/wchan").read_text(), "the server")
        for backend in ("bpf", "perf"):
            self.record("--backend", backend, "-e", "wall", "-d", "0.2", "-p", process.pid)
            self.assertGreater(self.lines()[f"{path}:4"]["total"], 0.1e9)

    @slow
    def test_a_storm_of_events_is_shared_out_by_function(self):
        """Both functions have the same native stack."""
        stacks = self.record("-e", "io", "--", "node", "--jitless", "-e", SETTLE + """
const fs = require("fs"), fd = fs.openSync("/dev/null", "w"), bytes = Buffer.alloc(300);
function small() { fs.writeSync(fd, bytes, 0, 100); }
function large() { fs.writeSync(fd, bytes, 0, 300); }
for (let i = 0; i < 40000; i++) for (const write of [small, large]) write();
""" + SETTLE)
        self.assertAlmostEqual(weight_of(stacks, runs("large")) / (40000 * 300), 1, delta=0.05)
        self.assertAlmostEqual(weight_of(stacks, runs("small")) / (40000 * 100), 1, delta=0.05)

    @slow
    def test_a_module_in_new_namespaces_with_a_perf_map_as_well(self):
        self.write("pkg/index.mjs", SPIN + SETTLE + "spin(200);" + SETTLE)
        stacks = self.record("--", "unshare", "--pid", "--mount", "--fork", "sh", "-c", """
            mount -t tmpfs none /mnt; cp -r pkg /mnt; cd /mnt; mount -t tmpfs none /tmp
            node --perf-basic-prof pkg/index.mjs""")
        spinning = having(stacks, "spin")
        self.assertGreater(weight_of(spinning), 100, stacks)
        for stack in spinning:
            self.assertEqual([frame for frame in stack if re.search(r"\bspin ", frame)],
                             ["spin (pkg/index.mjs)"])
        native = self.folded("--frames", "native", "profile.wick")
        self.assertEqual(weight_of(native), weight_of(stacks))
        self.assertGreater(weight_of(native, runs("spin")), 50, native)

    @slow
    def test_an_unknown_layout_keeps_its_native_frames_and_its_perf_map(self):
        node = Path(shutil.which("node")).resolve()
        holder, = re.findall(r"/\S*/libnode\S*", self.command("ldd", node).stdout) or [node]
        program = bytearray(Path(holder).read_bytes())
        symbols = self.command("readelf", "-W", "--dyn-syms", "--segments", holder).stdout
        address = int(re.search(r": (\w+) .* v8dbg_off_fp_function\n", symbols)[1], 16)
        segments = [(int(offset, 16), int(start, 16))
                    for offset, start in re.findall(r"LOAD +(\w+) (\w+)", symbols)]
        offset, start = max(segment for segment in segments if segment[1] <= address)
        program[address - start + offset] = 99
        self.write(Path(holder).name, bytes(program)).chmod(0o755)
        command = ["env", f"LD_LIBRARY_PATH={self.dir}", "./node" if holder == node else node]
        script = ["-e", SPIN + "console.log(process.pid); spin(200)"]
        stacks = self.record("--", *command, *script)
        self.assertFalse([stack for stack in stacks if functions(stack)])
        self.assertRegex(self.problems(), r"can't read V8 1\d\.\d")
        self.assertIn("--perf-basic-prof", self.problems())
        stacks = self.record("--", *command, "--perf-basic-prof", *script)
        os.unlink(f"/tmp/perf-{int(self.recorded.stdout)}.map")
        self.assertGreater(weight_of(stacks, lambda stack: "spin " in ";".join(stack)), 50, stacks)


@optimised_only
class WithoutRoot(NodeScenario):
    @slow
    @alone
    def test_known_times_in_known_paths(self):
        self.check_known_paths(self.record_unprivileged, "node")
        self.assertNotIn("approximate", self.problems())

    def test_code_that_is_freed_or_moved_leaves_no_name_behind(self):
        self.assertTrue(self.check_reused_code(self.record_unprivileged, "node"))

    @slow
    def test_a_worker_that_has_ended_leaves_no_name_behind(self):
        self.check_workers_in_turn(self.record_unprivileged)

    @slow
    def test_allocations_up_to_the_exit(self):
        stacks = self.record_unprivileged("-e", "alloc", "--", "node", "-e", """
function small() { return new ArrayBuffer(2 << 20); }
function large() { return new ArrayBuffer(6 << 20); }
for (let i = 0; i < 20; i++) [small, large].forEach((allocate) => allocate());
process.exit();""")
        self.assertAlmostEqual(weight_of(stacks, runs("large")) / (120 << 20), 1, delta=0.15)
        self.assertAlmostEqual(weight_of(stacks, runs("small")) / (40 << 20), 1, delta=0.15)


@slow
@optimised_only
class OtherVersions(NodeScenario):
    def check(self, version):
        need_root()
        if not (node := shutil.which(f"conda-node{version}")):
            raise unittest.SkipTest(f"needs conda-node{version}")
        node = Path(node).resolve()
        self.check_known_paths(self.record, node)
        self.check_reused_code(self.record, node)
        self.check_tier(node, "--jitless")
        self.check_tier(node, "--always-sparkplug", "--no-opt",
                        *["--no-maglev"] * (version != "18"))
        optimised = self.check_tier(node)
        self.assertTrue([stack for stack in optimised if stack[-1].endswith("_[i]")], optimised)
        if version != "18":
            self.check_tier(node, "--maglev", "--no-turbofan")


for each in OTHER_VERSIONS:
    setattr(OtherVersions, f"test_{each}", lambda self, version=each: self.check(version))
