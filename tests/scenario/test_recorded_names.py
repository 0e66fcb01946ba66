"""Names in real recordings: JIT code, other namespaces, vanished files, and the remedies."""

import os
import re
import shutil
import subprocess
from pathlib import Path

from harness import (NOBODY, PROGRAMS, Scenario, cached_build, compile_program, need, need_root,
                     optimised_only, share_of, slow, wait_until)

CHAIN = ("main", "outer", "middle", "inner")
# Starting node takes 0.4 s of CPU on some machines, so the loop is sized by what it took here.
HOT_SCRIPT = """
function churn(seed) { for (let i = 0; i < 1e5; i++) seed = (seed * 31 + i) | 0; return seed; }
function spent() { const usage = process.cpuUsage(); return usage.user + usage.system; }
const end = 600000 + 5 * spent();
while (spent() < end) churn(1);
"""


def inlined(*flags):
    return compile_program("names/inlined.c", "-g", *flags)


def jit():
    return compile_program("names/jit.c", "-fno-omit-frame-pointer")


def having(pattern):
    return lambda stack: any(re.search(pattern, frame) for frame in stack)


class NamesScenario(Scenario):
    def problems(self, *flags):
        return [problem for problem in self.info("profile.wick", *flags)["problems"]
                if "without names" in problem["what"]]

    def assert_whole_chain(self, stacks):
        self.assertGreater(share_of(stacks, lambda stack: stack[-4:] == CHAIN), 0.7, stacks)

    def record_with_map(self, *command, **options):
        """For a command that prints its pid first. The map is removed when the test ends."""
        stacks = self.record("--", *command, **options)
        self.addCleanup(Path(f"/tmp/perf-{self.recorded.stdout.split()[0]}.map").unlink, True)
        return stacks


