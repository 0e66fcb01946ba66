"""The HTML page, under the pointer."""

import json
import random
import re

from browser import DOWN, ENTER, ESCAPE, RIGHT, UP
from harness import Scenario, optimised_only, slow
from pictures import AWKWARD_NAMES, BrowserScenario, perf_script

ROW_HEIGHT = 19
# One thread parses for a second and then emits for one; another hashes half as much throughout.
RECORDING = perf_script(sorted(
    [(i / 100, "app", 7, 7, "main;parse;alloc" if i < 100 else "main;emit") for i in range(200)]
    + [(i / 50, "worker", 7, 8, "run;hash;hash;alloc") for i in range(100)]))


class File(Scenario):
    def test_the_page_is_whole_and_its_names_are_data(self):
        text = "".join(f"{name} 1\n" for name in AWKWARD_NAMES)
        page = self.wick("export", "-", "-f", "html", "--title", "</title>", stdin=text).stdout
        self.assertNotIn("://", page)
        self.assertEqual([page.count(tag) for tag in ("</script>", "</title>", "<!--")], [2, 1, 0])
        data = json.loads(re.search(r'type="application/json">(.*?)</script>', page)[1])
        self.assertCountEqual(data["names"], ["all", *AWKWARD_NAMES])

    def test_threads_that_are_filtered_out_are_not_in_the_page(self):
        page = self.wick("export", "-", "-f", "html", "--only-tid", "8", stdin=RECORDING).stdout
        self.assertIn('"threads":[[7,8,"worker"]]', page)


