"""lock, its list in the report, and wakers, on programs that time their own waits."""

import json
import signal
import socket
import subprocess
import time

from events import EventChecks, LockChecks, printed_locks, under
from harness import (PROGRAMS, WICK, Scenario, build_with, compile_program, need, need_root,
                     optimised_only, slow, wait_until, weight_of)
from viewing import ViewerScenario

MILLISECOND = 10**6


def has_above(stack, lower, upper):
    return lower in stack and upper in stack[stack.index(lower) + 1:]


class Locks(LockChecks, EventChecks, Scenario):
    def setUp(self):
        need_root()
        super().setUp()
        self.program = compile_program("known_locks.c")

    def locks(self, *arguments):
        report = json.loads(self.wick("report", "--json", *arguments or ["profile.wick"]).stdout)
        return {lock["name"]: lock for lock in report["locks"]}

    def record_locks(self, *command):
        """What wick saw, and what the program says."""
        self.recorded = self.wick("record", "-e", "lock", *command)
        return self.locks(), printed_locks(self.recorded.stdout)

    def start(self, *arguments):
        """Gives the program, once it has printed a line, and that line."""
        process = self.spawn(self.program, *arguments, stdin=subprocess.PIPE,
                             stdout=subprocess.PIPE)
        return process, process.stdout.readline().decode().strip()


class Measured(Locks):
    def test_two_locks_with_their_holders_in_every_view(self):
        seen, printed = self.record_locks("-e", "wall", self.program, "two", 8)
        self.assert_locks(seen, printed)
        self.assertEqual([seen[name]["released_by"] for name in printed],
                         ["hold_mutex", "hold_to_write"])
        self.assertRegex(self.wick("report", "profile.wick").stdout,
                         r"ms +8 +[\d.]+ ms  queue_lock, released by hold_mutex \(100")
        total = seen["queue_lock"]["total"]
        plain = self.folded("profile.wick", "--group", "lock")
        self.assertEqual(under(plain, "queue_lock", "take_mutex", "[lock wait]"), total)
        self.assertEqual(under(plain, "hold_mutex"), 0)

        self.wick("export", "profile.wick", "--event", "lock", "-o", "copy.wick", "--hide", "^two$")
        self.assertEqual(self.locks("copy.wick"), seen)
        for output in ("with.wick", "with.pb.gz", "with.speedscope.json", "with.firefox.json"):
            self.wick("export", "copy.wick", "--wakers", "-o", output)
        for source in (["copy.wick", "--wakers"], ["with.wick"], ["with.pb.gz"]):
            stacks = self.folded(*source)
            self.assertEqual(weight_of(stacks, lambda stack: "take_mutex" in stack and has_above(
                stack, "[woken by known_locks]", "hold_mutex")), total, source)
        for output in ("with.speedscope.json", "with.firefox.json"):
            self.assertIn("hold_mutex", (self.dir / output).read_text())
        picture = self.wick("export", "copy.wick", "--wakers", "-f", "svg").stdout
        self.assertIn("hold_mutex", picture)
        self.assertNotIn("hold_mutex", self.wick("export", "copy.wick", "-f", "speedscope").stdout)
        self.assertIn("hold_mutex", self.wick("diff", "copy.wick", "profile.wick", "--wakers",
                                              "-f", "folded").stdout)
        self.assertEqual(list(self.locks("profile.wick", "--wakers", "--focus", "hold_mutex")),
                         ["queue_lock"])
        self.assertEqual(self.locks("with.pb.gz")["queue_lock"],
                         {"name": "queue_lock", "total": total})

        wall = self.folded("profile.wick", "--event", "wall", "--wakers")
        self.assertEqual(weight_of(wall), weight_of(self.folded("profile.wick", "--event", "wall")))
        self.assertGreater(weight_of(wall, lambda stack: "take_mutex" in stack and has_above(
            stack, "[woken by known_locks]", "try_to_wake_up") and "hold_mutex" in stack),
                           250 * MILLISECOND)
        self.assertNotIn("bpf_", str([stack for stack in wall if "[sleeping]" in stack]))

    def test_what_is_no_lock_stays_out(self):
        self.assert_locks(self.record_locks(self.program, "idle", 20)[0], {})

    def test_a_wait_that_is_woken_in_vain_is_still_one(self):
        self.assert_locks(*self.record_locks(self.program, "barging", 50))

    def test_a_deadlock_from_before_the_start_lasts_throughout(self):
        process, _ = self.start("deadlock")
        self.wick("record", "-e", "lock", "-d", "0.5", "-p", process.pid)
        seen = self.locks()
        self.assertEqual(set(seen), {"queue_lock", "table_lock"})
        for lock in seen.values():
            self.assertEqual((lock["count"], lock.get("released_by")), (1, None))
            self.assertTrue(250 * MILLISECOND < lock["total"]
                            <= self.info("profile.wick")["duration_ns"], lock)
        part = self.locks("profile.wick", "--from", "100ms", "--to", "200ms")["queue_lock"]
        self.assertEqual(part["total"], 100 * MILLISECOND)
        stacks = self.folded("profile.wick", "--group", "lock")
        self.assertEqual(under(stacks, "table_lock", "lock_then_read"), seen["table_lock"]["total"])

    def test_a_waker_outside_the_target_leaves_only_its_name(self):
        parent, child = self.start("shared", 50)
        recorder = self.spawn(WICK, "record", "-e", "lock", "-e", "off-cpu", "-p", child, "-o",
                              "profile.wick", stderr=subprocess.DEVNULL)
        wait_until(lambda: "lock wait" in self.wick("export", "profile.wick", status=None).stdout,
                   "the wait to be in the file")
        parent.stdin.close()
        self.assertEqual(recorder.wait(), 0)
        for event in ("lock", "off-cpu"):
            stacks = self.folded("profile.wick", "--event", event, "--wakers")
            self.assertEqual({stack[-1] for stack in stacks if "[woken by known_locks]" in stack},
                             {"[woken by known_locks]"})

    def test_refusals(self):
        done = self.wick_unprivileged("record", "-e", "lock", "true", status=None)
        self.assertRegex(done.stderr, "no permission or support to record lock.*sudo")
        self.assertNotEqual(done.returncode, 0)
        done = self.wick("export", "--wakers", stdin="main;f 1\n", status=None)
        self.assertRegex(done.stderr, "has no stacks of wakers; leave out --wakers")
        self.assertNotEqual(done.returncode, 0)

    def test_a_view_that_would_be_empty_is_refused_before_the_command_runs(self):
        server = socket.create_server(("127.0.0.1", 0))
        self.addCleanup(server.close)
        url = f"http://127.0.0.1:{server.getsockname()[1]}"
        for way in (["record"], ["--live"], ["agent", "--push", url]):
            for run, options, words, status in [
                (self.wick, "-e wall --wakers --backend perf",
                 "wall with wakers needs the eBPF back end; leave out --backend perf", 2),
                (self.wick_unprivileged, "-e off-cpu --wakers",
                 "no permission or support to record off-cpu with wakers.*sudo", 125),
                (self.wick, "--wakers", "needs -e lock, -e off-cpu or -e wall", 2),
                (self.wick, "--group file", "needs -e io", 2),
                (self.wick, "--group lock", "needs -e lock", 2),
            ]:
                with self.subTest(way=way, options=options):
                    spool = ["--spool", f"spool-{status}"] if "agent" in way else []
                    done = run(*way, *spool, *options.split(), "--", "echo", "ran", status=status)
                    self.assertRegex(done.stderr, words)
                    self.assertEqual(done.stdout, "")


