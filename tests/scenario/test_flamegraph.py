"""The stand-ins for flamegraph.pl and difffolded.pl."""

import colorsys
from xml.etree import ElementTree

from harness import CORPUS, WICK, Scenario, need_corpus
from pictures import SVG, frames_by_name, frames_of, perf_script

STACKS = "main;parse;lex 300\nmain;parse 100\nmain;emit;write_[k] 600\n"
XLINK = "{http://www.w3.org/1999/xlink}"


def hue(color):
    """The name of the nearest plain colour."""
    degrees = 360 * colorsys.rgb_to_hsv(*color)[0]
    hues = {0: "red", 32: "orange", 60: "yellow", 120: "green", 180: "aqua", 240: "blue",
            300: "purple"}
    return hues[min(hues, key=lambda known: abs(known - degrees))]


class Drawing(Scenario):
    def svg(self, *options, text=STACKS):
        return self.wick("flamegraph", *options, stdin=text, binary=True).stdout

    def frames(self, *options, text=STACKS):
        return frames_by_name(self.svg(*options, text=text))

    def places(self, *options, text=STACKS):
        """(name, start, width), where the full width is 1,000."""
        return [(frame.name, frame.x - 10, frame.width)
                for frame in frames_of(self.svg("--width=1020", *options, text=text))[1:]]

    def hues(self, palette, names):
        frames = frames_of(self.svg("--colors", palette, text=";".join(names) + " 1\n"))
        return [hue(frame.color) for frame in frames[1:]]


class Shapes(Drawing):
    def test_own_weight_lies_left_of_the_children(self):
        self.assertEqual(self.places(), [("main", 0, 1000), ("emit", 0, 600), ("write", 0, 600),
                                         ("parse", 600, 400), ("lex", 700, 300)])
        self.assertEqual([frame.amounts for frame in frames_of(self.svg())][::5],
                         ["1,000 samples, 100%", "300 samples, 30.00%"])

    def test_reverse_and_inverted(self):
        self.assertEqual(self.places("--reverse")[:3],
                         [("lex", 0, 300), ("parse", 0, 300), ("main", 0, 300)])
        frames = self.frames("--inverted", "--height", "30")
        self.assertEqual(frames["lex"].y - frames["all"].y, 90)
        self.assertIn(b">Icicle Graph<", self.svg("--inverted"))

    def test_a_chart_keeps_the_order_of_its_input(self):
        text = "m;z 100\nm;z;y 100\nm 300\nm;a 200\nm;z 200\nb 100\n"
        self.assertEqual(self.places("--flamechart", text=text),
                         [("m", 0, 900), ("z", 0, 200), ("y", 100, 100), ("a", 500, 200),
                          ("z", 700, 200), ("b", 900, 100)])

    def test_a_chart_of_a_recording_takes_one_thread_after_another(self):
        text = perf_script([(1, "a", 1, 1, "z"), (2, "b", 1, 2, "y"), (3, "a", 1, 1, "x"),
                            (4, "b", 1, 2, "y")])
        self.assertEqual(self.places("--flamechart", text=text),
                         [("a", 0, 500), ("z", 0, 250), ("x", 250, 250), ("b", 500, 500),
                          ("y", 500, 500)])

    def test_minwidth(self):
        self.assertIn("lex", self.frames("--minwidth", "30%"))
        self.assertNotIn(b"lex\"", self.svg("--minwidth", "30.1%"))
        self.assertIn("lex", self.frames("--minwidth", "354"))
        self.assertNotIn("lex", self.frames("--minwidth", "355"))
        self.assertIn("b", self.frames("--minwidth", "0", text="a 1000000\nb 1\n"))

    def test_total_factor_and_countname(self):
        frames = self.frames("--total", "4000", "--factor", "2.5", "--countname", "us")
        self.assertEqual((frames["all"].amounts, frames["all"].width), ("10,000 us, 100%", 1180))
        self.assertEqual((frames["main"].amounts, frames["main"].width), ("2,500 us, 25.00%", 295))
        done = self.wick("flamegraph", "--total", "10", stdin=STACKS)
        self.assertIn("--total 10 is ignored", done.stderr)
        self.assertEqual(frames_of(done.stdout)[0].amounts, "1,000 samples, 100%")

    def test_other_formats_are_counted_in_their_own_unit(self):
        frames = self.frames(text=perf_script([(1, "app", 1, 1, "main")]))
        self.assertEqual(frames["main"].amounts, "1,000,000 nanoseconds, 100.00%")

    def test_two_columns(self):
        text = "m;a 100 500\nm;b 300 100\nm;c 400 400\nm;gone 50 0\n"
        for chart in ([], ["--flamechart"]):
            frames = self.frames(*chart, text=text)
            self.assertEqual({name: frame.amounts for name, frame in frames.items()}, {
                "all": "1,000 samples, 100%", "m": "1,000 samples, 100.00%; 0.00%",
                "a": "500 samples, 50.00%; +40.00%", "b": "100 samples, 10.00%; -20.00%",
                "c": "400 samples, 40.00%; 0.00%"})
            self.assertEqual([frames["a"].color, hue(frames["b"].color), frames["c"].color],
                             [(255, 0, 0), "blue", (255, 255, 255)])
        negated = self.frames("--negate", text=text)["a"]
        self.assertEqual((negated.color, negated.amounts[-7:]), ((0, 0, 255), "-40.00%"))

    def test_the_corpus_keeps_its_totals(self):
        need_corpus()
        rows = [line.split("\t") for line in (CORPUS / "MANIFEST.tsv").read_text().splitlines()]
        rows = [row for row in rows if "folded/" in row[0] and row[5].isdigit() and int(row[5])]
        self.assertGreater(len(rows), 10)
        for row in rows:
            with self.subTest(row[0]):
                root = frames_of(self.svg(CORPUS / row[0], text=""))[0]
                self.assertEqual(root.amounts, f"{int(row[5]):,} samples, 100%")


