"""The memory events by the library that wick preloads into a command."""

import os
import platform
import re
import signal
import subprocess
from pathlib import Path

from events import EventChecks, printed_amounts, under
from harness import (NOBODY, WICK, Scenario, compile_program, has_ended, need, need_root,
                     optimised_only, slow, wait_until)

KEPT, WAYS, THREADS = 1 << 20, 14, 40
ALLOCATORS = ("libjemalloc.so.2", "libtcmalloc_minimal.so.4", "libmimalloc.so.2")


def preloaded(*flags, compiler=None):
    return compile_program("preloaded.c", *flags, compiler=compiler)


def keepers_of(pid):
    children = Path(f"/proc/{pid}/task").glob("*/children")
    return [child for file in children for child in file.read_text().split()
            if Path(f"/proc/{child}/comm").read_text() == "wick-keeper\n"]


class Preloading(EventChecks, Scenario):
    def by_library(self, *arguments, **options):
        """Without root there is no other way."""
        self.dir.chmod(0o777)
        (self.dir / "profile.wick").unlink(missing_ok=True)
        self.recorded = self.wick_unprivileged("record", *arguments, **options)
        return self.folded("profile.wick")

    def event(self, name):
        return self.folded("profile.wick", "--event", name)

    def problems(self):
        return " ".join(problem["what"] for problem in self.info("profile.wick")["problems"])

    def check_known_allocations(self, *command, **options):
        """An interval of 1 takes every call."""
        allocated = self.by_library("-e", "alloc", "-e", "leaks", "--alloc-interval", 1, *command,
                                    **options)
        self.assert_amounts(allocated, printed_amounts(self.recorded.stdout), 0)
        self.assert_amounts(self.event("leaks"), printed_amounts(self.recorded.stdout, 2), 0)
        self.assertNotRegex(self.problems(), "lacks|missing|lost")
        return allocated


