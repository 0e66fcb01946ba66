"""alloc and leaks by the probes, on a program that says what it allocated."""

import json
import platform
import shutil
import subprocess
from pathlib import Path

from events import OWN_NEW, ByProbes, EventChecks, printed_amounts, under
from harness import (PROGRAMS, WICK, Scenario, build_with, cached_build, compile_program, need,
                     need_root, optimised_only, slow, wait_until)


class Memory(ByProbes, EventChecks, Scenario):
    def setUp(self):
        need_root()
        super().setUp()
        self.program = compile_program("known_allocations.cc")

    def check(self, *arguments, tolerance=0.15):
        """Both ways, since alloc alone has no probes of returns to tell inner calls by."""
        for events in (["-e", "alloc"], ["-e", "alloc", "-e", "leaks"]):
            allocated = self.record(*events, *arguments)
            self.assert_amounts(allocated, printed_amounts(self.recorded.stdout), tolerance)
        self.assert_amounts(self.folded("profile.wick", "--event", "leaks"),
                            printed_amounts(self.recorded.stdout, 2), tolerance)
        for event in self.info("profile.wick")["events"]:
            self.assertEqual((event["unit"], event["complete"], event["lost"]),
                             ("blocks" if event["name"].endswith("-count") else "bytes",
                              event["samples"], 0))

    def test_glibc(self):
        self.check(self.program)

    @slow
    @optimised_only
    def test_static_program(self):
        self.check(compile_program("known_allocations.cc", "-static"))

    @slow
    @optimised_only
    def test_jemalloc(self):
        self.check(compile_program("known_allocations.cc", "-l:libjemalloc.so.2"))

    @slow
    @optimised_only
    def test_tcmalloc_in_a_grandchild(self):
        self.check("sh", "-c", f"env LD_PRELOAD=libtcmalloc_minimal.so.4 {self.program}; true")

    @slow
    @optimised_only
    def test_rust(self):
        need("rustc")
        source = PROGRAMS / "known_allocations.rs"
        program = cached_build("rusty", source.read_bytes(), lambda output: subprocess.run(
            ["rustc", "-O", "-o", output, source], check=True))
        allocated = self.record("-e", "alloc", "-e", "leaks", program)
        self.assert_amounts(allocated, {"known_allocations::kept": 3_000_000,
                                        "known_allocations::dropped": 9_000_000}, 0.15)
        self.assert_amounts(self.folded("profile.wick", "--event", "leaks"),
                            {"known_allocations::kept": 3_000_000,
                             "known_allocations::dropped": 0}, 0.15)

    @slow
    @optimised_only
    def test_the_interval_sets_how_many_stacks_are_taken(self):
        allocated = self.record("-e", "alloc", "--alloc-interval", "4k", self.program, 150000)
        self.assert_amounts(allocated, printed_amounts(self.recorded.stdout), 0.15)
        info = self.info("profile.wick")
        self.assert_near(info["events"][0]["samples"], 150000 * 128 / 4096, 0.1)
        self.assert_problem(info, "slows the target badly")

    @slow
    @optimised_only
    def test_storm(self):
        allocated = self.record("-e", "alloc", "-e", "leaks", self.program, 200000)
        amounts = printed_amounts(self.recorded.stdout)
        self.assert_amounts(allocated, amounts, 0.1)
        self.assert_near(under(allocated, "small") + under(allocated, "tiny"),
                         sum(amounts.values()), 0.01)
        self.assert_amounts(self.folded("profile.wick", "--event", "leaks"),
                            printed_amounts(self.recorded.stdout, 2), 0.15)

    @slow
    @optimised_only
    def test_probes_do_not_cut_the_stacks_of_a_timer(self):
        stacks = self.record("-e", "cpu", "-e", "leaks", self.program, 30000)
        self.assertGreater(under(stacks, "main", "small"), 0)
        self.assertLess(under(stacks, "[truncated]"), under(stacks) / 100)

    def check_failures(self, *prefix, flags=()):
        program = compile_program("failed_allocations.cc", *flags)
        for events in (["-e", "alloc"], ["-e", "alloc", "-e", "leaks"]):
            allocated = self.record(*events, *prefix, program)
            self.assert_failures(allocated, self.recorded.stdout)
        self.assert_amounts(self.folded("profile.wick", "--event", "leaks"),
                            printed_amounts(self.recorded.stdout, 2), 0)

    def test_what_is_refused_does_not_count(self):
        self.check_failures()

    @slow
    @optimised_only
    def test_an_allocators_own_new_can_throw(self):
        for library in ("libjemalloc.so.2", "libtcmalloc_minimal.so.4"):
            with self.subTest(library):
                self.check_failures("env", f"LD_PRELOAD={library}")

    @slow
    @optimised_only
    def test_an_own_new_that_calls_malloc_counts_once(self):
        self.check_failures(flags=OWN_NEW)

    @slow
    @optimised_only
    def test_a_new_whose_return_is_out_of_sight_is_reported(self):
        self.write("own.cc", """#include <cstddef>
            char heap[64], *volatile block;
            void *take(size_t) { return heap; }
            void *(*volatile taker)(size_t) = take;
            extern "C" void *tc_malloc(size_t) { return heap + 1; }
            [[gnu::noipa]] void *operator new(size_t size) { return taker(size); }
            int main() { for (int i = 0; i < 4; i++) block = new char; }""")
        self.command("g++", "-O2", "own.cc", "-o", "own")
        self.assertEqual(under(self.record("-e", "alloc", "-e", "leaks", "./own"), "main"), 4)
        self.assert_problem(self.info("profile.wick"), "3 sampled allocations were not seen")
        self.assertIn("the event alloc shows", str(self.info("profile.wick")["problems"]))

    @slow
    def test_what_is_held_survives_sigkill_and_a_refusal_still_does_not_count(self):
        for events, column in ((["leaks", "-e", "alloc"], 2), (["alloc"], 1)):
            recorder = self.spawn(WICK, "record", "-o", f"{column}.wick", "-e", *events,
                                  compile_program("failed_allocations.cc"), "wait",
                                  stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
            said = "".join(recorder.stdout.readline() for _ in range(5))
            wait_until(lambda: "with_new" in self.wick("export", f"{column}.wick",
                                                       status=None).stdout, "the last block")
            recorder.kill()
            recorder.wait()
            self.assertTrue(self.info(f"{column}.wick")["truncated"])
            self.assert_amounts(self.folded(f"{column}.wick"), printed_amounts(said, column), 0)

    def test_leaks_are_a_state_that_parts_do_not_add_up_to(self):
        for name in ("one", "two"):
            self.wick("record", "-e", "leaks", "-e", "alloc", "--rotate", "100ms", "-o",
                      f"{name}.wick", "sh", "-c",
                      f"sleep 0.5; until [ -e {name}.0004.wick ]; do sleep 0.1; done")
        one, two = (sorted(self.dir.glob(f"{name}.*.wick")) for name in ("one", "two"))

        def total(event, *parts):
            return under(self.folded(*parts, "--event", event))

        self.assertGreater(sum(total("leaks", part) for part in one[:-1]), 0)
        self.assertEqual(total("leaks", *one, *reversed(two)),
                         total("leaks", one[-1]) + total("leaks", two[-1]))
        self.assertEqual(total("alloc", *one), sum(total("alloc", part) for part in one))
        for option in ("--from", "--to"):
            self.assertIn("one moment", self.wick("report", one[-1], option, "1ms", "--event",
                                                  "leaks", status=2).stderr)

    def test_a_range_of_time_says_that_it_leaves_leaks_out(self):
        for first, second in (("alloc", "leaks"), ("leaks", "alloc")):
            self.wick("record", "-e", first, "-e", second, "sh", "-c", "true")
            said = self.wick("export", "profile.wick", "--to", "1s", "-o", "part.pb.gz").stderr
            self.assertIn("left out leaks", said)
            self.assertNotIn("has none", said)
            self.assertEqual([event["name"] for event in self.info("part.pb.gz")["events"]],
                             ["alloc", "alloc-count"])

    def test_a_leak_that_grows_is_more_than_noise(self):
        for blocks in (100, 500):
            self.write("leak.c", "#include <stdlib.h>\nvoid *volatile block;\nint main(void) {"
                       f"for (int i = 0; i < {blocks}; i++) block = malloc(10000); }}")
            self.command("cc", "leak.c", "-o", "leak")
            self.wick("record", "-e", "leaks", "-o", f"{blocks}.wick", "./leak")
        rows = json.loads(self.wick("diff", "--json", "100.wick", "500.wick").stdout)["functions"]
        self.assertEqual([rows[0][key] for key in ("old", "new", "significant")],
                         [10**6, 5 * 10**6, True])

    def test_an_interval_with_nothing_to_apply_to_is_refused(self):
        refusal = self.wick("record", "--alloc-interval", "4k", "true", status=2).stderr
        self.assertIn("needs -e alloc, -e leaks or -e heap", refusal)

    @slow
    def test_running_process(self):
        shell = self.spawn("sh", "-c", f"read word; {self.program} >amounts", stdin=subprocess.PIPE)
        recorder = self.spawn(WICK, "record", "-e", "leaks", "-p", shell.pid)
        wait_until((self.dir / "profile.wick").exists, "the recording to start")
        shell.stdin.close()
        self.assertEqual(recorder.wait(), 0)
        self.assert_amounts(self.folded("profile.wick"),
                            printed_amounts((self.dir / "amounts").read_text(), 2), 0.15)

    @slow
    @optimised_only
    def test_an_allocator_that_is_met_late_is_probed_and_reported(self):
        self.write("script", f"{compile_program('known_heap.c', '-static')} steps\n")
        recorder = self.spawn(WICK, "record", "-e", "alloc", "sh", "script", stdin=subprocess.PIPE)
        wait_until(lambda: "its first allocations are missing" in self.wick(
            "info", "--json", "profile.wick", status=None).stdout, "the report")
        recorder.communicate(b"spike\n")
        self.assertEqual(recorder.returncode, 0)
        self.assertEqual(under(self.folded("profile.wick"), "spike", "malloc"), 32 << 20)

    @optimised_only
    def test_a_stripped_static_program_is_reported(self):
        self.record("-e", "alloc", compile_program("known_waits.c", "-static", "-s"), "storm", 1)
        self.assert_problem(self.info("profile.wick"), "no symbol for malloc")


class Allocators(ByProbes, EventChecks, Scenario):
    """Few enough calls for each to be taken, so the amounts are exact."""

    def setUp(self):
        need_root()
        super().setUp()

    def check(self, allocated, leaked, *command):
        for events in (["-e", "alloc"], ["-e", "alloc", "-e", "leaks"]):
            with self.subTest(events):
                stacks = self.record(*events, *command)
                self.assert_amounts(stacks, allocated or printed_amounts(self.recorded.stdout), 0)
                self.assertNotRegex(str(self.info("profile.wick")["problems"]), "alloc")
        self.assert_amounts(self.folded("profile.wick", "--event", "leaks"),
                            leaked or printed_amounts(self.recorded.stdout, 2), 0)

    def check_musl(self, *command):
        """musl has no unwind tables, so the whole program's amounts are compared."""
        for events in (["-e", "alloc"], ["-e", "alloc", "-e", "leaks"]):
            self.assertEqual(under(self.record(*events, *command), "known_growth"), 40000)
        self.assertEqual(under(self.folded("profile.wick", "--event", "leaks"), "known_growth"),
                         3000)

    def test_mimalloc_by_its_own_names(self):
        self.check(None, None, compile_program("mimalloc_calls.c", "-lmimalloc"))

    @slow
    def test_mimalloc_is_probed_only_for_a_target_that_uses_it(self):
        """It alone needs probes of returns, and each probe event is slow to remove."""
        program = compile_program("mimalloc_calls.c", "-lmimalloc")
        listing = ("unshare --mount sh -c 'mount -t tracefs none /sys/kernel/tracing; "
                   "cat /sys/kernel/tracing/uprobe_events' | grep :wick_${PPID}_ | cut -c1")
        for words, kinds in (([], {"p"}), ([program], {"p", "r"})):
            said = self.wick("record", "-e", "alloc", "sh", "-c", listing, *words).stdout
            self.assertEqual(set(said.split()), kinds)
        self.write("script", f"{program}\n")
        self.record("-e", "alloc", "sh", "script")
        self.assert_problem(self.info("profile.wick"), "its first allocations are missing")

    @slow
    def test_mimalloc_in_the_place_of_malloc(self):
        self.check({"each_function": 40000}, {"each_function": 3000}, "env",
                   "LD_PRELOAD=libmimalloc.so.2", compile_program("known_growth.c"))

    @slow
    def test_jemalloc_built_in_with_a_prefix_of_its_own(self):
        archive = self.command("cc", "-print-file-name=libjemalloc_pic.a").stdout.strip()
        names = ("malloc", "calloc", "realloc", "aligned_alloc", "posix_memalign", "free",
                 "mallocx")
        self.command("objcopy", *(f"--redefine-sym={name}=shop_{name}" for name in names), archive,
                     "prefixed.a")
        self.command("cc", "-O2", *(f"-D{name}=shop_{name}" for name in names), "-o", "prefixed",
                     PROGRAMS / "known_growth.c", "prefixed.a", "-lm", "-pthread")
        self.check({"each_function": 40000}, {"each_function": 3000}, "./prefixed")

    @slow
    def test_the_layer_of_redis_counts_once_and_that_of_zlib_never(self):
        self.write("layer.c", """#include <stddef.h>
            char heap[64];
            void *je_mallocx(size_t size, int flags) { return heap; }
            static void *helper(size_t size) { return je_mallocx(size, 0); }
            void *zmalloc(size_t size) { return helper(size); }
            void *zcalloc(size_t size) { return heap + 16; }
            size_t MARK(void) { return 0; }
            int main(void) { zmalloc(100); zcalloc(20); }""")
        for mark, expected in (("zmalloc_used_memory", 120), ("deflate", 100)):
            self.command("cc", f"-DMARK={mark}", "layer.c", "-o", mark)
            self.assertEqual(under(self.record("-e", "alloc", f"./{mark}"), "main"), expected)

    @slow
    def test_musl_shared_and_static(self):
        need("musl-gcc")
        for flags in ([], ["-static"]):
            with self.subTest(flags):
                self.check_musl(compile_program("known_growth.c", *flags, compiler="musl-gcc"))

    @slow
    def test_musl_in_another_root(self):
        need("musl-gcc")
        loader = f"lib/ld-musl-{platform.machine()}.so.1"
        for folder in ("lib", "bin"):
            (self.dir / "root" / folder).mkdir(parents=True)
        shutil.copy(f"/{loader}", self.dir / "root/lib/libc.so")
        (self.dir / "root" / loader).symlink_to("/lib/libc.so")
        shutil.copy(compile_program("known_growth.c", compiler="musl-gcc"), self.dir / "root/bin")
        self.check_musl("chroot", "root", "/bin/known_growth")
        self.write("script", "chroot root /bin/known_growth\n")
        self.record("-e", "alloc", "sh", "script")
        self.assert_problem(self.info("profile.wick"), "its first allocations are missing")

    @slow
    def test_a_function_that_starts_over_counts_once(self):
        self.check({"je_malloc": 70}, {"je_malloc": 7}, compile_program("looping_entries.c"))

    @slow
    def test_returns_are_not_rerouted_unless_that_is_known_to_be_safe(self):
        """A kernel that seccomp can't be tried on is treated as Linux 6.11 is."""
        if platform.machine() != "x86_64":
            self.skipTest("only x86-64 returns through a system call")
        self.write("caller.c", """#include <stddef.h>
            void *je_malloc(size_t size) { return __builtin_return_address(0); }
            int main(void) { return (size_t)je_malloc(1) - (size_t)main > 100; }""")
        self.command("cc", "caller.c", "-o", "caller")
        wary = [compile_program("confined.c"), "no-seccomp", WICK, "record", "-e", "alloc", "-e",
                "leaks"]
        self.command(*wary, "./caller")
        self.wick("record", "-e", "leaks", "./caller", status=1)
        self.command(*wary, compile_program("known_growth.c"))
        self.assertEqual(under(self.folded("profile.wick"), "each_function"), 40000)
        self.assertEqual(under(self.folded("profile.wick", "--event", "leaks"), "each_function"),
                         3000)
        self.assertEqual(self.info("profile.wick")["problems"], [])

    @slow
    def test_more_than_the_machine_has_is_left_out_and_reported(self):
        memory = dict(line.split()[:2] for line in Path("/proc/meminfo").read_text().splitlines())
        if (Path("/proc/sys/vm/overcommit_memory").read_text() != "0\n"
                or int(memory["MemTotal:"]) + int(memory["SwapTotal:"]) >= 500 << 20):
            self.skipTest("this machine may grant 500 GB")
        stacks = self.record("-e", "alloc", compile_program("known_growth.c"), "huge")
        self.assertEqual(under(stacks, "main"), 40000)
        self.assert_problem(self.info("profile.wick"), "1 of the requests asked for over")


class UnseenMemory(ByProbes, EventChecks, Scenario):
    def setUp(self):
        need_root()
        super().setUp()

    def problems(self, event, *command):
        self.record("-e", event, *command)
        return " ".join(problem["what"] for problem in self.info("profile.wick")["problems"])

    def test_a_process_that_has_exited_is_named_with_its_growth(self):
        program = compile_program("known_growth.c")
        self.assertRegex(self.problems("alloc", "sh", "-c", f"{program} mmap; true"),
                         r"memory of known_growth grew by (9\d|10\d)[.\d]* MiB.* only 39.1 KiB")

    @slow
    def test_blocks_that_were_freed_explain_nothing_in_leaks(self):
        self.assertIn("seen to hold only",
                      self.problems("leaks", compile_program("known_growth.c"), "churn"))

    @slow
    def test_what_malloc_gave_raises_no_alarm(self):
        program = compile_program("known_growth.c")
        script = "; ".join(f"{program} {mode}" for mode in ("aligned", "malloc", "fork"))
        for event in ("alloc", "leaks"):
            self.assertNotIn("grew", self.problems(event, "sh", "-c", script))

    @slow
    def test_what_is_left_out_on_purpose_raises_no_alarm(self):
        self.assertNotIn("grew", self.problems("alloc", "--alloc-interval", "1GiB",
                                               compile_program("known_growth.c"), "malloc"))
        script = """import sys, threading
def grow():
    global held
    held = b"x" * (100 << 20)
for _ in sys.stdin:
    first = b"x" * (1 << 20)
    other = threading.Thread(target=grow)
    other.start()
    other.join()
    second = b"x" * (1 << 20)"""
        target = self.spawn("python3", "-c", "print(flush=True)\n" + script,
                            stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        target.stdout.readline()
        recorder = self.spawn(WICK, "record", "-e", "alloc", "-t", target.pid, "-o", "thread.wick")
        wait_until((self.dir / "thread.wick").exists, "the recording to start")
        target.communicate(b"\n")
        self.assertEqual(recorder.wait(), 0)
        self.assertGreater(under(self.folded("thread.wick")), 2 << 20)
        self.assertNotIn("grew", str(self.info("thread.wick")["problems"]))

    @slow
    def test_go(self):
        need("go")
        program = build_with("growing_stacks.go", "go", "build", "-o", "{}")
        self.assertRegex(self.problems("alloc", program), "is a Go program.* grew by")
        self.assertNotIn("Go program", self.problems("alloc", "ls", program))

    @slow
    def test_a_jvm(self):
        need("java")
        self.write("Hold.java", """class Hold { public static void main(String[] words) {
            byte[][] held = new byte[300][];
            for (int i = 0; i < 300; i++) held[i] = new byte[1000000]; } }""")
        self.command("javac", "Hold.java")
        self.assertRegex(self.problems("leaks", "java", "-Xmx600m", "Hold"),
                         r"memory of java grew by [3-6]\d\d")
