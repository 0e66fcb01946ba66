"""--group file: the file, pipe or socket of each call of io and io-time."""

import json
import os
import platform
import socket
import subprocess
import sys
import unittest

from files import FileChecks, by_file, printed_by_file
from harness import (FIXTURES, WICK, Scenario, compile_program, need, need_root, optimised_only,
                     slow, wait_until, weight_of)
from viewing import ViewerScenario


class Recording(FileChecks):
    def setUp(self):
        super().setUp()
        need_root()
        self.here = self.dir.resolve()

    def record_known(self, *arguments, output="profile.wick"):
        return self.wick("record", "-e", "io", "-o", output, "--",
                         compile_program("known_files.c"), *arguments).stdout

    def grouped(self, event="io", name="profile.wick"):
        return self.folded(name, "--event", event, "--group", "file", "--weight", "value")

    def check_known(self, *arguments):
        self.assert_files(self.record_known(*arguments), self.grouped(), self.grouped("io-time"))


class Names(Recording, Scenario):
    def test_files_through_dup_fork_reuse_renames_and_copies(self):
        self.check_known("files")
        self.assertNotIn(f"{self.here}/bystander", {stack[0] for stack in self.grouped("io-time")})

    def test_sockets(self):
        self.check_known("sockets")

    def test_ipv6(self):
        try:
            socket.create_server(("::1", 0), family=socket.AF_INET6).close()
        except OSError:
            raise unittest.SkipTest("this machine has no IPv6") from None
        self.check_known("ipv6")

    def test_one_call_with_several_files(self):
        self.check_known("lists")

    def test_mounts_and_a_root_of_its_own(self):
        self.check_known("mounts")

    def test_a_32_bit_program(self):
        if platform.machine() != "x86_64":
            self.skipTest("the program is for x86")
        program = compile_program("transfers_32_bit.c", "-m32", "-nostdlib", "-static", "-fno-pie",
                                  "-fno-stack-protector", "-estart")
        self.wick("record", "-e", "io", program)
        self.assertEqual(sorted((name[:13], operation, size)
                                for (name, operation), size in by_file(self.grouped()).items()),
                         [("unix socket:[", "read", 41), ("unix socket:[", "write", 200)])

    def test_a_script_that_opened_its_files_before_wick_came(self):
        script = self.write("saver.py", """if True:
            import os
            def save(fd):
                os.write(fd, b"x" * 1000)
            fd = os.open("early", os.O_WRONLY | os.O_CREAT)
            os.unlink("early")
            os.write(1, b"ready")
            while os.read(0, 1):
                save(fd)
                os.write(1, b".")""")
        saver = self.spawn(sys.executable, script, stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                           bufsize=0)
        saver.stdout.read(5)
        recorder = self.spawn(WICK, "record", "-e", "io", "-p", saver.pid,
                              stderr=subprocess.DEVNULL)

        def is_seen():
            saver.stdin.write(b".")
            saver.stdout.read(1)
            done = self.wick("export", "profile.wick", "-f", "folded", "--group", "file",
                             status=None)
            return any(line.startswith(f"{self.here}/early (deleted);[write];")
                       and ";save (saver.py);" in line for line in done.stdout.splitlines())

        wait_until(is_seen, "the script's write")
        saver.stdin.close()
        self.assertEqual(recorder.wait(), 0)

    @slow
    @optimised_only
    def test_javascript_has_its_frames(self):
        need("node")
        script = self.write("saver.js", """
            const fs = require('fs'), fd = fs.openSync('saved', 'w');
            function save() { fs.writeSync(fd, Buffer.alloc(1000)); }
            let left = 50;
            (function again() { save(); if (--left) setTimeout(again, 20); })();""")
        self.wick("record", "-e", "io", "node", script)
        stacks = self.grouped()
        self.assertEqual(by_file(stacks)[f"{self.here}/saved", "write"], 50000)
        self.assertGreater(weight_of(stacks, lambda stack: stack[0] == f"{self.here}/saved"
                                     and "save (saver.js)" in stack), 10000)

    def test_odd_and_long_names_stay_text(self):
        odd = b"a;b\n\x1b]0;x\x07<script>\xff"
        script = """if True:
            import os, sys
            os.write(os.open(os.fsencode(sys.argv[1]), os.O_WRONLY | os.O_CREAT), b"x" * 10**7)
            for _ in range(30):
                os.mkdir("d" * 200)
                os.chdir("d" * 200)
            os.write(os.open("end", os.O_WRONLY | os.O_CREAT), b"x" * 55)"""
        self.wick("record", "-e", "io", "--", sys.executable, "-ISc", script, os.fsdecode(odd))
        moved = by_file(self.grouped())
        self.assertEqual([size for (name, _), size in moved.items() if "/a:b " in name], [10**7])
        self.assertEqual([(name[:5], size) for (name, _), size in moved.items()
                          if name.endswith("d/end")], [(".../d", 55)])
        report = self.wick("report", "profile.wick", "--group", "file").stdout
        self.assertIn("<script>", report)
        self.assertNotIn("\x1b", report)
        self.wick("export", "profile.wick", "--group", "file", "-o", "a.svg")
        self.assertIn(b"&lt;script&gt;", (self.dir / "a.svg").read_bytes())


