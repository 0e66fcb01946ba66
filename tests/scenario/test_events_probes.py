"""io, counters, tracepoints, user probes and triggers. Kernel probes are in tests/vm."""

import platform
import re
import shutil
import signal
import subprocess
from pathlib import Path

from events import LOOPING_ENTRIES, EventChecks, printed_amounts, under
from harness import (WICK, Scenario, build_with, compile_program, need, need_root, optimised_only,
                     slow, wait_until, weight_of)

GETPPID = "tracepoint:syscalls:sys_enter_getppid"
CHECKOUT = "uprobe:known_calls:shop::checkout"


class Probed(EventChecks, Scenario):
    def setUp(self):
        need_root()
        super().setUp()
        self.program = compile_program("known_calls.cc")

    def record_when_told(self, event, *command, stalled=False):
        """Attaches to a shell that reads a line of five bytes, and then becomes COMMAND."""
        process = self.spawn("sh", "-c", 'read word; exec "$@" >output', "sh", *command,
                             stdin=subprocess.PIPE)
        wait_until(lambda: "pipe" in Path(f"/proc/{process.pid}/wchan").read_text(), "the read")
        recorder = self.spawn(WICK, "record", "-e", event, "-p", process.pid)
        wait_until((self.dir / "profile.wick").exists, "the recording to start")
        if stalled:
            recorder.send_signal(signal.SIGSTOP)
        process.communicate(b"word\n")
        recorder.send_signal(signal.SIGCONT)
        self.assertEqual(recorder.wait(), 0)
        return self.folded("profile.wick")


class InputAndOutput(Probed):
    def test_bytes_are_exact(self):
        self.assert_transfers(self.record("-e", "io", self.program, "io", 500), 500)
        events = self.info("profile.wick")["events"]
        self.assertEqual([(event["name"], event["unit"]) for event in events],
                         [("io", "bytes"), ("io-time", "nanoseconds")])

    def test_the_time_of_the_calls(self):
        self.record("-e", "io", compile_program("known_waits.c"), "mixed", 100)
        times = self.folded("profile.wick", "--event", "io-time")
        self.assert_amounts(times, {"on_pipe": printed_amounts(self.recorded.stdout)["on_pipe"],
                                    "in_sleeps": 0}, 0.1)

    def test_calls_whose_result_is_not_their_bytes(self):
        moved = self.record("-e", "io", compile_program("odd_transfers.c"))
        self.assert_amounts(moved, printed_amounts(self.recorded.stdout), 0)
        times = self.folded("profile.wick", "--event", "io-time")
        for function in ("with_fsync", "with_fdatasync", "with_range", "with_msync", "submit"):
            self.assertGreater(under(times, function), 0, function)
        self.assertEqual(self.info("profile.wick")["problems"], [])

    def test_transfers_that_no_call_reports_are_named(self):
        for mode, words in (("ring", "uses io_uring"), ("uncollected", "3 of the 3 requests")):
            self.record("-e", "io", compile_program("odd_transfers.c"), mode)
            self.assert_problem(self.info("profile.wick"), words)

    def test_a_32_bit_program(self):
        if platform.machine() != "x86_64":
            self.skipTest("the program is for x86")
        program = compile_program("transfers_32_bit.c", "-m32", "-nostdlib", "-static", "-fno-pie",
                                  "-fno-stack-protector", "-estart")
        self.assertEqual(weight_of(self.record("-e", "io", program)), 241)

    def test_a_call_that_began_before_the_recording(self):
        self.assertEqual(under(self.record_when_told("io", self.program, "calls", 0), "sh"), 5)

    @slow
    @optimised_only
    def test_storm(self):
        stacks = self.record("-e", "io", self.program, "io", 300000)
        self.assert_near(under(stacks, "read_large"), 1000 * 300000, 0.01)
        self.assertEqual(weight_of(stacks) - 1007 * 300000,
                         weight_of(self.record("-e", "io", self.program, "io", 0)))


@slow
@optimised_only
class StormWhileWickIsStopped(Probed):
    def test_hits_are_thinned_by_weight(self):
        stacks = self.record_when_told(GETPPID, self.program, "calls", 200000, stalled=True)
        self.assert_amounts(stacks, {"often": 600000, "seldom": 200000}, 0.02)
        self.assertEqual(weight_of(stacks), 800000)
        info = self.info("profile.wick")
        self.assertEqual(info["events"][0]["lost"], 0)
        self.assert_problem(info, "its split between stacks is sampled")

    def test_lost_switches_are_reported_and_their_time_is_kept(self):
        stacks = self.record_when_told("wall", compile_program("known_waits.c"), "storm", 120000,
                                       stalled=True)
        elapsed = printed_amounts((self.dir / "output").read_text())["main"]
        self.assert_near(under(stacks, "known_waits"), 2 * elapsed, 0.1)
        self.assertGreater(under(stacks, "[lost]"), 0)
        self.assert_problem(self.info("profile.wick"), "were lost")


