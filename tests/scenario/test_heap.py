"""heap and the events that count blocks, on a program whose heap has a known shape."""

import json
import signal
import subprocess

from events import EventChecks, under
from harness import (FIXTURES, WICK, Scenario, compile_program, need, need_root, optimised_only,
                     slow, wait_until)
from pictures import BrowserScenario
from viewing import ViewerScenario

MIB = 1 << 20
FUNCTIONS = ("base", "spike", "seed", "grown", "refused", "in_child", "in_thread")
# `known_heap phases`, recorded with probes. It is never written again.
PHASES = FIXTURES / "wick/version-2.wick"
FIRST_PEAK = {"base": 8, "spike": 32}
SECOND_PEAK = {"base": 8, "grown": 20, "in_thread": 4}


class HeapChecks:
    def held(self, *arguments):
        """{function: MiB}, of the program's own blocks."""
        stacks = self.folded(*arguments)
        return {name: under(stacks, name) / MIB for name in FUNCTIONS if under(stacks, name)}

    def report(self, *arguments):
        return json.loads(self.wick("report", "--json", *arguments).stdout)


class Stored(HeapChecks, Scenario):
    def test_the_peak_and_its_time(self):
        self.assertEqual(self.held(PHASES), FIRST_PEAK)
        report, event = self.report(PHASES), self.info(PHASES)["events"][0]
        self.assertEqual([report["total"], report["peak"], event["peak"], event["weight"]],
                         [40 * MIB] * 4)
        self.assertEqual(report["peak_time_ns"], event["peak_time_ns"])
        self.assertAlmostEqual(report["peak_time_ns"], 105e6, delta=5e6)
        for command in (["report"], ["info"], ["export", "-f", "svg"]):
            self.assertRegex(self.wick(*command, PHASES).stdout,
                             r"heap: 40.0 MiB at the peak, at 10\d ms")

    def test_a_range_has_its_own_peak_with_what_was_held_before(self):
        for arguments, expected in ((["--to", "50ms"], {"base": 8}),
                                    (["--from", "150ms", "--to", "160ms"], {"base": 8}),
                                    (["--from", "150ms"], SECOND_PEAK),
                                    (["--from", "250ms", "--to", "260ms"], SECOND_PEAK),
                                    (["--from", "10s"], {})):
            with self.subTest(arguments):
                self.assertEqual(self.held(PHASES, *arguments), expected)
                self.wick("export", PHASES, *arguments, "-o", "part.wick")
                self.assertEqual(self.held("part.wick"), expected)
        self.assertEqual(self.report(PHASES, "--from", "250ms")["peak_time_ns"], 250e6)

    def test_a_filter_has_its_own_peak(self):
        self.assertEqual(self.held(PHASES, "--focus", "^(seed|grown)$"), {"grown": 20})
        self.assertEqual(self.held(PHASES, "--ignore", "spike"), SECOND_PEAK)
        self.assertEqual(self.held(PHASES, "--only-comm", "worker"), {"in_thread": 4})
        self.assertIn("after filtering", self.wick("report", PHASES, "--ignore", "spike").stdout)

    def test_every_export_has_the_peak_and_only_wicks_own_the_curve(self):
        for name in ("a.wick", "a.pb.gz", "a.speedscope.json", "a.firefox.json", "a.folded"):
            for arguments, expected in (([], FIRST_PEAK), (["--from", "150ms"], SECOND_PEAK)):
                with self.subTest(name=name, arguments=arguments):
                    self.wick("export", PHASES, "-o", name, *arguments)
                    self.assertEqual(self.held(name), expected)
        self.wick("export", PHASES, "-o", "a.wick", "--ignore", "seed")
        self.assertEqual(self.held("a.wick", "--from", "150ms"), SECOND_PEAK)
        self.assertIn("a single moment", self.wick("report", PHASES, "a.pb.gz", status=1).stderr)

    def test_a_difference_is_of_two_peaks(self):
        self.wick("export", PHASES, "--from", "150ms", "-o", "later.wick")
        rows = json.loads(self.wick("diff", "--json", "--hide", "alloc$", PHASES,
                                    "later.wick").stdout)["functions"]
        self.assertEqual([(row["name"], row["old"], row["new"], row["significant"])
                          for row in rows[:2]],
                         [("spike", 32 * MIB, 0, True), ("grown", 0, 20 * MIB, True)])

    def test_parts_of_one_recording_never_count_twice(self):
        self.assertEqual(self.held(PHASES, PHASES), FIRST_PEAK)
        self.wick("export", PHASES, "--from", "50ms", "-o", "later.wick")
        self.wick("export", PHASES, "--to", "250ms", "-o", "earlier.wick")
        for parts in (["earlier.wick", "later.wick"], ["later.wick", PHASES]):
            self.assertEqual(self.held(*parts), FIRST_PEAK)

    def test_only_a_file_with_a_curve_is_one_that_version_1_readers_refuse(self):
        for source, version in ((PHASES, 2), (FIXTURES / "wick/version-1.wick", 1)):
            self.wick("export", source, "-o", "copy.wick")
            self.assertEqual((self.dir / "copy.wick").read_bytes()[8], version)

    def test_what_has_no_meaning_for_a_curve_is_refused(self):
        self.assertIn("heap-count",
                      self.wick("report", PHASES, "--weight", "samples", status=2).stderr)


