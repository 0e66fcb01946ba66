"""The HTML page: as a file, under the pointer, by its address, and by keyboard."""

import json
import random
import re
from urllib.parse import quote

from browser import DOWN, END, ENTER, ESCAPE, HOME, LEFT, RIGHT, SHIFT, TAB, UP, Browser
from harness import Scenario, need_root, optimised_only, slow, wait_until
from pictures import AS_FOLDED, AWKWARD_NAMES, ENDLESS_SEARCH, BrowserScenario, perf_script
from pprof_file import PprofFile

ROW_HEIGHT = 19
# One thread parses for a second and then emits for one; another hashes half as much throughout.
RECORDING = perf_script(sorted(
    [(i / 100, "app", 7, 7, "main;parse;alloc" if i < 100 else "main;emit") for i in range(200)]
    + [(i / 50, "worker", 7, 8, "run;hash;hash;alloc") for i in range(100)]))
# In the second half, the first thread also has page faults.
TWO_EVENTS = RECORDING + perf_script(
    [(1 + i / 50, "app", 7, 7, "main;emit;touch" if i % 2 else "main;grow") for i in range(50)],
    "page-faults")


def data_of(page):
    return json.loads(re.search(r'type="application/json">(.*?)</script>', page)[1])


def mixed_pprof():
    """Two events, one of which has negative values and so is a difference."""
    made = PprofFile(("objects", "count"), ("space", "bytes"))
    made.sample([made.location("grown")], [3, 500])
    made.sample([made.location("shrunk")], [4, -200])
    return made.bytes()


class File(Scenario):
    def test_the_page_is_whole_and_its_names_are_data(self):
        text = "".join(f"{name} 1\n" for name in AWKWARD_NAMES)
        page = self.wick("export", "-", "-f", "html", "--title", "</title>", *AS_FOLDED,
                         stdin=text).stdout
        self.assertNotIn("://", page)
        self.assertEqual([page.count(tag) for tag in ("</script>", "</title>", "<!--")], [2, 1, 0])
        self.assertCountEqual(data_of(page)["events"][0]["names"], ["all", *AWKWARD_NAMES])

    def test_threads_that_are_filtered_out_are_not_in_the_page(self):
        page = self.wick("export", "-", "-f", "html", "--only-tid", "8", stdin=RECORDING).stdout
        self.assertIn('"threads":[[7,8,"worker"]]', page)

    def events(self, profile, *options):
        """The names of a page's events, the one that it opens with, and its notes."""
        made = self.wick("export", self.write("profile", profile), "-f", "html", *options)
        self.assertNotIn("choose another", made.stderr)
        data = data_of(made.stdout)
        names = [event["event"] for event in data["events"]]
        return names, names[data["shown"]], data["problems"]

    def test_it_holds_every_event_unless_one_is_named(self):
        self.assertEqual(self.events(TWO_EVENTS)[:2], (["cpu-clock", "page-faults"], "cpu-clock"))
        self.assertEqual(self.events(TWO_EVENTS, "--event", "page-faults")[:2],
                         (["page-faults"], "page-faults"))

    def test_a_difference_is_one_of_its_events(self):
        self.assertEqual(self.events(mixed_pprof())[:2],
                         (["objects", "space", "space-before", "space-after"], "space"))

    def test_an_event_that_the_options_do_not_suit_is_left_out_with_a_note(self):
        need_root()
        self.wick("record", "-e", "cpu", "-e", "leaks", "-o", "both.wick", "sleep", "0.05")
        names, _, notes = self.events((self.dir / "both.wick").read_bytes(), "--to", "1s")
        self.assertEqual(names, ["cpu"])
        self.assertIn("the event leaks was left out", notes[-2])


