"""SVG flame graphs, as files and under the pointer."""

import random
import re
from urllib.parse import quote

from browser import ENTER, ESCAPE
from harness import CORPUS, Scenario, need_corpus, optimised_only, slow, wait_until
from pictures import (AS_FOLDED, AWKWARD_NAMES, ENDLESS_SEARCH, BrowserScenario, frames_by_name,
                      frames_of, perf_script)

STACKS = "main;parse;lex 300\nmain;parse 100\nmain;emit;write_[k] 200\nmain;emit;lex 400\n"
CHANGE = ("main;steady 5000 5010\nmain;slower 1000 3000\nmain;faster 3000 1000\n"
          "main;vanished 2000 0\nmain;added 0 1500\n")
# A thousand stacks, each far thinner than a pixel, beside one that takes 99%.
THIN = "big 990000\n" + "".join(f"small;f{i};g;needle;needle 10\n" for i in range(1000))


class File(Scenario):
    def svg(self, text, *options):
        return self.wick("export", "-", "-f", "svg", *options, stdin=text, binary=True).stdout

    def test_frames_stand_on_their_callers_and_say_their_share(self):
        frames = frames_of(self.svg(STACKS))
        self.assertEqual(
            [(frame.name, frame.amounts, frame.x, frame.width) for frame in frames],
            [("all", "1,000 samples, 100%", 10, 1180), ("main", "1,000 samples, 100.00%", 10, 1180),
             ("emit", "600 samples, 60.00%", 10, 708), ("lex", "400 samples, 40.00%", 10, 472),
             ("write_[k]", "200 samples, 20.00%", 482, 236),
             ("parse", "400 samples, 40.00%", 718, 472), ("lex", "300 samples, 30.00%", 718, 354)])
        self.assertEqual([frames[0].y - frame.y for frame in frames], [0, 18, 36, 54, 54, 36, 54])
        self.assertEqual([frame.label for frame in frames], [frame.name for frame in frames])
        icicle = frames_of(self.svg(STACKS, "--icicle"))
        self.assertEqual([frame.y - icicle[0].y for frame in icicle], [0, 18, 36, 54, 54, 36, 54])

    def test_time_is_told_as_time(self):
        svg = self.svg(perf_script([(i / 1000, "app", 1, 1, "main;work") for i in range(25)]))
        self.assertEqual(frames_by_name(svg)["work"].amounts, "25.0 ms, 100.00%")

    def test_colours_follow_the_name_and_the_legend_lists_those_in_use(self):
        svg = self.svg(STACKS)
        self.assertEqual(svg, self.svg(STACKS))
        self.assertEqual(frames_by_name(svg)["lex"].color,
                         frames_by_name(self.svg("other;lex 1\n"))["lex"].color)
        legend = re.search(rb'<g id="legend">.*?</g>', svg)[0]
        self.assertEqual(re.findall(rb">(\w+)</text>", legend), [b"user", b"kernel"])

    def test_a_difference_shows_what_vanished_and_what_is_new(self):
        frames = frames_by_name(self.svg(CHANGE))
        self.assertEqual(frames["vanished"].amounts, "2,000 samples → 0 samples, gone")
        self.assertEqual(frames["added"].amounts, "0 samples → 1,500 samples, new")
        self.assertEqual(frames["steady"].amounts,
                         "5,000 samples → 5,010 samples, +0.2%, within noise")
        self.assertAlmostEqual(frames["vanished"].width, 1180 * 2000 / 14510, delta=0.01)
        warmth = {name: frame.color[0] - frame.color[2] for name, frame in frames.items()}
        self.assertTrue(warmth["vanished"] < warmth["faster"] < warmth["steady"] == 0
                        < warmth["slower"] < warmth["added"], warmth)

    def test_any_name_is_well_formed_text(self):
        svg = self.svg("".join(f"{name} 1\n" for name in AWKWARD_NAMES), "--title", "<&>",
                       *AS_FOLDED)
        self.assertCountEqual(frames_by_name(svg), ["all", *AWKWARD_NAMES])
        frames = frames_of(self.svg(b"app;e\x1b[2J 1\napp;\xff\xc0 2\napp;n\0l\xef\xbf\xbf 4\n"))
        self.assertEqual([frame.name for frame in frames],
                         ["all", "app", "e\ufffd[2J", "n\ufffdl\ufffd", "\ufffd\ufffd"])

    def test_the_corpus_of_bad_names_keeps_its_weight(self):
        need_corpus()
        paths = sorted((CORPUS / "svg-only").iterdir())
        self.assertTrue(paths)
        for path in paths:
            self.assertEqual(frames_of(self.svg(path.read_bytes()))[0].amounts, "7 samples, 100%")

    def test_weights_are_exact_at_the_limits(self):
        frames = frames_by_name(self.svg("a 18446744073709551000\nb 615\n"))
        self.assertEqual(frames["a"].width, 1180)
        deep = frames_of(self.svg(";".join(["f"] * 20000) + " 1\n"))
        self.assertEqual(len(deep), 20001)
        self.assertEqual(frames_of(self.svg("a 0\n"))[0].amounts, "0 samples, 100%")

    def test_nothing_is_fetched(self):
        addresses = set(re.findall(rb"\w+://[^\"' ]*", self.svg(STACKS)))
        self.assertEqual(addresses,
                         {b"http://www.w3.org/2000/svg", b"http://www.w3.org/1999/xhtml"})