class Answers(Preloading):
    def test_every_function_counts_once_with_a_whole_stack(self):
        stacks = self.check_known_allocations(self.share(compile_program("known_allocations.cc")))
        self.assertEqual(under(stacks, "[truncated]"), 0)
        self.assertEqual(under(self.event("alloc-count"), "main", "tiny"), 15000)
        self.assertNotIn("perf_event back end", self.recorded.stderr)

    @slow
    @optimised_only
    def test_the_users_allocator_is_kept_and_seen(self):
        program = self.share(compile_program("known_allocations.cc"))
        for library in ALLOCATORS:
            with self.subTest(library):
                self.check_known_allocations("env", f"LD_PRELOAD={library}", program)
                modules = self.wick("export", "-f", "pprof", "-o", "-", "profile.wick", binary=True)
                self.assertIn(library.split(".")[0].encode(),
                              self.command("gunzip", stdin=modules.stdout, binary=True).stdout)

    @slow
    @optimised_only
    def test_calls_that_fail_or_throw_do_not_count(self):
        program = self.share(compile_program("failed_allocations.cc"))
        for library in ("", *ALLOCATORS[:2]):
            with self.subTest(library):
                self.assert_failures(self.by_library("-e", "alloc", "-e", "leaks", "env",
                                                     f"LD_PRELOAD={library}", program),
                                     self.recorded.stdout)
                self.assert_amounts(self.event("leaks"),
                                    printed_amounts(self.recorded.stdout, 2), 0)

    @slow
    @optimised_only
    def test_the_probes_give_the_same_answer(self):
        need_root()
        command = ["-e", "alloc", "-e", "leaks", "-e", "heap",
                   compile_program("known_allocations.cc"), 100000]
        answers = []
        for way in ("auto", "bpf"):
            self.record("--backend", way, *command)
            answers.append({(event, function): under(self.event(event), "main", function)
                            for event in ("alloc", "leaks", "heap", "alloc-count", "heap-count")
                            for function in ("small", "tiny")[:2 if "alloc" in event else 1]})
        for key, amount in answers[1].items():
            self.assertGreater(amount, 10000)
            self.assert_near(answers[0][key], amount, 0.3, key)

    @slow
    @optimised_only
    def test_a_storm_is_thinned_and_adds_up_but_makes_no_peak(self):
        stacks = self.by_library("-e", "alloc", "-e", "heap", self.share(preloaded()), "storm")
        self.assert_near(under(stacks, "churn"), 3000 * 5000000, 0.02)
        self.assertLess(self.info("profile.wick")["events"][0]["samples"], 200000)
        self.assertEqual(under(self.event("heap"), "keep"), KEPT)
        self.assertLessEqual(under(self.event("heap"), "churn"), 3000)

    @slow
    @optimised_only
    def test_noise_does_not_raise_a_peak_that_is_reached_many_times(self):
        stacks = self.by_library("-e", "heap", self.share(preloaded()), "rounds")
        self.assert_near(under(stacks, "run_rounds"), 7_400_000, 0.1)

    def test_an_estimate_comes_with_its_margin(self):
        """61 samples of 1 MiB each have a standard error of 7.8 MiB."""
        program = self.share(compile_program("known_heap.c"))
        self.by_library("-e", "heap", "-e", "leaks", "--alloc-interval", "1MiB", program, "counts",
                        1000000)
        for event in ("heap", "leaks"):
            self.assertRegex(self.problems(), rf"{event} is estimated [^.]* 1[56]\.\d MiB")
        self.by_library("-e", "heap", "-e", "leaks", program, "phases")
        self.assertNotIn("estimated", self.problems())

    def test_python_frames_are_exact(self):
        self.write("sizes.py", "def one(): return bytes(2000000)\n"
                   "def two(): return bytes(3000000)\n"
                   "import os\nif os.fork(): os.wait()\nfor _ in range(300): one(), two()\n")
        stacks = self.by_library("-e", "alloc-count", "/usr/bin/python3", "sizes.py")
        self.assertEqual([under(stacks, f"{name} (sizes.py)") for name in ("one", "two")],
                         [600, 600])
        self.assert_near(under(self.event("alloc"), "two (sizes.py)"), 600 * 3000000, 0.001)
        self.assertNotIn("polling", self.problems())

    @slow
    @optimised_only
    def test_javascript_and_java_frames(self):
        need("node", "java")
        self.write("sizes.js", """function one() { return Buffer.allocUnsafeSlow(2000000); }
            function two() { return Buffer.allocUnsafeSlow(3000000); }
            for (let i = 0; i < 300; i++) { one(); two(); }""")
        self.assert_amounts(self.record("-e", "alloc", "node", "sizes.js"),
                            {"one (sizes.js)": 600_000_000, "two (sizes.js)": 900_000_000}, 0.05)
        self.write("kept.js", """function lasting() { return Buffer.allocUnsafeSlow(2000000); }
            globalThis.kept = Array.from({length: 20}, lasting);""")
        self.assert_amounts(self.record("-e", "heap", "node", "kept.js"),
                            {"lasting (kept.js)": 40_000_000}, 0.05)
        self.write("Sizes.java", """class Sizes {
            static Object[] kept = new Object[80];
            static Object one() { return java.nio.ByteBuffer.allocateDirect(1100000); }
            static Object two() { return java.nio.ByteBuffer.allocateDirect(1500000); }
            public static void main(String[] words) {
                for (int i = 0; i < 80; i += 2) { kept[i] = one(); kept[i + 1] = two(); } } }""")
        self.command("javac", "Sizes.java")
        self.record("-e", "alloc", "-e", "heap", "-e", "leaks", "java", "-cp", ".", "Sizes")
        for event in ("alloc", "heap", "leaks"):
            self.assert_amounts(self.event(event),
                                {"Sizes.one": 44_000_000, "Sizes.two": 60_000_000}, 0.05)

    @slow
    def test_memory_that_no_allocator_gave_is_reported_without_root(self):
        self.by_library("-e", "heap", "/usr/bin/python3", "-c", "import mmap, time\n"
                        "time.sleep(1); held = mmap.mmap(-1, 1 << 27, mmap.MAP_PRIVATE)\n"
                        "for _ in range(1 << 15): held.write(bytes(400)); held.seek(3696, 1)\n"
                        "time.sleep(2)")
        self.assertIn("memory of python3 grew by", self.problems())