class PageScenario(BrowserScenario):
    def show(self, text, *options):
        self.wick("export", self.write("profile", text), "-o", "page.html", *options)
        self.visit("")

    def visit(self, fragment):
        self.browser.open(self.dir / "page.html", fragment)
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

    def enter(self, fragment):
        """Change the address of the open page."""
        self.browser.evaluate("""return new Promise(done => {
            addEventListener("hashchange", () => done(), {once: true});
            location.hash = arguments[0]})""", fragment)

    def fragment(self):
        return self.browser.address().partition("#")[2]

    def seen(self, browser=None):
        """All that the page shows of its view, the pictures included."""
        browser = browser or self.browser
        browser.hover((1, 1))
        browser.settle()
        return browser.evaluate("""document.activeElement.blur();
            const all = (selector, part) => Array.from(document.querySelectorAll(selector), part);
            return [all("#summary, #matched, #range, #notice, #rows, .chosen",
                        it => it.textContent),
                    all("input, select", it => it.value),
                    all("[aria-pressed=true], [id][hidden]", it => it.id),
                    all("canvas", it => it.toDataURL())]""")


@slow
@optimised_only
class InBrowser(PageScenario):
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
        self.show("".join(f"{name} 1\n" for name in AWKWARD_NAMES), "--title", AWKWARD_NAMES[1],
                  *AS_FOLDED)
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

    def test_a_range_takes_its_own_part_of_a_wait(self):
        need_root()
        self.wick("record", "-e", "wall", "-e", "cpu", "-o", "waits.wick", "--",
                  "sh", "-c", "sleep 0.3; sleep 0.2")
        for options in ([], ["--weight", "samples"], ["--from", "33333us", "--to", "444444us"]):
            self.wick("export", "waits.wick", "-o", "page.html", *options)
            self.visit("")
            self.assertEqual([text.split()[0] for text in self.browser.texts("#event option")],
                             ["wall", "cpu"])
            for ends in ({"from": "100ms", "to": "200ms"}, {"to": "350ms"}, {"from": "250ms"}, {}):
                self.enter("&".join(f"{key}={time}" for key, time in ends.items()))
                flags = dict(zip(options[::2], options[1::2]))
                flags.update({f"--{key}": time for key, time in ends.items()})
                wanted = self.folded("waits.wick", *sum(flags.items(), ()))
                self.assertEqual(self.browser.evaluate("return page.root.total"),
                                 sum(wanted.values()), flags)

    def test_the_chooser_keeps_the_rest_of_the_view(self):
        self.show(TWO_EVENTS)
        self.visit("#from=1.5s&thread=7:app&zoom=app;main;emit")
        self.assertEqual(self.browser.text("#summary"), "cpu-clock: 50.0 ms")
        self.browser.click("#event")
        self.browser.keys("p" + ENTER)
        self.assertEqual(self.browser.text("#summary"), "page-faults: 25,000,000 events")
        self.assertEqual(self.tooltip(4, 0.05)[::2], ["touch", "13,000,000 events, 52.00%"])
        self.visit("#event=page-faults&thread=8:worker")
        self.assertEqual(self.browser.texts("#summary, #notice"),
                         ["page-faults: 0 events", "There are no samples here."])

    def test_a_difference_among_events(self):
        self.show(mixed_pprof())
        self.assertEqual(self.browser.text("#summary")[:13], "200 B → 500 B")
        self.browser.click("#event")
        self.browser.keys("o" + ENTER)
        self.browser.click("#reverse")
        self.assertEqual([(row[4], row[0]) for row in self.table()],
                         [("shrunk", "4"), ("grown", "3")])
        self.browser.click("#event")
        self.browser.keys(DOWN + ENTER)
        self.assertEqual(self.tooltip(1, 0.1)[0], "grown")
        self.assertEqual(self.table()[0][0], "+500 B")


