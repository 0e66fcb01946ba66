"""Reading the Firefox Profiler's processed format: old layouts, samply's, and wick's own."""

import gzip
import json
import re

from harness import CORPUS, FIXTURES, need, need_corpus
from imported import Imported

IN_THREADS = FIXTURES / "firefox/tables-in-threads.json"
STACKS = {("app", "main", "libabsent.so+0x1f0"): 1, ("app", "main", "render_[j]"): 1,
          ("app", "main", "helper_[i]"): 5, ("worker", "poll"): 1, ("worker",): 1}


class Firefox(Imported):
    def setUp(self):
        super().setUp()
        self.document = json.loads(IN_THREADS.read_text())
        self.thread = self.document["threads"][0]

    def test_events_kinds_times_tasks_and_lines(self):
        self.assertEqual(self.events(IN_THREADS), [("samples", "samples", 9),
                                                   ("cpu-time", "nanoseconds", 940_000),
                                                   ("alloc", "bytes", 4096)])
        self.assertEqual(self.folded(IN_THREADS, "--annotate"), STACKS)
        self.assertEqual(self.folded(IN_THREADS, "--from", "0.5", "--to", "1.1"),
                         {("app", "main", "helper"): 5, ("worker", "poll"): 1})
        self.assertEqual(self.folded(IN_THREADS, "--only-pid", "10", "--only-tid", "11"),
                         {("worker", "poll"): 1, ("worker",): 1})
        self.assertIn(("render", "https://example.com/app.js", 14), self.frames(IN_THREADS))
        self.assertIn("not here, such as libabsent.so", self.problems(IN_THREADS))

    def test_each_move_of_a_table_gives_the_same_stacks(self):
        def check():
            packed = gzip.compress(json.dumps(self.document).encode())
            self.assertEqual(self.folded("-", "--annotate", stdin=packed), expected)
            self.assertIn(("render", "https://example.com/app.js", 14),
                          self.frames(self.write("moved", packed)))

        expected = {stack: weight for stack, weight in STACKS.items() if stack[0] == "app"}
        del self.document["threads"][1]
        self.thread["libs"] = self.document.pop("libs")  # before version 41
        check()
        self.document["libs"] = self.thread.pop("libs")
        shared = self.document["shared"] = {"stringArray": self.thread.pop("stringArray")}  # 56
        check()
        shared["sources"] = {"filename": [3]}  # 58
        self.thread["funcTable"].update(fileName=None, source=[None, None, 0, None])
        check()
        for table in "stackTable", "frameTable", "funcTable", "resourceTable":  # 60
            shared[table] = self.thread.pop(table)
        check()
        shared["stackTable"] = {"frame": [0, 1, 2, 3], "prefixOffset": [0, 1, 2, 3]}  # 66
        shared["frameTable"]["lib"], shared["resourceTable"] = [-1, 0, -1, -1], {}  # 70
        check()

    def test_milliseconds_are_rounded_without_changing_their_total(self):
        self.thread["samples"].update(weightType="tracing-ms", weight=[1 / 3] * 3)
        self.assertEqual(self.events(self.write("a", json.dumps(self.document)))[0],
                         ("time", "nanoseconds", 1_000_000))

    def test_addresses_are_named_from_the_file_with_their_build_id(self):
        need("gcc", "nm")
        self.write("a.c", "int wanted(void) { return 1; }\nint main(void) { return wanted(); }\n")
        for flag, base in ("-pie", 0), ("-no-pie", 0x400000):
            self.command("gcc", "-fPIE", flag, "-Wl,--build-id=0x" + "ab" * 20, "a.c", "-o", "a")
            address = int(re.search(r"(\w+) T wanted", self.command("nm", "a").stdout)[1], 16)
            self.thread["frameTable"]["address"][1] = address - base + 1
            for path, code, options, name in (
                    (self.dir / "a", "ab", [], "wanted"),
                    ("/elsewhere/a", "ab", ["--symbols", self.dir], "wanted"),
                    (self.dir / "a", "cd", [], f"a+{address - base + 1:#x}")):
                self.document["libs"] = [{"path": str(path), "codeId": code * 20}]
                stacks = self.folded(self.write("p", json.dumps(self.document)), *options)
                self.assertIn(("app", "main", name), stacks)

    def test_wicks_own_export_comes_back(self):
        for name in ("perf-data/two-events.data", "pprof/inlined.pb", "jfr/two-chunks.jfr",
                     "trace/durations.json", "speedscope/both-kinds.json"):
            path = FIXTURES / name
            self.wick("export", path, "-o", "back.firefox.json")
            self.assertEqual(self.events("back.firefox.json"), self.events(path))
            for event, _, _ in self.events(path):
                options = ["--event", event, "--weight", "value"]
                self.assertEqual(self.folded("back.firefox.json", *options),
                                 self.folded(path, *options))

    def test_an_export_without_times_comes_back_without_them(self):
        self.wick("export", self.write("a", "main;work 3\n"), "-o", "a.firefox.json")
        done = self.wick("export", "a.firefox.json", "--to", "1", status=None)
        self.assertIn("times", done.stderr)

    def test_an_export_of_the_first_release_keeps_its_events_apart(self):
        old, made_from = (FIXTURES / name for name in ("firefox/wick-first-release.json",
                                                       "perf-data/two-events.data"))
        self.assertEqual([(name, weight) for name, _, weight in self.events(old)],
                         [(name, weight) for name, _, weight in self.events(made_from)])

    def test_the_public_profile_of_samply(self):
        need_corpus()
        event = self.info(CORPUS / "more/ls-profile.json")["events"][0]
        self.assertEqual((event["weight"], event["unit"]), (13083, "samples"))

    def test_a_newer_version_is_read_with_a_note(self):
        self.document["meta"]["preprocessedProfileVersion"] = 999
        self.assertIn("newer version", self.problems(self.write("a", json.dumps(self.document))))

    def test_refusals(self):
        deep = {"frame": [0] * 100_001, "prefixOffset": [0] + [1] * 100_000}
        for table, change, message in (
                ("stackTable", {"prefix": [None, 1, 0, 0]}, "stack 1 lacks its frame, or comes"),
                ("stackTable", {"prefix": [None]}, "do not have one"),
                ("stackTable", deep, "limit of 100000"),
                ("frameTable", {"func": [0, 9, 2, 3]}, "row 1 refers to row 9 of a table of 4"),
                ("samples", {"stack": [1, 2, 4]}, "stack 4 is not among the 4"),
                ("samples", {"time": [0]}, "fewer times"),
                ("samples", {"weight": [1]}, "has no weight"),
                ("samples", {"weight": [1, -1, 1]}, "a weight is negative"),
                ("samples", {"schema": {}}, "raw Gecko profile")):
            thread = {**self.thread, table: {**self.thread[table], **change}}
            self.assertIn(message, self.refusal({**self.document, "threads": [thread]}))
        self.assertIn("raw Gecko profile", self.refusal({"profile": {"meta": {"stackwalk": 1}}}))
        self.assertIn("cut short", self.refusal(IN_THREADS.read_text()[:-9]))