class Following(Preloading):
    def check_every_way(self, program, **variables):
        stacks = self.by_library("-e", "leaks", self.share(program), "start",
                                 env={"PATH": f"{os.environ['PATH']}:{self.dir}", **variables})
        self.assertEqual(under(stacks, "main", "keep"), WAYS * KEPT + 2**WAYS - 1)
        self.assertNotIn("without wick's library", self.problems())

    def test_every_way_to_start_a_program(self):
        self.check_every_way(preloaded())

    @slow
    @optimised_only
    def test_with_a_large_environment_and_a_preload_of_the_users(self):
        self.check_every_way(preloaded(), LD_PRELOAD="libm.so.6",
                             **{f"FILLER_{number}": "it's" for number in range(1000)})

    @slow
    def test_musl(self):
        need("musl-gcc")
        self.check_every_way(preloaded(compiler="musl-gcc"))
        program = self.share(compile_program("known_growth.c", compiler="musl-gcc"))
        self.assertEqual(under(self.by_library("-e", "alloc", "-e", "leaks", program),
                               "each_function"), 40000)
        self.assertEqual(under(self.event("leaks"), "each_function"), 3000)

    def test_small_threads_under_signals_a_large_frame_and_a_fibre(self):
        stacks = self.by_library("-e", "leaks", self.share(preloaded()), "stacks")
        self.assertEqual([under(stacks, *frames, "keep") for frames in (
            ["in_thread"], ["main", "under_large_frame"], ["on_fibre"])],
            [THREADS * KEPT, KEPT, 3 * KEPT])

    @slow
    def test_as_the_user_behind_sudo(self):
        need_root()
        script = 'id -u; grep -c wick-heap.so /proc/$$/maps; "$0" child 0'
        stacks = self.record("-e", "leaks", "sh", "-c", script, self.share(preloaded()),
                             env={"SUDO_UID": "65534", "SUDO_GID": "65534", "SUDO_USER": "nobody"})
        self.assertRegex(self.recorded.stdout, r"^65534\n[1-9]\n")
        self.assertEqual(under(stacks, "main", "keep"), KEPT + 1)


class Harmless(Preloading):
    def test_the_program_sees_what_it_would_without_it(self):
        program = self.share(preloaded())
        for before in ([], ["env", "-i", "A=b", "LD_PRELOAD=libm.so.6", "C=d"]):
            alone = self.wick_unprivileged("record", "-o", "cpu.wick", *before, program, "describe")
            self.by_library("-e", "heap", *before, program, "describe")
            self.assertIn("page ", alone.stdout)
            self.assertEqual(self.recorded.stdout, alone.stdout)

    @optimised_only
    def test_the_commands_own_preload_stays(self):
        self.by_library("-e", "heap", "sh", "-c", 'echo "$LD_PRELOAD"; grep -c libz /proc/$$/maps',
                        env={"LD_PRELOAD": "libz.so.1"})
        self.assertRegex(self.recorded.stdout, r"^libz.so.1\n[1-9]\n$")

    def check_left_alone(self, *command, name, record=None):
        """Nothing complains, no variable is left, and the profile names the program."""
        self.write("script", " ".join(map(str, command)) + " 2>&1; echo ended $?")
        (record or self.by_library)("-e", "heap", "sh", "script")
        self.assertRegex(self.recorded.stdout, r"ended 0\n$")
        self.assertEqual(re.findall("WICK_HEAP|LD_PRELOAD|ASan", self.recorded.stdout), [])
        self.assertRegex(self.problems(), f"{name}.* ran without wick's library")

    def test_a_static_child_is_named(self):
        self.check_left_alone("busybox", "env", name="busybox")

    @slow
    def test_children_that_must_not_load_it(self):
        self.write("empty.c", "int main(void) { return 0; }")
        self.command("gcc", "-fsanitize=address", "empty.c", "-o", "sanitized")
        self.check_left_alone("ASAN_OPTIONS=detect_leaks=0 ./sanitized", name="sanitized")
        self.share("/usr/bin/env").chmod(0o4755)
        self.write("script", "./env 2>&1")
        self.by_library("-e", "heap", "sh", "script")
        self.assertEqual(re.findall("WICK_HEAP|LD_PRELOAD|^PATH=", self.recorded.stdout, re.M),
                         ["PATH="])
        self.check_left_alone("ulimit -v 50000; env", name="env")
        if platform.machine() == "x86_64":
            self.write("narrow.s", ".globl _start; _start: mov $1, %eax; xor %ebx, %ebx; int $0x80")
            self.command("gcc", "-m32", "-nostdlib", "-static", "narrow.s", "-o", "narrow")
            self.check_left_alone("./narrow", name="narrow")

    @slow
    def test_children_that_cannot_reach_it(self):
        need_root()
        self.dir.chmod(0o755)
        self.check_left_alone(*NOBODY, "env", name="env", record=self.record)
        self.check_left_alone("unshare --mount sh -c 'umount -l /proc; env'", name="and 1 more",
                              record=self.record)
        self.write("script", "unshare --pid --fork sh -c 'ls; ls' 2>&1 >/dev/null")
        self.record("-e", "heap", "sh", "script")
        self.assertEqual(self.recorded.stdout, "")
        self.assertIn("or a pid namespace", self.problems())

    def test_a_process_that_confines_itself_survives(self):
        self.by_library("-e", "heap", self.share(preloaded()), "confine")
        self.assertIn("entered a seccomp filter", self.problems())

    def test_a_process_that_could_lock_its_memory_still_can(self):
        program = self.share(preloaded())
        if self.command(*(NOBODY if os.geteuid() == 0 else ()), program, "lock").stdout != "0\n":
            self.skipTest("`ulimit -l` is too low")
        self.by_library("-e", "heap", program, "lock")
        self.assertEqual(self.recorded.stdout, "0\n")

    @slow
    def test_wick_survives_a_program_that_overwrites_the_channel(self):
        self.by_library("-e", "heap", "-e", "alloc", self.share(preloaded()), "overwrite")
        self.assertRegex(self.problems(), "damaged|were lost")


