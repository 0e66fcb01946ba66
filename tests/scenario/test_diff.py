"""wick diff: matching, units, noise and outputs."""

import json
import re
import xml.etree.ElementTree as ElementTree

from harness import Scenario, compile_program, optimised_only
from pprof_file import PprofFile


class DiffScenario(Scenario):
    def diff(self, old, new, *options, **more):
        return self.wick("diff", self.write("old.txt", old), self.write("new.txt", new), *options,
                         **more)

    def changes(self, old, new, *options):
        rows = json.loads(self.diff(old, new, "--json", *options).stdout)["functions"]
        return {row["name"]: (row["old"], row["new"], row["significant"]) for row in rows}

    def columns(self, old, new, *options):
        return self.diff(old, new, "-f", "folded", *options).stdout.splitlines()


class Weights(DiffScenario):
    OLD, NEW = "main;a 2000\nmain;b 2000\n", "main;a 1000\nmain;b 2000\n"

    def test_an_untouched_neighbour_is_unchanged(self):
        changes = self.changes(self.OLD, self.NEW)
        self.assertEqual(list(changes.items())[0], ("a", (2000, 1000, True)))
        self.assertEqual(changes["b"], (2000, 2000, False))

    def test_normalize_compares_shares(self):
        self.assertEqual(self.changes(self.OLD, self.NEW, "--normalize")["b"], (1500, 2000, True))
        self.assertEqual(self.columns("a 10\nb 30\n", "a 100\nb 300\n", "--normalize"),
                         ["a 100 100", "b 300 300"])

    def test_reversing_keeps_each_function_s_own_weight(self):
        self.assertEqual(self.changes(self.OLD, self.NEW, "--reverse"),
                         self.changes(self.OLD, self.NEW))

    def test_a_task_without_frames_has_its_weight_in_the_table(self):
        line = "app 7 [000] 1.000000: 1000 cpu-clock:\n\t1f f+0x1 (/app)\n\n"
        self.assertEqual(self.changes(line, line * 2, "--hide", "f"), {"app": (1000, 2000, False)})

    def test_decimal_scales_are_brought_together(self):
        self.assertEqual(self.columns("a 1.25\n", "a 3\n"), ["a 1.25 3"])

    def test_vanished_and_new_code_both_show(self):
        old, new = "main;lost 300\n", "main;found 500\n"
        self.assertEqual(self.columns(old, new), ["main;found 0 500", "main;lost 300 0"])
        text = self.diff(old, new).stdout
        self.assertRegex(text, r"new +found\n.* gone +lost")

    def test_one_file_of_two_columns_is_both_sides(self):
        self.diff(self.OLD, self.NEW, "-o", "both.folded")
        self.assertEqual(json.loads(self.wick("diff", "both.folded", "--json").stdout)["functions"],
                         json.loads(self.diff(self.OLD, self.NEW, "--json").stdout)["functions"])
        self.assertIn("give two files", self.wick("diff", "old.txt", status=2).stderr)

    def test_view_options_apply_to_both_sides(self):
        self.assertEqual(self.columns(self.OLD, self.NEW, "--focus", "^b$"), ["main;b 2000 2000"])

    def test_different_units_are_refused(self):
        def script(event):
            return f"app 7 [000] 1.000000:       1000 {event}:\n\t1f f+0x1 (/app)\n\n"

        for old, new, remedy in ((script("cpu-clock"), script("page-faults"), "--event"),
                                 (script("cycles"), script("page-faults"), "--event"),
                                 ("app;f 1\n", script("cpu-clock"), "--weight samples")):
            refusal = self.diff(old, new, status=1).stderr
            self.assertIn("different units", refusal)
            self.assertIn(remedy, refusal)
        self.assertEqual(self.columns("app;f 1\n", script("cpu-clock"), "--weight", "samples"),
                         ["app;f 1 1"])
        self.assertEqual(self.columns(script("cycles:u"), script("cycles")), ["app;f 1000 1000"])

    def test_events_are_paired_by_what_they_measure(self):
        def profile(*events):
            file = PprofFile(*((event, "nanoseconds") for event in events))
            file.sample([file.location("f")], [10 * (i + 1) for i in range(len(events))])
            return file.bytes()

        self.assertEqual(self.columns(profile("wall", "cpu"), profile("cpu-clock")), ["f 20 10"])
        self.assertIn("event cpu with the new one's time",
                      self.diff(profile("cpu"), profile("time")).stderr)
        self.assertIn("event cpu with the new one's off-cpu",
                      self.diff(profile("cpu"), profile("off-cpu")).stderr)


