"""The viewer on every kind of terminal, and what it leaves behind."""

import os
import signal

from harness import SANITIZED, wait_until
from viewing import ViewerScenario, frames_of, shop

PLAIN = {"COLORTERM": ""}


def colors_of(screen):
    return {color for row in screen.cells for cell in row
            for color in (cell.foreground, cell.background)} - {None}


class Abilities(ViewerScenario):
    def test_each_depth_of_colour_keeps_to_its_own_and_parts_the_frames(self):
        self.write("twins.folded", "".join(f"main;f{number} 1\n" for number in range(50)))
        for env, allowed in (({}, lambda color: isinstance(color, tuple)),
                             (PLAIN, lambda color: color in range(16, 256)),
                             ({**PLAIN, "TERM": "xterm"}, lambda color: color in range(16))):
            screen = self.view("twins.folded", env=env).screen()
            self.assertTrue(all(map(allowed, colors_of(screen))), colors_of(screen))
            self.assertEqual([width for _, width, _ in frames_of(screen, -6)], [2] * 50)

    def test_without_colour_the_selection_and_the_range_still_show(self):
        terminal = self.view(env={"NO_COLOR": "1"})
        terminal.keys("k", "]")
        screen = terminal.expect(">server", "━" * 10)
        self.assertEqual(colors_of(screen), set())
        self.assertIn("reverse", screen.cell("parse").attributes)

    def test_a_serial_console_gets_ascii_in_every_view(self):
        terminal = self.view(size=(80, 24), env={**PLAIN, "TERM": "vt220"})
        self.compare(terminal, "ascii")
        for key, text in (("t", "worker 101"), ("2", "Selfv"), ("3", "callers"), ("5", "- server"),
                          ("6", "+0"), ("?", "Moving")):
            terminal.keys(key)
            self.assertTrue(terminal.expect(text).text.isascii())
        self.assertTrue(self.view("--ascii shop.txt").screen().text.isascii())

    def test_the_theme_follows_the_background(self):
        def is_light(screen):
            return min(screen.cells[-1][-1].background) > 128

        self.assertTrue(is_light(self.view("--theme light shop.txt").screen()))
        self.assertTrue(is_light(self.view(env={"COLORFGBG": "0;15"}).screen()))
        terminal = self.view()
        self.assertFalse(is_light(terminal.screen()))
        terminal.type("\x1b]11;rgb:ffff/ffff/ffff\x1b\\")
        terminal.until(is_light)

    def test_long_names_keep_their_own_part_and_can_be_read_in_full(self):
        name = "std::map<" + "std::basic_string<char>, " * 6 + "int>::lower_bound"
        self.write("long.folded", f"{name} 1\n<alloc::string::String as core::cmp::Ord>::cmp 1\n"
                   "std::panicking::catch::<&dyn core::ops::Fn<()>, i32> 1\nz 1\n")
        terminal = self.view("long.folded", size=(80, 24))
        screen = terminal.expect("String::cmp▉", "map<…>::lower_bound▉", "…catch::<…> ")
        terminal.hover(*screen.find("lower_bound"))
        terminal.expect("std::map<…>::lower_bound", "d in full")
        terminal.keys("d", "k", "l")
        terminal.until(lambda screen: name.replace(" ", "") in "".join(screen.text.split()))

    def test_wide_characters_keep_the_columns(self):
        self.write("wide.folded", "主;日本語のとても長い関数の名前 1\n主;cafe\u0301 4\n")
        screen = self.view("wide.folded").screen()
        self.assertEqual(frames_of(screen, -6),
                         [(0, 80, "cafe\u0301"), (80, 20, "日本語のとても長い…")])

    def test_control_bytes_never_reach_the_terminal(self):
        evil = "\x1b]2;owned\x07\x1b[?1049l\x9b2J"
        self.write(evil, shop().replace("lex", f"lex{evil}").replace("worker", "w\x1b[2J")
                   .replace("libc.so.6", f"lib{evil}"))
        terminal = self.view(f"'./{evil}'")
        for keys, text in ((["End"], "lex\ufffd]2"), ("t", "w\ufffd[2J 101"), ("2", "Self"),
                           ("3", "lib\ufffd]2"), ("5", "─ w\ufffd[2J"), ("1Gf", "focus lex\ufffd")):
            terminal.keys(*keys)
            terminal.expect(text, "q quit")
        self.assertNotEqual(terminal.ask("pane_title"), "owned")
        self.assertEqual(terminal.ask("alternate_on"), "1")

    def test_every_view_survives_every_size(self):
        terminal = self.view()
        terminal.keys("t", "]", "v")
        for size in ((1, 1), (9, 4), (24, 9), (300, 3), (3, 70)):
            terminal.resize(*size)
            wait_until(lambda: self.command("stty", "-F", terminal.ask("pane_tty"), "size").stdout
                       == f"{size[1]} {size[0]}\n", "the new size")
            terminal.type("".join(f"{view}jlG\r" for view in "23456!?1") + "/a\x1b\x1b")
        terminal.resize(80, 24)
        terminal.type("1U0tjj")
        terminal.until(lambda screen: frames_of(screen, -4) == [(0, 80, "all")])
        terminal.quit()


class Leaving(ViewerScenario):
    def start(self):
        """The viewer in an interactive shell, and its process id."""
        self.write("shop.txt", shop())
        terminal = self.terminal("ulimit -c 0; HISTFILE= PS1='$ ' exec dash -i")
        terminal.expect("$")
        self.modes = self.modes_of(terminal)
        terminal.type("sh -c 'echo $$ >pid; exec wick shop.txt'\r")
        terminal.expect("q quit")
        self.assertEqual(self.modes_of(terminal)[0], "1 1 0 0")
        return terminal, int((self.dir / "pid").read_text())

    def modes_of(self, terminal):
        return (terminal.ask("alternate_on} #{mouse_any_flag} #{cursor_flag} #{wrap_flag"),
                self.command("stty", "-F", terminal.ask("pane_tty"), "-g").stdout)

    def assert_restored(self, terminal, status):
        wait_until(lambda: self.modes_of(terminal) == self.modes, "the modes of before")
        terminal.type("echo status=$?\r")
        terminal.expect("exec wick shop.txt", f"status={status}\n", without="q quit")

    def test_quitting_and_ctrl_c(self):
        for key, status in (("q", 0), ("C-c", 130)):
            terminal, _ = self.start()
            terminal.keys(key)
            self.assert_restored(terminal, status)

    def test_signals_and_crashes(self):
        # The sanitizers have their own way with a crash.
        crashes = [] if SANITIZED else [signal.SIGSEGV, signal.SIGBUS, signal.SIGABRT]
        for number in [signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT, *crashes]:
            terminal, pid = self.start()
            os.kill(pid, number)
            self.assert_restored(terminal, 128 + number)

    def test_ctrl_z_and_back(self):
        terminal, _ = self.start()
        terminal.keys("k")
        before = self.selected(terminal, "server")
        terminal.keys("C-z")
        self.assert_restored(terminal, 128 + signal.SIGTSTP)
        terminal.type("fg\r")
        terminal.until(lambda screen: screen.text == before.text)
        terminal.keys("k")
        self.selected(terminal, "main")