class Viewer(HeapChecks, ViewerScenario):
    def test_the_graph_follows_the_range_and_is_exported_as_it_is(self):
        terminal = self.view(f"--from 150ms --to 350ms {PHASES}")
        terminal.expect("32.0 MiB at the peak, at 0.2", "peak 40.0 MiB", "grown", without=["spike"])
        terminal.keys("E", "C-u", "shown.wick", "Enter")
        terminal.expect("wrote shown.wick")
        self.assertEqual(self.held("shown.wick"), SECOND_PEAK)
        terminal.keys("a")
        terminal.expect("40.0 MiB at the peak, at 0.10", "spike", without=["grown"])
        terminal.keys("t")
        terminal.expect("all threads", "worker")
        terminal.keys("5")
        terminal.expect("makes no flame chart")


@slow
@optimised_only
class Page(BrowserScenario):
    def test_a_range_and_a_thread_have_their_own_peaks(self):
        self.wick("export", PHASES, "-o", "page.html")
        for fragment, summary in (("", "heap: 40.0 MiB at the peak, at 10"),
                                  ("#from=150ms", "heap: 32.0 MiB at the peak, at 20"),
                                  ("#from=250ms&to=260ms", "heap: 32.0 MiB at the peak, at 250 ms"),
                                  ("#to=50ms", "heap: 8.00 MiB at the peak"),
                                  ("#thread=name:worker", "heap: 4.00 MiB at the peak, at 20"),
                                  ("#event=heap-count", "heap-count: 4 blocks at the peak")):
            self.browser.open(self.dir / "page.html", fragment)
            self.browser.settle()
            self.assertIn(summary, self.browser.text("#summary"))


