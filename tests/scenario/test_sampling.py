"""Whether samples are of the right tasks, at the right moments, and add up to the right time."""

import os
import signal
import subprocess
from collections import Counter
from pathlib import Path

from events import EventChecks, under
from harness import (NOBODY, WICK, Scenario, alone, compile_program, cpu_seconds, need_root,
                     optimised_only, share_of, slow, spinner, wait_until, weight_of)

MILLISECOND = 10**6
BACKENDS = ("bpf", "perf")
PIPES = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}


def stolen_nanoseconds():
    """How long a hypervisor has kept this machine's CPUs waiting, added up."""
    return int(Path("/proc/stat").read_text().split()[8]) * 10**9 // os.sysconf("SC_CLK_TCK")


class Sampling(EventChecks, Scenario):
    def setUp(self):
        need_root()
        super().setUp()
        self.program = compile_program("hard_to_sample.c")

    def event(self):
        return self.info("profile.wick")["events"][0]

    def nanoseconds(self):
        return self.folded("--weight", "value", "profile.wick")

    def attach(self, *arguments):
        """A recorder that has begun to sample."""
        (self.dir / "profile.wick").unlink(missing_ok=True)
        recorder = self.spawn(WICK, "record", *arguments, stderr=subprocess.PIPE, text=True)
        wait_until(lambda: self.wick("info", "profile.wick", status=None).returncode == 0,
                   "the recording to start")
        return recorder

    def stop(self, recorder):
        recorder.send_signal(signal.SIGINT)
        return recorder.communicate(timeout=60)[1]


