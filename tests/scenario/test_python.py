"""Python's own functions in recordings, judged by programs whose times and paths are known."""

import json
import re
import shutil
import sys
import unittest
from pathlib import Path

from harness import (PROGRAMS, ROOT, SANITIZED, Scenario, alone, compile_program, need_root,
                     optimised_only, share_of, slow, wait_until, weight_of)

sys.path.insert(0, str(ROOT / "tests/fuzz"))

import python_images  # noqa: E402

PYTHON = "/usr/bin/python3"
KNOWN = PROGRAMS / "runtimes/known_python.py"
# Those that tools/install-extras fetches.
OTHER_VERSIONS = ("3.9", "3.14", "3.14t")

SPIN = """import time
def spin(seconds):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        for _ in range(5000): pass
"""
# Gives a wick that is slowed by a sanitizer, or by other tests, the time to see the process.
SETTLE = f"import time; time.sleep({1 if SANITIZED else 0.2})\n"
SLEEPERS = """import threading, time
def nap():
    time.sleep(100)
def doze():
    while True:
        time.sleep(0.01)
for target in (nap, doze):
    threading.Thread(target=target, daemon=True).start()
open("ready", "w")
time.sleep(100)
"""


def functions(stack):
    """The names of Python's frames, without their files."""
    return [found[1] for frame in stack if (found := re.fullmatch(r"(\S+) \(.*(\.py|>)\)", frame))]


def runs(name):
    return lambda stack: any(each.split(".")[-1] == name for each in functions(stack))