@slow
@optimised_only
class Address(PageScenario):
    def test_links_and_the_history_give_each_view_back(self):
        self.show(TWO_EVENTS)
        browser = self.browser
        steps = [lambda: self.select(0.3, 0.9),
                 lambda: (browser.click("#thread"), browser.keys(DOWN + ENTER)),
                 lambda: browser.click(self.spot(3, 0.1)),
                 lambda: self.search("E(m|x)it|touch"),
                 lambda: browser.click("#ignorecase"),
                 lambda: (browser.click("#event"), browser.keys("p" + ENTER)),
                 lambda: browser.click("#rows tr"),
                 lambda: browser.click("#reverse"),
                 lambda: browser.click(self.spot(2, 0.1)),
                 lambda: browser.click("#icicle")]
        views = [(browser.address(), self.seen())]
        for step in steps:
            step()
            views.append((browser.address(), self.seen()))
        self.assertEqual(len({str(view) for _, view in views}), len(views))
        self.assertRegex(self.fragment(),
                         r"^event=page-faults&from=0\.\d+s&to=1\.\d+s&thread=7:app&"
                         r"reversed=1&icicle=1&s=.*&ic=1&function=touch&zoom=touch;emit$")

        for direction, wanted in (("back", views[-2::-1]), ("forward", views[1:])):
            for address, view in wanted:
                browser.go(direction)
                self.assertEqual((browser.address(), self.seen()), (address, view))
        with Browser() as fresh:
            for address, view in (views[5], views[-1]):
                fresh.open(address)
                wait_until(lambda: fresh.evaluate("return search.value") == view[1][0],
                           "the search")
                self.assertEqual(self.seen(fresh), view, address)
            self.assertEqual(fresh.errors(), [])

    def test_a_link_can_undo_the_options_that_made_the_page(self):
        self.show(RECORDING, "--reverse", "--icicle")
        self.browser.click("#reverse")
        self.browser.click("#icicle")
        self.visit("#" + self.fragment())
        self.assertEqual(self.tooltip(1, 0.9)[0], "worker")

    def test_a_link_finds_any_frame_even_in_a_later_profile(self):
        names = [*AWKWARD_NAMES, "a~b", "50%+&#=", "x" * 99 + "1", "x" * 99 + "2", "twin", "twin"]

        def profile(*others):
            made = PprofFile(("samples", "count"))
            for at, name in enumerate([*names, *others]):
                mapping = made.mapping(f"/lib/{at}.so", at << 24)
                made.sample([made.location(name, mapping=mapping, address=at << 24)], [1])
            return made.bytes()

        self.show(profile())
        links = {}
        for at in range(len(names)):
            self.browser.click(self.spot(1, (at + 0.5) / len(names)))
            links[self.fragment()] = self.tooltip(1, 0.5)[:2]
            self.browser.keys(ESCAPE)
        self.assertEqual(len(links), len(names))
        self.show(profile("!first", "middle"))
        for fragment, frame in links.items():
            self.enter(fragment)
            self.assertEqual(self.tooltip(1, 0.01)[:2], frame)

    def test_what_a_link_gets_wrong_is_left_out_and_said(self):
        self.show(TWO_EVENTS)
        whole = self.table()
        wrong = {f"{key}={quote(name)}": name for key in ("event", "thread", "zoom", "function")
                 for name in (AWKWARD_NAMES[1], "__proto__")}
        wrong |= dict.fromkeys(["from=NaN", "from=-1", "to=1e999", "from=9s", "from=1s&to=1s"],
                               "range")
        wrong |= {"zoom=%ff%": "zoom stops", "zoom=" + "a;" * 50000: "zoom stops",
                  "s=" + "a" * 50000: "left out"}
        for fragment, words in wrong.items():
            self.enter(fragment)
            self.assertIn(words, self.browser.text("#notice"))
            self.assertEqual((self.browser.text("#summary"), self.table()),
                             ("cpu-clock: 300 ms", whole))
            self.assertEqual(self.browser.evaluate("return [window.ran, document.images.length]"),
                             [None, 0])
        self.visit("#zoom=app;main;gone&to=99s&reversed=maybe")
        self.assertEqual(self.tooltip(2, 0.95)[0], "main")
        self.browser.keys(ESCAPE)
        self.assertEqual((self.fragment(), self.browser.text("#notice")), ("", ""))

    def test_a_search_that_would_never_end_is_left_out(self):
        self.show("a" * 60 + " 1\n")
        self.visit("#s=" + quote(ENDLESS_SEARCH))
        wait_until(lambda: "left out" in self.browser.text("#notice"), "the notice")
        self.assertEqual(self.search("^a+$"), "Matched: 100.00% (1 sample)")


