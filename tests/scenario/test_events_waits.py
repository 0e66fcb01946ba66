"""off-cpu and wall, on programs that time themselves."""

import json
import os
import subprocess
from pathlib import Path

from events import EventChecks, on_cpu, printed_amounts, under
from harness import (WICK, Scenario, alone, compile_program, need_root, optimised_only, slow,
                     wait_until, weight_of)

MILLISECOND = 10**6


class Waits(EventChecks, Scenario):
    def setUp(self):
        super().setUp()
        self.program = compile_program("known_waits.c")

    def start_sleeper(self):
        process = self.spawn(self.program, "asleep", 0)

        def states():
            return [(task / "stat").read_text().split()[1:3]
                    for task in Path(f"/proc/{process.pid}/task").iterdir()]
        wait_until(lambda: states() == [["(known_waits)", "S"]] * 2, "both threads to sleep")
        return process

    def assert_slept_throughout(self, stacks):
        duration = self.info("profile.wick")["duration_ns"]
        self.assert_near(under(stacks, "main", "on_pipe", "[sleeping]"), duration, 0.1)
        self.assert_near(under(stacks, "asleep_already", "[sleeping]"), duration, 0.1)

    def assert_sleep_lasted(self, stacks, milliseconds):
        """A timer may be late by any amount, but the recording then lasts longer too."""
        slept = under(stacks, "sleep", "[sleeping]")
        self.assertGreater(slept, 0.9 * milliseconds * MILLISECOND)
        self.assertLessEqual(slept, self.info("profile.wick")["duration_ns"])

    def assert_exec_ends_a_thread(self, program):
        stacks = self.record("-e", "wall", program, "replaced", 2)
        self.assert_sleep_lasted(stacks, 2000)
        self.assertLess(under(stacks, "known_waits"), 1000 * MILLISECOND)


class WithEbpf(Waits):
    def setUp(self):
        need_root()
        super().setUp()

    def test_lock_sleeps_pipe_and_computing(self):
        wall = self.record("-e", "wall", "-e", "off-cpu", self.program, "mixed", 200)
        self.assert_amounts(wall, printed_amounts(self.recorded.stdout), 0.1)
        self.assertGreater(under(on_cpu(wall), "computing"), 180 * MILLISECOND)
        self.assertEqual(under(wall, "computing", "[sleeping]"), 0)
        self.assertGreater(under(wall, "in_sleeps", "[sleeping]"), 390 * MILLISECOND)
        off_cpu = self.folded("profile.wick", "--event", "off-cpu")
        self.assertEqual(on_cpu(off_cpu), {})
        self.assertEqual(weight_of(off_cpu), weight_of(wall) - weight_of(on_cpu(wall)))

        self.assertEqual(under(wall, "on_lock", "[woken by holder]"),
                         under(wall, "on_lock", "[sleeping]"))
        self.assertGreater(under(wall, "on_pipe", "[woken by writer]"), 0)
        self.assertEqual({stack[-1] for stack in off_cpu if "in_sleeps" in stack} - {
            "[waiting for a CPU]"}, {"[sleeping]"}, "a timer is no task")
        # A thread may be preempted inside another tracer's program, but never sleeps there.
        self.assertNotIn("bpf_", str([stack for stack in off_cpu if "[sleeping]" in stack]))
        self.assertRegex(self.wick("report", "profile.wick").stdout,
                         "mostly waiting.* of the waiting is ")

    def test_waiting_for_a_cpu_is_not_sleeping(self):
        stacks = self.record("-e", "off-cpu", self.program, "crowded", 200)
        self.assertGreater(under(stacks, "computing", "[waiting for a CPU]"), 200 * MILLISECOND)
        self.assertEqual(under(stacks, "computing", "[sleeping]"), 0)

    def test_threads_that_sleep_from_before_the_start_until_after_the_end(self):
        self.assert_slept_throughout(
            self.record("-e", "off-cpu", "-p", self.start_sleeper().pid, "-d", "1.5"))
        halves = [weight_of(self.folded("profile.wick", "--from", start, "--to", end))
                  for start, end in (("250ms", "750ms"), ("750ms", "1250ms"))]
        for half in halves:
            self.assert_near(half, 2 * 500 * MILLISECOND, 0.1)

    def test_a_wait_is_in_a_stream_while_it_goes_on(self):
        recorder = self.spawn(WICK, "record", "-e", "off-cpu", "-o", "-",
                              "-p", self.start_sleeper().pid, stderr=subprocess.DEVNULL,
                              stdout=self.enterContext(open(self.dir / "stream.wick", "wb")))
        wait_until(lambda: "on_pipe" in self.wick("export", "-f", "folded", "stream.wick",
                                                  status=None).stdout, "the wait", timeout=9)
        self.assertIsNone(recorder.poll())

    def test_a_wait_that_is_going_on_survives_sigkill(self):
        recorder = self.spawn(WICK, "record", "-e", "wall", "-e", "off-cpu",
                              "-p", self.start_sleeper().pid)
        wait_until((self.dir / "profile.wick").exists, "the recording to start")
        wait_until(lambda: self.info("profile.wick")["duration_ns"] > 1500 * MILLISECOND, "time")
        recorder.kill()
        recorder.wait()
        for event in ("wall", "off-cpu"):
            self.assert_slept_throughout(self.folded("profile.wick", "--event", event))
        self.assert_near(weight_of(self.folded("profile.wick", "--from", "500ms", "--to", "1s")),
                         2 * 500 * MILLISECOND, 0.1)

    def test_children_that_have_exited(self):
        stacks = self.record("-e", "wall", "sh", "-c", "sleep 0.6; sleep 1.3; true")
        self.assert_sleep_lasted(stacks, 1900)
        self.assertGreater(under(stacks, "sh", "[woken by sleep]"), 1600 * MILLISECOND, "by both")

    def test_a_thread_that_calls_exec_is_not_counted_twice(self):
        self.assert_exec_ends_a_thread(self.program)

    @slow
    @optimised_only
    @alone  # switches are thinned only while they come fast by the clock
    def test_storm(self):
        stacks = self.record("-e", "wall", self.program, "storm", 100000)
        self.assert_amounts(stacks, printed_amounts(self.recorded.stdout), 0.05)
        event = self.info("profile.wick")["events"][0]
        self.assertLess(event["samples"], 150000, "of 200,000 switches")