class Colours(Drawing):
    def test_plain_palettes(self):
        for palette in ("red", "green", "blue", "aqua", "yellow", "purple", "orange"):
            self.assertEqual(set(self.hues(palette, "abcdefgh")), {palette})
        for palette, hues in [("hot", {"red", "orange", "yellow"}), ("mem", {"green", "aqua"}),
                              ("io", {"blue"}), ("wakeup", {"aqua"})]:
            self.assertEqual(set(self.hues(palette, [f"f{i}" for i in range(50)])), hues)

    def test_language_palettes(self):
        for palette, expected in {
            "java": {"a_[j]": "green", "b_[i]": "aqua", "Ljava/util/Map": "green", "A:::b": "green",
                     "A::b": "yellow", "c_[k]": "orange", "read": "red"},
            "js": {"f /a.js_[j]": "green", "Builtin_[j]": "aqua", "v8::Run": "yellow",
                   "g /b.js:1": "green", "Stub:Call": "aqua", "c_[k]": "orange", "read": "red"},
            "perl": {"A::b": "yellow", "Perl_run": "green", "x.pl": "green", "c_[k]": "orange",
                     "read": "red"},
        }.items():
            self.assertEqual(self.hues(palette, list(expected)), list(expected.values()))

    def test_separators_and_wakers(self):
        frames = frames_of(self.svg("--colors=chain", text="f;-;g;--;f;h 1\n"))[1:]
        self.assertEqual([frames[1].color, frames[3].color], [(200,) * 3, (160,) * 3])
        self.assertEqual([hue(frames[i].color) for i in (0, 2, 4, 5)],
                         ["blue", "blue", "aqua", "aqua"])

    def test_a_stack_without_a_waker_gets_no_separator(self):
        self.assertEqual(list(self.frames("--colors=chain", text="f;g 1\n")), ["all", "f", "g"])

    def test_backgrounds(self):
        for options, bottom in [([], "#eeeeb0"), (["--colors=mem"], "#e0ffe0"),
                                (["--colors=io"], "#e0e0ff"), (["--colors=red"], "#e8e8e8"),
                                (["--bgcolors=blue"], "#e0e0ff"), (["--bg=#102030"], "#102030")]:
            stops = ElementTree.fromstring(self.svg(*options)).findall(f".//{SVG}stop")
            self.assertEqual(stops[1].get("stop-color"), bottom)

    def test_only_random_colours_differ_between_runs(self):
        self.assertEqual(self.svg(), self.svg())
        self.assertNotEqual(self.svg("--random"), self.svg("--random"))
        frames = self.frames("--hash", text="tcp_send_one;libc`tcp_read_one;vfs_read_one 1\n")
        self.assertEqual(frames["tcp_send_one"].color, frames["libc`tcp_read_one"].color)
        self.assertNotEqual(frames["tcp_send_one"].color, frames["vfs_read_one"].color)

    def test_a_kept_palette_paints_only_new_functions(self):
        before = self.frames("--cp", "--random", text=STACKS + "operator-> 50\n")
        after = self.frames("--cp", "--colors", "mem", text=STACKS + "operator->;fresh 50\n")
        self.assertEqual({name for name in after if name not in before
                          or after[name].color != before[name].color}, {"fresh"})
        self.assertEqual(after["fresh"].color[0], 0)
        lines = (self.dir / "palette.map").read_text().splitlines()
        self.assertEqual([line.rsplit("->", 1)[0] for line in lines],
                         ["", "emit", "fresh", "lex", "main", "operator->", "parse", "write_[k]"])
        self.assertIn("lex->rgb(%d,%d,%d)" % before["lex"].color, lines)

    def test_a_palette_from_elsewhere_is_used_and_kept(self):
        path = self.write("palette.map",
                          "\ufefflex->rgb(1,2,3)\r\n\r\nmain->#0a0b0c\r\nx->teal\r\n")
        frames = self.frames("--cp")
        self.assertEqual((frames["lex"].color, frames["main"].color), ((1, 2, 3), (10, 11, 12)))
        self.assertIn("x->teal\n", path.read_text())
        path.write_text("my notes\n")
        self.assertIn("palette.map: line 1",
                      self.wick("flamegraph", "--cp", stdin=STACKS, status=1).stderr)
        self.assertEqual(path.read_text(), "my notes\n")