class Noise(DiffScenario):
    def test_the_bar_rises_with_the_number_of_functions(self):
        self.assertTrue(self.changes("f 100\n", "f 150\n")["f"][2])
        others = "".join(f"g{i} 50\n" for i in range(500))
        self.assertFalse(self.changes("f 100\n" + others, "f 150\n" + others)["f"][2])

    def test_periods_in_folded_text_are_not_taken_for_counts(self):
        def folded(first):
            return f"a {first * 1001001}\nb {7 * 1001001}\n"

        self.assertFalse(self.changes(folded(100), folded(110))["a"][2])
        self.assertTrue(self.changes(folded(100), folded(300))["a"][2])

    def test_text_keeps_noise_apart(self):
        text = self.diff("a 1000\nb 1000\n", "a 2000\nb 1010\n").stdout
        self.assertRegex(text, r"\+100%  a\n\nWithin sampling noise:\n.*\n.*\+1\.0%  b\n")


class Matching(DiffScenario):
    def test_what_differs_between_builds_and_runs_is_left_out(self):
        for old, new, name in (
                ("f.isra.0", "f.constprop.1.isra.2", "f"), ("f.part.2", "f.cold", "f"),
                ("f.llvm.123456", "f.lto_priv.0", "f"), ("f.cold.1_[k]", "f_[k]", "f_[k]"),
                ("f_[k]", "f", "f"),
                ("m.sort__anon_123.run", "m.sort__anon_4567.run", "m.sort__anon_*.run"),
                ("A$$Lambda$7/0x0000000800c01234.run", "A$$Lambda$9/0x0000000800c04321.run",
                 "A$$Lambda$*/0x*.run"),
                ("A.lambda$run$0", "A.lambda$run$12", "A.lambda$run$*"),
                ("void A.lambda$run$0(A$1)", "void A.lambda$run$1(A$1)",
                 "void A.lambda$run$*(A$1)"),
                ("f (v1/index.js)", "f (v2/index.js)", "f (index.js)"),
                ("f (v1/__init__.py)", "f (v2/__init__.py)", "f (__init__.py)"),
                ("JS:*f /one/a.js:1:15", "JS:*f /two/a.js:1:15", "JS:*f a.js:1:15"),
                ("JS:*f /one/a.js:1:15", "JS:*f /one/a.js:3:15", "JS:*f a.js"),
                ("py::f:/one/a.py", "py::f:/two/a.py", "py::f:a.py"),
                ("f (lib/a.py:12)", "f (lib/a.py:14)", "f (lib/a.py)"),
                ("n::f [clone .isra.0] [clone .cold]", "n::f (.llvm.77)", "n::f"),
                ("m::f::h0123456789abcdef", "m::f::hfedcba9876543210", "m::f"),
                ("0x7f1234567890", "0x7fabcdef0890", "0x*")):
            changes = self.changes(f"main;{old} 5\n", f"main;{new} 5\n")
            self.assertEqual(changes[name], (5, 5, False))

    def test_names_that_only_look_alike_stay_apart(self):
        for old, new in (("f.1", "f.2"), ("a.part", "a"), ("x.so+0x10", "x.so+0x20"),
                         ("main.main;main.cold", "main.main;main"), ("sha-1", "sha-2"),
                         ("math/rand.Int", "crypto/rand.Int"), ("f /a.js:1", "f /b.js:1")):
            self.assertEqual(len(self.columns(f"app;{old} 5\n", f"app;{new} 5\n")), 2, old)

    def test_nameless_functions_of_a_script_keep_their_lines(self):
        self.assertEqual(self.columns("JS: /one/a.js:1:1 5\nJS: /one/a.js:9:1 7\n",
                                      "JS: /two/a.js:1:1 6\nJS: /two/a.js:20:1 8\n"),
                         ["JS: a.js 7 8", "JS: a.js:1:1 5 6"])

    def test_a_new_lambda_does_not_shift_the_weights_of_the_others(self):
        self.assertEqual(self.columns("A.lambda$f$0 5\nA.lambda$f$1 70\nA.lambda$g$2 9\n",
                                      "A.lambda$f$1 5\nA.lambda$f$2 70\nA.lambda$g$3 9\n"),
                         ["A.lambda$f$* 75 75", "A.lambda$g$* 9 9"])

    def test_a_long_name_full_of_markers_is_matched(self):
        name = "lambda$" * 500000
        self.assertEqual(self.columns(f"{name} 5\n", f"{name} 6\n"), [f"{name} 5 6"])

    def test_an_index_keeps_its_folder_unless_that_finds_it_a_partner(self):
        self.assertEqual(self.columns("f (a/index.js) 5\nf (b/index.js) 7\ng (v1/index.js) 1\n",
                                      "f (a/index.js) 6\ng (v2/index.js) 2\n"),
                         ["f (a/index.js) 5 6", "f (b/index.js) 7 0", "g (index.js) 1 2"])

    def test_a_split_function_is_one_frame(self):
        self.assertEqual(self.columns("f;f.part.0;g 5\n", "f;g 5\n"), ["f;g 5 5"])
        self.assertEqual(self.columns("f;f;g 5\n", "f;f;g 5\n"), ["f;f;g 5 5"])

    def test_ids_in_folded_roots_are_left_out(self):
        self.assertEqual(self.columns("app-10/11;f 5\npool-1;g 1\n", "app-20/21;f 6\npool-1;g 1\n"),
                         ["app;f 5 6", "pool-1;g 1 1"])