@slow
@optimised_only
class Keyboard(PageScenario):
    """In a window 400 pixels wide."""

    def setUp(self):
        super().setUp()
        self.browser.resize(400, 700)

    def focused(self):
        """The id or the text of what has the focus, which must be in sight and outlined."""
        name, outline, in_sight = self.browser.evaluate("""
            const it = document.activeElement, box = it.getBoundingClientRect();
            const style = getComputedStyle(it);
            return [it.id || it.textContent, style.outlineStyle + " " + style.outlineWidth,
                    box.width > 0 && box.left >= 0 && box.right <= innerWidth && box.top >= 0 &&
                        box.bottom <= innerHeight + 1]""")
        self.assertEqual((outline, in_sight), ("solid 2px", True), name)
        return name

    def tab_to(self, wanted, holding=""):
        """Gives the stops on the way."""
        stops = []
        while not stops or wanted not in stops[-1]:
            self.assertLess(len(stops), 30, stops)
            self.browser.keys(TAB, holding)
            stops.append(self.focused())
        return stops

    def test_tab_reaches_every_control(self):
        self.show(TWO_EVENTS + perf_script([(1, "x" * 15, 9, 9, "y" * 300)]), "--title", "t" * 99)
        self.visit("#from=1s&zoom=app&s=a")
        self.assertEqual([stop for stop in self.tab_to("Module") if "on this profile" not in stop],
                         ["search", "ignorecase", "unzoom", "event", "thread", "reverse", "icicle",
                          "functions", "theme", "from", "to", "unrange", "scroller", "Self",
                          "Self %", "Total", "Total %", "Function", "Module"])
        self.assertEqual(self.browser.evaluate("""
            return Array.from(document.querySelectorAll("html, header, #table, th, td"))
                .filter(it => it.scrollWidth > it.clientWidth).map(it => it.outerHTML)"""), [])

    def test_a_whole_visit(self):
        self.show(TWO_EVENTS)
        keys = self.browser.keys
        self.tab_to("thread")
        keys(DOWN)
        self.tab_to("from")
        keys(RIGHT * 3)
        keys(LEFT, holding=SHIFT)
        keys(TAB + HOME + END + LEFT)
        self.assertEqual(self.fragment(), "from=0.1195s&to=1.9505s&thread=7:app")
        self.assertEqual(self.browser.text("#summary"), "cpu-clock: 184 ms")
        self.browser.go("back")
        self.assertEqual(self.fragment(), "from=0.1195s&thread=7:app")
        keys(TAB + ENTER)
        self.assertEqual((self.focused(), self.fragment()), ("to", "thread=7:app"))

        self.tab_to("scroller")
        keys(UP * 3 + RIGHT + ENTER + UP)
        self.assertEqual(self.fragment(), "thread=7:app&zoom=app;main;parse")
        self.assertEqual(self.browser.text("#tooltip:not([hidden]) .name"), "alloc")

        self.tab_to("Function")
        keys(ENTER)
        self.assertEqual([row[4] for row in self.table()], ["alloc", "emit", "main", "parse"])
        keys(TAB * 2 + END + UP + " ")
        self.assertIn("main", self.focused())
        self.assertEqual(self.browser.text("#matched"), "Matched: 100.00% (200 ms)")
        keys("/emi" + ENTER)
        self.assertEqual(self.browser.text("#matched"), "Matched: 50.00% (100 ms)")
        self.tab_to("unzoom", holding=SHIFT)
        keys(ENTER)
        self.assertEqual((self.focused(), self.fragment()), ("scroller", "thread=7:app&s=emi"))

    def test_a_long_table(self):
        self.show("".join(f"f{i} {1000 - i}\n" for i in range(150)))
        self.tab_to("more")
        self.browser.keys(ENTER)
        self.assertTrue(self.focused().endswith("f100"))
