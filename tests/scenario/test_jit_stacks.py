"""Stacks through generated code have all their callers, or are marked as cut."""

import os
import platform
import subprocess
import unittest
from collections import Counter
from pathlib import Path

from harness import PROGRAMS, Scenario, compile_program, need, optimised_only, share_of, slow


def is_cut(stack):
    return stack[1] == "[truncated]"


@unittest.skipUnless(platform.machine() == "x86_64", "the code is x86-64's")
class Prologues(Scenario):
    """A runtime that keeps the frame pointer, but sets it late, and not at all in a stub."""

    def paths(self, profile):
        self.addCleanup(os.unlink, f"/tmp/perf-{int(self.recorded.stdout)}.map")
        paths = Counter()
        for stack, weight in self.folded(profile).items():
            if stack[-1].startswith("jit_"):
                names = "".join(frame[4:] for frame in stack if frame.startswith("jit_"))
                paths["cut" if is_cut(stack) else names] += weight
        self.assertLessEqual(set(paths), {"cut", "a", "ab", "abc", "abcd"}, paths)
        self.assertGreater(sum(paths.values()), 100)
        return paths

    def test_no_caller_is_left_out(self):
        self.recorded = self.wick("record", "--", compile_program("late_frames.c", "-rdynamic"))
        paths = self.paths("profile.wick")
        self.assertGreater(paths["abcd"], 10, paths)

    @slow
    def test_nor_where_the_code_cannot_be_read(self):
        need("perf")
        self.recorded = self.command("perf", "record", "-N", "-o", "perf.data", "-e", "cpu-clock:u",
                                     "-F", 999, "--call-graph", "dwarf", "--",
                                     compile_program("late_frames.c", "-rdynamic"))
        self.assertGreater(self.paths("perf.data")["cut"], 10)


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
            self.assertAlmostEqual(weight / sum(callers.values()), 1 / 3, delta=0.15)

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
        chain, depths_of_top = ["top", "a", "b", "c"], {}
        for stack in stacks:
            # A caller that is not compiled yet has a frame of the interpreter, without its name.
            names = ["chain.js" in frame and frame.split()[0].lstrip("JS:*^~+") for frame in stack]
            if not is_cut(stack) and names[-1] in chain[1:]:
                top = len(stack) - 1 - chain.index(names[-1])
                depths_of_top[top] = stack
                for name, expected in zip(names[top:], chain):
                    self.assertIn(name, (expected, False), stack)
        self.assertEqual(len(depths_of_top), 1, depths_of_top)
        return share_of(stacks, is_cut)

    @slow
    def test_the_unwinding_records_of_node_serve_where_its_code_is_gone(self):
        need("node", "perf")
        self.assertGreater(self.cut_share_of_node("--perf-basic-prof"), 0.03)
        self.assertLess(self.cut_share_of_node("--perf-prof", "--perf-prof-unwinding-info"), 0.01)
