"""The viewer: keys on a million frames, ranges of ten million samples, and rest"""

import fcntl
import os
import pty
import re
import select
import shlex
import statistics
import struct
import subprocess
import termios
import time
from pathlib import Path

from harness import WICK
from measure import cost_of, report

COLUMNS, ROWS, ROUNDS = 200, 50, 5
END_OF_PICTURE = b"\x1b[?2026l"
UP, DOWN, RIGHT, LEFT, PAGE_UP, HOME, END = ("\x1b[" + end for end in "A B C D 5~ H F".split())
BACK = "\x7f"  # Esc does the same, after a pause in case it starts a sequence
# Each of these keys changes the picture, and each list ends where it began.
GRAPH_KEYS = {
    "move": [UP, UP, RIGHT, UP, "L", DOWN, HOME, PAGE_UP, HOME, END, HOME],
    "zoom": [UP, UP, "\r", UP, "\r", BACK, BACK, HOME],
    "hover": [f"\x1b[<35;{x};{ROWS - 8}M" for x in (20, 90, 150)] + [UP, HOME],
    "sort, icicle": ["s", "i", "i", "s"],
    "search as you type": ["/", *"method_1.*7$", "\r", "n", "n", "N", BACK, HOME],
    "function table": ["]", "a", "2", DOWN, "s", "s", LEFT, LEFT, "1"],
    "callers and source": ["2", END, "3", UP, "\r", "4", "1", "2", "3", "4", "1"],
    "filter, group, undo": [UP, UP, "x", "u", "R", "u", HOME],
}
RANGE_KEYS = {
    "step and scrub": ["]", "]", "]", ">", ">", "[", "a"],
    "widen and narrow": ["]", "+", "+", "+", "-", "a"],
    "drag": [f"\x1b[<0;{start};4M\x1b[<32;{end};4M\x1b[<0;{end};4m"
             for start, end in ((2, 190), (20, 40), (60, 199), (3, 90))] + ["a"],
}


class Viewer:
    """wick on a bare pseudo-terminal, so that no emulator's time is counted."""

    def __init__(self, profile):
        self.pid, self.terminal = pty.fork()
        if not self.pid:
            fcntl.ioctl(0, termios.TIOCSWINSZ, struct.pack("4H", ROWS, COLUMNS, 0, 0))
            os.execve(WICK, [WICK, "--theme", "dark", profile],
                      {"TERM": "xterm-256color", "COLORTERM": "truecolor"})
        self.read_picture()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        os.close(self.terminal)
        os.waitpid(self.pid, 0)

    def read_picture(self):
        picture = b""
        while not picture.endswith(END_OF_PICTURE):
            if not select.select([self.terminal], [], [], 60)[0]:
                raise TimeoutError("the viewer drew nothing")
            picture += os.read(self.terminal, 1 << 16)
        return picture

    def cpu(self):
        """Seconds that the thread which draws has run."""
        return int(Path(f"/proc/{self.pid}/schedstat").read_text().split()[0]) / 1e9

    def status(self, field):
        return int(re.search(rf"^{field}:\s*(\d+)", Path(f"/proc/{self.pid}/status").read_text(),
                             re.M)[1])

    def is_at_rest(self):
        state = Path(f"/proc/{self.pid}/stat").read_text().rsplit(")", 1)[1].split()[0]
        return state == "S" and self.status("Threads") == 1

    def press(self, key):
        """Milliseconds to the next picture, the CPU's share of them, and those to the last one."""
        cpu, started = self.cpu(), time.perf_counter()
        os.write(self.terminal, key.encode())
        self.read_picture()
        answered = finished = time.perf_counter()
        cpu = self.cpu() - cpu
        calm = 0
        while calm < 3:
            if select.select([self.terminal], [], [], 0.002)[0]:
                self.read_picture()
                finished, calm = time.perf_counter(), 0
            calm = calm + 1 if self.is_at_rest() else 0
        return (answered - started) * 1000, cpu * 1000, (finished - started) * 1000


def slowest(viewer, keys):
    """For each of press()'s figures: the worst key's median."""
    rounds = [[viewer.press(key) for key in keys] for _ in range(ROUNDS)]
    medians = [[statistics.median(figures) for figures in zip(*key)] for key in zip(*rounds)]
    return [max(figures) for figures in zip(*medians)]


def large_profile(path, stacks, samples):
    subprocess.run([WICK.parent / "bench-large_profile", path, str(stacks), str(samples)],
                   check=True)
    return path


def memory_under_churn(processes):
    """Peak bytes of a window of 10 s on a stream with 1,000 new programs in each of its seconds."""
    line = ('"job%d %d/%d [000] %.3f: 1000000 cpu-clock:\\n\\t1 work%d+0x1 (/bin/job%d)\\n\\n", '
            "i, i, i, i / 1000, i, i")
    stream = f"awk 'BEGIN {{ for (i = 1; i <= {processes}; i++) printf {line} }}'"
    return cost_of(f"{stream} | {shlex.quote(str(WICK))} view --window 10s").memory


def run(scratch):
    with Viewer(large_profile(scratch / "frames.wick", 1_000_000, 1_000_000)) as viewer:
        for name, keys in GRAPH_KEYS.items():
            answered, cpu, finished = slowest(viewer, keys)
            report(f"1,000,000 frames, slowest key: {name}", answered, " ms",
                   f"{cpu:.1f} ms of CPU; all drawn after {finished:.0f} ms", at_most=16)
    with Viewer(large_profile(scratch / "samples.wick", 100_000, 10_000_000)) as viewer:
        for name, keys in RANGE_KEYS.items():
            _, cpu, finished = slowest(viewer, keys)
            report(f"10,000,000 samples, slowest new range: {name}", finished, " ms",
                   f"{cpu:.1f} ms of CPU", at_most=50)
        report("10,000,000 samples: peak memory", viewer.status("VmHWM") * 1024 / 1e6, " MB",
               at_most=400)
        cpu, wakes = viewer.cpu(), viewer.status("voluntary_ctxt_switches")
        time.sleep(3)
        report("CPU time in 3 idle seconds", (viewer.cpu() - cpu) * 1000, " ms",
               f"{viewer.status('voluntary_ctxt_switches') - wakes} wake-ups", at_most=0)
    few, many = memory_under_churn(500_000), memory_under_churn(2_000_000)
    report("a sliding window's memory, with 4 times the processes", many / few, "x",
           f"{few / 1e6:.0f} MB, then {many / 1e6:.0f} MB", at_most=1.5)
