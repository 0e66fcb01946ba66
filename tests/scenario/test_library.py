"""libwick as its users get it: installed, and found through pkg-config."""

import os
import re
import shutil
import tempfile
from pathlib import Path

from harness import (NOBODY, PROGRAMS, ROOT, Scenario, alone, compile_program, need_root,
                     optimised_only, share_of, slow, weight_of)
from installed import install

EXAMPLES = ROOT / "examples/library"
UNPRIVILEGED = NOBODY if os.geteuid() == 0 else []
STRICT = ["-Wall", "-Wextra", "-Wshadow", "-Wconversion", "-Wpadded", "-pedantic", "-Werror"]


@optimised_only  # unit-api puts the same functions under the sanitizers
class Library(Scenario):
    @classmethod
    def setUpClass(cls):
        root = Path(tempfile.mkdtemp(prefix="wick-test-"))
        cls.addClassCleanup(shutil.rmtree, root)
        root.chmod(0o755)
        cls.prefix, cls.lib = install(root)
        cls.env = {"PKG_CONFIG_LIBDIR": str(cls.lib / "pkgconfig"), "PKG_CONFIG_PATH": "",
                   "PKG_CONFIG_SYSROOT_DIR": str(root), "LD_LIBRARY_PATH": str(cls.lib)}

    def setUp(self):
        super().setUp()
        self.dir.chmod(0o777)

    def flags(self, *options):
        return self.command("pkg-config", *options, "wick", env=self.env).stdout.split()

    def symbols(self, *options):
        listing = self.command("nm", "--format=just-symbols", *options).stdout
        return {name.split("@")[0] for name in listing.split()}

    def test_both_libraries_export_the_header_and_nothing_else(self):
        header = (self.prefix / "include/wick.h").read_text()
        declared = set(re.findall(r"API [^;(#]*\b(wick_\w+)\(", header))
        self.assertIn("wick_record_self", declared)
        self.assertEqual(self.symbols("-g", "--defined-only", self.lib / "libwick.a"), declared)
        self.assertEqual(self.symbols("-D", "--defined-only", self.lib / "libwick.so"),
                         declared | {"WICK_0.1", "WICK_0.2"})
        self.assertIn("soname: [libwick.so.0]",
                      self.command("readelf", "-d", self.lib / "libwick.so").stdout)
        self.assertEqual(["wick", *self.flags("--modversion")],
                         self.command(self.prefix / "bin/wick", "--version").stdout.split())

    def test_it_has_no_way_to_print_or_exit(self):
        needed = self.symbols("-u", self.lib / "libwick.a")
        self.assertIn("malloc", needed)
        self.assertEqual(needed & {"exit", "abort", "__assert_fail", "stdout", "stderr", "printf",
                                   "__printf_chk", "puts", "perror", "err", "errx", "warn", "warnx",
                                   "error", "syslog"}, set())

    def test_the_header_stands_alone_in_old_and_new_c_and_cxx(self):
        for compiler, language, standard in (("gcc", "c", "c99"), ("clang", "c", "c17"),
                                             ("g++", "c++", "c++11"), ("clang", "c++", "c++20")):
            self.command(compiler, "-x", language, f"-std={standard}", *STRICT, "-fsyntax-only",
                         *self.flags("--cflags"), "-", stdin="#include <wick.h>\n" * 2)

    def run_examples(self):
        self.command(*UNPRIVILEGED, "./region", "region.folded", env=self.env)
        stacks = self.folded("region.folded")
        self.assertGreater(share_of(stacks, lambda stack: "main" in stack and any(
            "sort" in frame for frame in stack)), 0.9)
        self.assertEqual(weight_of(stacks, lambda stack: "fill" in stack), 0)

        program = compile_program("known_shares.c")
        paths = self.command("./hot_paths", "sh", "-c", f"{program} 200; exit 5", status=5,
                             env=self.env).stdout
        self.assertRegex(paths, r"% ( +)parse\n *[\d.]+% \1 lex\n")

        self.write("old", "main;parse 1000\nmain;draw 1000\n")
        self.write("new", "main;parse 3000\nmain;draw 1001\n")
        self.assertEqual(self.command("./changes", "old", "new", "diff.svg", env=self.env).stdout,
                         "parse: +2000 samples\n")
        self.wick("diff", "old", "new", "-o", "expected.folded")
        self.command("./changes", "old", "new", "diff.folded", env=self.env)
        self.assertEqual((self.dir / "diff.folded").read_text(),
                         (self.dir / "expected.folded").read_text())
        self.assertIn("parse", (self.dir / "diff.svg").read_text())

    def test_the_examples_as_c_with_the_shared_library(self):
        shutil.copytree(EXAMPLES, self.dir, dirs_exist_ok=True)
        self.dir.chmod(0o777)
        self.command("make", f"CFLAGS=-O2 -std=c99 {' '.join(STRICT)}", env=self.env)
        self.assertIn("[libwick.so.0]", self.command("readelf", "-d", "region").stdout)
        self.run_examples()

    @slow
    def test_the_examples_as_cxx_linked_statically(self):
        for source in EXAMPLES.glob("*.c"):
            self.command("g++", "-O2", *STRICT, "-static", "-o", source.stem, "-x", "c++", source,
                         "-x", "none", *self.flags("--static", "--cflags", "--libs"))
        self.run_examples()

    def test_the_documented_program_builds_as_documented(self):
        page = (ROOT / "docs/library.md").read_text()
        self.write("main.c", re.search(r"(?s)```c\n(.*?)```", page)[1])
        self.write("work.c", "#include <time.h>\n"
                   "void work(void) { for (clock_t end = clock() + 200000; clock() < end;); }")
        for line in re.search(r"(?s)```sh\n(.*?)```", page)[1].splitlines():
            self.command("sh", "-c", line, env=self.env)
            self.assertEqual(self.command(*UNPRIVILEGED, "./a.out", env=self.env).stderr, "")
            self.assertIn("clock", (self.dir / "work.svg").read_text())
            (self.dir / "work.svg").unlink()

    def record_regions(self, *user, backend):
        """Gives the program's notices. Its name starts as those of wick's own threads do."""
        libraries = [flag.replace("-lwick", "-l:libwick.a")
                     for flag in self.flags("--static", "--cflags", "--libs")]
        self.command("gcc", "-O2", "-o", "wick-user", PROGRAMS / "regions.c", *libraries)
        done = self.command(*user, "./wick-user", backend)
        self.assertEqual(done.stderr, "")
        first, second = self.folded("first.wick"), self.folded("second.wick")
        for function, share in (("in_main_thread", 3 / 6), ("in_old_thread", 2 / 6),
                                ("in_new_thread", 1 / 6)):
            self.assertAlmostEqual(share_of(first, lambda stack: function in stack), share,
                                   delta=0.12, msg=function)
        self.assertGreater(share_of(second, lambda stack: "in_second_region" in stack), 0.8)
        self.assertEqual(weight_of(second, lambda stack: "in_main_thread" in stack), 0)
        for stack in [*first, *second]:
            self.assertEqual(stack[0], "wick-user")
            self.assertFalse({"outside", "session_record", "recorder_run"} & set(stack), stack)
        info = self.info("first.wick")
        self.assertAlmostEqual(info["events"][0]["cpu_time_ns"], 300e6, delta=45e6)
        return info["backend"], done.stdout

    @alone
    def test_a_region_without_root(self):
        backend, notices = self.record_regions(*UNPRIVILEGED, backend=0)
        self.assertEqual(backend, "perf")
        self.assertIn("perf_event", notices)

    @alone
    def test_a_region_with_ebpf(self):
        need_root()
        self.assertEqual(self.record_regions(backend=1), ("bpf", ""))