@slow
@optimised_only
class InBrowser(BrowserScenario):
    def show(self, text, *options):
        self.wick("export", self.write("profile", text), "-o", "page.html", *options)
        self.browser.open(self.dir / "page.html")
        self.browser.settle()

    def spot(self, depth, share):
        """A point in the graph, by its row and its share of the width."""
        x, y, width, height = self.browser.box("#graph")
        return x + width * share, y + height - (depth + 0.5) * ROW_HEIGHT

    def tooltip(self, depth, share):
        self.browser.hover(self.spot(depth, share))
        return [line for line in self.browser.texts("#tooltip:not([hidden]) div") if line]

    def table(self):
        return self.browser.evaluate("""return Array.from(document.querySelectorAll("#rows tr"),
            row => Array.from(row.cells, cell => cell.textContent))""")

    def select(self, start, end):
        x, y, width, _ = self.browser.box("#timeline")
        self.browser.drag((x + width * start, y + 20), (x + width * end, y + 20))
        self.browser.settle()

    def pixel(self, depth, share):
        x, y = self.spot(depth, share)
        return self.browser.evaluate("""const canvas = document.getElementById("graph");
            const box = canvas.getBoundingClientRect();
            return Array.from(canvas.getContext("2d").getImageData(
                arguments[0] - box.x, arguments[1] - box.y, 1, 1).data)""", x, y)[:3]

    def test_pointing_zooming_and_searching(self):
        self.show(RECORDING)
        self.assertEqual(self.tooltip(3, 0.1),
                         ["emit", "app", "100 ms, 33.33%", "self: 100 ms, 33.33%"])
        self.assertEqual(self.tooltip(9, 0.1), [])
        self.browser.click(self.spot(3, 0.5))
        self.assertEqual(self.tooltip(4, 0.05)[0], "alloc")
        self.browser.keys(ESCAPE)
        self.assertEqual(self.tooltip(3, 0.9)[0], "hash")
        self.browser.keys(DOWN + DOWN + DOWN + UP + UP + UP + RIGHT + ENTER)
        self.assertEqual(self.tooltip(3, 0.9)[0], "parse")
        self.browser.click("#unzoom")

        self.assertEqual(self.search("hash|alloc"), "Matched: 66.67% (200 ms)")
        self.assertEqual([row[4] for row in self.table()], ["alloc", "hash"])
        self.assertEqual(self.pixel(3, 0.9), [190, 120, 255])
        self.assertNotEqual(self.pixel(3, 0.2), [190, 120, 255])

    def test_the_table_counts_recursion_once_and_sorts(self):
        self.show(RECORDING)
        rows = {row[4]: row[:4] for row in self.table()}
        self.assertEqual(list(rows)[:2], ["alloc", "emit"])
        self.assertEqual(rows["hash"], ["0 ns", "0.00%", "100 ms", "33.33%"])
        self.assertNotIn("worker", rows)
        self.browser.click("th.name")
        self.assertEqual([row[4] for row in self.table()], sorted(rows))
        self.browser.click("#rows tr:nth-child(2)")
        self.assertEqual(self.browser.text("#matched"), "Matched: 33.33% (100 ms)")

    def test_a_range_weighs_what_the_command_line_does(self):
        self.show(RECORDING)
        self.select(0.3, 0.6)
        start, end = re.fullmatch(r"From (.*) s to (.*) s", self.browser.text("#range")).groups()
        self.assertAlmostEqual(float(start), 0.6, delta=0.01)
        report = json.loads(self.wick("report", "--json", "profile", "--from", start,
                                      "--to", end).stdout)
        self.assertEqual({row[4]: float(row[2].split()[0]) for row in self.table()},
                         {row["name"]: row["total"] / 1e6 for row in report["functions"]})
        self.select(0.6, 0.9)
        self.assertNotIn("parse", [row[4] for row in self.table()])
        self.browser.click("#unrange")
        self.assertEqual(self.browser.text("#summary"), "cpu-clock: 300 ms")

    def test_the_thread_filter(self):
        self.show(RECORDING)
        self.assertEqual(self.browser.texts("#thread option"),
                         ["All 2 threads", "app 7 (200 ms)", "worker 8 (100 ms)"])
        self.browser.click("#thread")
        self.browser.keys("w" + ENTER)
        self.assertEqual(self.browser.text("#summary"), "cpu-clock: 100 ms")
        self.assertEqual(self.tooltip(3, 0.1), ["hash", "app", "100 ms, 100.00%"])

    def test_the_reversed_view(self):
        self.show(RECORDING, "--reverse")
        self.assertEqual(self.tooltip(1, 0.1), ["alloc", "app", "200 ms, 66.67%"])
        self.assertEqual([self.tooltip(2, share)[0] for share in (0.1, 0.5, 0.9)],
                         ["parse", "hash", "main"])
        self.assertEqual(self.table()[0][4], "alloc")
        self.browser.click("#reverse")
        self.assertEqual(self.tooltip(1, 0.9)[0], "worker")

    def test_light_and_dark(self):
        self.show(RECORDING)
        ground = "return getComputedStyle(document.body).backgroundColor"
        self.assertEqual(self.browser.evaluate(ground), "rgb(255, 254, 252)")
        self.browser.click("#theme")
        self.assertEqual(self.browser.evaluate(ground), "rgb(23, 22, 26)")

    def test_a_difference(self):
        self.show("main;added 0 2000\nmain;steady 4000 4001\nmain;vanished 3000 0\n")
        self.assertEqual(self.tooltip(2, 0.1)[:2], ["added", "0 samples → 2,000 samples, new"])
        self.assertEqual(self.tooltip(2, 0.9)[:2], ["vanished", "3,000 samples → 0 samples, gone"])
        warmth = [red - blue for red, _, blue in (self.pixel(2, x) for x in (0.15, 0.5, 0.9))]
        self.assertTrue(warmth[0] > warmth[1] == 0 > warmth[2], warmth)
        self.assertEqual([(row[5], row[0]) for row in self.table()],
                         [("vanished", "-3,000 samples"), ("added", "+2,000 samples"),
                          ("steady", "+1 sample"), ("main", "0 samples")])

    def test_names_stay_text(self):
        self.show("".join(f"{name} 1\n" for name in AWKWARD_NAMES), "--title", AWKWARD_NAMES[1])
        self.assertCountEqual([row[4] for row in self.table()], AWKWARD_NAMES)
        self.assertCountEqual([self.tooltip(1, (i + 0.5) / 8)[0] for i in range(8)], AWKWARD_NAMES)
        self.assertEqual(self.browser.text("h1"), AWKWARD_NAMES[1])
        self.assertIsNone(self.browser.evaluate("return window.ran"))

    def test_a_hundred_thousand_stacks(self):
        chance = random.Random(1)
        stacks = [[f"f{chance.randrange(4 ** depth)}" for depth in range(1, 8)] + [f"leaf{i % 999}"]
                  for i in range(100000)]
        self.show("".join(";".join(stack) + " 1\n" for stack in stacks))
        wanted = sum("f3" in stack for stack in stacks)
        self.assertIn(f"({wanted:,} samples)", self.search("^f3$"))
        self.browser.click("#reverse")
        self.assertEqual(self.tooltip(1, 0.01)[1], "101 samples, 0.10%")