class Programs(NamesScenario):
    def test_inlined_frames_are_marked_and_travel_with_the_profile(self):
        program = shutil.copy(inlined(), self.dir)
        self.record("--", program)
        os.unlink(program)
        self.assert_whole_chain(self.folded("profile.wick"))
        self.assertGreater(share_of(self.folded("profile.wick", "--annotate"), lambda stack:
                                    stack[-3:] == ("outer", "middle_[i]", "inner_[i]")), 0.7)

    def test_a_stripped_recording_says_what_to_do_and_is_named_later(self):
        self.command("strip", inlined(), "-o", "board")
        stacks = self.record("--", "./board")
        self.assertGreater(share_of(stacks, having(r"^board\+0x")), 0.9)
        problem = self.problems()[0]
        self.assertRegex(problem["what"], r"^(9\d|100)[.\d]*% of samples .* in board$")
        self.assertIn("-g", problem["fix"])
        self.write("symbols/board", inlined().read_bytes())
        self.assert_whole_chain(self.folded("profile.wick", "--symbols", "symbols"))
        self.assertNotIn("board", str(self.problems("--symbols", "symbols")))

    def test_naming_again_loses_no_name(self):
        stacks = self.record("--", shutil.copy(inlined(), self.dir))
        self.command("strip", "inlined")
        self.assertEqual(self.folded("profile.wick", "--symbols", ".", "--sysroot", "."), stacks)

    def test_a_program_that_is_replaced_while_it_runs_keeps_its_own_names(self):
        for flags in [(), ("-Wl,--build-id=none",)]:
            with self.subTest(flags):
                program = shutil.copy(inlined(*flags), self.dir / "app")
                process = self.spawn(program, 60000)
                wait_until(lambda: "libc" in Path(f"/proc/{process.pid}/maps").read_text(), "it")
                os.unlink(program)
                shutil.copy(inlined("-Douter=impostor", *flags), self.dir / "next")
                os.rename(self.dir / "next", program)
                self.assert_whole_chain(self.record("-p", process.pid, "-d", "0.4"))
                process.kill()
                os.unlink(program)

    def test_a_file_that_is_overwritten_in_place_never_lends_its_names(self):
        shutil.copy(inlined(), self.dir / "app")
        stacks = self.record("--", "sh", "-c", 'for i in 1 2 3; do cat "$0" > app; ./app 30; '
                             ': > app; cat "$1" > app; done', inlined(),
                             inlined("-Douter=impostor"))
        self.assertEqual(share_of(stacks, having("impostor")), 0)

    def test_two_builds_that_overwrite_each_other_keep_their_own_names(self):
        builds = [inlined(), inlined("-Douter=impostor", "-Dinner=other_inner")]
        # The second keeps an old time, as with cp -p.
        stacks = self.record("--", "sh", "-c", 'for i in 1 2; do cp "$1" app; ./app 300; '
                             'cp "$2" app; touch -d yesterday app; ./app 300; done; cp "$1" app',
                             "sh", *builds)
        own = {stack: weight for stack, weight in stacks.items() if stack[0] == "app"}
        for chain in [CHAIN[1:], ("impostor", "middle", "other_inner")]:
            self.assertGreater(share_of(own, lambda stack: stack[-3:] == chain), 0.44, own)

    def test_a_build_without_an_id_that_is_gone_before_wick_looks_lends_no_names(self):
        builds = [inlined("-Wl,--build-id=none", f"-Douter={name}") for name in ("first", "other")]
        stacks = self.record("--", "sh", "-c", 'kill -STOP $PPID; cp "$0" app; ./app 50; '
                             'sleep 0.02; cp "$1" app; kill -CONT $PPID', *builds)
        self.assertGreater(share_of(stacks, lambda stack: stack[0] == "app"), 0.5)
        self.assertEqual(share_of(stacks, having("^other$")), 0)

    def test_code_that_is_moved_to_anonymous_memory_stays_its_files(self):
        program = compile_program("names/remap.c")
        process = self.spawn(program, 60000, stdout=subprocess.PIPE)
        process.stdout.readline()
        attached = self.record("-p", process.pid, "-d", "0.3")
        process.kill()
        for stacks in [attached, self.record("--", program, 200)]:
            self.assertGreater(share_of(stacks, lambda stack: stack[1] == "_start" and
                                        stack[-3:] == ("main", "outer", "inner")), 0.8, stacks)

    def test_unwind_tables_that_lie_only_in_a_debug_file(self):
        program = inlined("-fno-asynchronous-unwind-tables", "-fno-unwind-tables")
        self.command("objcopy", "--only-keep-debug", program, "app.debug")
        self.command("objcopy", "-S", "--add-gnu-debuglink=app.debug", program, "app")
        stacks = self.record("--", "./app", 200)
        self.assertGreater(share_of(stacks, lambda stack: stack[1] == "_start" and
                                    stack[-4:] == CHAIN), 0.8, stacks)

    def test_a_program_in_another_mount_namespace(self):
        need_root()
        self.write("inside/app", inlined("-Douter=impostor").read_bytes())
        self.assert_whole_chain(self.record(
            "--", "unshare", "-mpf", "sh", "-c",
            'mount -t tmpfs none inside && cp "$0" inside/app && inside/app 500', inlined()))

    def test_kernel_and_vdso_frames(self):
        need_root()
        stacks = self.record("--", "dd", "if=/dev/zero", "of=/dev/null", "bs=1M", "count=4000")
        self.assertGreater(share_of(stacks, having("^vfs_read$")), 0.5)
        stacks = self.record("--", "perl", "-MTime::HiRes=time", "-e", "time for 1..3e6")
        self.assertGreater(share_of(stacks, having("clock_gettime|gettimeofday")), 0.05)

    def test_a_system_call_with_two_names_gets_the_native_one_without_reading_kallsyms(self):
        need_root()
        # Names are looked up twice a second. The shell prints how much wick has read.
        stacks = self.record("--backend", "bpf", "--", "sh", "-c", """
            grep rchar /proc/$PPID/io; perl -e 'getppid while times < 0.3'
            sleep 1.5; grep rchar /proc/$PPID/io""")
        self.assertGreater(share_of(stacks, having("_sys_getppid$")), 0)
        self.assertEqual(share_of(stacks, having("^__ia32_")), 0)
        before, after = map(int, self.recorded.stdout.split()[1::2])
        self.assertLess(after - before, len(Path("/proc/kallsyms").read_bytes()) / 2)

    def test_the_remedy_for_a_packaged_library_is_its_debug_package(self):
        need("dpkg")
        self.write("noise", os.urandom(1 << 20))
        self.record("--", "/usr/bin/xz", "-9", "noise", env={"DEBUGINFOD_URLS": ""})
        self.assertIn("liblzma", self.problems()[0]["what"])
        self.assertIn("liblzma5-dbgsym", self.problems()[0]["fix"])

    def test_the_remedy_for_stripped_rust_is_a_cargo_setting(self):
        need("rustc")
        source = PROGRAMS / "names/inlined.rs"
        program = cached_build("stripped", source.read_bytes(), lambda made: subprocess.run(
            ["rustc", "-O", "-Cstrip=symbols", source, "-o", made], check=True))
        self.record("--", program)
        self.assertIn("[profile.release]", self.problems()[0]["fix"])


