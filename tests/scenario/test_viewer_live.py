"""The viewer while samples arrive: from a stream, a command or a running process."""

import os
import re

from harness import compile_program, need_root, optimised_only
from viewing import SERVER, ViewerScenario, ticks, words


class Streams(ViewerScenario):
    def follow(self, options=""):
        """The viewer at the end of a pipe that has had the first three seconds."""
        os.mkfifo(self.dir / "pipe")
        terminal = self.terminal(f"wick view {options} <pipe")
        self.pipe = open(self.dir / "pipe", "w")
        self.addCleanup(self.pipe.close)
        self.send(0, 300, "main;parse;lex")
        terminal.expect("● live", "q quit")
        return terminal

    def send(self, first, end, stack):
        self.pipe.write(ticks(SERVER, first, end, stack))
        self.pipe.flush()

    def test_the_graph_grows_while_order_selection_and_zoom_hold(self):
        terminal = self.follow()
        terminal.expect("growing", "3.00 s in 300")
        terminal.keys("k", "k", "k", "Enter", "k")
        self.selected(terminal, "lex")
        self.send(300, 900, "main;load")
        self.send(900, 1500, "main;parse;walk")
        self.selected(terminal, "lex", "15.0 s in 1,500", words("total 3.00 s 20.0%"))
        self.graph(terminal, "lex walk", "parse", "main", "server", "all")
        terminal.keys("Escape")
        self.graph(terminal, "load parse", "main", "server", "all")
        self.pipe.close()
        terminal.expect("stream ended")
        terminal.quit()

    def test_a_pause_holds_the_picture_and_loses_nothing(self):
        terminal = self.follow()
        terminal.expect("3.00 s in 300")
        terminal.keys("p")
        terminal.expect("paused")
        self.send(300, 5000, "main;load")
        self.pipe.close()
        terminal.expect("paused (ended since)", "3.00 s in 300", without="load")
        terminal.keys("p")
        terminal.expect("stream ended", "50.0 s in 5,000", "load")

    def test_a_window_slides_can_be_scrubbed_and_can_grow(self):
        terminal = self.follow("--window 4s")
        self.send(300, 601, "main;load")
        terminal.expect("last 4", "in 401 samples", "lex")
        terminal.keys("[")
        terminal.expect("5.50–6.00 s", without="lex")
        terminal.type("[" * 6)
        terminal.expect("2.50–3.00 s", "lex")
        self.send(601, 1001, "main;load")
        terminal.expect("has left the window", "in 401 samples", without="lex")
        terminal.keys("w")
        terminal.expect("growing")
        self.send(1001, 1500, "main;load")
        terminal.expect("in 900 samples")

    def test_a_growing_graph_can_slide_and_keeps_its_past(self):
        terminal = self.follow()
        self.send(300, 2000, "main;load")
        terminal.expect("20.0 s in")
        terminal.keys("w")
        terminal.expect("last 10", "10.0 s in 1,000", without="lex")
        terminal.keys("w")
        terminal.expect("20.0 s in", "lex")

    def test_quitting_does_not_wait_for_a_silent_stream(self):
        self.follow().quit()

    def test_a_stream_that_is_no_profile_gets_a_message(self):
        screen = self.terminal("printf '\\0\\1\\2' | wick").expect("[status 1]")
        self.assertIn("standard input", screen.text)


class Recordings(ViewerScenario):
    def setUp(self):
        super().setUp()
        self.program = compile_program("busy_line.c", "-g")

    def test_a_command_s_output_is_kept_in_a_pane_and_printed_at_the_end(self):
        os.mkfifo(self.dir / "go")
        script = f"seq 100 160; {self.program}; read x <go; echo last words >&2; exit 3"
        terminal = self.view(f"--live -- sh -c '{script}'")
        terminal.expect("● live", "main", "─ Output", " 160\n", without=" 101\n")
        terminal.keys("7", "Home")
        terminal.expect(" 101\n", "scrolled back")
        terminal.keys("1", "o")
        terminal.expect("main", without="─ Output")
        terminal.keys("o")
        (self.dir / "go").write_text("\n")
        terminal.expect("recording ended", "last words")
        self.assertIn("160\nlast words\n", terminal.quit(3).text)
        self.assertGreater(self.info("profile.wick")["events"][0]["samples"], 0)

    def test_a_command_too_short_to_draw_still_shows_its_output(self):
        terminal = self.terminal("wick --live -e alignment-faults -- echo brief")
        terminal.expect("brief\n", "[status 0]")

    @optimised_only
    def test_top_follows_a_process_and_leaves_it_running(self):
        process = self.spawn("sh", "-c", f"while :; do {self.program}; sleep 0.3; done")
        terminal = self.view(f"top -p {process.pid} --window 30s")
        terminal.expect("● live", "last 30", "busy_line", "main", "999 Hz")
        terminal.quit()
        self.assertIsNone(process.poll())
        self.assertFalse((self.dir / "profile.wick").exists())

    @optimised_only
    def test_each_event_is_live_in_its_unit_until_a_trigger_freezes_the_picture(self):
        need_root()
        os.mkfifo(self.dir / "go")
        script = "head -c 3M /dev/zero >/dev/null; read x <go; sync .; exec sleep 600"
        terminal = self.view("top -e io -e off-cpu --window 10m --trigger "
                             f"tracepoint:syscalls:sys_enter_fsync -- sh -c '{script}'")
        terminal.expect("● live", re.compile(r"io \(1 of 4\) · 6\.0\d MiB"))
        terminal.keys("e", "e")
        terminal.expect(re.compile(r"off-cpu \(3 of 4\) · [\d.]+ m?s in"), "waiting")
        (self.dir / "go").write_text("\n")
        terminal.expect("frozen: the trigger fired")
        terminal.quit()

    def test_a_recording_is_drawn_from_a_pipe_while_it_runs(self):
        os.mkfifo(self.dir / "go")
        script = f"echo chatter; {self.program}; read x <go"
        terminal = self.view(f"record -o - sh -c '{script}' 2>errors | wick")
        terminal.expect("● live", "busy_line", "main")
        terminal.keys("2")
        terminal.expect("Self▼")
        (self.dir / "go").write_text("\n")
        terminal.expect("stream ended")
        terminal.quit()
        self.assertIn("chatter\n", (self.dir / "errors").read_text())
