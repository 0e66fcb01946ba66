"""The viewer's graphs, tables and searches, through a real terminal."""

import json
import os
import re

from harness import compile_program, need_root, optimised_only, parse_folded
from pprof_file import PprofFile, message
from viewing import ViewerScenario, frames_of, graph_of, shop, words


class FlameGraph(ViewerScenario):
    def test_widths_are_shares_and_the_orders_are_by_name_or_weight(self):
        terminal = self.view()
        screen = self.compare(terminal, "flame")
        row = screen.find("parse")[1]
        self.assertEqual(frames_of(screen, row), [(0, 4, "fl…"), (4, 40, "parse"),
                                                  (44, 40, "render"), (84, 16, "compress")])
        terminal.keys("s")
        self.graph(terminal, "server worker lo…", "all")
        terminal.keys("s", "i")
        self.compare(terminal, "icicle")

    def test_arrows_and_vim_keys_move_alike(self):
        terminal = self.view()
        for up, down, left, right in (("Up", "Down", "Left", "Right"), "kjhl"):
            for key, name in ((up, "server"), (up, "main"), (up, "parse"), (right, "render"),
                              (right, "compress"), (down, "work"), (left, "main"), ("Home", "all")):
                terminal.keys(key)
                self.selected(terminal, name)
            terminal.keys("End", "Home")
        terminal.keys("End")
        self.selected(terminal, "lex", words("total 3.00 s 24.0% self 3.00 s 24.0% 60.0% of its"))

    def test_zooming_by_keys_and_by_mouse(self):
        terminal = self.view()
        terminal.keys("k", "k", "k", "Enter")
        self.compare(terminal, "zoomed")
        terminal.keys("Escape")
        screen = terminal.expect("render")
        terminal.hover(*screen.find("sys_wr"))
        self.selected(terminal, "sys_write", "[kernel]", words("total 1.00 s 8.0%"), "parse")
        terminal.click(*screen.find("render"))
        screen = self.graph(terminal, "blend sys_write", "render", "main", "server", "all")
        terminal.click(*screen.find("blend"))
        self.graph(terminal, "blend", "render", "main", "server", "all")
        terminal.click(5, 10, button=2)
        terminal.expect("sys_write", without="parse")

    def test_a_reversed_graph_merges_the_leaves(self):
        terminal = self.view()
        terminal.keys("r")
        screen = self.graph(terminal, "fl… lex memcpy sys_wr… walk", "all")
        self.assertTrue(screen.has("reversed") and screen.has(words("memcpy 48.0%")))

    def test_each_grouping(self):
        terminal = self.view(size=(300, 30))
        for title, roots in (("by process", ["logger-200", "server-100 ", "96.0%"]),
                             ("by thread", ["server-100/100", "80.0%", "worker-100/101", "16.0%"]),
                             ("by CPU", ["0", "80.0%", "1", "20.0%"]),
                             ("ungrouped", ["main", "84.0%", "work", "16.0%"])):
            terminal.keys("g")
            self.assertRegex(terminal.expect(title).lines[-5], ".*".join(roots))

    def test_each_event_has_its_own_unit(self):
        profile = PprofFile(("off-cpu", "nanoseconds"), ("alloc", "bytes"), ("hits", "count"))
        profile.sample([profile.location("load")], [2_500_000, 3 << 20, 1234])
        self.write("events.pb", profile.bytes())
        terminal = self.view("events.pb --event off-cpu")
        for event, amount in (("off-cpu (1 of 3)", "2.50 ms"), ("alloc (2 of 3)", "3.00 MiB"),
                              ("hits (3 of 3)", "1,234")):
            terminal.expect(event, f"total {amount} ")
            terminal.keys("e")

    def test_a_deep_graph_opens_where_it_branches_and_scrolls(self):
        trunk = ";".join(f"start{depth:02}" for depth in range(40))
        crown = trunk.replace("start", "top")
        self.write("deep.folded", f"{trunk};left 3\n{trunk};right;{crown} 2\n")
        terminal = self.view("deep.folded", size=(80, 24))
        self.selected(terminal, "start39", "left", "right", "▲ deeper", "36 to the root")
        terminal.wheel(10, 10, -20)
        terminal.expect("top39", without=["deeper", "left"])
        terminal.wheel(10, 10, 40)
        terminal.expect("start00", without="to the root")
        terminal.keys("Home", "PageUp")
        self.selected(terminal, "start16")

    def test_a_frame_thinner_than_a_cell_can_be_reached(self):
        self.write("thin.folded", "a 100000\nneedle;eye 1\nz 100000\n")
        terminal = self.view("thin.folded")
        terminal.keys("k", "L", "Enter")
        self.graph(terminal, "eye", "needle", "all")


