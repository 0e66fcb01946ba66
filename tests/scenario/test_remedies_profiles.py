"""Each test records a profile that falls short, and does what its problem says, in its words."""

import os
import platform
import re
import shlex
import subprocess

from events import under
from harness import (NOBODY, PROGRAMS, WICK, Scenario, compile_program, need, need_root,
                     optimised_only, share_of, slow, spinner, wait_until)

# Runs its arguments while the wick that started it reads nothing.
STALLING = ["sh", "-c", 'kill -STOP $PPID; "$@"; kill -CONT $PPID', "sh"]
PERF = ["perf", "record", "-q", "--no-bpf-event", "--no-buildid-cache", "-e", "cpu-clock:u", "-F",
        499]


def having(name):
    return lambda stack: any(name in frame for frame in stack)


class Following(Scenario):
    def fixes(self, words, profile="profile.wick"):
        return [problem["fix"] for problem in self.info(profile)["problems"]
                if re.search(words, problem["what"])]


@slow
@optimised_only
class WithEbpf(Following):
    def setUp(self):
        need_root()
        super().setUp()

    def test_a_timer_that_loses_samples_is_slowed(self):
        command = [*STALLING, spinner("spin", "-DFRAME_BYTES=12000"), 500]
        self.wick("record", "--backend", "bpf", "-F", 9999, *command)
        self.assertIn("lower the rate with -F", self.fixes("were lost")[0])
        stacks = self.record("--backend", "bpf", "-F", 199, *command)
        self.assertEqual(self.fixes("were lost"), [])
        self.assertGreater(share_of(stacks, having("spin")), 0.8)

    def test_allocations_that_come_too_fast_get_a_longer_interval(self):
        command = ["--backend", "bpf", *STALLING, compile_program("known_growth.c"), "deep"]
        self.wick("record", "-e", "alloc", *command)
        self.assertEqual(self.fixes("faster than wick read"), ["raise --alloc-interval"])
        self.assertEqual(self.fixes("grew"), [])
        stacks = self.record("-e", "alloc", "--alloc-interval", "8MiB", *command)
        self.assertEqual(self.fixes("faster than wick read|grew"), [])
        self.assertAlmostEqual(under(stacks, "from_large_frame") / (100 << 20), 1, delta=0.2)

    def test_memory_that_no_allocator_gave_is_found_by_its_page_faults(self):
        command = [compile_program("known_growth.c"), "mmap"]
        self.wick("record", "-e", "alloc", *command)
        event = re.search(r"the event (\S+)", self.fixes("grew")[0])[1]
        self.assertGreater(under(self.record("-e", event, *command), "known_growth", "main"), 40)

    def test_a_set_user_id_program_is_attached_to(self):
        if os.statvfs(self.dir).f_flag & os.ST_NOSUID:
            self.skipTest("needs a folder in which set-user-ID works")
        self.write("gated.c", """#include <unistd.h>
            void work(void) {}
            int main(void) { char c; write(1, "\\n", 1); read(0, &c, 1);
                             for (int i = 0; i < 100; i++) work(); }""")
        self.command("cc", "gated.c", "-o", "gated")
        self.dir.chmod(0o755)
        os.chown(self.dir / "gated", 0, 65534)
        (self.dir / "gated").chmod(0o4750)
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        record = [WICK, "record", "-e", "uprobe:./gated:work"]
        recorder = self.spawn(*record, *NOBODY, "./gated", **pipes)
        wait_until(lambda: "took the probes off" in self.wick("info", "profile.wick",
                                                              status=None).stdout, "the problem")
        recorder.communicate()
        self.assertIn("with -p", self.fixes("took the probes off")[0])

        target = self.spawn(*NOBODY, "./gated", **pipes)
        target.stdout.readline()
        recorder = self.spawn(*record, "-o", "attached.wick", "-p", target.pid)
        wait_until((self.dir / "attached.wick").exists, "the recording to start")
        target.communicate()
        self.assertEqual(recorder.wait(), 0)
        self.assertEqual(under(self.folded("attached.wick"), "main", "work"), 100)
        self.assertEqual(self.fixes("probes", "attached.wick"), [])


