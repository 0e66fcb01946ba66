"""Tables by module, task and line, and one side of a stored profile's stacks."""

import json

from harness import FIXTURES, Scenario
from pprof_file import PprofFile, message
from viewing import ViewerScenario, shop, words

TICK = 10**7


def with_lines():
    """main calls walk from line 5; walk calls itself from line 11, and has `step` inlined at 12."""
    made = PprofFile(("samples", "count"))

    def at(*lines):
        return made.new_row(4, *((4, message(
            (1, made.new_row(5, (2, made.text(name)), (4, made.text(file)))), (2, line)))
            for name, file, line in lines))

    main, again = at(("main", "src/a.c", 5)), at(("walk", "src/a.c", 11))
    made.sample([at(("step", "lib/a.c", 5), ("walk", "src/a.c", 12)), again, again, main], [8])
    made.sample([again, main], [4])
    made.sample([at(("memcpy", "", 0)), main], [2])
    return made.bytes()


class Report(Scenario):
    def rows(self, by, *arguments, stdin=None, unit=TICK):
        said = json.loads(self.wick("report", "--json", "--by", by, *arguments,
                                    stdin=stdin or shop()).stdout)
        self.assertEqual(said["by"], by)
        self.assertEqual(sum(row["self"] for row in said["rows"]), said["total"])
        return [(row["name"], row["self"] / unit, row["total"] / unit) for row in said["rows"]]

    def test_modules_and_tasks(self):
        self.assertEqual(self.rows("module"),
                         [("libc.so.6", 600, 600), ("app", 550, 1250), ("[kernel]", 100, 100)])
        self.assertEqual(self.rows("process"), [("server-100", 1200, 1200), ("logger-200", 50, 50)])
        self.assertEqual(self.rows("thread", "--focus", "memcpy", "--group", "cpu"),
                         [("server-100/100", 400, 400), ("worker-100/101", 200, 200)])
        self.assertEqual(self.rows("module", "--from", "9s", "-U"), [("app", 100, 100)])
        self.assertEqual(self.rows("function")[0], ("memcpy", 600, 600))

    def test_a_line_counts_once_for_each_stack(self):
        self.assertEqual(self.rows("line", stdin=with_lines(), unit=1), [
            ("lib/a.c:5", 8, 8), ("src/a.c:11", 4, 12), ("memcpy", 2, 2), ("src/a.c:5", 0, 14),
            ("src/a.c:12", 0, 8)])
        self.assertEqual(self.rows("line", "--no-inline", stdin=with_lines(), unit=1)[0],
                         ("src/a.c:12", 8, 8))

    def test_self_adds_up_in_a_recording_with_waits(self):
        for by in ("function", "module", "process", "thread", "line"):
            for side in ((), ("-U",), ("-K",)):
                self.assertTrue(self.rows(by, FIXTURES / "wick/version-1.wick", "--event",
                                          "off-cpu", *side))

    def test_rows_that_the_profile_lacks_are_refused(self):
        for by, what in (("module", "modules"), ("thread", "tasks"), ("line", "line numbers")):
            said = self.wick("report", "--by", by, stdin="main;f 1\n", status=1).stderr
            self.assertIn(f"has no {what}, so --by {by} can't apply", said)

    def test_the_depth_of_paths(self):
        deep = ";".join(f"f{n}" for n in range(30)) + " 1\n"
        for options, lines in (((), 12), (("--depth", "2"), 2), (("--depth", "99"), 30)):
            path = self.wick("report", *options, stdin=deep).stdout.split("callers:\n")[1]
            self.assertEqual(path.count("f"), lines)
            self.assertEqual(f"({30 - lines} more)" in path, lines < 30)


class Sides(Scenario):
    def test_every_sample_keeps_its_weight(self):
        self.write("shop.txt", shop())
        late = ("--from", "8.5s", "--weight", "samples")
        for side, stacks in (
                ("-U", {("server", "main", "render", "blend", "memcpy"): 50,
                        ("server", "main", "render"): 100}),
                ("-K", {("server",): 50, ("server", "sys_write"): 100})):
            self.assertEqual(self.folded("shop.txt", side, *late), stacks)
            self.wick("export", "shop.txt", side, "-o", "side.wick")
            self.assertEqual(self.folded("side.wick", *late), stacks)
        self.assertNotIn("memcpy", self.wick("-K", "shop.txt").stdout)
        self.assertNotIn("sys_write", self.wick("diff", "-U", "shop.txt", "side.wick").stdout)

    def test_folded_text_needs_its_marks(self):
        self.assertEqual(self.folded("-", "-U", stdin="a;read_[k] 2\n"), {("a",): 2})
        self.assertIn("no marks on kernel frames",
                      self.wick("report", "-K", stdin="a;read 2\n", status=1).stderr)
        self.wick("report", "-K", "-U", stdin="a;read_[k] 2\n", status=2)


class Table(ViewerScenario):
    def test_a_key_steps_through_the_rows_that_the_profile_has(self):
        terminal = self.view()
        terminal.keys("B")
        terminal.expect(words("6.00 s 48.0% 6.00 s 48.0% libc.so.6"), without="memcpy")
        terminal.keys("B")
        terminal.expect("Process", words("96.0% server-100"))
        terminal.keys("B", "/", "w", "o", "Enter")
        terminal.expect("Thread", words("16.0% worker-100/101"), without="logger-200")
        terminal.keys("Escape", "B")
        terminal.expect(words("48.0% memcpy libc.so.6"))

    def test_a_search_that_passes_the_limits_is_not_called_no_match(self):
        self.write("long.folded", f"main;{200 * 'a'}!x 2\n")
        terminal = self.view("long.folded")
        terminal.keys("/", *r"(a*)(a*)(a*)(a*)\1\2\3\4x", "Enter")
        terminal.expect("too much work", without="no match")
