"""Stacks through generated code have all their callers, or are marked as cut."""

import os
import platform
import subprocess
import unittest
from collections import Counter
from pathlib import Path

from harness import PROGRAMS, Scenario, build_with, need, optimised_only, share_of, slow

PRESERVE = "-XX:+PreserveFramePointer"


@optimised_only
class JavaCallers(Scenario):
    def callers_of_c(self, *flags, arguments=(), **run_options):
        """The stacks that end in Chain.c, which must each be right or cut."""
        need("java", "javac")
        classes = build_with("runtimes/Chain.java", "javac", "-d", "{}")
        done = self.wick("record", "--", "java", *flags, "-XX:-Inline",
                         "-XX:+UnlockDiagnosticVMOptions", "-XX:+DumpPerfMapAtExit", "-cp", classes,
                         "Chain", *arguments, **run_options)
        self.addCleanup(os.unlink, f"/tmp/perf-{int(done.stdout)}.map")
        stacks = {stack: weight for stack, weight in self.folded("profile.wick").items()
                  if "Chain.c" in stack[-1]}
        self.assertGreater(sum(stacks.values()), 50)
        for stack in stacks:
            # The interpreter has one name for all the methods that it runs.
            methods = [frame for frame in stack if "Chain." in frame or frame == "Interpreter"]
            expected = ["Chain.main", "Chain.a", "Chain.b", "Chain.c"]
            if stack[1] != "[truncated]":
                self.assertEqual(len(methods), len(expected), stack)
            for found, name in zip(reversed(methods), reversed(expected)):
                self.assertTrue(name in found or found == "Interpreter", stack)
        return stacks

    def test_no_caller_is_missing_without_frame_pointers(self):
        # After the main class, the flag is not the JVM's.
        self.callers_of_c(arguments=[PRESERVE])

    @slow
    def test_the_flag_in_the_environment_keeps_stacks_whole(self):
        stacks = self.callers_of_c(env={"JAVA_TOOL_OPTIONS": PRESERVE})
        self.assertLess(share_of(stacks, lambda stack: stack[1] == "[truncated]"), 0.02)


def is_cut(stack):
    return stack[1] == "[truncated]"


@optimised_only
class OtherRuntimes(Scenario):
    @unittest.skipUnless(platform.machine() == "x86_64", "traces are followed on x86-64")
    def test_luajit_traces_stand_on_their_own_frame_of_the_interpreter(self):
        need("luajit")
        self.wick("record", "-F", 1999, "--", "luajit", PROGRAMS / "runtimes/entries.lua")
        stacks = self.folded("--no-inline", "profile.wick")
        self.assertLess(share_of(stacks, is_cut), 0.03)
        callers = Counter()
        for stack, weight in stacks.items():
            trace = next((i for i, frame in enumerate(stack) if frame.startswith("[jit]")), None)
            if trace and not is_cut(stack):
                callers[stack[stack.index("lua_pcall") + 1:trace]] += weight
        # The script itself, a coroutine, and a call from gsub.
        direct, resumed, called = sorted(callers, key=len)
        interpreter, = direct
        self.assertEqual(resumed, (interpreter, interpreter))
        self.assertEqual((called[0], called[-1]), resumed)
        for weight in callers.values():
            self.assertAlmostEqual(weight / sum(callers.values()), 1 / 3, delta=0.1)

    def test_python_with_its_trampolines(self):
        need("python3.12")
        if subprocess.run(["python3.12", "-V"], capture_output=True, check=False).returncode:
            self.skipTest("needs python3.12")
        script = ("import os, time\nprint(os.getpid())\ndef c(): return sum(range(50))\n"
                  "def b(): return c()\ndef a():\n end = time.process_time() + 0.2\n"
                  " while time.process_time() < end:\n  for _ in range(1000): b()\na()")
        done = self.wick("record", "-F", 1999, "--", "python3.12", "-X", "perf", "-c", script)
        self.addCleanup(os.unlink, f"/tmp/perf-{int(done.stdout)}.map")
        stacks = self.folded("--frames", "native", "profile.wick")
        self.assertLess(share_of(stacks, is_cut), 0.01)
        paths = {tuple(frame.split(":")[2] for frame in stack if frame.startswith("py::"))
                 for stack in stacks if "py::c:<string>" in stack and not is_cut(stack)}
        self.assertEqual(paths, {("<module>", "a", "b", "c")})

    def cut_share_of_node(self, *flags):
        done = self.command("perf", "record", "-N", "-k", "mono", "-o", "perf.data", "-e",
                            "cpu-clock:u", "-F", 1999, "--call-graph", "dwarf,16384", "--", "node",
                            "--no-turbo-inlining", *flags, PROGRAMS / "runtimes/chain.js")
        self.addCleanup(Path(f"/tmp/perf-{int(done.stdout)}.map").unlink, True)
        stacks = {stack: weight for stack, weight in self.folded("perf.data").items()
                  if "chain.js" in stack[-1]}
        for stack in stacks:
            names = [frame.split()[0].lstrip("JS:*^~+") for frame in stack if "chain.js" in frame]
            if not is_cut(stack) and names[-1] in ("a", "b", "c"):
                self.assertIn(names[-1 - "_abc".index(names[-1]):],
                              [["top", *"abc"[:depth]] for depth in (1, 2, 3)], stack)
        return share_of(stacks, is_cut)

    @slow
    def test_the_unwinding_records_of_node_serve_where_its_code_is_gone(self):
        need("node", "perf")
        self.assertGreater(self.cut_share_of_node("--perf-basic-prof"), 0.03)
        self.assertLess(self.cut_share_of_node("--perf-prof", "--perf-prof-unwinding-info"), 0.01)
