"""Whole and exact stacks from code that has no unwind tables."""

import json
import os
import shutil
import subprocess
import time

from bare_paths import (BUSYBOX_WORK, DEEP_THREADS, NO_TABLES, busybox_arguments, check_misled,
                        check_shapes, with_names)
from exact_paths import ROOMY_RATE, check_hard_places, check_roots, entry_frame
from harness import (NOBODY, ROOT, WICK, Scenario, build_with, compile_program, need, need_root,
                     optimised_only, share_of, slow, wait_until)

MUSL = "musl-gcc"
ARM_LIBRARIES = "/usr/aarch64-linux-gnu/lib"


def bare(source, *flags, compiler=None):
    if compiler:
        need(compiler)
    return compile_program(source, *NO_TABLES, *flags, compiler=compiler)


class BareStacks(Scenario):
    def stacks_of(self, *command, rate=1999, annotate=False):
        self.wick("record", "-F", rate, "--", *command)
        return self.folded("--no-inline", *["--annotate"] * annotate, "profile.wick")

    def stripped_stacks_of(self, program, *arguments, rate=1999):
        self.command("strip", "-o", "stripped", program)
        return with_names(self.stacks_of("./stripped", *arguments, rate=rate), "stripped", program)

    def check_whole(self, *command, rate=1999):
        root = entry_frame(shutil.which(command[0]))
        check_roots(self, self.stacks_of(*command, rate=rate, annotate=True), 0.99, root.__eq__)


class Shapes(BareStacks):
    def test_with_symbols(self):
        check_shapes(self, self.stacks_of(bare("bare_shapes.c"), 20))

    def test_stripped_functions_are_named_by_their_starts(self):
        for flags in (("-O2", "-no-pie", "-fno-pie"), ("-Os", )):
            with self.subTest(flags):
                check_shapes(self, self.stripped_stacks_of(bare("bare_shapes.c", *flags), 20))

    @slow
    def test_clang(self):
        check_shapes(self, self.stripped_stacks_of(bare("bare_shapes.c", compiler="clang"), 20))

    def test_without_root(self):
        program = self.share(bare("bare_shapes.c", "-static", compiler=MUSL))
        # At this rate the small rings outlast a stall of wick's.
        self.wick_unprivileged("record", "-F", 199, "--", program, 300)
        check_shapes(self, self.folded("--no-inline", "profile.wick"))

    def test_a_library_is_not_taken_for_a_jit_compilers_helper(self):
        # As with node on Alpine, only the runtime's own file is known to keep the frame pointer.
        self.write("v8.c", """#include <sys/mman.h>
            int shapes(int, char **);
            void v8dbg_(void) { mmap(0, 4096, PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0); }
            int main(int count, char **words) { v8dbg_(); return shapes(count, words); }""")
        library = bare("bare_shapes.c", "-Dmain=shapes", "-shared", "-fPIC", "-Wl,-Bsymbolic")
        self.command("gcc", "-rdynamic", "v8.c", library, "-o", "runtime")
        names = {"main": "runtime", "shapes": "main"}
        check_shapes(self, {tuple(names.get(frame, frame) for frame in stack): weight
                            for stack, weight in self.stacks_of("./runtime", 20).items()})

    def test_perf_data_with_copied_stacks(self):
        need("perf")
        # With copies this small, perf's ring holds the whole run.
        self.command("perf", "record", "-N", "-o", "perf.data", "-e", "cpu-clock:u", "-F", 1999,
                     "--call-graph", "dwarf,1024", "--",
                     bare("bare_shapes.c", "-static", compiler=MUSL), 20)
        check_shapes(self, self.folded("--no-inline", "perf.data"))

    def test_a_routine_that_the_tables_do_not_know_of(self):
        stacks = self.stacks_of(compile_program("wrong_table.c"))
        self.assertGreater(share_of(stacks, lambda stack: stack[1] == "_start" and
                                    stack[4:7] == ("main", "outer", "outer")), 0.9)

    def test_a_wrong_row_cuts_the_stack_and_is_explained(self):
        for stale_call in ("direct", "pointer"):
            with self.subTest(stale_call):
                check_misled(self, self.stacks_of(bare("bare_shapes.c"), 60, stale_call))
                problem, = (problem for problem in self.info("profile.wick")["problems"]
                            if "unwind tables" in problem["what"])
                self.assertIn("/bare_shapes, at code that has no unwind tables", problem["what"])
                self.assertIn("-fasynchronous-unwind-tables", problem["fix"])

    def test_info_counts_the_stacks_that_rest_on_derived_rows(self):
        self.stacks_of(bare("bare_shapes.c"), 20)
        self.wick("export", "profile.wick", "-o", "copy.wick")
        for name in ("profile.wick", "copy.wick"):
            event, = self.info(name)["events"]
            self.assertGreater(event["derived"], 0.9 * event["samples"])
        self.assertIn(f"({event['derived']:,}) rest on rows derived",
                      self.wick("info", "profile.wick").stdout)
        # Here only the two functions in assembly have no tables.
        stacks = self.stacks_of(compile_program("bare_shapes.c"), 20)
        event, = self.info("profile.wick")["events"]
        self.assertAlmostEqual(event["derived"] / event["samples"],
                               share_of(stacks, lambda stack: "old_stack" in "".join(stack)),
                               delta=0.02)