class Counters(Probed):
    def test_page_faults_by_count_and_by_rate(self):
        command = ["dd", "if=/dev/zero", "of=/dev/null", "bs=1500k", "count=1"]
        faults = weight_of(self.record("-e", "page-faults", *command))
        self.assertGreater(faults, 375)
        self.assert_near(weight_of(self.record("-e", "faults", "-c", 10, *command)), faults, 0.15)
        self.assert_near(self.info("profile.wick")["events"][0]["samples"], faults / 10, 0.15)
        self.assertGreater(weight_of(self.record("-e", "faults", "-F", 2000, *command)), 0)
        self.assertLess(self.info("profile.wick")["events"][0]["samples"], faults)

    def test_a_hardware_event_is_sampled_or_else_others_are_listed(self):
        done = self.wick("record", "-e", "cycles", self.program, "calls", 500000, status=None)
        if done.returncode:
            self.assertRegex(done.stderr, "can't sample cycles.* it has cpu, .*page-faults")
        else:
            self.assertGreater(under(self.folded("profile.wick"), "often"), 0)

    def test_an_unknown_one_lists_those_that_there_are(self):
        refusal = self.wick("record", "-e", "page-fault", "true", status=2).stderr
        self.assertRegex(refusal, r"did you mean page-faults\?.*off-cpu.*context-switches")

    def test_perfs_lists_and_modifiers_get_the_way_to_say_them(self):
        for event, remedy in (("cpu,page-faults", "its own -e"), ("page-faults:u", "-U keeps")):
            self.assertIn(remedy, self.wick("record", "-e", event, "true", status=2).stderr)


