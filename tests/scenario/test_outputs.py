"""A recording's files outlive what others do to them, and a slow output costs no samples."""

import fcntl
import json
import os
import re
import signal
import stat
import subprocess
import time

from events import under
from harness import (WICK, Scenario, compile_program, need_root, optimised_only, parse_folded, slow,
                     spinner, wait_until)

SUDO = {"SUDO_UID": "65534", "SUDO_GID": "65534"}


class Outputs(Scenario):
    def around(self, harm, waits_for=None):
        """A command that computes before and after it does HARM, once WAITS_FOR is a file."""
        wait = f"until test -s {waits_for}; do sleep 0.02; done; " if waits_for else ""
        return ["sh", "-c", f"{spinner('early')} 30; {wait}{harm}; {spinner('late')} 30"]

    def assert_whole(self, path, said):
        """PATH has both ends of `around`, and every sample that the closing line counts."""
        info, stacks = self.info(path), self.folded(path)
        self.assertFalse(info["truncated"])
        self.assertIn(f" {info['events'][0]['samples']:,} samples, ", said)
        self.assertGreater(min(under(stacks, "early"), under(stacks, "late")), 0)
        self.assertEqual(stat.S_IMODE((self.dir / path).stat().st_mode), 0o600)

    def names(self, folder="."):
        return sorted(os.listdir(self.dir / folder))

    def start(self, *arguments, harm="read -r _", **options):
        """Records a command that waits for a line, and computes before and after that."""
        process = self.spawn(WICK, "record", *arguments, "--", *self.around(harm), text=True,
                             stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE,
                             **options)
        process.stdout.readline()
        return process

    def finish(self, process):
        said = process.communicate("\n", 60)[1]
        self.assertEqual(process.returncode, 0, said)
        return said

    def await_function(self, function, path):
        wait_until(lambda: under(parse_folded(self.wick("export", path, status=None).stdout),
                                 function), f"{function} in {path}")