class Choice(Preloading):
    def test_without_root_what_it_cannot_do_is_refused(self):
        refusal = self.wick_unprivileged("record", "-e", "heap", "busybox", "true", status=125)
        self.assertRegex(refusal.stderr, "no permission.*heap.*busybox is static.*sudo")
        refusal = self.wick_unprivileged("record", "-e", "heap", "-p", os.getpid(), status=None)
        self.assertRegex(refusal.stderr, "no permission.*sudo")

    @slow
    def test_root_gets_the_probes_where_they_see_more(self):
        need_root()
        for program, function, amount in (
                (compile_program("known_growth.c", "-static"), "each_function", 40000),
                (compile_program("known_growth.c", "-l:libjemalloc_pic.a", "-lm"), "each_function",
                 40000),
                (compile_program("looping_entries.c"), "je_malloc", 70)):
            with self.subTest(program):
                stacks = self.record("-e", "alloc", "sh", "-c", f"{program}; true")
                self.assertEqual(under(stacks, function), amount)

    @slow
    def test_without_root_an_allocator_that_is_missed_is_named(self):
        self.by_library("-e", "alloc", self.share(compile_program("looping_entries.c")))
        self.assertIn("looping_entries has an allocator of its own", self.problems())
        program = compile_program("mimalloc_calls.c", "-lmimalloc")
        self.by_library("-e", "alloc", self.share(program))
        self.assertIn("mimalloc_calls calls its allocator by names other", self.problems())


class Mishaps(Preloading):
    def start_server(self):
        self.recorder = self.spawn(WICK, "record", "-e", "alloc", preloaded(), "serve", bufsize=0,
                                   stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                                   stderr=subprocess.STDOUT)
        self.server = int(self.recorder.stdout.readline())
        self.ask()

    def ask(self):
        self.recorder.stdin.write(b"\0")
        self.assertEqual(self.recorder.stdout.readline(), b"done\n")

    def test_after_sigkill_the_program_goes_on_and_nothing_is_left(self):
        self.start_server()
        keeper, = keepers_of(self.recorder.pid)
        self.recorder.kill()
        self.recorder.wait()
        self.ask()
        wait_until(lambda: has_ended(keeper), "the keeper to end")
        self.ask()
        self.recorder.stdin.close()
        wait_until(lambda: has_ended(self.server), "the program to end")
        self.assertLessEqual({path.name for path in self.dir.iterdir()}, {"profile.wick"})

    @slow
    def test_the_program_goes_on_while_wick_is_stopped_and_the_loss_is_shown(self):
        self.start_server()
        self.recorder.send_signal(signal.SIGSTOP)
        self.ask()
        self.recorder.send_signal(signal.SIGCONT)
        self.recorder.stdin.close()
        self.assertEqual(self.recorder.wait(), 0)
        stacks = self.folded("profile.wick")
        self.assertGreater(under(stacks, "[lost]"), 100 * KEPT)
        self.assert_near(under(stacks, "[lost]") + under(stacks, "churn"), 2000 * KEPT, 0.001)
        self.assertIn("did not read them in time", self.problems())
