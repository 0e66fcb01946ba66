"""Stacks through generated code have all their callers, or are marked as cut."""

import os

from harness import Scenario, build_with, need, optimised_only, share_of, slow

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