class Harmed(Outputs):
    def test_a_file_that_is_removed_emptied_or_moved_is_written_again(self):
        for harm in ("rm p.wick", ": > p.wick", "mv p.wick moved.wick"):
            with self.subTest(harm):
                said = self.wick("record", "-o", "p.wick", *self.around(harm, "p.wick")).stderr
                self.assertTrue(said.endswith("; wrote p.wick\n"), said)
                self.assert_whole("p.wick", said)
                (self.dir / "p.wick").unlink()
        self.assert_whole("moved.wick", said)
        self.assertEqual(self.names(), ["moved.wick"])

    def test_what_another_put_in_its_place_stays_and_it_takes_a_free_name(self):
        self.write("p-2.wick", "older")
        for harm in ("echo mine > p.wick", "rm p.wick; echo mine > p.wick",
                     "echo mine > other; ln -sf other p.wick"):
            with self.subTest(harm):
                said = self.wick("record", "-o", "p.wick", *self.around(harm, "p.wick")).stderr
                self.assertIn("another file has taken the name p.wick", said)
                self.assertTrue(said.endswith("; wrote p-3.wick\n"), said)
                self.assert_whole("p-3.wick", said)
                self.assertEqual((self.dir / "p.wick").read_text(), "mine\n")
                for name in ("p.wick", "p-3.wick"):
                    (self.dir / name).unlink()
        self.assertEqual((self.dir / "p-2.wick").read_text(), "older")

    def test_every_format_outlives_its_folder(self):
        names = ["p.firefox.json", "p.folded", "p.html", "p.pb.gz", "p.speedscope.json", "p.svg",
                 "p.wick"]
        paths = [f"out/deep/{name}" for name in names]
        for harm in ("rm -r out", "rm -r out; mkdir -p out/deep", "mv out moved"):
            with self.subTest(harm):
                (self.dir / "out/deep").mkdir(parents=True)
                said = self.wick("record", *(f"-o{path}" for path in paths),
                                 *self.around(harm, paths[-1])).stderr
                self.assertTrue(said.endswith(f"; wrote {', '.join(paths)}\n"), said)
                self.assertEqual(self.names("out/deep"), names)
                self.assert_whole(paths[-1], said)
                self.assertEqual(under(self.folded(paths[1])), under(self.folded(paths[-1])))
                self.command("rm", "-r", "out")

    def test_it_outlives_the_working_folder_and_is_named_by_a_path_that_works(self):
        (self.dir / "here").mkdir()
        said = self.wick("record", *self.around("rm -r ../here", "profile.wick"),
                         cwd=self.dir / "here").stderr
        self.assertTrue(said.endswith(f"; wrote {self.dir}/here/profile.wick\n"), said)
        self.assert_whole("here/profile.wick", said)

    def test_two_recordings_to_one_name_both_survive(self):
        first = self.start("-o", "p.wick", "-o", "p.pb.gz")
        wait_until((self.dir / "p.wick").exists, "the first to start")
        self.wick("record", "-o", "p.wick", "-o", "p.pb.gz", spinner("second"), 30)
        said = self.finish(first)
        self.assertTrue(said.endswith("; wrote p-2.wick, p-2.pb.gz\n"), said)
        self.assert_whole("p-2.wick", said)
        for name, function in (("p.wick", "second"), ("p.pb.gz", "second"), ("p-2.pb.gz", "late")):
            self.assertGreater(under(self.folded(name), function), 0)

    def test_a_command_that_cleans_up_as_it_is_stopped(self):
        script = "trap 'sleep 0.3; rm p.*; exit' TERM; touch ready; while :; do sleep 0.05; done"
        process = self.spawn(WICK, "record", "-o", "p.wick", "-o", "p.svg", "sh", "-c", script,
                             stderr=subprocess.DEVNULL)
        wait_until((self.dir / "ready").exists, "the trap")
        process.terminate()
        process.wait(60)
        self.assertEqual(self.names(), ["p.svg", "p.wick", "ready"])
        self.assertFalse(self.info("p.wick")["truncated"])
        self.assertTrue((self.dir / "p.svg").read_text().rstrip().endswith("</svg>"))

    def test_rotation_goes_on_without_its_folder_and_counts_what_is_there(self):
        (self.dir / "out").mkdir()
        process = self.start("--rotate", "100ms", "-o", "out/p.wick", "-o", "out/p.pb.gz")
        for name in ("p.0002.pb.gz", "p.0003.wick"):
            wait_until((self.dir / "out" / name).exists, "two intervals")
        (self.dir / "out").rename(self.dir / "moved")
        said = self.finish(process)
        there, gone = map(int, re.search(r"wrote (\d+) numbered files beside out/p.wick, and "
                                         r"(\d+) more that are no longer there", said).groups())
        self.assertEqual(there, len(self.names("out")))
        self.assertGreaterEqual(gone, 4)
        parts = list(self.dir.glob("out/*.wick"))
        self.assertGreater(under(self.folded(*parts), "late"), 0)
        self.assertFalse(self.info(*parts)["truncated"])

    @slow
    def test_a_removed_file_comes_back_in_time_for_a_sigkill(self):
        paths = ("p.wick", "q.svg.unfinished.wick")
        processes = [self.start("-o", "p.wick"), self.start("-o", "q.svg")]
        for path in paths:
            self.await_function("early", path)
            (self.dir / path).unlink()
        for process, path in zip(processes, paths):
            wait_until((self.dir / path).exists, f"{path} to come back")
            process.kill()
            process.wait()
            self.assertGreater(under(self.folded(path), "early"), 0)

    @slow
    @optimised_only
    def test_so_do_samples_that_have_left_memory(self):
        need_root()
        harm = (f'while read -r more && test "$more"; do {compile_program("ever_new_stacks.c")} '
                "1000 >/dev/null; echo; done; : > p.wick")
        process = self.start("-F", "4999", "-o", "p.wick", harm=harm)
        # A copy has only what is in memory, so it shows when some have left.
        for number in range(1, 20):
            print("more", file=process.stdin, flush=True)
            process.stdout.readline()
            process.send_signal(signal.SIGUSR1)
            name = f"p.{number:04}.wick"
            wait_until((self.dir / name).exists, name)
            if not under(self.folded(name, "--focus", "early")):
                break
        said = self.finish(process)
        copy, whole = self.info(name), self.info("p.wick")
        self.assertEqual(copy["events"][0]["cpu_time_ns"], 0)
        self.assertFalse(whole["truncated"])
        self.assertIn(f" {whole['events'][0]['samples']:,} samples, ", said)
        self.assertGreater(under(self.folded("p.wick", "--focus", "early")), 0)