@alone
@optimised_only
class PeriodicPrograms(Sampling):
    def assert_even(self, backend, frequency, period, milliseconds):
        # As a grandchild, whose timers without eBPF are inherited ones.
        stacks = self.record("--backend", backend, "-F", frequency, "sh", "-c", '"$@"; true', "sh",
                             self.program, "periodic", period, milliseconds)
        first, second = under(stacks, "first_half"), under(stacks, "second_half")
        self.assertAlmostEqual(first / (first + second), 0.5, delta=0.15)
        self.assert_near(first + second, frequency * milliseconds / 1000, 0.15)
        self.assert_near(self.event()["weight"], milliseconds * MILLISECOND, 0.12)

    def test_a_loop_with_the_timers_own_period(self):
        for backend in BACKENDS:
            with self.subTest(backend):
                self.assert_even(backend, 999, 10**9 // 999, 800)

    @slow
    def test_at_other_rates(self):
        for backend in BACKENDS:
            for frequency, period, milliseconds in ((1000, 10**6, 1000), (1000, 250000, 1000),
                                                    (4000, 250000, 500), (99, 10**9 // 99, 5000)):
                with self.subTest((backend, frequency, period)):
                    self.assert_even(backend, frequency, period, milliseconds)


class RunningTargets(Sampling):
    def start_family(self):
        """A shell whose grandchild computes, and which starts another child for each line."""
        script = (f'({spinner("elder")} 600000 & echo $!; wait) & '
                  f"while read -r _; do {spinner()} 100; done")
        shell = self.spawn("sh", "-c", script, start_new_session=True, **PIPES)
        self.addCleanup(os.killpg, shell.pid, signal.SIGKILL)
        self.elder = int(shell.stdout.readline())
        return shell

    def record_family(self, shell, *options):
        recorder = self.attach("-p", shell.pid, *options)
        print(file=shell.stdin)
        shell.stdout.readline()
        used = cpu_seconds(self.elder)
        wait_until(lambda: cpu_seconds(self.elder) > used + 0.03, "the grandchild to run")
        self.said = self.stop(recorder)
        return self.folded("profile.wick")

    def test_descendants_that_run_already_are_included_unless_left_out(self):
        shell = self.start_family()
        for backend in BACKENDS:
            with self.subTest(backend):
                stacks = self.record_family(shell, "--backend", backend)
                self.assertGreater(under(stacks, "_start", "main", "elder"), 10)
                self.assertGreater(under(stacks, "_start", "main", "spin"), 70, (stacks, self.said))
                stacks = self.record_family(shell, "--backend", backend, "--no-children")
                self.assertLessEqual({stack[0] for stack in stacks}, {"sh"})
                self.assertLess(self.event().get("cpu_time_ns") or 0, 50 * MILLISECOND)
        self.assertNotIn("elder", self.wick("profile", "-f", "-p", shell.pid, 1).stdout)
        self.assertIn("needs -p", self.wick("record", "--no-children", "true", status=2).stderr)

    def test_wick_does_not_record_itself_as_a_descendant(self):
        script = 'trap "kill \\$!" EXIT; "$0" 600000 & "$1" record -F 4999 -p $$ -d 500ms'
        self.command("sh", "-c", script, spinner(), WICK)
        tasks = {stack[0] for stack in self.folded("profile.wick")}
        self.assertEqual(tasks - {"sh"}, {"spinner-spin"})

    def test_threads_that_start_while_wick_attaches_count_once(self):
        count, work = 600, 2
        for backend in BACKENDS:
            with self.subTest(backend):
                target = self.spawn(self.program, "threads", count, work, **PIPES)
                tasks = Path(f"/proc/{target.pid}/task")
                wait_until(lambda: len(os.listdir(tasks)) > 20, "the first threads")
                recorder = self.attach("--backend", backend, "-F", 1999, "-p", target.pid)
                wait_until(lambda: len(os.listdir(tasks)) > count, "all threads")
                print(file=target.stdin)
                recorder.wait(120)
                stacks = self.folded("--group", "thread", "profile.wick")
                sampled = Counter()
                for stack, weight in stacks.items():
                    if "worker" in stack:
                        sampled[stack[0]] += weight
                # No timer runs while wick is held up between stopping one and starting the other.
                self.assertGreaterEqual(len(sampled), count - 15 - self.event()["lost"])
                self.assertLess(sum(weight > 3 * work for weight in sampled.values()), 15, sampled)
                self.assertLess(under(self.nanoseconds(), "worker"),
                                count * work * 1.2 * MILLISECOND)

    def test_the_cpu_time_includes_tearing_processes_down(self):
        for backend in BACKENDS:
            with self.subTest(backend):
                # Long, since the rounding of /proc's accounts may cost the perf back end 80 ms.
                target = self.spawn(self.program, "teardown", 100, 1200, **PIPES)
                target.stdout.readline()
                recorder = self.attach("--backend", backend, "-p", target.pid)
                print(file=target.stdin)
                used = int(target.stdout.readline())
                self.stop(recorder)
                self.assert_near(self.event()["cpu_time_ns"], used, 0.12)

    def test_samples_that_are_lost_last_are_counted_and_drawn(self):
        for backend, deep in (("perf", []), ("bpf", ["-DFRAME_BYTES=12000"])):
            with self.subTest(backend):
                target = self.spawn("sh", "-c", 'read -r _; exec "$0" 500', spinner("spin", *deep),
                                    **PIPES)
                recorder = self.attach("--backend", backend, "-F", 4999, "-p", target.pid)
                recorder.send_signal(signal.SIGSTOP)
                print(file=target.stdin)
                target.wait()
                recorder.send_signal(signal.SIGCONT)
                recorder.wait(60)
                event = self.event()
                self.assertGreater(event["lost"], 500)
                self.assert_near(event["samples"] + event["lost"], 2500, 0.15)
                self.assertEqual(under(self.folded("profile.wick"), "[lost]"), event["lost"])
                self.assert_near(weight_of(self.nanoseconds()), 500 * MILLISECOND, 0.15)

    def test_wall_time_whose_ticks_are_lost_is_not_given_to_the_last_stack(self):
        target = self.spawn("sh", "-c", 'read -r _; "$0" 300; exec "$1" 300', spinner("early"),
                            spinner("late"), **PIPES)
        recorder = self.attach("--backend", "perf", "-e", "wall", "-F", 4999, "-p", target.pid)
        recorder.send_signal(signal.SIGSTOP)
        print(file=target.stdin)
        target.wait()
        recorder.send_signal(signal.SIGCONT)
        recorder.wait(60)
        self.assertGreater(under(self.nanoseconds(), "[lost]"), 400 * MILLISECOND)


class HiddenWork(Sampling):
    def test_the_kernels_threads_that_do_a_programs_io_uring_work(self):
        if self.command(self.program, "uring", 1, status=None).returncode:
            self.skipTest("needs io_uring")
        stacks = self.record(self.program, "uring", 300)
        self.assertGreater(share_of(stacks, lambda stack: stack[0].startswith("iou-wrk")), 0.8)
        self.assert_near(self.event()["weight"], 300 * MILLISECOND, 0.2)

    def test_ticks_inside_calls_on_ebpf_maps(self):
        stacks = self.record(self.program, "map_calls", 400)
        self.assert_near(under(stacks, "main", "map_calls"), 400, 0.15)
        self.assertGreater(share_of(stacks, lambda stack: "bpf_map_update_value" in stack), 0.1)
        self.assertLess(share_of(stacks, lambda stack: "hrtimer_interrupt" in stack), 0.02)

    def test_a_tracepoint_that_carries_a_count_has_one_hit_each_time(self):
        for options in ([], ["-c", 3]):
            stacks = self.record("--backend", "perf", *options, "-e",
                                 "tracepoint:sched:sched_stat_runtime", spinner(), 100)
            # It fires at each tick and each reading of the clock, and carries 100 million in all.
            self.assertTrue(10 < weight_of(stacks) + self.event()["lost"] < 100000, stacks)
            self.assertEqual(self.event()["throttled"], 0)

    def test_a_program_with_privileges_is_still_recorded_by_root(self):
        if os.statvfs(self.dir).f_flag & os.ST_NOSUID:
            self.skipTest("needs a folder in which set-user-ID works")
        capable, set_user = self.share(spinner("capable")), self.share(spinner("set_user"))
        set_user.chmod(0o4755)
        self.command("setcap", "cap_net_raw+ep", capable)
        for backend in BACKENDS:
            for program, function in ((capable, "capable"), (set_user, "set_user")):
                with self.subTest((backend, function)):
                    stacks = self.record("--backend", backend, *NOBODY, "sh", "-c",
                                         '"$0" 800; true', program)
                    self.assertGreater(under(stacks, "_start", "main", function), 500)
                    self.assertLess(weight_of(stacks), 1000)

    def test_older_children_of_a_program_with_privileges_count_once(self):
        if os.statvfs(self.dir).f_flag & os.ST_NOSUID:
            self.skipTest("needs a folder in which set-user-ID works")
        self.share("/bin/sleep").chmod(0o4755)
        before = stolen_nanoseconds()
        stacks = self.record("--backend", "perf", *NOBODY, "sh", "-c",
                             '"$0" 300 & exec ./sleep 1', self.share(spinner()))
        # perf's clocks run on through stolen time, and the program's does not.
        stolen = stolen_nanoseconds() - before
        self.assertTrue(0 < under(stacks, "spin") < 350 + stolen / MILLISECOND, stacks)
        self.assertLess(self.event()["cpu_time_ns"], 400 * MILLISECOND + stolen)

    def test_a_jit_that_flips_page_protections_does_not_wake_wick_each_time(self):
        stacks = self.record(self.program, "flips", 150000)
        self.assertGreater(weight_of(stacks), 30)
        self.assertLess(share_of(stacks, lambda stack: "irq_work" in "".join(stack)), 0.1)


class WaitReasons(Sampling):
    def test_only_a_wait_for_storage_is_a_disk_wait(self):
        stacks = self.record("-e", "off-cpu", self.program, "deep_sleeps", 400, 200)
        # The child's nap may begin while its parent still waits for a CPU on which to fall asleep.
        self.assertGreater(under(stacks, "in_vfork", "[uninterruptible sleep]"), 200 * MILLISECOND)
        self.assertEqual(under(stacks, "in_vfork", "[disk wait]"), 0)
        if self.command("stat", "-f", "-c", "%T", ".").stdout.strip() != "tmpfs":
            self.assertGreater(under(stacks, "on_disk", "[disk wait]"), 0)

    def test_without_root_time_in_the_kernel_is_not_given_to_user_code(self):
        before = stolen_nanoseconds()
        self.wick_unprivileged("record", "-e", "wall", self.share(self.program),
                               "both_sides", 40, 10)
        stolen = stolen_nanoseconds() - before
        running = {stack: weight for stack, weight in self.nanoseconds().items()
                   if "[waiting for a CPU]" not in stack}
        self.assert_near(under(running, "in_user"), 100 * MILLISECOND, 0.3)
        self.assertGreater(under(running, "[in the kernel]"), 340 * MILLISECOND)
        # Stolen time has no ticks either, and the program's own clock leaves it out.
        self.assertLess(under(running, "[in the kernel]"), 460 * MILLISECOND + stolen)

    def test_a_kernel_that_does_not_tell_preemption_from_sleep(self):
        self.command("setarch", "--uname-2.6", WICK, "record", "--backend", "perf", "-e", "off-cpu",
                     "sleep", "0.2")
        stacks = self.folded("profile.wick")
        self.assertGreater(under(stacks, "[sleeping or waiting for a CPU]"), 190 * MILLISECOND)
        self.assertEqual(under(stacks, "[sleeping]"), 0)