class PythonScenario(Scenario):
    def lines(self, *options):
        rows = json.loads(self.wick("report", "--by", "line", "--json", "--frames", "script",
                                    *options, "profile.wick").stdout)["rows"]
        return {row["name"]: row["self"] for row in rows}

    def problems(self):
        return json.dumps(self.info("profile.wick")["problems"])

    def check_shares(self, stacks, used, within):
        weights = {name: weight_of(stacks, runs(name)) for name in used}
        for name, seconds in used.items():
            self.assertAlmostEqual(weights[name] / sum(weights.values()),
                                   seconds / sum(used.values()), delta=within, msg=(name, weights))

    def check_known_paths(self, python, frequency=1999):
        need_root()
        stacks = self.record("-F", frequency, "--", python, KNOWN, 160000 // frequency)
        used = json.loads(self.recorded.stdout)
        longer_share = used.pop("longer line")
        self.check_shares(stacks, used, 0.03)
        paths = {"feed": "main timed (Parser.)?feed spin", "consume": "timed consume produce spin",
                 "serve": r"_run_once \S*_run serve handle spin",
                 "recurse": "timed( recurse){301} spin",
                 "encode": r"encode dumps \S*encode \S*iterencode encode_odd spin",
                 "größe": "timed größe spin", "in_child": r"_bootstrap \S*run in_child spin",
                 "in_thread": r"^\S*_bootstrap \S*_inner \S*run timed in_thread spin"}
        for name, path in paths.items():
            own = {stack: weight for stack, weight in stacks.items() if runs(name)(stack)}
            self.assertGreater(share_of(own, lambda stack: re.search(
                path + "$", " ".join(functions(stack)))), 0.95, (name, own))

        compressing = {stack: weight for stack, weight in stacks.items() if runs("compress")(stack)}
        self.assertGreater(share_of(compressing, lambda stack: "deflate" in stack[
            stack.index("compress (known_python.py)"):]), 0.8, compressing)
        self.assertFalse([stack for stack in stacks
                          if functions(stack) and "_PyEval_EvalFrameDefault" in stack])

        source, lines = KNOWN.read_text().split("\n"), self.lines()
        longer, shorter = (lines[f"{KNOWN}:{number}"] for mark in ("# longer", "# shorter")
                           for number, line in enumerate(source, 1) if mark in line)
        self.assertAlmostEqual(longer / (longer + shorter), longer_share, delta=0.1)

    def check_reused_code(self, python):
        """Each function is freed before the next is made, and leaves it its addresses."""
        need_root()
        stacks = self.record("--", python, "-c", SETTLE + SPIN + """
def run(index):
    space = {"spin": spin}
    exec(compile(f"def f{index}(): spin(0.004)", f"m{index}.py", "exec"), space)
    space.pop(f"f{index}")()
for index in range(10, 50):
    run(index)
""")
        weights = {frame: weight_of(stacks, lambda stack: frame in stack)
                   for stack in stacks for frame in stack if re.match(r"f\d+ ", frame)}
        self.assertLessEqual(set(weights), {f"f{index} (m{index}.py)" for index in range(10, 50)})
        self.assertGreater(len(weights), 32, weights)


class Recording(PythonScenario):
    def setUp(self):
        need_root()
        super().setUp()

    @optimised_only
    @alone
    def test_known_times_in_known_paths(self):
        self.check_known_paths(PYTHON)
        self.assertRegex(self.wick("info", "profile.wick").stdout, r"CPython 3\.\d+")
        # Only its start and its end show the interpreter's nameless frames.
        self.assertNotRegex(self.problems(), r"[3-9]\d\.\d% of samples [\w ]+ names in python")
        event, = self.info("profile.wick")["events"]
        self.assertGreater(event["named_frames"], 0.97 * event["frames"])

    def test_code_that_is_freed_leaves_no_name_behind(self):
        self.check_reused_code(PYTHON)

    def test_a_gap_stands_for_the_frames_past_the_limit(self):
        stacks = self.record("-F", 499, "--", PYTHON, "-c", SETTLE + SPIN + """import sys
sys.setrecursionlimit(6000)
def down(depth): down(depth - 1) if depth else spin(0.1)
down(5000)""")
        spinning = [stack for stack in stacks if runs("spin")(stack)]
        self.assertTrue(spinning)
        for stack in spinning:
            gap = stack.index("[unknown Python frames]")
            self.assertEqual((functions(stack[:gap]), set(functions(stack[gap:]))),
                             ([], {"down", "spin"}))
        self.assertIn("lack some or all", self.problems())

    @optimised_only
    def test_the_ticks_that_pass_during_a_long_sample_are_counted(self):
        stacks = self.record("-F", 9999, "--", PYTHON, "-c", SETTLE + SPIN + """import sys
sys.setrecursionlimit(6000)
def make(index): return eval("lambda rest: rest.pop()(rest)")
def last(_): spin(0.15)
make(0)([last, *[*map(make, range(200))] * 7])""")
        # Each sample outlasts several ticks. Those just after its end are still skipped.
        self.assertGreater(weight_of(stacks, runs("spin")), 0.55 * 1500)
        self.assertIn("look slower than they are", self.problems())

    def test_a_second_process_of_a_program_does_not_wait_for_wick(self):
        """wick is stopped for all of that process's life."""
        self.write("short.py", SPIN + "def second(): spin(0.03)\nsecond()")
        self.write("first.py", SETTLE + SPIN + "spin(0.02)")
        stacks = self.record("--", "sh", "-c", f"""{PYTHON} first.py; kill -STOP $PPID
                             {PYTHON} short.py; kill -CONT $PPID""")
        self.assertGreater(weight_of(stacks, runs("second")), 20, stacks)

    def test_each_choice_of_frames_keeps_all_weight(self):
        path = self.write("pkg/__init__.py", SETTLE + SPIN + "spin(0.15)")
        mixed = self.record("--", PYTHON, path)
        script, native = (self.folded("--frames", frames, "profile.wick")
                          for frames in ("script", "native"))
        self.assertEqual({weight_of(script), weight_of(native)}, {weight_of(mixed)})
        spinning = ("python3", "<module> (pkg/__init__.py)", "spin (pkg/__init__.py)")
        self.assertEqual(script[spinning], weight_of(mixed, runs("spin")))
        self.assertFalse([stack for stack in native if functions(stack)])
        self.assertGreater(share_of(native, lambda stack: "_PyEval_EvalFrameDefault" in stack), 0.7)
        self.assertTrue([stack for stack in script if "_start" in stack], "before any Python runs")
        self.assertIn("spin (pkg/__init__.py)_[j]",
                      self.wick("export", "--annotate", "profile.wick").stdout)
        # A copy in wick's own format still has both kinds, and one in another has the view's.
        self.wick("export", "--only-comm", ".", "-o", "copy.wick", "profile.wick")
        self.assertEqual(self.folded("--frames", "native", "copy.wick"), native)
        self.wick("export", "-o", "copy.pb.gz", "profile.wick")
        self.assertEqual({stack for stack in self.folded("copy.pb.gz") if functions(stack)},
                         {stack for stack in mixed if functions(stack)})

    @optimised_only
    @alone
    def test_short_processes_keep_their_names(self):
        self.write("short.py", SPIN + "spin(0.025)\nimport os\nos._exit(0)")
        stacks = self.record("--", "sh", "-c",
                             f"for i in 1 2 3 4 5 6 7 8; do {PYTHON} short.py; done")
        self.assertGreater(weight_of(stacks, runs("spin")), 0.85 * 8 * 25, stacks)

    def test_the_lines_that_wait_in_a_running_process(self):
        path = self.write("server.py", SLEEPERS)
        process = self.spawn(PYTHON, path)
        wait_until((self.dir / "ready").exists, "the server")
        for backend in ("bpf", "perf"):
            self.record("--backend", backend, "-e", "wall", "-d", "0.4", "-p", process.pid)
            rows = json.loads(self.wick("report", "--by", "line", "--json", "--frames", "script",
                                        "profile.wick").stdout)
            totals = {row["name"]: row["self"] / rows["total"] for row in rows["rows"]}
            for line in (3, 10) if backend == "perf" else (3, 6, 10):
                self.assertAlmostEqual(totals.get(f"{path}:{line}", 0), 1 / 3, delta=0.05,
                                       msg=totals)

    def test_a_storm_of_events_is_shared_out_by_function(self):
        """Both functions have the same native stack."""
        stacks = self.record("-e", "io", "--", PYTHON, "-c", SETTLE + """import os
fd = os.open("/dev/null", os.O_WRONLY)
def small(): os.write(fd, b"x" * 100)
def large(): os.write(fd, b"x" * 300)
for _ in range(40000):
    small()
    large()
""")
        self.assertAlmostEqual(weight_of(stacks, runs("large")) / (40000 * 300), 1, delta=0.03)
        self.assertAlmostEqual(weight_of(stacks, runs("small")) / (40000 * 100), 1, delta=0.03)

    def test_a_program_that_embeds_libpython_in_new_namespaces(self):
        flags = self.command("/usr/bin/python3-config", "--includes", "--ldflags", "--embed").stdout
        program = compile_program("runtimes/embeds_python.c", *flags.split())
        stacks = self.record("--", "unshare", "--pid", "--mount", "--fork", program, SETTLE + """
def work():
    while time.thread_time() < 0.15: grind()
work()""")
        grinding = {stack: weight for stack, weight in stacks.items() if "grind_in_c" in stack}
        self.assertGreater(share_of(grinding, lambda stack: re.search(
            r";run_script;.*;<module> \(<string>\);work \(<string>\);grind_in_c", ";".join(stack))),
            0.8, grinding)

    def test_an_unknown_version_keeps_its_native_frames(self):
        program = bytearray(Path(PYTHON).read_bytes())
        symbols = self.command("readelf", "-W", "--dyn-syms", "--segments", PYTHON).stdout
        if not (found := re.search(r": (\w+) .* \d+ Py_Version\n", symbols)):
            raise unittest.SkipTest("needs a python3 that states its version")
        address = int(found[1], 16)
        segments = [(int(offset, 16), int(start, 16))
                    for offset, start in re.findall(r"LOAD +(\w+) (\w+)", symbols)]
        offset, start = max(segment for segment in segments if segment[1] <= address)
        program[address - start + offset + 2] = 99
        self.write("python3", bytes(program)).chmod(0o755)
        stacks = self.record("--", "./python3", "-c", SPIN + "spin(0.1)")
        self.assertFalse([stack for stack in stacks if functions(stack)])
        self.assertGreater(share_of(stacks, lambda stack: "_PyEval_EvalFrameDefault" in stack), 0.7)
        self.assertIn("can't read CPython 3.99", self.problems())


class WithoutRoot(PythonScenario):
    @optimised_only
    @alone
    def test_polling_finds_the_functions_and_says_that_it_is_approximate(self):
        self.wick_unprivileged("record", "--", PYTHON, "-c", SPIN + """
def long(): spin(0.45)
def short(): spin(0.15)
long()
short()""")
        self.check_shares(self.folded("profile.wick"), {"long": 3, "short": 1}, 0.1)
        self.assertIn("approximate", self.problems())


class Tables(Scenario):
    def test_the_table_agrees_with_the_distribution_headers(self):
        include = self.command("/usr/bin/python3-config", "--includes").stdout.split()[0][2:]
        made = self.command(ROOT / "tools/python_layouts.py", include).stdout
        row = {name: int(value) for name, value in
               re.findall(r"\.(\w+) = (\d+)", re.findall(r"\{\{(.*?)\}", made, re.S)[0])}
        if row["minor"] >= 13:
            raise unittest.SkipTest("this version states its own layout")
        self.assertIn(row, python_images.layouts())


@slow
class OtherVersions(PythonScenario):
    def check(self, version):
        python = shutil.which(f"conda-python{version}")
        if not python:
            raise unittest.SkipTest(f"needs conda-python{version}")
        self.check_known_paths(Path(python).resolve(), 999)
        self.check_reused_code(Path(python).resolve())
        self.check_polled_roots(Path(python).resolve())

    def check_polled_roots(self, python):
        """Frames return while they are read, and what is left must not pass for a whole stack."""
        stacks = self.record("--backend", "perf", "--", python, "-c", SETTLE + """
def fib(n): return n if n < 2 else fib(n - 1) + fib(n - 2)
while time.thread_time() < 0.3: fib(15)""")
        rootless = weight_of(stacks, lambda stack: functions(stack)[:1] == ["fib"]
                             and "[unknown Python frames]" not in stack)
        self.assertLess(rootless, 0.01 * weight_of(stacks) + 2, stacks)


for each in OTHER_VERSIONS:
    setattr(OtherVersions, f"test_{each.replace('.', '_')}",
            alone(lambda self, version=each: self.check(version)))