class Recorded(HeapChecks, EventChecks, Scenario):
    """By whatever feeder is the default for a dynamic program."""

    FLAGS = ()

    def setUp(self):
        need_root()
        super().setUp()
        self.program = compile_program("known_heap.c", *self.FLAGS)

    def record_heap(self, *arguments):
        self.wick("record", "-e", "heap", "-e", "leaks", "--", self.program, *arguments)

    def test_an_instants_peak_and_realloc(self):
        self.record_heap("phases")
        self.assertIn("a peak of 40.0 MiB", self.wick("record", "-e", "heap", self.program,
                                                      "phases").stderr)
        self.assertEqual(self.held("profile.wick"), FIRST_PEAK)
        self.assertEqual(self.held("profile.wick", "--ignore", "spike"), SECOND_PEAK)

    def test_a_child_holds_what_it_inherits_until_it_frees_it_or_exits(self):
        self.record_heap("forks")
        self.assertEqual(self.held("profile.wick"),
                         {"base": 8, "seed": 32, "in_child": 2, "grown": 32})
        rows = self.report("profile.wick", "--by", "process")["rows"]
        self.assertEqual([row["self"] // MIB for row in rows], [50, 24])
        last = self.report("profile.wick", "--focus", "spike")["peak_time_ns"]
        self.assertEqual(self.held("profile.wick", "--from", f"{last}ns"), {"base": 8, "spike": 4})
        self.assertEqual(self.held("profile.wick", "--event", "leaks"),
                         {"base": 8, "in_child": 2, "grown": 32, "spike": 4})

    def test_a_view_that_held_blocks_cannot_give_is_refused_before_the_command_runs(self):
        for options, words in [("-e heap --group cpu -o p.svg", "belongs to no CPU"),
                               ("-e cpu -e leaks --group cpu -o p.pb.gz", "belongs to no CPU"),
                               ("-e heap --weight samples -o p.folded", "heap-count"),
                               ("-e leaks --from 1s -o p.html", "range of time")]:
            with self.subTest(options=options):
                done = self.wick("record", *options.split(), "--", "echo", "ran", status=2)
                self.assertIn(words, done.stderr)
                self.assertEqual((done.stdout, list(self.dir.iterdir())), ("", []))
        # These show the first event alone, or leave out what has no range.
        for options in ("--group cpu -o p.svg", "--to 1s -o p.pb.gz"):
            self.wick("record", *f"-e cpu -e leaks {options}".split(), self.program, "phases")

    def test_exec_frees_all(self):
        self.record_heap("execs")
        last = self.report("profile.wick", "--focus", "grown")["peak_time_ns"]
        self.assertEqual(self.held("profile.wick", "--from", f"{last}ns"), {"grown": 4})
        self.assertEqual(self.held("profile.wick", "--event", "leaks"), {"base": 8, "grown": 4})


@slow
@optimised_only
class RecordedByProbes(Recorded):
    FLAGS = ("-static",)


@slow
@optimised_only
class LongerRecordings(HeapChecks, EventChecks, Scenario):
    def setUp(self):
        need_root()
        super().setUp()
        self.program = compile_program("known_heap.c")

    def start(self, *options):
        return self.spawn(WICK, "record", "-e", "heap", *options, self.program, "steps",
                          stdin=subprocess.PIPE, stderr=subprocess.DEVNULL, bufsize=0)

    def parts(self):
        return sorted(self.dir.glob("profile.*.wick"))

    def await_part(self, wanted, ask=lambda: None):
        """Waits until the newest file that is complete, or has been saved, holds just WANTED."""
        def is_there():
            ask()
            return len(self.parts()) > 1 and self.held(self.parts()[-2]) == wanted
        wait_until(is_there, f"a file with {wanted}")

    def test_each_rotated_file_stands_alone_and_together_they_are_the_curve(self):
        recorder = self.start("--rotate", "300ms")
        self.await_part({"base": 8})
        recorder.stdin.write(b"spike\n")
        wait_until(lambda: FIRST_PEAK in map(self.held, self.parts()[:-1]), "the spike")
        recorder.stdin.write(b"grow\n")
        self.await_part({"base": 8, "grown": 4})
        recorder.communicate()
        for parts in (self.parts(), self.parts()[::-1]):
            self.assertEqual(self.held(*parts), FIRST_PEAK)
            self.assertEqual(self.held(*parts, "--ignore", "spike"), {"base": 8, "grown": 4})
        self.assertEqual(self.held(*self.parts()[::2], "--focus", "base"), {"base": 8})

    def test_a_window_forgets_an_old_peak_and_keeps_old_blocks(self):
        recorder = self.start("--window", "300ms")
        recorder.stdin.write(b"spike\ngrow\n")
        children = f"/proc/{recorder.pid}/task/*/children"
        wait_until(lambda: self.command("sh", "-c", f"cat {children}").stdout, "the command")
        wait_until(lambda: "known_heap" in self.command(
            "sh", "-c", f"for pid in $(cat {children}); do cat /proc/$pid/comm; done",
            status=None).stdout, "its exec")
        self.await_part({"base": 8, "grown": 4}, lambda: recorder.send_signal(signal.SIGUSR1))
        recorder.communicate()
        self.assertEqual(self.held("profile.wick"), {"base": 8, "grown": 4})

    def test_the_peak_survives_sigkill(self):
        recorder = self.start()
        recorder.stdin.write(b"spike\n")
        wait_until(lambda: "spike" in self.wick("export", "profile.wick", status=None).stdout,
                   "the peak in the file")
        recorder.kill()
        recorder.wait()
        self.assertEqual(self.held("profile.wick"), FIRST_PEAK)

    def test_two_runs_do_not_add_up(self):
        for name in ("one.wick", "two.wick"):
            recorder = self.start("-o", name, "-d", "1s")
            recorder.wait()
        self.assertEqual(self.held("one.wick", "two.wick"), {"base": 8})

    def test_many_small_blocks_stand_out_beside_a_large_one(self):
        count = 100000
        self.wick("record", "-e", "alloc", "-e", "leaks", "-e", "heap", "--alloc-interval", "1k",
                  self.program, "counts", count)
        self.assertEqual([event["name"] for event in self.info("profile.wick")["events"]],
                         ["alloc", "leaks", "heap", "alloc-count", "leaks-count", "heap-count"])
        for event, churned in (("alloc", count), ("leaks", 0), ("heap", 0)):
            blocks = self.folded("profile.wick", "--event", f"{event}-count")
            self.assertEqual(under(blocks, "base"), 1)
            self.assert_near(under(blocks, "small"), count, 0.08)
            self.assertAlmostEqual(under(blocks, "churn"), churned, delta=0.05 * count)

    def test_a_diff_of_counts_tells_growth_from_the_noise_of_sampling(self):
        for name, count in (("old", 200000), ("same", 200000), ("more", 400000)):
            self.wick("record", "-e", "leaks", "-e", "heap", "-o", f"{name}.wick", self.program,
                      "counts", count)
        for event in ("leaks-count", "heap-count"):
            verdicts = [json.loads(self.wick("diff", "--json", "--event", event, "--focus", "small",
                                             "old.wick", new).stdout)["functions"][0]["significant"]
                        for new in ("same.wick", "more.wick")]
            self.assertEqual(verdicts, [False, True], event)

    def test_the_frames_of_python(self):
        need("/usr/bin/python3")
        self.write("fill.py", "def brief():\n    return len(bytes(64 << 20))\n"
                              "def lasting():\n    return bytes(16 << 20)\n"
                              "kept = lasting()\nbrief()\n")
        stacks = self.record("-e", "heap", "/usr/bin/python3", "fill.py")
        self.assert_amounts(stacks, {"brief (fill.py)": 64 * MIB, "lasting (fill.py)": 16 * MIB},
                            0.01)
