"""The viewer's timeline, its views of time, and its comparisons."""

from harness import need_root, parse_folded
from pictures import frames_by_name
from viewing import ViewerScenario, frames_of, graph_of, words

TIMELINE = 3  # a row of it; each of its 100 columns is a tenth of a second


class Timeline(ViewerScenario):
    def test_keys_step_widen_and_scrub_a_range(self):
        terminal = self.view()
        for keys, shown, total in (("]", "0.00–1.00", "1.00"), ("]]", "2.00–3.00", "2.00"),
                                   ("+", "1.5–3.5", "3.50"), ("<<", "1.3–3.3", "3.30"),
                                   ("-", "1.80–2.80", "1.80"), ("}}", "1.80–3.00", "2.20"),
                                   ("[", "0.60–1.80", "1.20")):
            terminal.type(keys)
            terminal.expect(f" {shown} s", f"{total} s in ")
        terminal.keys("a")
        terminal.expect("12.5 s in")
        terminal.keys("u")
        terminal.expect("0.60–1.80 s")

    def test_the_mouse_drags_scrubs_and_clears_a_range(self):
        terminal = self.view()
        terminal.drag((89, TIMELINE), (50, TIMELINE))
        screen = terminal.expect("5.0–9.0 s", "4.50 s in 450", without="parse")
        self.assertEqual([x for x, cell in enumerate(screen.cells[TIMELINE]) if cell.background],
                         list(range(50, 90)))
        terminal.wheel(60, TIMELINE, -10)
        terminal.expect("4.0–8.0 s", "parse")
        terminal.click(10, TIMELINE)
        terminal.expect("12.5 s in")

    def test_lanes_show_when_each_thread_ran_and_select_it(self):
        terminal = self.view()
        terminal.keys("t")
        terminal.click(*self.compare(terminal, "lanes").find("worker 101"))
        self.graph(terminal, "memcpy", "compress", "work", "worker", "all")
        terminal.keys("u")
        terminal.expect("12.5 s in")
        for thread, total in ((100, "10.0 s"), (101, "2.00 s"), (200, "500 ms")):
            terminal.keys("T")
            terminal.expect(f"thread {thread}", f"{total} in")

    def test_a_range_stands_beside_the_whole_each_with_its_own_grouping(self):
        terminal = self.view("--from 2s --to 4s shop.txt")
        terminal.keys("v")
        terminal.expect("2.0–4.0 s, by name: 4.00 s", "Whole profile, by name: 12.5 s")
        terminal.keys("V", "g", "g")
        terminal.expect("2.0–4.0 s, by name", "Whole profile, by thread")
        self.compare(terminal, "beside")
        terminal.keys("]")
        terminal.expect("4.0–6.0 s, by name: 2.00 s", "Whole profile, by thread: 12.5 s")

    def test_the_flame_chart_is_in_order_of_time_and_zooms(self):
        terminal = self.view()
        terminal.keys("5")
        screen = self.compare(terminal, "chart")
        self.assertEqual(frames_of(screen, screen.find("lex")[1]), [
            (0, 30, "lex"), (30, 20, "walk"), (50, 40, "blend"), (90, 10, "sys_write")])
        terminal.click(*screen.find("walk"))
        terminal.expect(" 3.0–5.0 s", without="render")
        terminal.keys("Escape")
        terminal.expect("render")

    def test_the_heat_map_shows_the_load_and_selects_ranges(self):
        terminal = self.view(size=(100, 26))
        terminal.keys("6")
        screen = terminal.expect("500 ms", "▏2 s")
        (two, top), four = screen.find("▏2 s"), screen.find("▏4 s")[0]
        half = screen.find("500 ms")[1]
        heat = [screen.cells[half][x].background for x in (two - 1, two, four - 1, four)]
        self.assertTrue(heat[0] == heat[3] != heat[1] == heat[2], heat)
        terminal.drag((two, half), (four, half - 1))
        terminal.expect("2.5–4.5 s", "3.50 s in 350")
        terminal.hover(two, top + 1)
        terminal.keys("Enter", "j", "j", "j", "j", "Enter")
        terminal.expect("2.00–2.25 s", "500 ms in 50", "compress")

    def test_a_range_in_the_middle_of_a_sleep_holds_that_much_of_it(self):
        need_root()
        self.wick("record", "-e", "wall", "sleep", "1")
        terminal = self.view("--from 600ms --to 800ms profile.wick")
        terminal.expect("wall · 200 ms in", "mostly waiting", "% waiting", "■ waiting")

    def test_a_range_is_set_aside_for_an_event_without_times(self):
        need_root()
        self.wick("record", "-e", "wall", "-e", "leaks", "sleep", "0.9")
        terminal = self.view("--from 600ms --to 700ms profile.wick")
        terminal.keys("e")
        terminal.expect("leaks (2 of 3)", "main", without=["0.700 s", "peak", "no samples"])
        terminal.keys("e")
        terminal.expect("leaks-count (3 of 3)")
        terminal.keys("e")
        terminal.expect("0.600–0.700 s", "100 ms in")


