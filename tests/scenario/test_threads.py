"""Keeps every thread busy at once. `./dev test-threads` runs this under ThreadSanitizer."""

import shlex

from harness import Scenario, compile_program, weight_of
from terminal import TerminalScenario

KEYS = "kk\rr2j3\r451g]]-bvabRItT/spin\rnu\x1bpw1wpU"


def workload(milliseconds):
    """Threads, short processes and DWARF, so that the engine, the drain and the namers all work."""
    threads = compile_program("known_shares.c", "-g")
    inlined = compile_program("names/inlined.c", "-g")
    return f"{threads} {milliseconds} & for i in 1 2 3 4 5; do {inlined} 20; done; wait"


def perf_script(samples):
    return "".join(f"app {i % 5} {1 + i / 1000:.6f}: 1 cpu-clock:\n\t1 spin{i % 997} (/app)\n"
                   f"\t2 work{i % 31} (/app)\n\t3 main (/app)\n\n" for i in range(samples))


class Engine(Scenario):
    def test_each_back_end_while_files_rotate(self):
        for backend in ("auto", "perf"):
            with self.subTest(backend):
                self.wick("record", "--backend", backend, "--rotate", "200ms", "-o",
                          f"{backend}.wick", "-o", f"{backend}.svg", "sh", "-c", workload(400))
                stacks = self.folded(*self.dir.glob(f"{backend}.*.wick"))
                self.assertGreater(weight_of(stacks, lambda stack: "outer" in stack), 0)


class Importers(Scenario):
    def test_text_of_many_chunks_from_a_file_and_a_pipe(self):
        text = perf_script(30_000)
        self.assertEqual(weight_of(self.folded(self.write("in", text))), 30_000)
        self.assertEqual(self.wick("collapse", stdin=text).stdout,
                         self.wick("collapse", "in").stdout)

    def test_an_error_in_a_late_chunk_stops_every_worker(self):
        deep = "app 1 99.0: 1 cpu-clock:\n" + "\t1 f (/app)\n" * 100_001
        text = perf_script(10_000)
        self.assertIn("deeper", self.wick("info", "-", stdin=text + deep + text, status=1).stderr)


class Viewer(TerminalScenario):
    def press_everything(self, terminal):
        for key in KEYS:
            terminal.type(key)
        terminal.expect("q quit", without="working")

    def test_keys_while_a_recording_runs(self):
        command = shlex.quote(f"while [ ! -e done ]; do {workload(100)}; done")
        terminal = self.terminal(f"wick --live --window 2s -- sh -c {command}")
        terminal.expect("main")
        self.press_everything(terminal)
        self.write("done", "")
        terminal.expect("ended")
        terminal.quit()

    def test_keys_while_a_stream_arrives(self):
        self.write("in", perf_script(3000))
        terminal = self.terminal("while [ ! -e done ]; do cat in; sleep 0.1; done | wick view")
        terminal.expect("main")
        self.press_everything(terminal)
        self.write("done", "")
        terminal.expect("ended")
        terminal.quit()