class Uses(Recording, ViewerScenario):
    def test_exports_keep_the_names(self):
        output = self.record_known("files")
        for name, options in (("a.pb.gz", ()), ("a.wick", ()),
                              ("a.speedscope.json", ("--group", "file")),
                              ("a.firefox.json", ("--group", "file"))):
            with self.subTest(name):
                form = ("-f", "firefox") if "firefox" in name else ()
                self.wick("export", "profile.wick", "--event", "io", *form, *options, "-o", name)
                stacks = self.folded(name, "--weight", "value",
                                     *(() if options else ("--group", "file")))
                self.assert_files(output, stacks, self.grouped("io-time"))

    def test_diff_matches_ports_and_pipes_that_differ_between_runs(self):
        for name in ("a.wick", "b.wick"):
            (self.dir / "stream.sock").unlink(missing_ok=True)
            self.record_known("sockets", output=name)
        lines = self.wick("diff", "a.wick", "b.wick", "--group", "file", "--weight", "value",
                          "-f", "folded", "-o", "-").stdout.splitlines()
        rows = [line.rsplit(" ", 2) for line in lines if line.startswith(("tcp", "unix s"))]
        self.assertGreaterEqual(len(rows), 5)
        self.assertEqual([row for row in rows if row[1] != row[2]], [])

    def test_diff_lists_the_files_that_changed(self):
        for name, calls in (("a.wick", 400), ("b.wick", 800)):
            self.record_known("storm", calls, output=name)
        diff = ("diff", "a.wick", "b.wick", "--group", "file", "--event", "io")
        self.assertEqual(json.loads(self.wick(*diff, "--json").stdout)["files"][0],
                         {"name": f"{self.here}/d", "old_total": 6400, "new_total": 12800,
                          "significant": True})
        self.assertRegex(self.wick(*diff).stdout, f"400 B +800 B +[+]400 B +[+]100% +{self.here}/b")

    def test_the_viewer_goes_to_files_with_one_key(self):
        self.record_known("storm", 400)
        terminal = self.view("profile.wick")
        terminal.keys("g")
        terminal.expect("by file", f"{self.here}/d", "[write]")

    def test_the_report_lists_files(self):
        expected = printed_by_file(self.record_known("files"))
        report = ("report", "profile.wick", "--group", "file")
        whole = json.loads(self.wick(*report, "--json").stdout)
        rows = {row["name"]: row for row in whole["files"]}
        self.assertEqual({key: rows[key[0]][key[1]] for key in expected if expected[key]},
                         dict(+expected))
        self.assertEqual(sum(row["total"] for row in rows.values()), whole["total"])
        self.assertRegex(self.wick(*report).stdout, f"53 B +308 B +- +{self.here}/first\n")

    def test_a_profile_without_names_says_so(self):
        said = self.wick("report", FIXTURES / "wick/version-1.wick", "--group", "file", status=None)
        self.assertIn("has no names of files", said.stderr)


class Amounts(Recording, Scenario):
    @slow
    @optimised_only
    def test_a_storm_from_one_stack(self):
        expected = printed_by_file(self.record_known("storm", 600000))
        moved = by_file(self.grouped())
        total = sum(expected.values())
        self.assertAlmostEqual(sum(moved.values()), total, delta=20000)
        # If wick falls behind, the split is sampled.
        problems = " ".join(problem["what"] for problem in self.info("profile.wick")["problems"])
        for key, size in expected.items():
            self.assertAlmostEqual(moved[key], size, delta=total / 20 * ("too fast" in problems))

    @slow
    @optimised_only
    def test_very_many_files_leave_the_heavy_ones_named(self):
        count = 150000
        expected = printed_by_file(self.record_known("many", count))
        stacks = self.grouped()
        moved, total = by_file(stacks), 10 * count + sum(expected.values())
        self.assertAlmostEqual(weight_of(stacks), total, delta=20000)
        self.assertLess(len(moved), 15000)
        self.assertGreater(moved["[other files]", "write"], 10 * count * 0.8)
        for key, size in expected.items():
            self.assertAlmostEqual(moved[key], size, delta=total / 50)
        self.assertFalse(moved["[unknown file]", "write"])