class SearchAndFilter(ViewerScenario):
    def test_a_search_shows_its_share_as_it_is_typed(self):
        terminal = self.view()
        plain = terminal.screen().cell("lex").background
        terminal.type("/wa")
        screen = terminal.expect("Search: wa", "16.0% in 3 frames")
        self.assertNotIn(screen.cell("walk").background, (plain, screen.cell("lex").background))
        self.assertNotEqual(screen.cell("lex").background, plain)
        terminal.type("lk|^MEM")
        terminal.expect("Search: walk|^MEM", "16.0% in 3 frames")
        terminal.keys("BSpace", "BSpace", "BSpace", "m", "e", "m")
        terminal.expect("64.0% in 5 frames")
        terminal.keys("Enter", "n")
        self.selected(terminal, "memcpy", "match 1 of 5", "total 4.00 s", "/walk|^mem: 64.0%")
        terminal.keys("N")
        terminal.expect("match 5 of 5")
        terminal.keys("/", "(")
        terminal.expect("no match")
        terminal.keys("Escape")
        self.assertEqual(terminal.expect("q quit").cell("lex").background, plain)

    def test_focus_ignore_and_hide_are_undone_one_by_one(self):
        terminal = self.view()
        terminal.type("/memcpy\rf")
        terminal.expect("focus memcpy", "6.00 s in 600", without="parse")
        terminal.type("/compress\rx")
        terminal.expect("focus memcpy · ignore compress", "4.00 s in 400")
        terminal.keys("End", "j", "j", "X")
        self.graph(terminal, "memcpy", "blend", "main", "server", "all")
        for gone, total in (("hide render", "4.00 s"), ("ignore compress", "6.00 s"),
                            ("focus memcpy", "12.5 s")):
            terminal.keys("u")
            terminal.expect(f"{total} in", without=gone)
        terminal.keys("u")
        terminal.expect("nothing to undo")
        terminal.type("/zzz\rf")
        terminal.expect("no samples pass the filters")
        terminal.keys("U")
        terminal.expect("12.5 s in")

    def test_recursion_folds_and_inlined_frames_go_while_the_zoom_holds(self):
        terminal = self.view()
        terminal.keys("R")
        self.assertEqual(terminal.expect("recursion folded").text.count("walk"), 1)
        terminal.click(*terminal.screen().find("memcpy"))
        self.graph(terminal, "memcpy", "blend", "render", "main", "server", "all")
        for rows in (["memcpy"], ["memcpy", "blend"]):
            terminal.keys("I")
            self.graph(terminal, *rows, "render", "main", "server", "all")

    def test_view_options_are_where_the_viewer_starts(self):
        terminal = self.view("--from 2s --to 4s --group all --hide parse shop.txt")
        terminal.expect("4.00 s in 400 samples", "2.0–4.0 s · ungrouped · hide parse")
        terminal.keys("a")
        terminal.expect("12.5 s in")


class Tables(ViewerScenario):
    def first_row(self, terminal, name, heading):
        terminal.until(lambda screen: screen.has(heading)
                       and name in screen.lines[screen.find(heading)[1] + 1], f"{name} first")

    def test_the_function_table_sorts_by_keys_and_by_clicks(self):
        terminal = self.view()
        terminal.keys("2")
        screen = self.compare(terminal, "functions")
        for name, heading in (("main", "Total▼"), ("blend", "Function▲"), ("sys_write", "Module▲")):
            terminal.keys("s")
            self.first_row(terminal, name, heading)
        for name, heading in (("main", "Total▼"), ("flush", "Total▲")):
            terminal.click(*screen.find("Total"))
            self.first_row(terminal, name, heading)
        terminal.type("/^w\r")
        terminal.expect("walk", "work", "of 2\n", without="parse")

    def test_callers_and_callees_count_recursion_once(self):
        terminal = self.view()
        terminal.keys("2", "j", "j", "Enter")
        screen = self.compare(terminal, "callers")
        terminal.click(*screen.find("parse"))
        self.selected(terminal, "parse", words("3.00 s 60.0% lex"), words("2.00 s 40.0% walk"))
        terminal.keys("Escape")
        self.selected(terminal, "walk", "2 callers")
        terminal.keys("Escape")
        self.selected(terminal, "walk", "3 of 11")

    def write_lines_profile(self, path):
        profile = PprofFile(("cpu", "nanoseconds"))
        function = profile.new_row(5, (2, profile.text("sum")), (4, profile.text(str(path))))
        for line, weight in ((2, 250), (3, 750)):
            profile.sample([profile.new_row(4, (4, message((1, function), (2, line))))], [weight])
        return self.write("lines.pb", profile.bytes())

    def test_source_lines_have_their_shares(self):
        source = self.write("sum.c", "\ufeffint sum()\r\n\tfor (;;)\r\n\t\tadd(\x1b[2J);\r\n")
        self.write_lines_profile(source)
        terminal = self.view("lines.pb")
        terminal.keys("4")
        terminal.expect(words("1 int sum()"), words("25.0% 25.0% 2 for (;;)"), "sum.c:2",
                        words("75.0% 75.0% 3 add(\ufffd[2J);"), "line 3: 750 ns")
        terminal.keys("Enter")
        terminal.expect("line 2: 250 ns")

    def test_without_the_file_the_lines_still_have_their_shares(self):
        self.write_lines_profile("/nowhere/sum.c")
        terminal = self.view("lines.pb")
        terminal.keys("4")
        terminal.expect("/nowhere/sum.c", words("75.0% 75.0% 3"), re.compile("not find|No such"))

    def test_another_user_s_profile_cannot_show_root_s_files(self):
        need_root()
        self.write("secret", "one\ntwo\nswordfish\n").chmod(0o600)
        os.chown(self.write_lines_profile(self.dir / "secret"), 65534, 65534)
        terminal = self.view("lines.pb")
        terminal.keys("4")
        terminal.expect(words("75.0% 75.0% 3"), without="swordfish")

    @optimised_only
    def test_a_recorded_command_opens_with_its_status_and_its_source(self):
        program = compile_program("busy_line.c", "-g")
        terminal = self.view(f"-- {program}", size=(120, 30))
        terminal.expect("999 Hz", "% whole", "0 lost", "busy_line")
        terminal.keys("2", "4")
        terminal.expect(re.compile(r"(9\d|100)\.\d%.*the busy line"))
        terminal.quit()