class Probes(Probed):
    def test_hits_are_exact_on_both_back_ends(self):
        for backend in ("bpf", "perf"):
            self.record("--backend", backend, "-e", GETPPID, "-e", CHECKOUT,
                        self.program, "calls", 10)
            for event in (GETPPID, CHECKOUT):
                with self.subTest(backend=backend, event=event):
                    self.assert_calls(self.folded("profile.wick", "--event", event), 10)
            self.assertNotIn("slows", self.recorded.stderr)

    def test_a_first_instruction_that_runs_again_is_one_call(self):
        program = compile_program("looping_entries.c")
        for backend in ("bpf", "perf"):
            self.record("--backend", backend,
                        *(f"-euprobe:looping_entries:{name}" for name in LOOPING_ENTRIES), program)
            self.assert_looping_entries(self.info("profile.wick"))
        self.assertIn("runs once in each call", self.wick(
            "record", "-e", "uprobe:looping_entries:endless", program, status=125).stderr)

    @slow
    def test_a_go_function_that_grows_its_stack_is_called_once(self):
        need("go")
        program = build_with("growing_stacks.go", "go", "build", "-o", "{}")
        for backend, count in (("bpf", 1), ("perf", 10)):
            stacks = self.record("--backend", backend, "-c", count, "-e",
                                 f"uprobe:{program}:main.leaf", program)
            self.assertAlmostEqual(under(stacks, "main.main.func1", "main.leaf"), 1000,
                                   delta=10 * (count - 1))

    def test_a_hit_inside_the_first_exec_has_the_name_of_the_command(self):
        stacks = self.record("--backend", "perf", "-e", "tracepoint:task:task_rename", "true")
        self.assertEqual([stack[0] for stack in stacks], ["true"])

    def test_a_wakeup_counts_once_and_only_for_the_waker(self):
        for backend in ("bpf", "perf"):
            with self.subTest(backend):
                self.assert_wakeups(self.record("--backend", backend, "-e",
                                                "tracepoint:sched:sched_waking",
                                                compile_program("known_wakeups.c"), 50), 50)

    def test_ways_to_name_a_binary_and_a_function(self):
        shutil.copy(self.program, self.dir / "with space")
        events = {"uprobe:libc:getppid": 40, "uprobe:c:getppid": 40, "uprobe:libc.so.6:getppid": 40,
                  "uprobe:./with space:_ZN4shop8checkoutEd": 10, "uprobe:with space:often": 1}
        self.record(*(f"-e{event}" for event in events), "./with space", "calls", 10)
        self.assertEqual({event["name"]: event["weight"]
                          for event in self.info("profile.wick")["events"]}, events)

    def test_every_nth_hit(self):
        stacks = self.record("-e", CHECKOUT, "-c", 100, self.program, "calls", 2000)
        self.assert_near(under(stacks, "often"), 6000, 0.05)
        self.assert_near(self.info("profile.wick")["events"][0]["samples"], 80, 0.05)

    def test_children_and_threads_but_no_other_process(self):
        other = self.spawn(self.program, "family", 1000)
        stacks = self.record("-e", CHECKOUT, "sh", "-c", f"{self.program} family 10; true")
        self.assertEqual((under(stacks, "often"), under(stacks, "seldom")), (300, 200))
        self.assertEqual(other.wait(), 0)

    def test_running_process(self):
        self.assert_calls(self.record_when_told(f"uprobe:{self.program}:shop::checkout",
                                                self.program, "calls", 100), 100)

    @slow
    @optimised_only
    def test_storm_is_exact_and_warned_of(self):
        self.assert_calls(self.record("-e", CHECKOUT, self.program, "calls", 30000), 30000)
        self.assertIn("slows the target badly", self.recorded.stderr)

    def test_misspellings_get_the_nearest_names(self):
        for event, advice in {
                "tracepoint:sched:sched_swich": "nearest: sched:sched_switch",
                "tracepoint:sched_switch": "nearest: sched:sched_switch",
                "tracepoint:../../x:y": "no tracepoint",
                "uprobe:libc:maloc": "nearest: .*malloc",
                "uprobe:known_calls:checkout": "nearest: shop::checkout",
                "uprobe:libc:strlen": "only picks a version",
                "uprobe:libnothing:f": "no program or library is called libnothing",
                "uprobe:/etc/passwd:f": "not a 64-bit ELF file",
                "uprobe:malloc": "needs a binary and a function"}.items():
            with self.subTest(event):
                done = self.wick("record", "-e", event, self.program, "calls", 1, status=2)
                self.assertRegex(done.stderr, advice)

    def test_no_probe_outlives_wick(self):
        def in_tracefs(script):
            return self.command("unshare", "-m", "sh", "-ec", "mount -t tracefs none "
                                f"/sys/kernel/tracing; cd /sys/kernel/tracing; {script}").stdout
        target = self.spawn("cat", stdin=subprocess.PIPE)
        for ending in ("terminate", "kill"):
            recorder = self.spawn(WICK, "record", "-e", "uprobe:libc:getppid", "-o", ending,
                                  "-p", target.pid)
            wait_until((self.dir / ending).exists, "the recording to start")
            # The list may skip a line while another test's probes are being removed.
            probe = wait_until(lambda: re.search(rf"wick_{recorder.pid}_\w+/\w+",
                                                 in_tracefs("cat uprobe_events")), "the probe")[0]
            look = f"if [ -e events/{probe}/id ]; then echo there; fi"
            self.assertTrue(in_tracefs(look))
            getattr(recorder, ending)()
            recorder.wait()
            wait_until(lambda: not in_tracefs(look), "the probe to go")


class Trigger(Probed):
    def test_keeps_the_window_before_it(self):
        for backend in ("bpf", "perf"):
            with self.subTest(backend):
                stacks = self.record("--backend", backend, "-e", "wall", "--window", "500ms",
                                     "--trigger", "uprobe:known_calls:mishap",
                                     self.program, "mishap", 900)
                self.assertIn("fired", self.recorded.stderr)
                self.assertEqual(self.info("profile.wick")["duration_ns"], 500e6)
                # The first row may hold a stall that began before the window.
                self.assertTrue(450e6 < under(stacks, "just_before") < 800e6, stacks)
                self.assert_amounts(stacks, {"long_before": 0, "afterwards": 0}, 0)
                cause = self.folded("profile.wick", "--event", "uprobe:known_calls:mishap")
                self.assertEqual(under(cause, "main", "mishap"), 1)

    def test_one_that_does_not_fire_says_so(self):
        self.record("--window", "1s", "--trigger", GETPPID, "true")
        self.assertIn(f"{GETPPID} did not fire", self.recorded.stderr)

    def test_an_event_that_never_stops_is_refused(self):
        for event in ("cpu", "wall", "alloc"):
            refusal = self.wick("record", "--trigger", event, "true", status=2).stderr
            self.assertIn("can't be a trigger", refusal)
