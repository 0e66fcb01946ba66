"""A made-up profile with round numbers, and ways to check the viewer's screen."""

import os
import re
import time

from harness import FIXTURES
from terminal import TerminalScenario

SERVER, WORKER, LOGGER = ("server", 100, 100, 0), ("worker", 100, 101, 1), ("logger", 200, 200, 1)
MODULES = {"memcpy": "/lib/libc.so.6", "sys_write": "[kernel.kallsyms]", "blend": "inlined"}


def sample(task, tick, stack, event="10000000 cpu-clock"):
    """As `perf script` prints it. A tick is 10 ms, and the stack is folded."""
    name, pid, tid, cpu = task
    frames = "".join(
        f"\t{'ffffffff81000000' if frame == 'sys_write' else '1000'} {frame}+0x1 "
        f"({MODULES.get(frame, '/bin/app')})\n" for frame in reversed(stack.split(";")))
    return f"{name} {pid}/{tid} [{cpu:03}] {100 + tick / 100:.6f}: {event}:\n{frames}\n"


def ticks(task, first, end, stack):
    return "".join(sample(task, tick, stack) for tick in range(first, end))


def shop():
    """Ten seconds, and 12.5 s of CPU time: the server parses for five, then renders for five."""
    return (ticks(SERVER, 0, 300, "main;parse;lex")
            + ticks(SERVER, 300, 500, "main;parse;walk;walk;walk")
            + ticks(SERVER, 500, 900, "main;render;blend;memcpy")
            + ticks(SERVER, 900, 1000, "main;render;sys_write")
            + ticks(WORKER, 200, 400, "work;compress;memcpy")
            + ticks(LOGGER, 800, 850, "main;flush")
            + sample(SERVER, 1000, "main;grow", "7 page-faults"))


def words(text):
    """A pattern for these words on one line, with any spaces or meters between them."""
    return re.compile(r"[ ▏▎▍▌▋▊▉█■]+".join(map(re.escape, text.split())))


def frames_of(screen, y):
    """(first column, width, label) for each frame in row Y; a frame ends with its edge."""
    found, start = [], None
    for x, cell in enumerate(screen.cells[y]):
        if start is None and cell.background is not None:
            start = x
        if cell.text in ("▉", "▍"):
            start = x if start is None else start
            label = "".join(cell.text for cell in screen.cells[y][start:x]).split()
            found.append((start, x + 1 - start, label[0] if label else ""))
            start = None
    return found


def graph_of(screen):
    """The labels of each row of frames, from the top."""
    rows = [frames_of(screen, y) for y in range(2, len(screen.cells) - 3)]
    return [" ".join(label for _, _, label in row if label) for row in rows if row]


class ViewerScenario(TerminalScenario):
    def view(self, arguments="shop.txt", **options):
        self.write("shop.txt", shop())
        terminal = self.terminal(f"wick {arguments}", **options)
        terminal.expect("q quit")
        return terminal

    def selected(self, terminal, name, *texts):
        """Wait until the detail line is about NAME."""
        return terminal.until(lambda screen: screen.lines[-3].split()[:1] == [name]
                              and all(map(screen.has, texts)), f"{name} selected, with {texts}")

    def graph(self, terminal, *rows):
        """Wait until the graph's rows end with these."""
        return terminal.until(lambda screen: graph_of(screen)[-len(rows):] == list(rows),
                              f"the rows {rows}")

    def compare(self, terminal, name):
        """Wait for the text of screens/NAME.txt. WICK_NEW_SCREENS=1 writes missing ones."""
        path = FIXTURES / "screens" / f"{name}.txt"
        if os.environ.get("WICK_NEW_SCREENS") and not path.exists():
            path.parent.mkdir(exist_ok=True)
            time.sleep(1)
            path.write_text(terminal.expect(without="working...").text + "\n")
        return terminal.until(lambda screen: screen.text + "\n" == path.read_text(),
                              f"this screen:\n{path.read_text()}\n")