class Pages(ViewerScenario):
    def test_help_lists_every_hinted_key_and_hints_can_be_clicked(self):
        terminal = self.view(size=(160, 40))
        screen = terminal.screen()
        terminal.click(*screen.find("help"))
        listed = self.compare(terminal, "help").text.split()
        for hint in screen.lines[-1].split("  "):
            self.assertIn(hint.split()[0], listed)
        terminal.keys("?")
        terminal.click(*screen.find("Functions"))
        terminal.expect("Self▼")
        terminal.keys("Tab")
        terminal.expect("2 callers")

    def test_problems_come_with_their_remedies(self):
        self.write("cut.txt", shop()[:5000])
        problems = self.info("cut.txt")["problems"]
        terminal = self.view("cut.txt", size=(240, 30))
        terminal.click(*terminal.expect("cut short").find("cut short"))
        terminal.expect(problems[-1]["what"], f"Remedy: {problems[-1]['fix']}")

    def test_what_a_profile_lacks_is_said(self):
        self.write("plain.folded", "a;b 1\n")
        terminal = self.view("plain.folded")
        self.assertEqual(graph_of(terminal.screen()), ["b", "a", "all"])
        for key, reason in (("]", "have no times"), ("g", "no tasks"), ("e", "only one event"),
                            ("p", "no more samples"), ("f", "first select a function")):
            terminal.keys(key)
            terminal.expect(reason)


class Export(ViewerScenario):
    def test_the_range_the_filters_and_the_zoom_are_exported_in_every_format(self):
        terminal = self.view("--from 2s --to 4s --hide main shop.txt")
        terminal.click(*terminal.screen().find("parse"))
        terminal.expect(without="compress")
        for name in ("a.folded", "a.wick", "a.pb.gz", "a.speedscope.json", "a.firefox.json",
                     "a.svg", "a.html"):
            terminal.type(f"E{name}\r")
            terminal.expect(f"wrote {name}")
        expected = {("server", "parse", "lex"): 10**9,
                    ("server", "parse", "walk", "walk", "walk"): 10**9}
        self.assertEqual(parse_folded((self.dir / "a.folded").read_text()), expected)
        for name in ("a.wick", "a.pb.gz", "a.speedscope.json"):
            self.assertEqual(self.folded(name, "--weight", "value", "--group", "all"),
                             {stack[1:]: weight for stack, weight in expected.items()})
        self.assertEqual(len(json.loads((self.dir / "a.firefox.json").read_text())["threads"]), 1)
        for name in ("a.svg", "a.html"):
            self.assertIn("walk", (self.dir / name).read_text())
            self.assertNotIn("compress<", (self.dir / name).read_text())

    def test_folded_recursion_is_exported_with_the_samples(self):
        terminal = self.view("--focus walk shop.txt")
        terminal.keys("R")
        terminal.expect("recursion folded")
        terminal.type("Ea.pb.gz\r")
        terminal.expect("wrote a.pb.gz")
        self.assertEqual(self.folded("a.pb.gz", "--group", "all"),
                         {("main", "parse", "walk"): 2 * 10**9})

    def test_mistakes_lose_nothing(self):
        kept = self.write("wick.svg", "precious")
        terminal = self.view()
        for name, complaint in (("a.png", "must end like"), ("no/a.svg", "no/a.svg: ")):
            terminal.type(f"E{name}\r")
            terminal.expect(complaint, "Save:")
            terminal.keys("Escape")
            terminal.expect("q quit")
        terminal.keys("E", "Enter")
        terminal.expect("wick.svg exists")
        self.assertEqual(kept.read_text(), "precious")
        terminal.keys("Enter")
        terminal.expect("wrote wick.svg")
        self.assertIn("<svg", kept.read_text())