class Words(Drawing):
    def test_perl_spellings_and_a_link(self):
        (self.dir / "flamegraph.pl").symlink_to(WICK)
        done = self.command("./flamegraph.pl", self.write("in", STACKS), "-Color=java", "-tit", "T",
                            "--inv")
        self.assertEqual(done.stdout.encode(),
                         self.svg("--colors", "java", "--title", "T", "--inverted"))

    def test_texts_and_fonts(self):
        svg = self.svg("--title", "a < b &amp; c", "--subtitle", "\"sub\"", "--notes", "x --> y--",
                       "--nametype", "File:", "--fonttype", "Some \"Font\"", "--fontsize", "20",
                       "--fontwidth", "5")
        document = ElementTree.fromstring(svg)
        self.assertEqual([document.findtext(f".//*[@id='{key}']") for key in ("title", "subtitle")],
                         ["a < b & c", '"sub"'])
        self.assertEqual((document.get("font-family"), document.get("font-size")),
                         ('Some "Font"', "20"))
        self.assertIn(b"<!-- NOTES: x - -&gt; y- - -->", svg)
        self.assertIn(b'"nameType":"File:"', svg)
        self.assertEqual(frames_by_name(svg)["parse"].label, "par…")

    def test_the_declared_encoding_is_true(self):
        svg = self.svg("--encoding", "ISO-8859-1", text="café;日本 1\n")
        self.assertTrue(svg.startswith(b'<?xml version="1.0" encoding="ISO-8859-1"?>'))
        self.assertEqual(list(frames_by_name(svg)), ["all", "café", "日本"])

    def test_name_attributes(self):
        self.write("attributes", "lex\thref=lex.html?a=1&b=2&amp;c=3\ttitle=The <lexer>\r\n\r\n"
                   "emit\tid=e\tclass=hot\tg_extra=opacity='0.5' id=\"again\"\n"
                   "parse\thref=p.html\ttarget=_blank\ta_extra=rel=\"next\"\n")
        frames = self.frames("--nameattr", "attributes")
        self.assertEqual(frames["The <lexer>"].element.attrib,
                         {XLINK + "href": "lex.html?a=1&b=2&c=3", "target": "_top"})
        self.assertEqual(frames["emit"].element.attrib,
                         {"id": "e", "class": "hot", "opacity": "0.5"})
        self.assertEqual(frames["parse"].element.attrib,
                         {XLINK + "href": "p.html", "target": "_blank", "rel": "next"})
        for text, message in [("ok\tid=1\nlex\n", "line 2: no tab"),
                              ("lex\tg_extra=><g\n", "line 1: '><g' is not an XML attribute")]:
            done = self.wick("flamegraph", "--nameattr", self.write("bad", text), status=1)
            self.assertIn(message, done.stderr)

    def test_wrong_values_are_named(self):
        for option in ["--colors=pink", "--bgcolors=pink", "--minwidth=wide", "--width=5",
                       "--factor=nan", "--encoding=UTF-16", "--encoding=a\"b"]:
            done = self.wick("flamegraph", option, stdin=STACKS, status=2)
            self.assertIn(option.split("=")[1], done.stderr)
            self.assertEqual(done.stdout, "")

    def test_no_stacks_give_a_picture_that_says_so(self):
        for text in ("", "a 0\n", "no numbers here\n"):
            done = self.wick("flamegraph", stdin=text, status=2)
            self.assertIn("ERROR", ElementTree.fromstring(done.stdout).findtext(f"{SVG}text"))
            self.assertTrue(done.stderr.startswith("wick: "))