@slow
@optimised_only
class Compilers(Following):
    def test_unwind_tables(self):
        if platform.machine() != "x86_64":
            self.skipTest("the program has x86 assembly")
        self.write("odd.c", """#include <stdlib.h>
            #include <time.h>
            __attribute__((noinline)) void odd(void) {
                asm volatile("lea 1f(%%rip), %%rax; push %%rax; ret; 1:" ::: "rax");
                while (clock() < CLOCKS_PER_SEC / 10) continue;
                exit(0); }
            int main(void) { odd(); return 1; }""")
        build = ["cc", "-O1", "-fomit-frame-pointer", "-fno-asynchronous-unwind-tables", "odd.c"]
        self.command(*build)
        self.wick("record", "./a.out")
        flag = re.search(r"build it with (\S+)", self.fixes("no unwind tables")[0])[1]
        self.command(*build, flag)
        stacks = self.record("./a.out")
        self.assertEqual(self.fixes("are cut"), [])
        self.assertGreater(share_of(stacks, having("main")), 0.8)

    def test_a_stripped_c_program(self):
        self.wick("record", spinner("spin", "-s"), 100)
        self.assertIn("with -g and don't strip it (no -s)", self.fixes("in spinner")[0])
        self.assertGreater(under(self.record(spinner("spin", "-g"), 100), "main", "spin"), 50)

    def test_cargo(self):
        need("cargo")
        self.write("src/main.rs", (PROGRAMS / "names/inlined.rs").read_text())

        def record(settings):
            self.write("Cargo.toml", '[package]\nname = "shop"\nversion = "1.0.0"\n'
                       f'edition = "2021"\n[profile.release]\n{settings}\n')
            self.command("cargo", "build", "--release", "--offline", "--target-dir", "target")
            return self.record("target/release/shop")

        record("strip = true")
        settings = re.findall(r"\w+ = \w+", self.fixes("without names in shop")[0])
        self.assertGreater(share_of(record("\n".join(settings)), having("work::outer")), 0.8)
        self.assertEqual(self.fixes("without names in shop"), [])

    def test_a_debug_package(self):
        need_root()
        need("dpkg")
        if self.command("dpkg", "-s", "libc6-dbg", status=None).returncode:
            self.skipTest("needs libc6-dbg")
        command = [WICK, "record", "-e", "page-faults", compile_program("known_growth.c"), "mmap"]
        alone = {"DEBUGINFOD_URLS": "", "PERF_BUILDID_DIR": str(self.dir)}
        self.command("unshare", "--mount", "sh", "-c", 'mount -t tmpfs none /usr/lib/debug && "$@"',
                     "sh", *command, env=alone)
        self.assertIn("install the package libc6-dbg,", self.fixes("without names in libc")[0])
        self.command(*command, env=alone)
        self.assertEqual(self.fixes("without names in libc"), [])


@slow
@optimised_only
class Perf(Following):
    def setUp(self):
        need("perf")
        super().setUp()

    def share_with_main(self, options, program):
        self.command(*PERF, *options, "-o", "perf.data", program, 200)
        return share_of(self.folded("perf.data"), lambda stack: "main" in stack)

    def advised_options(self, words):
        return shlex.split(re.search("`perf record (.*?)`", self.fixes(words, "perf.data")[0])[1])

    def test_chains_without_frame_pointers(self):
        program = compile_program("two_callers.c")
        self.assertLess(self.share_with_main(["-g"], program), 0.2)
        flag = self.fixes("plainly cut", "perf.data")[0].split()[-1]
        self.assertGreater(self.share_with_main(self.advised_options("plainly cut"), program), 0.8)
        self.assertGreater(self.share_with_main(["-g"], compile_program("two_callers.c", flag)),
                           0.8)
        self.assertEqual(self.fixes("plainly cut", "perf.data"), [])

    def test_a_stack_that_is_deeper_than_the_copy(self):
        # The kernel's copy ends at a page that was never touched, so the frame touches all of its.
        program = spinner("spin", "-DFRAME_BYTES=12000", "-fstack-clash-protection")
        self.assertLess(self.share_with_main(["--call-graph", "dwarf"], program), 0.2)
        self.assertGreater(self.share_with_main(self.advised_options("deeper than"), program), 0.8)
        self.assertEqual(self.fixes("are cut", "perf.data"), [])