class UnderSudo(Outputs):
    def setUp(self):
        need_root()
        super().setUp()
        self.copy = self.share(WICK)
        self.programs = [self.share(spinner(name)) for name in ("early", "late")]
        for name in ("out", "rescued", "roots"):
            (self.dir / name).mkdir()
        os.chown(self.dir / "out", 65534, 65534)

    def record_as_root(self, harm, *options, **expected):
        early, late = self.programs
        script = (f"{early} 30; until ls out/*.wick; do sleep 0.02; done; {harm}; {late} 30; "
                  "sleep 0.3")
        return self.command(self.copy, "record", *options, "sh", "-c", script,
                            env={**SUDO, "TMPDIR": "rescued"}, **expected).stderr

    def test_a_link_in_the_folders_place_is_not_followed(self):
        # A rotation may make the folder again between the two commands.
        swap = 'until mv out "$(mktemp -u moved-XXXXXX)" && ln -sT roots out; do :; done'
        for options in (["-o", "out/p.wick"], ["-o", "out/p.svg"],
                        ["--rotate", "100ms", "-o", "out/p.wick"]):
            with self.subTest(options):
                said = self.record_as_root(swap, *options, status=125)
                self.assertEqual(self.names("roots"), [])
                self.assertIn("a link or a file has taken the place of its folder", said)
                self.assertNotRegex(said, "wrote [^0]")
                rescued = re.search(r"is saved in (.*)", said)[1].split(", ")
                self.assertFalse(self.info(*rescued)["truncated"])
                if "--rotate" not in options:
                    self.assert_whole(*rescued, said)
                self.command("sh", "-c", "rm out; mkdir out; chown 65534 out")

    def test_a_folder_that_is_made_again_is_the_users(self):
        said = self.record_as_root("rm -r out", "-o", "out/p.wick")
        self.assert_whole("out/p.wick", said)
        self.assertEqual({(self.dir / name).stat().st_uid for name in ("out", "out/p.wick")},
                         {65534})


class SlowOutput(Outputs):
    """tests/unit/sinks.c fills the queue."""

    def stalled_pipe(self, name):
        """A FIFO that is full before wick opens it. Gives its reader, and how much it holds."""
        os.mkfifo(self.dir / name)
        reader = os.open(self.dir / name, os.O_RDONLY | os.O_NONBLOCK)
        self.addCleanup(os.close, reader)
        size = fcntl.fcntl(reader, fcntl.F_SETPIPE_SZ, 4096)
        (self.dir / name).write_bytes(bytes(size))
        os.set_blocking(reader, True)
        return reader, size

    def test_a_pipe_that_is_not_read_holds_up_neither_the_recording_nor_a_file(self):
        reader, filler = self.stalled_pipe("pipe.wick")
        process = self.start("-o", "pipe.wick", "-o", "p.wick")
        self.await_function("early", "p.wick")
        print(file=process.stdin, flush=True)
        wait_until(lambda: not self.info("p.wick")["truncated"], "the file's end")
        self.assertIsNone(process.poll())
        with open(reader, "rb", closefd=False) as pipe:
            self.assertEqual(pipe.read()[filler:], (self.dir / "p.wick").read_bytes())
        said = process.stderr.read()
        self.assertIn(", 0 lost", said)
        self.assert_whole("p.wick", said)

    @slow
    @optimised_only
    def test_signals_end_wick_though_nothing_reads_a_fifo(self):
        self.stalled_pipe("pipe.wick")
        process = self.start("-o", "pipe.wick")
        wait_until(lambda: process.terminate() or process.poll() is not None, "wick's end")
        self.assertEqual(process.returncode, 128 + signal.SIGTERM)
        self.assertIn("nothing reads pipe.wick", process.stderr.readline())