@slow
@optimised_only
class InBrowser(BrowserScenario):
    def show(self, text, *command):
        command = command or ("export", "-", "-f", "svg")
        self.path = self.write("graph.svg", self.wick(*command, stdin=text).stdout)
        self.browser.open(self.path)

    def shown(self):
        """[(tooltip, x, y, width, height, label)] of the frames on the screen."""
        return self.browser.evaluate("""
            return Array.from(document.querySelectorAll("#frames > *"), frame => {
                const box = frame.children[1].getBoundingClientRect();
                return [frame.children[0].textContent, box.x, box.y, box.width, box.height,
                        frame.children[2].textContent]})""")

    def widths(self):
        frames = self.shown()
        return {title.split(" (")[0]: round(width / frames[0][3], 2)
                for title, _, _, width, *_ in frames}

    def middle(self, name):
        _, x, y, width, height, _ = next(row for row in self.shown()
                                         if row[0].startswith(name + " ("))
        return x + width / 2, y + height / 2

    def test_zooming_and_searching(self):
        self.show(STACKS)
        self.browser.hover(self.middle("parse"))
        self.assertEqual(self.browser.text("#details"), "parse (400 samples, 40.00%)")
        self.assertEqual(self.search("lex"), "Matched: 70.00% (700 samples)")
        self.assertEqual(self.browser.texts(".match text"), ["lex", "lex"])
        self.browser.click(self.middle("parse"))
        zoomed = {"all": 1, "main": 1, "parse": 1, "lex": 0.75}
        self.assertEqual(self.widths(), zoomed)
        self.assertEqual(self.browser.text("#matched"),
                         "Matched: 70.00% (700 samples); 75.00% of this zoom")

        self.browser.open(self.browser.evaluate("return location.href"))
        self.assertEqual(self.widths(), zoomed)
        self.browser.click("#unzoom")
        self.assertEqual(self.widths()["emit"], 0.6)
        self.assertEqual(self.search("parse|lex"), "Matched: 80.00% (800 samples)")
        self.assertEqual(self.search("write_[k"), "Matched: 20.00% (200 samples)")
        self.assertEqual(self.search("LEX"), "Matched: 0.00% (0 samples)")
        self.browser.click("#ignorecase")
        self.assertEqual(self.browser.text("#matched"), "Matched: 70.00% (700 samples)")
        self.browser.keys(ESCAPE)
        self.assertEqual(self.browser.texts(".match"), [])
        self.browser.keys("/emit" + ENTER)
        self.assertEqual(self.browser.text("#matched"), "Matched: 60.00% (600 samples)")

    def test_links_and_the_history_give_each_view_back(self):
        self.show(STACKS)
        browser = self.browser

        def seen():
            return browser.address(), self.widths(), browser.texts(".match text, #matched")

        views = [seen()]
        for step in (lambda: browser.click(self.middle("parse")), lambda: self.search("LEX"),
                     lambda: browser.click("#ignorecase"), lambda: browser.click("#unzoom")):
            step()
            views.append(seen())
        self.assertTrue(views[3][0].endswith("#s=LEX&ic=1&zoom=main;parse"), views[3][0])
        for direction, wanted in (("back", views[-2::-1]), ("forward", views[1:])):
            for view in wanted:
                browser.go(direction)
                self.assertEqual(seen(), view)
        self.show("added;first 1\n" + STACKS)
        browser.open(views[3][0])
        self.assertEqual(self.widths(), views[3][1])

    def test_a_link_tells_the_calls_of_a_flame_chart_apart(self):
        self.show("f;first 1\ng 1\nf;second 1\n", "flamegraph", "--flamechart")
        for name in ("first", "second"):
            self.browser.click(self.middle(name))
            self.browser.open(self.browser.address())
            self.assertEqual(self.widths(), {"all": 1, "f": 1, name: 1})
            self.browser.keys(ESCAPE)

    def test_back_from_a_frames_own_link(self):
        self.write("lex.html", "<p>lex")
        self.show(STACKS, "flamegraph", "--nameattr", self.write("links", "lex\thref=lex.html\n"))
        self.browser.click(self.middle("parse"))
        self.browser.click(self.middle("lex"))
        wait_until(lambda: self.browser.address().endswith("lex.html"), "the other page")
        self.browser.go("back")
        self.assertEqual(self.widths(), {"all": 1, "main": 1, "parse": 1, "lex": 0.75})

    def test_a_search_from_the_query_can_be_cleared(self):
        self.show(STACKS)
        self.browser.open(self.path, "?s=le.*x")
        wait_until(lambda: "70.00%" in self.browser.text("#matched"), "the search")
        self.browser.keys(ESCAPE)
        self.browser.open(self.browser.address())
        self.assertEqual(self.browser.text("#matched"), "")

    def test_what_a_link_gets_wrong_is_left_out_and_said(self):
        self.show(STACKS + "a" * 60 + " 1\n")
        self.browser.open(self.path,
                          f"#zoom=main;{quote(AWKWARD_NAMES[1])}&s={quote(ENDLESS_SEARCH)}")
        wait_until(lambda: "left out" in self.browser.text("#details"), "the notice")
        self.assertIn(AWKWARD_NAMES[1], self.browser.text("#details"))
        self.assertNotIn("a" * 60, self.widths())
        self.assertIsNone(self.browser.evaluate("return window.ran"))

    def test_frames_too_thin_to_draw_are_counted_and_come_out_on_zooming(self):
        self.show(THIN)
        self.assertNotIn("needle", self.widths())
        self.assertEqual(self.search("needle"), "Matched: 1.00% (10,000 samples)")
        self.browser.click(self.middle("small"))
        needles = [row for row in self.shown() if row[0] == "needle (10 samples, 0.00%)"]
        self.assertEqual(len(needles), 2000)
        _, header_top, _, header_height = self.browser.box("#header")
        self.assertGreaterEqual(min(row[2] for row in needles), header_top + header_height)

    def test_a_search_says_when_frames_were_left_out(self):
        self.show(THIN, "flamegraph", "--minwidth", "1")
        self.assertEqual(self.search("needle|big"), "Matched: at least 99.00% (990,000 samples)")

    def test_the_script_draws_what_the_file_does(self):
        chance = random.Random(4)
        names = ["a", "std::vector<int, alloc<int>>::push_back", "net/http.(*conn).serve", "b.cold",
                 "<T as core::fmt::Debug>::fmt", "operator<<", "日本語の名前", "k_[k]",
                 "core::fmt::num::<impl core::fmt::Display for u32>::fmt"]
        rows = [(";".join(chance.choices(names, k=chance.randint(1, 5))), chance.randint(0, 99),
                 chance.randint(1, 99)) for _ in range(60)]
        one, two = ("".join(" ".join(map(str, row[:end])) + "\n" for row in rows) for end in (2, 3))
        self.browser.resize(1216, 900)
        for text, command in [(one, ()), (two, ()), (one, ("flamegraph", "--flamechart")),
                              (two, ("flamegraph", "--total", "5000", "--minwidth", "9"))]:
            self.show(text, *command)
            before = self.shown()
            self.browser.click(self.middle("all"))
            after = self.shown()
            self.assertEqual([(row[0], row[5]) for row in after],
                             [(row[0], row[5]) for row in before])
            for old, new in zip(before, after):
                self.assertLess(max(abs(a - b) for a, b in zip(old[1:5], new[1:5])), 0.05)

    def test_a_search_in_a_difference_gives_both_sides(self):
        self.show(CHANGE)
        self.assertEqual(self.search("faster|vanished"),
                         "Matched: 5,000 samples → 1,000 samples, -80.0%")
        self.browser.click(self.middle("vanished"))
        self.assertEqual(self.widths(), {"all": 1, "main": 1, "vanished": 1})

    def test_names_stay_text(self):
        self.show("".join(f"{name} 1\n" for name in AWKWARD_NAMES),
                  "export", "-", "-f", "svg", *AS_FOLDED)
        for name in AWKWARD_NAMES[:3]:
            self.browser.click(self.middle(name))
            self.assertEqual(self.shown()[1][5], name)
            self.browser.keys(ESCAPE)
        self.assertIsNone(self.browser.evaluate("return window.ran"))
