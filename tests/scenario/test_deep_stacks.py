"""Stacks that are deep, hold large frames, or go on from a signal stack."""

from exact_paths import check_disarmed_stack
from harness import (PROGRAMS, WICK, Scenario, build_with, compile_program, need, need_root,
                     optimised_only, share_of, slow)


class LargeStacks(Scenario):
    def spinning(self, *command):
        need_root()
        self.wick("record", "-F", 499, "--", *command)
        stacks = self.folded("--no-inline", "profile.wick")
        return {stack: weight for stack, weight in stacks.items() if stack[-1] == "spin"}

    def test_no_frame_is_too_large(self):
        stacks = self.spinning(compile_program("large_frames.c"), 150)
        self.assertEqual({stack[-3:] for stack in stacks if "huge" in stack},
                         {("main", "huge", "spin"), ("in_thread", "huge", "spin")})
        # Each frame after the first is found once wick has seen a sample that ends in it.
        several = {stack: weight for stack, weight in stacks.items() if "large" in stack}
        path = ("main", "large", "large", "large", "spin")
        self.assertGreater(share_of(several, lambda stack: stack[-5:] == path), 0.5, several)
        for stack in several:
            self.assertTrue(stack[-5:] == path or stack[1] == "[truncated]", stack)

    def test_a_signal_stack_keeps_the_stack_that_it_interrupted(self):
        stacks = self.spinning(compile_program("other_stacks.c"), 50)
        handlers = [stack for stack in stacks if "on_signal_stack" in stack]
        self.assertTrue(handlers)
        for stack in handlers:
            self.assertEqual((stack[1], stack[4:6]), ("_start", ("main", "interrupted")))

    @slow
    def test_a_signal_stack_that_disarms_itself(self):
        check_disarmed_stack(self, self.spinning(compile_program("other_stacks.c"), 800, "disarm"))

    @slow
    def test_rustc(self):
        need_root()
        need("rustc")
        stacks = self.record("--", "rustc", "--emit=metadata", PROGRAMS / "runtimes/mixed.rs")
        # Of some 50 samples, the first that meet its large frames are cut.
        self.assertLess(share_of(stacks, lambda stack: stack[1] == "[truncated]"), 0.25)


@optimised_only
class ReusedFrames(Scenario):
    """tests/unit/reuse.c unwinds each sample twice: once afresh, and once after the last one."""

    def compare(self, *command):
        self.command(WICK.parent / "unit-reuse", *command)

    def test_python(self):
        self.compare("/usr/bin/python3", "-c", "import json, time\n"
                     "while time.process_time() < 0.2: import decimal; "
                     "json.loads(json.dumps(eval('[' * 60 + ']' * 60)))")

    def test_plugins_signals_and_alloca(self):
        plugins = [compile_program("named_spinner.c", f"-DNAME={name}", "-shared", "-fPIC", *flags,
                                   name=name)
                   for name, *flags in [("first_plugin",), ("second_plugin", "-DFRAME_BYTES=120")]]
        self.compare(compile_program("hard_places.c", "-pie", "-fPIE", "-DLOADS_PLUGINS"), 20,
                     *plugins)

    @slow
    def test_node(self):
        need("node")
        self.compare("node", PROGRAMS / "runtimes/mixed.js")

    @slow
    def test_go(self):
        need("go")
        self.compare(build_with("runtimes/mixed.go", "go", "build", "-o", "{}",
                                env={"CGO_ENABLED": "0", "CC": "gcc"}))