class Difffolded(Scenario):
    def diff(self, before, after, *options, **checks):
        return self.wick("difffolded", *options, self.write("before", before),
                         self.write("after", after), **checks)

    def test_columns_and_flags(self):
        before, after = "m;a 10\nm;0x1f;b 5\nm;a 5\nm;old 10\n", "m;0xAB;b 40\nm;a 30\nm 30\n"
        self.assertEqual(self.diff(before, after).stdout,
                         "m 0 30\nm;0x1f;b 5 0\nm;0xAB;b 0 40\nm;a 15 30\nm;old 10 0\n")
        for options in (["-ns"], ["-s", "-n"]):
            self.assertEqual(self.diff(before, after, *options).stdout,
                             "m 0 30\nm;0x...;b 16 40\nm;a 50 30\nm;old 33 0\n")

    def test_weights_stay_exact(self):
        self.assertEqual(self.diff("a 0.125\n", "a 7\n").stdout, "a 0.125 7\n")
        self.assertEqual(self.diff("a 3\n", "a 18446744073709551615\n", "-n").stdout,
                         "a 18446744073709551615 18446744073709551615\n")
        self.assertIn("64 bits", self.diff("a 0.5\n", "a 18446744073709551615\n", status=1).stderr)

    def test_other_formats_and_their_units(self):
        time = perf_script([(1, "app", 1, 1, "main")])
        done = self.diff(time, time + time)
        self.assertEqual(done.stdout, "app;main 1000000 2000000\n")
        self.assertIn("nanoseconds", done.stderr)
        faults = time.replace("cpu-clock", "page-faults")
        self.assertIn("add -n", self.diff(time, faults, status=1).stderr)

    def test_wrong_inputs(self):
        self.assertIn("two profiles", self.wick("difffolded", "one", status=2).stderr)
        self.assertIn("difference already", self.diff("m;a 1 2\n", "m;a 1\n", status=1).stderr)

    def test_the_corpus_through_a_link(self):
        need_corpus()
        folder = CORPUS / "diff-folded"
        (self.dir / "difffolded.pl").symlink_to(WICK)
        for name, options in [("default", []), ("normalize", ["-n"]), ("strip_hex", ["-s"])]:
            done = self.command("./difffolded.pl", *options, folder / "dd-before.folded",
                                folder / "dd-after.folded")
            self.assertCountEqual(done.stdout.splitlines(),
                                  (folder / f"dd-diff-{name}.folded").read_text().splitlines())