class Musl(BareStacks):
    def test_static(self):
        need_root()
        program = bare("hard_places.c", DEEP_THREADS, "-static", compiler=MUSL)
        check_hard_places(self, self.stacks_of(program, 40, rate=ROOMY_RATE))

    @slow
    def test_static_and_stripped(self):
        need_root()
        program = bare("hard_places.c", DEEP_THREADS, "-static", compiler=MUSL)
        check_hard_places(self, self.stripped_stacks_of(program, 40, rate=ROOMY_RATE))

    def test_dynamic_and_stripped(self):
        need_root()
        program = bare("hard_places.c", DEEP_THREADS, compiler=MUSL)
        stacks = self.stripped_stacks_of(program, 40, rate=ROOMY_RATE)
        # This C library is stripped, so the frame in which a thread starts has no name.
        root, = {stack[1] for stack in stacks if stack[3:4] == ("in_thread", )}
        named = {tuple("clone" if frame == root else frame for frame in stack): weight
                 for stack, weight in stacks.items()}
        check_hard_places(self, named)

    @optimised_only
    def test_every_instruction(self):
        self.command(WICK.parent / "unit-stepping",
                     bare("every_edge.c", "-Os", "-static", "-s", compiler=MUSL))


@optimised_only
class OthersPrograms(BareStacks):
    def test_busybox(self):
        need("busybox")
        for applet in BUSYBOX_WORK:
            with self.subTest(applet):
                self.check_whole("busybox", *busybox_arguments(applet, 40000), rate=3999)

    @slow
    def test_free_pascal(self):
        need("fpc")
        self.check_whole(str(build_with("runtimes/mixed.pas", "fpc", "-O2", "-Xs", "-FE.", "-o{}")))

    @slow
    def test_ffmpeg(self):
        need("ffmpeg")
        for work in ("-pix_fmt yuv420p -c:v libx264", "-c:v libvpx -cpu-used 5",
                     "-vf scale=1000:600,format=rgb24"):
            with self.subTest(work):
                self.check_whole(*f"ffmpeg -nostdin -f lavfi -i testsrc2=s=640x360:d=3 {work} "
                                 "-f null -".split())