class Comparisons(ViewerScenario):
    def compare_files(self, *options):
        self.write("old.folded", "main;parse 4000\nmain;steady 2000\nmain;legacy 1000\n")
        self.write("new.folded", "main;parse 1000\nmain;steady 2010\nmain;hash 1990\n")
        return self.view(" ".join(["diff old.folded new.folded", *options]))

    def test_the_differential_graph_shows_what_came_and_went(self):
        screen = self.compare(self.compare_files(), "diff")
        self.assertEqual(graph_of(screen)[0], "hash legacy parse steady")
        more, less, gone, noise = (screen.cell(name).background
                                   for name in ("hash", "parse", "legacy", "steady"))
        self.assertGreater(more[0], more[2] + 50)
        self.assertGreater(less[2], less[0] + 50)
        self.assertGreater(gone[2], gone[0] + 50)
        self.assertEqual(len(set(noise)), 1)

    def test_side_by_side_has_one_scale_and_one_selection(self):
        terminal = self.compare_files()
        terminal.keys("v")
        terminal.expect("Old: 7,000 samples", "New: 5,000 samples")
        screen = self.compare(terminal, "diff-beside")
        self.assertEqual([width for _, width, _ in frames_of(screen, screen.find("main")[1])],
                         [49, 35])
        terminal.click(*screen.find("legacy"))
        self.selected(terminal, "legacy", "this code is gone", "1,000 → 0 samples gone")

    def test_the_table_has_amounts_or_shares(self):
        terminal = self.compare_files()
        terminal.keys("2")
        self.compare(terminal, "diff-table")
        terminal.keys("s", "s", "s")
        terminal.expect("Total▼", words("-28.6% main"))
        terminal.keys("%")
        terminal.expect("shares, both scaled to 5,000", words("+40.7%"))

    def test_a_comparison_is_exported_with_both_columns(self):
        terminal = self.compare_files()
        terminal.type("Eboth.folded\r")
        terminal.expect("wrote both.folded")
        self.assertEqual(parse_folded((self.dir / "both.folded").read_text()), {
            ("main", "hash 0"): 1990, ("main", "legacy 1000"): 0, ("main", "parse 4000"): 1000,
            ("main", "steady 2000"): 2010})

    def test_a_zoomed_comparison_is_exported_as_it_is_shown(self):
        self.write("both.folded", "main 500 500\nmain;other 9000 9000\nmain;parse 4 5\n"
                   "main;parse;lex 400 100\nmain;parse;old 100 0\nrest;parse 70 7\n")
        terminal = self.view("diff both.folded")
        terminal.keys("k", "k", "l", "Enter")
        self.graph(terminal, "parse", "main", "all")
        terminal.type("Ea.folded\rEa.svg\r")
        terminal.expect("wrote a.svg")
        self.assertEqual((self.dir / "a.folded").read_text(),
                         "main;parse 4 5\nmain;parse;lex 400 100\nmain;parse;old 100 0\n")
        frames = frames_by_name((self.dir / "a.svg").read_bytes())
        self.assertEqual([frames[name].amounts for name in ("all", "main", "parse")],
                         ["504 samples → 105 samples, -79.2%"] * 3)

    def test_two_ranges_of_one_profile(self):
        terminal = self.view("--to 2s shop.txt")
        terminal.keys("b")
        terminal.expect("old 0.0–2.0 s · new 2.0–4.0 s", "2.00 s → 4.00 s (+100.0%)",
                        words("lex -50.0%"), words("compress new"))
        terminal.keys("]", "2")
        terminal.expect("new 4.0–6.0 s", words("-2.00 s gone 2.00 s 0 ns gone lex"))
        terminal.keys("b")
        terminal.expect("2.00 s in 200", without="old")