@slow
@optimised_only
class Libraries(Locks):
    def check(self, program):
        seen, printed = self.record_locks(program, "kinds", 60)
        self.assert_locks(seen, printed, by_address=True, tolerance=0.2)
        self.assert_locks(self.record_locks(program, "idle", 20)[0], {})
        # The program's clock runs from the broadcast, and glibc's wait from when a thread wakes.
        self.assert_locks(*self.record_locks(program, "retake", 700), by_address=True,
                          tolerance=0.2)

    def test_glibc_without_symbols(self):
        self.check(compile_program("known_locks.c", "-static", "-s"))

    def test_musl_without_symbols(self):
        self.check(compile_program("known_locks.c", "-static", "-s", compiler="musl-gcc"))

    def test_locks_in_an_array_of_musl(self):
        seen, _ = self.record_locks(compile_program("known_locks.c", compiler="musl-gcc"),
                                    "kinds", 5)
        self.assertLessEqual({"mutexes", "mutexes+0x28", "rwlocks", "rwlocks+0x38"}, set(seen))

    def test_cxx(self):
        self.assert_locks(*self.record_locks(compile_program("known_mutexes.cc", "-std=c++20")),
                          tolerance=0.2)
        bare = compile_program("known_mutexes.cc", "-std=c++20", "-static", "-s")
        self.assert_locks(*self.record_locks(bare), by_address=True, tolerance=0.2)

    def test_rust(self):
        need("rustc")
        program = build_with("known_locks.rs", "rustc", "-O", "-o", "{}")
        seen, printed = self.record_locks(program)
        self.assert_locks(seen, {f"known_locks::{name}": lock for name, lock in printed.items()},
                          tolerance=0.2)
        self.assertEqual(seen["known_locks::QUEUE"]["released_by"], "known_locks::hold")
        self.command("strip", program, "-o", "bare")
        self.assert_locks(*self.record_locks("./bare"), by_address=True, tolerance=0.2)

    def test_java(self):
        need("java", "javac")
        self.command("javac", "-d", ".", PROGRAMS / "KnownLocks.java")
        # Code from the second compiler would go back to the interpreter at its first wait.
        self.record("-e", "lock", "java", "-Xbatch", "-XX:TieredStopAtLevel=1", "KnownLocks")
        stacks = self.folded("profile.wick", "--group", "lock")
        seen, printed = self.locks(), dict(map(str.split, self.recorded.stdout.splitlines()))
        for name, kind in (("[Java monitors]", "Monitor"),
                           ("[java.util.concurrent locks]", "Lock")):
            self.assert_near(under(stacks, name, f"KnownLocks.take{kind}"),
                             int(printed[kind.lower()]), 0.2)
            self.assertEqual(seen[name]["released_by"], f"KnownLocks.hold{kind}")
        self.assertLess(under(stacks, "ObjectMonitor::wait"), 500 * MILLISECOND)

    def test_python_has_its_frames_and_says_what_is_not_seen(self):
        self.write("waits.py", """if True:
            import ctypes, threading, time
            libc, mutex = ctypes.CDLL(None), ctypes.create_string_buffer(64)
            def take_it():
                libc.pthread_mutex_lock(mutex)
            def give_it_up():
                libc.pthread_mutex_unlock(mutex)
            libc.pthread_mutex_lock(mutex)
            time.sleep(0.5)
            threading.Thread(target=take_it).start()
            threading.Event().wait(0.4)
            give_it_up()""")
        self.record("-e", "lock", "/usr/bin/python3", "waits.py")
        stacks = self.folded("profile.wick", "--wakers", "--frames", "script")
        self.assertGreater(under(stacks, "take_it (waits.py)", "give_it_up (waits.py)"),
                           200 * MILLISECOND)
        self.assert_problem(self.info("profile.wick"), "does not see waits for the GIL")