class JitCode(NamesScenario):
    def doubts(self, *flags):
        return [problem for problem in self.info("profile.wick", *flags)["problems"]
                if "wrong name" in problem["what"]]

    def assert_named(self, stacks, *names):
        """Each piece of code has the name that it had when it ran."""
        for name in names:
            own = {stack: weight for stack, weight in stacks.items() if f"run_{name}" in stack}
            self.assertGreater(share_of(own, lambda stack: name in stack), 0.8, stacks)

    def test_code_replaced_at_one_address(self):
        for how in ["map", "dump", "late"]:
            with self.subTest(how):
                self.assert_named(self.record_with_map(jit(), how), "first", "second")
                self.assertEqual(self.doubts(), [])

    @slow
    def test_a_jitdump_on_another_clock(self):
        for clock in ["realtime", "counter"]:
            with self.subTest(clock):
                self.assert_named(self.record("--", jit(), "late", clock), "first", "second")
                self.assertEqual(self.doubts(), [])

    def test_a_jitdump_in_a_time_namespace(self):
        need_root()
        for seconds in [1000, -1]:
            with self.subTest(seconds):
                self.assert_named(self.record("--", "unshare", "--time", "--fork",
                                              f"--monotonic={seconds}", jit(), "late"),
                                  "first", "second")
                self.assertEqual(self.doubts(), [])

    @slow
    def test_the_profile_says_when_a_jitdumps_clock_is_unknown(self):
        self.record("--", jit(), "dump", "odd")
        self.assertEqual(len(self.doubts()), 1)

    @slow
    def test_a_jitdump_from_perf_gives_its_clock_and_its_unwinding_records(self):
        need_root()
        need("perf")
        program = compile_program("names/jit.c", "-DFRAMELESS")
        self.command("perf", "record", "-N", "-e", "cpu-clock", "-F", 999, "--call-graph", "dwarf",
                     "-o", "perf.data", program, "late", "odd")
        stacks = self.folded("perf.data")
        self.assert_named(stacks, "first", "second")
        self.assertGreater(share_of(stacks, lambda stack: stack[1] == "_start" and
                                    stack[-1] in ("first", "second")), 0.8, stacks)

    def test_the_profile_says_when_the_map_leaves_names_in_doubt(self):
        self.assert_named(self.record_with_map(jit(), "both"), "second")
        doubt, = self.doubts()
        self.assertRegex(doubt["what"], r"^([6-9]\d|100)[.\d]*% of samples .* of jit: ")
        self.assertIn("jitdump", doubt["fix"])
        self.assertEqual(self.doubts("--symbols", "."), [doubt])

    def test_a_map_written_at_exit(self):
        self.assert_named(self.record_with_map(jit(), "exit"), "first")
        self.assertEqual(self.doubts(), [])
        self.assertGreater(share_of(self.folded("profile.wick", "--annotate"),
                                    having(r"^first_\[j\]$")), 0.7)

    def test_a_map_written_at_exit_in_a_container(self):
        need_root()
        self.assert_named(self.record(
            "--", "unshare", "-mpf", "sh", "-c",
            'exec 3< "$0"; mount -t tmpfs none /tmp && cat <&3 > /tmp/jit && chmod +x /tmp/jit && '
            'exec /tmp/jit exit', jit()), "first")

    def test_a_map_given_afterwards(self):
        self.record("--", jit(), "silent")
        self.assertIn("the JIT code of jit", self.problems()[0]["what"])
        self.write("saved.map", f"0x{self.recorded.stdout.split()[1]} 0x40 first\r\n")
        self.assert_named(self.folded("profile.wick", "--perf-map", "saved.map"), "first")
        done = self.wick("export", "profile.wick", "--perf-map", "absent.map", status=1)
        self.assertIn("absent.map", done.stderr)


class UntrustedMaps(NamesScenario):
    def record_after(self, setup, prefix=()):
        """Runs SETUP with $map as the path of the process's perf map, and then silent JIT code."""
        self.write("secret", "1 ffffffffffff secret\n").chmod(0o600)
        stacks = self.record_with_map(*prefix, "sh", "-c", f'map=/tmp/perf-$$.map; {setup}; '
                                      'exec "$0" silent', self.share(jit()))
        self.assertEqual(share_of(stacks, having("^secret(_|$)")), 0)  # not the kernel's secretmem
        return self.recorded.stderr

    def test_a_link(self):
        need_root()
        self.assertIn("symbolic link", self.record_after('ln -s "$PWD/secret" $map', NOBODY))

    def test_a_fifo(self):
        self.assertIn("not a regular file", self.record_after("mkfifo $map"))

    def test_a_device(self):
        need_root()
        said = self.record_after("mknod $map c 1 5 || ln -s /dev/zero $map")
        self.assertRegex(said, "not a regular file|symbolic link")

    def test_a_map_that_shrinks_again_and_again(self):
        self.record_after("(while kill -0 $$; do yes '1 1 f' | head -9999 1<> $map; "
                          "truncate -s 999 $map; done; rm -f $map) 2> /dev/null & :")
        self.assertNotIn("left out", self.recorded.stderr)

    def test_a_huge_file(self):
        self.assertIn("is larger than", self.record_after("truncate -s 1T $map"))

    def test_another_users_file(self):
        need_root()
        self.assertIn("belongs to user 65534",
                      self.record_after("cp secret $map; chown 65534 $map"))

    def test_a_file_left_by_an_earlier_process(self):
        self.record_after("cp secret $map; touch -d '1 hour ago' $map")


@slow
@optimised_only
class Runtimes(NamesScenario):
    def test_node(self):
        need("node")
        script = "console.log(process.pid);" + HOT_SCRIPT
        for flag in ["--perf-basic-prof", "--perf-prof"]:
            with self.subTest(flag):
                stacks = self.record_with_map("node", flag, "-e", script)
                self.assertGreater(share_of(stacks, having("churn")), 0.6)
                self.assertLess(share_of(stacks, having(r"^\[jit\]\+")), 0.03)