class GeneratedCode(BareStacks):
    def test_grep_with_perl_patterns(self):
        lines = (f"one_two_{i} three (four) {i * i} one;\n" for i in range(60000))
        self.write("text", "".join(lines))
        self.check_whole("grep", "-cP", r"\b(\w+)\W.*\b\1\b;;|(?:[a-z]+_){3,}\d|;$^|\d;|e;$",
                         *["text"] * 4)
        stacks = self.folded("--no-inline", "profile.wick")
        callers = {stack[i - 1] for stack in stacks for i, frame in enumerate(stack)
                   if frame.startswith("[jit]") and not stack[i - 1].startswith("[")}
        self.assertTrue(callers and all("pcre2" in caller for caller in callers), callers)

    def test_code_that_is_rewritten_with_another_frame_without_root(self):
        program = self.share(compile_program("frameless_jit.c"))
        started = time.monotonic_ns()
        recorder = self.spawn(*NOBODY * (os.geteuid() == 0), self.share(WICK), "record", "-F", 1999,
                              "--", program, 150, stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                              bufsize=0)
        for _ in range(2):
            self.assertEqual(recorder.stdout.read(1), b".")
            ran_until = time.monotonic_ns() - started
            wait_until((self.dir / "profile.wick").exists, "the file")
            wait_until(lambda: self.info("profile.wick")["duration_ns"] > ran_until,
                       "the samples to be unwound, before their code goes")
            recorder.stdin.write(b".")
        self.assertEqual(recorder.wait(), 0)
        stacks = self.folded("--no-inline", "profile.wick")
        paths = {("main", "enter", "[jit]", "spin"): 0, "cut": 0}
        for stack, weight in stacks.items():
            if "spin" in stack:
                own = stack[:stack.index("spin") + 1][-4:]
                path = "cut" if "[truncated]" in stack else tuple(f.split("+")[0] for f in own)
                self.assertIn(path, paths)
                paths[path] += weight
        self.assertLess(paths["cut"], 0.01 * sum(paths.values()))


@optimised_only
class AgainstTables(Scenario):
    """Programs with tables are derived as if they had none, and compared at each instruction."""

    def compare(self, program, *options):
        counts = json.loads(self.command(WICK.parent / "bench-derived_rows", program,
                                         *options).stdout)
        self.assertGreater(counts["instructions"], 500)
        self.assertGreater(counts["derived"], 0.99 * counts["instructions"], counts)
        self.assertLess(counts["wrong"], 0.0001 * counts["instructions"], counts)
        return counts

    def library_from_clang(self, *flags):
        sources = [*sorted(ROOT.glob("src/machine/*.c")), *sorted(ROOT.glob("src/unwind/*/*.c"))]
        self.command("clang", "-w", "-D_GNU_SOURCE", f"-I{ROOT}/src", "-shared", "-fPIC",
                     "-fuse-ld=lld", "-funwind-tables", "-idirafter", "/usr/include", *flags,
                     *sources, "-o", "library.so")
        return "library.so"

    def test_gcc_stripped(self):
        counts = self.compare(shutil.which("perl"))
        self.assertLess(counts["other_start"], 0.002 * counts["instructions"])

    def test_gcc_stripped_for_aarch64(self):
        self.compare(f"{ARM_LIBRARIES}/libc.so.6")

    @slow
    def test_clang(self):
        for flags in (("-O2", ), ("-Oz", "-s", "-fvisibility=hidden")):
            with self.subTest(flags):
                self.compare(self.library_from_clang(*flags))

    @slow
    def test_clang_for_aarch64(self):
        # Before version 15, its tables for this processor leave out prologues and epilogues.
        self.compare(self.library_from_clang("-O1", "--target=aarch64-linux-gnu", "-nostdlib",
                                             "-fno-inline"), "--at-calls")

    def test_frames_that_touch_each_page(self):
        self.write("large.c", "void use(void *);" + "".join(
            f"void f{size}(void) {{ char a[{size}]; use(a); use(a); }}"
            for size in range(3000, 400000, 7001)))
        for compiler in ("gcc", "aarch64-linux-gnu-gcc"):
            with self.subTest(compiler):
                need(compiler)
                self.command(compiler, "-O2", "-fstack-clash-protection", "-shared", "-s",
                             "large.c", "-o", "large.so")
                self.compare("large.so")

    @slow
    def test_rustc(self):
        need("rustc")
        self.compare(build_with("runtimes/mixed.rs", "rustc", "-O", "-o", "{}"))