class WithoutRoot(Waits):
    def record(self, *arguments):
        self.recorded = self.wick_unprivileged("record", *arguments)
        return self.folded("profile.wick")

    def test_times_are_measured_and_the_rest_is_called_approximate(self):
        wall = self.record("-e", "wall", self.share(self.program), "mixed", 400)
        amounts = printed_amounts(self.recorded.stdout)
        self.assert_near(under(wall, "known_waits"), amounts["main"], 0.1)
        self.assert_amounts(wall, {name: amounts[name] for name in ("on_lock", "on_pipe")}, 0.1)
        self.assertGreater(under(wall, "in_sleeps", "[sleeping]"), amounts["in_sleeps"] / 2)
        self.assertGreater(under(on_cpu(wall), "computing"), 360 * MILLISECOND)
        self.assertEqual(under(wall, "computing", "[sleeping]"), 0)
        self.assertIn("approximate", self.recorded.stderr)
        self.assertEqual(self.info("profile.wick")["backend"], "perf")

    def test_threads_that_were_asleep_already(self):
        self.assert_slept_throughout(super().record(
            "--backend", "perf", "-e", "off-cpu", "-p", self.start_sleeper().pid, "-d", "1"))

    def test_a_thread_that_calls_exec_is_not_counted_twice(self):
        self.assert_exec_ends_a_thread(self.share(self.program))

    def test_an_exec_outside_the_target_is_not_counted(self):
        parent = self.spawn("sh", "-c", "while sleep 0.3; do :; done")
        stacks = super().record("--backend", "perf", "-e", "wall", "-t", parent.pid, "-d", "1.5")
        self.assertGreater(under(stacks, "sh"), 1000 * MILLISECOND)
        self.assertEqual(under(stacks, "sleep"), 0)

    def test_an_exec_on_another_cpu_is_not_counted(self):
        recorded, *others = sorted(os.sched_getaffinity(0))
        if not others:
            self.skipTest("needs two CPUs")
        parent = self.spawn("taskset", "-c", recorded, "sh", "-c",
                            f"while taskset -c {others[0]} sleep 0.3; do :; done")
        stacks = super().record("--backend", "perf", "-e", "wall", "-C", recorded,
                                "-p", parent.pid, "-d", "1.5")
        self.assertGreater(under(stacks, "taskset"), 0)
        self.assertEqual(under(stacks, "sleep"), 0)

    @slow
    def test_a_thread_whose_exit_is_lost_is_not_counted_to_the_end(self):
        overflow = ('"$0" asleep 0 & sleep 0.3; kill -STOP $PPID; '
                    'for i in $(seq 1500); do /bin/true; done; '
                    'kill $!; wait; kill -CONT $PPID; sleep 3')
        stacks = self.record("-e", "wall", "taskset", "-c", min(os.sched_getaffinity(0)),
                             "sh", "-c", overflow, self.share(self.program))
        info = self.info("profile.wick")
        self.assert_problem(info, "records of tasks")
        self.assertLess(under(stacks, "known_waits") / 2, info["duration_ns"] - 1500 * MILLISECOND)

    def test_a_stack_that_needs_the_frame_pointer_is_cut_and_explained(self):
        program = compile_program("known_waits.c", "-O0", "-fno-omit-frame-pointer")
        stacks = self.record("-e", "off-cpu", self.share(program), "mixed", 400)
        self.assertGreater(under(stacks, "[truncated]", "on_lock", "[sleeping]"), 0)
        self.assert_problem(self.info("profile.wick"), "/proc does not give")

    def test_what_needs_root_says_so(self):
        for event in ("io", "tracepoint:sched:sched_switch", "kprobe:vfs_read",
                      "uprobe:libc:malloc"):
            with self.subTest(event):
                refusal = self.wick_unprivileged("record", "-e", event, "true", status=125).stderr
                self.assertRegex(refusal, f"no permission.*{event}.*sudo")


class Changes(Scenario):
    def test_one_wait_that_grows_is_more_than_noise(self):
        need_root()
        for seconds in ("0.01", "0.6"):
            self.wick("record", "-e", "wall", "-o", f"{seconds}.wick", "sleep", seconds)
        rows = json.loads(self.wick("diff", "--json", "0.01.wick", "0.6.wick").stdout)["functions"]
        self.assertIn("[sleeping]", [row["name"] for row in rows if row["significant"]])