@slow
@optimised_only
class LongRuns(Locks):
    def test_a_storm_keeps_its_count(self):
        seen, printed = self.record_locks(self.program, "storm", 45000)
        if not self.info("profile.wick")["events"][0]["lost"]:
            self.assert_near(seen["queue_lock"]["count"], printed["queue_lock"].count, 0.05)
        self.assertLessEqual(seen["queue_lock"]["longest"], printed["queue_lock"].longest)
        self.assertTrue(0.5 < seen["queue_lock"]["total"] / printed["queue_lock"].total <= 1)
        self.assertEqual(seen["queue_lock"]["released_by"], "crowd_lock")

    def test_a_wait_whose_end_is_lost_does_not_go_on(self):
        holder, waiter = self.start("shared", 1)
        shell = self.spawn("sh", "-c", 'read _; "$0" storm 45000; read _', self.program,
                           stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0)
        began = time.monotonic_ns()
        recorder = self.spawn(WICK, "record", "-e", "lock", "-p", f"{waiter},{shell.pid}", "-o",
                              "profile.wick", stderr=subprocess.DEVNULL)
        wait_until(lambda: "lock wait" in self.wick("export", "profile.wick", status=None).stdout,
                   "the wait to be in the file")
        recorder.send_signal(signal.SIGSTOP)
        try:
            shell.stdin.write(b"\n")
            shell.stdout.readline()
            holder.stdin.close()
            holder.wait()
            longest = time.monotonic_ns() - began
            time.sleep(1)  # which a wait without an end would take in
        finally:
            recorder.send_signal(signal.SIGCONT)
        shell.stdin.close()
        self.assertEqual(recorder.wait(), 0)
        self.assertTrue(0 < under(self.folded("profile.wick"), "shared") < longest)
        info = self.info("profile.wick")
        if not info["events"][0]["lost"]:
            self.skipTest("this machine's ring held the whole storm")
        self.assert_problem(info, "samples of lock were lost")

    def test_rotated_files_and_windows_keep_their_wakers(self):
        done = self.wick("record", "-e", "lock", "--rotate", "1s", "-o", "part.wick", self.program,
                         "two", 30)
        parts = sorted(self.dir.glob("part*.wick"))
        self.assertGreater(len(parts), 1)
        stacks = self.folded(*parts, "--wakers", "--group", "lock")
        for name, holder in (("queue_lock", "hold_mutex"), ("table_lock", "hold_to_write")):
            self.assert_near(under(stacks, name), printed_locks(done.stdout)[name].total, 0.05)
            self.assertGreater(under(stacks, name, holder), 0.6 * under(stacks, name))
        self.wick("record", "-e", "lock", "--window", "1s", self.program, "two", 20)
        self.assertEqual(self.locks()["table_lock"]["released_by"], "hold_to_write")


class InTheViewer(ViewerScenario):
    def test_a_key_shows_the_wakers(self):
        need_root()
        self.wick("record", "-e", "lock", compile_program("known_locks.c"), "two", 1)
        terminal = self.terminal("wick profile.wick --no-inline")
        terminal.expect("take_mutex", without="hold_mutex")
        terminal.keys("W", "2")
        terminal.expect("hold_mutex")
        terminal.keys("W")
        terminal.expect("take_mutex", without="hold_mutex")
        terminal.quit()
