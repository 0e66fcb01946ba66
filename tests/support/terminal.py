"""A real terminal for tests: tmux on a socket of its own, driven by keys and mouse reports."""

import os
import re
import shlex
import subprocess
import unicodedata
from collections import namedtuple

from harness import WICK, Scenario, wait_until

# A colour is None, an index into the terminal's palette, or (red, green, blue).
Cell = namedtuple("Cell", "text foreground background attributes")
ATTRIBUTES = {1: "bold", 4: "underline", 7: "reverse"}
RESETS = {22: "bold", 24: "underline", 27: "reverse"}


def apply_codes(pen, codes):
    """The cell that PEN becomes after one SGR sequence."""
    while codes:
        code = codes.pop(0)
        side = "foreground" if code // 10 in (3, 9) else "background"
        if code == 0:
            pen = Cell("", None, None, frozenset())
        elif code in ATTRIBUTES:
            pen = pen._replace(attributes=pen.attributes | {ATTRIBUTES[code]})
        elif code in RESETS:
            pen = pen._replace(attributes=pen.attributes - {RESETS[code]})
        elif code in (38, 48):
            indexed = codes.pop(0) == 5
            color = codes.pop(0) if indexed else tuple(codes.pop(0) for _ in range(3))
            pen = pen._replace(**{side: color})
        elif code in (39, 49):
            pen = pen._replace(**{side: None})
        elif code >= 30:
            pen = pen._replace(**{side: code % 10 + (8 if code >= 90 else 0)})
    return pen


class Screen:
    """What a terminal shows: `cells[y][x]`, `lines[y]` and `text`."""

    def __init__(self, capture, width):
        self.cells = []
        pen = blank = Cell(" ", None, None, frozenset())
        for line in capture.split("\n")[:-1]:
            row = []
            for codes, character in re.findall(r"\x1b\[([\d;]*)m|(.)", line):
                if not character:
                    pen = apply_codes(pen, [int(code or 0) for code in codes.split(";")])
                elif unicodedata.combining(character):
                    row[-1] = row[-1]._replace(text=row[-1].text + character)
                else:
                    row.append(pen._replace(text=character))
                    if unicodedata.east_asian_width(character) in "WF":
                        row.append(pen._replace(text=""))
            self.cells.append(row + [blank] * (width - len(row)))
        self.lines = ["".join(cell.text for cell in row).rstrip() for row in self.cells]
        self.text = "\n".join(self.lines)

    def find(self, text, below=0):
        """The column and row where TEXT first starts."""
        for y in range(below, len(self.lines)):
            if text in self.lines[y]:
                before = self.lines[y].index(text)
                for x, cell in enumerate(self.cells[y]):
                    if before <= 0 and cell.text:
                        return x, y
                    before -= len(cell.text)
        raise AssertionError(f"no {text!r} in\n{self.text}")

    def cell(self, text, below=0):
        x, y = self.find(text, below)
        return self.cells[y][x]


class Terminal:
    """Runs a shell command line in FOLDER. When that ends, the screen says "[status N]"."""

    def __init__(self, folder, command, size=(100, 30), env=None):
        self.socket = folder / f"tmux-{id(self):x}"
        self.size = size
        variables = {"TERM": "xterm-256color", "COLORTERM": "truecolor", "LC_ALL": "C.UTF-8",
                     "NO_COLOR": "", "COLORFGBG": "", **(env or {})}
        exports = shlex.join(f"{name}={value}" for name, value in variables.items())
        script = f'export {exports}; trap : INT QUIT; {command}\necho "[status $?]"; read -r'
        self.tmux("new-session", "-d", "-x", size[0], "-y", size[1], "-c", folder,
                  "bash", "--norc", "-c", script)

    def tmux(self, *arguments):
        done = subprocess.run(
            ["tmux", "-u", "-S", self.socket, "-f", "/dev/null", *map(str, arguments)],
            env={**os.environ, "TMUX": "", "LC_ALL": "C.UTF-8"}, stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE, check=True)
        return done.stdout.decode()

    def close(self):
        self.tmux("kill-server")

    def ask(self, variable):
        """One of tmux's format variables, such as alternate_on or pane_tty."""
        return self.tmux("display-message", "-p", f"#{{{variable}}}").strip()

    def keys(self, *names):
        """Keys by tmux's names: "j", "Enter", "Escape", "Up", "C-z"."""
        self.tmux("send-keys", "--", *names)

    def type(self, text):
        self.tmux("send-keys", "-H", *(f"{byte:x}" for byte in text.encode()))

    def mouse(self, *reports):
        """Each report is xterm's button code, a column, a row, and "M", or "m" for a release."""
        self.type("".join(f"\x1b[<{code};{x + 1};{y + 1}{end}" for code, x, y, end in reports))

    def click(self, x, y, button=0):
        self.mouse((button, x, y, "M"), (button, x, y, "m"))

    def hover(self, x, y):
        self.mouse((35, x, y, "M"))

    def wheel(self, x, y, steps):
        """Negative steps go up."""
        self.mouse(*[(64 if steps < 0 else 65, x, y, "M")] * abs(steps))

    def drag(self, start, end):
        self.mouse((0, *start, "M"), (32, *end, "M"), (0, *end, "m"))

    def resize(self, width, height):
        self.size = (width, height)
        self.tmux("resize-window", "-x", width, "-y", height)

    def screen(self):
        return Screen(self.tmux("capture-pane", "-p", "-e", "-N"), self.size[0])

    def until(self, condition, what="the screen to change"):
        """The first screen that meets CONDITION twice running, so never a half-drawn one."""
        seen = [self.screen()]

        def settled():
            seen[:] = [self.screen(), seen[0]]
            for report in ("Sanitizer", "runtime error:"):
                assert report not in seen[0].text, seen[0].text
            return all(map(condition, seen))

        wait_until(settled, lambda: f"{what} in\n{seen[0].text}", timeout=30)
        return seen[0]

    def expect(self, *texts, without=()):
        """Wait for a screen with each of TEXTS, which may be compiled patterns, and not WITHOUT."""
        def has(screen, text):
            return text in screen.text if isinstance(text, str) else text.search(screen.text)

        absent = [without] if isinstance(without, str) else without
        return self.until(lambda screen: all(has(screen, text) for text in texts)
                          and not any(has(screen, text) for text in absent),
                          f"{texts} without {absent}")

    def quit(self, status=0):
        self.keys("q")
        return self.expect(f"[status {status}]")


class TerminalScenario(Scenario):
    def terminal(self, command, **options):
        """Run a shell command line, in which `wick` is the program under test."""
        path = f"PATH={shlex.quote(str(WICK.parent))}:$PATH"
        terminal = Terminal(self.dir, f"{path}; {command}", **options)
        self.addCleanup(terminal.close)
        return terminal