class Intervals(Outputs):
    def date_of(self, path):
        """In nanoseconds, which `wick info` would round to seconds."""
        document = json.loads(self.wick("export", "-f", "firefox", path).stdout)
        return document["meta"]["startTime"] * 1e6

    def test_each_rotated_file_has_its_own_date(self):
        before = time.time_ns()
        self.wick("record", "--rotate", "100ms", "-o", "p.wick", "sleep", "0.5")
        parts = sorted(self.dir.glob("p.*.wick"))
        dates = [self.date_of(part) for part in parts]
        self.assertGreater(len(parts), 1)
        self.assertTrue(before < dates[0] and dates[-1] < time.time_ns())
        for part, date, following in zip(parts, dates, dates[1:]):
            # The two clocks are read one after the other, and wick may be preempted in between.
            self.assertAlmostEqual(following - date, self.info(part)["duration_ns"], delta=30e6)

    @slow
    def test_a_rotated_file_has_the_problems_of_its_own_samples(self):
        need_root()
        nameless = compile_program("named_spinner.c", "-DNAME=spin", "-s", name="nameless")
        deep = spinner("deep", "-DFRAME_BYTES=200000")
        script = f"{nameless} 150; sleep 0.5; {deep} 150; sleep 0.5; {spinner()} 150"
        said = self.wick("record", "--backend", "perf", "--rotate", "300ms", "-o", "p.wick", "sh",
                         "-c", script).stderr
        checked = set()
        for part in self.dir.glob("p.*.wick"):
            stacks, problems = self.folded(part), str(self.info(part)["problems"])
            for task, words in (("nameless", "without names in nameless"),
                                ("spinner-deep", "cut in spinner-deep")):
                count = under(stacks, task)
                if count == 0 or count > 20:
                    self.assertEqual(words in problems, count > 0, (part.name, task, problems))
                    checked.add((task, count > 0))
        self.assertEqual(len(checked), 4)
        self.assertRegex(said, r"\b[234]\d\.\d% of the stacks are cut in spinner-deep")

    def test_losses_are_in_the_file_of_their_time_and_add_up(self):
        need_root()
        script = (f"kill -STOP $PPID; {spinner()} 400; kill -CONT $PPID; "
                  "until test -e p.0004.wick; do sleep 0.1; done")
        said = self.wick("record", "--backend", "perf", "-F", 9999, "--rotate", "200ms", "-o",
                         "p.wick", "sh", "-c", script).stderr
        counts = []
        for part in sorted(self.dir.glob("p.*.wick")):
            info = self.info(part)
            counts.append(info["events"][0]["lost"])
            self.assertEqual(under(self.folded(part), "[lost]"), counts[-1])
            self.assertEqual("samples of cpu were lost" in str(info["problems"]), counts[-1] > 0)
        self.assertGreater(max(counts), 0)
        self.assertEqual(min(counts), 0)
        self.assertIn(f", {sum(counts):,} lost", said)

    def test_a_window_is_dated_by_its_own_start(self):
        then = self.wick("record", "--window", "100ms", "sh", "-c", "date +%s%N; sleep 0.2").stdout
        self.assertGreater(self.date_of("profile.wick"), int(then))