class Outputs(DiffScenario):
    def test_pictures_hold_both_sides_as_text(self):
        for name in ("diff.svg", "diff.html"):
            self.diff("main;lost<b> 300\n", "main;found 500\n", "-o", name)
            self.assertNotIn("lost<b>", (self.dir / name).read_text())
        words = "".join(ElementTree.parse(self.dir / "diff.svg").getroot().itertext())
        self.assertIn("lost<b>", words)
        self.assertIn("found", words)

    def test_a_page_has_the_verdicts_and_knows_which_way_its_tree_runs(self):
        for reverse in ([], ["--reverse"]):
            page = self.diff("m;a 1000\nm;b 1000\n", "m;a 3000\nm;b 1010\n", "-f", "html",
                             *reverse).stdout
            data = json.loads(re.search(r'type="application/json">(.*?)</script>', page)[1])
            [data] = data["events"]
            self.assertEqual((data["judged"], data["leavesFirst"]), (True, bool(reverse)))
            self.assertEqual([name for name, row in zip(data["names"], data["details"]) if row[4]],
                             ["a"])

    def test_a_picture_of_shares_says_so(self):
        svg = self.diff("a 1\n", "a 2\n", "--normalize", "-f", "svg").stdout
        self.assertIn("before is scaled to the total of after", svg)

    def test_control_bytes_never_reach_the_terminal(self):
        self.assertNotIn("\x1b", self.diff("a\x1b[2J 100\n", "b 100\n").stdout)

    def test_a_format_without_diffs_is_refused(self):
        self.assertIn(".svg", self.diff("a 1\n", "a 2\n", "-o", "x.pb.gz", status=2).stderr)
        self.assertFalse((self.dir / "x.pb.gz").exists())


@optimised_only
class Recordings(Scenario):
    def test_two_builds_at_two_rates_in_two_formats(self):
        old = compile_program("stages.c", "-DPARSE=3000", "-DEMIT=1500", name="before")
        new = compile_program("stages.c", "-DPARSE=200", "-DEMIT=1500", name="after")
        self.wick("record", "-F", "499", "-o", "old.pb.gz", "--", old)
        self.wick("record", "-F", "2999", "-o", "new.wick", "--", new)
        result = json.loads(self.wick("diff", "--json", "old.pb.gz", "new.wick").stdout)
        first = result["functions"][0]
        self.assertEqual((result["unit"], first["name"], first["significant"]),
                         ("nanoseconds", "parse", True))
        emit = next(row for row in result["functions"] if row["name"] == "emit")
        self.assertTrue(0.4 < emit["new"] / emit["old"] < 2.5, emit)
