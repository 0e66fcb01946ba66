"""A real terminal: tmux on a socket of its own, driven by keys and mouse reports."""

from __future__ import annotations

import os
import re
import shlex
import subprocess
import time
import unicodedata
from pathlib import Path
from typing import Callable, NamedTuple, Sequence, Union

# The terminal's own colour, an index into its palette, or red, green and blue.
Color = Union[None, int, tuple[int, int, int]]
Text = Union[str, re.Pattern[str]]
ATTRIBUTES = {1: "bold", 4: "underline", 7: "reverse"}
RESETS = {22: "bold", 24: "underline", 27: "reverse"}
PATIENCE = 60


class Cell(NamedTuple):
    text: str = " "  # empty for the right half of a wide character
    foreground: Color = None
    background: Color = None
    attributes: frozenset[str] = frozenset()


def apply_codes(pen: Cell, codes: list[int]) -> Cell:
    """The cell that PEN becomes after one SGR sequence."""
    while codes:
        code = codes.pop(0)
        color: Color = None
        if code == 0:
            pen = Cell()
        elif code in ATTRIBUTES:
            pen = pen._replace(attributes=pen.attributes | {ATTRIBUTES[code]})
        elif code in RESETS:
            pen = pen._replace(attributes=pen.attributes - {RESETS[code]})
        elif code in (38, 48):
            indexed = codes.pop(0) == 5
            color = codes.pop(0) if indexed else (codes.pop(0), codes.pop(0), codes.pop(0))
        elif code not in (39, 49):
            color = code % 10 + (8 if code >= 90 else 0)
        if code // 10 in (3, 9):
            pen = pen._replace(foreground=color)
        elif code // 10 in (4, 10):
            pen = pen._replace(background=color)
    return pen


class Screen:
    """What a terminal shows: `cells[y][x]`, `lines[y]` and `text`."""

    def __init__(self, capture: str, width: int) -> None:
        self.cells: list[list[Cell]] = []
        pen = Cell()
        for line in capture.split("\n")[:-1]:
            row: list[Cell] = []
            for codes, character in re.findall(r"\x1b\[([\d;]*)m|(.)", line):
                if not character:
                    pen = apply_codes(pen, [int(code or 0) for code in codes.split(";")])
                elif unicodedata.combining(character):
                    row[-1] = row[-1]._replace(text=row[-1].text + character)
                else:
                    row.append(Cell(character, *pen[1:]))
                    if unicodedata.east_asian_width(character) in "WF":
                        row.append(Cell("", *pen[1:]))
            self.cells.append(row + [Cell()] * (width - len(row)))
        self.lines = ["".join(cell.text for cell in row).rstrip() for row in self.cells]
        self.text = "\n".join(self.lines)

    def has(self, text: Text) -> bool:
        return text in self.text if isinstance(text, str) else bool(text.search(self.text))

    def find(self, text: str, below: int = 0) -> tuple[int, int]:
        """The column and row where TEXT first starts."""
        for y in range(below, len(self.lines)):
            if text in self.lines[y]:
                before = self.lines[y].index(text)
                for x, cell in enumerate(self.cells[y]):
                    if before <= 0 and cell.text:
                        return x, y
                    before -= len(cell.text)
        raise AssertionError(f"no {text!r} in\n{self.text}")

    def cell(self, text: str, below: int = 0) -> Cell:
        x, y = self.find(text, below)
        return self.cells[y][x]


class Terminal:
    """Runs a shell command line in FOLDER. When that ends, the screen says "[status N]"."""

    def __init__(self, folder: Path, command: str, size: tuple[int, int] = (100, 30),
                 env: dict[str, str] | None = None) -> None:
        self.socket = folder / f"tmux-{os.urandom(4).hex()}"
        self.size = size
        variables = {"TERM": "xterm-256color", "COLORTERM": "truecolor", "LC_ALL": "C.UTF-8",
                     "NO_COLOR": "", "COLORFGBG": "", **(env or {})}
        exports = shlex.join(f"{name}={value}" for name, value in variables.items())
        script = f'export {exports}; trap : INT QUIT; {command}\necho "[status $?]"; read -r'
        self.tmux("new-session", "-d", "-x", size[0], "-y", size[1], "-c", folder,
                  "bash", "--norc", "-c", script)

    def tmux(self, *arguments: object) -> str:
        done = subprocess.run(
            ["tmux", "-u", "-S", str(self.socket), "-f", "/dev/null", *map(str, arguments)],
            env={**os.environ, "TMUX": "", "LC_ALL": "C.UTF-8"}, stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE, check=True)
        return done.stdout.decode()

    def close(self) -> None:
        self.tmux("kill-server")

    def ask(self, variable: str) -> str:
        """One of tmux's format variables, such as alternate_on or pane_tty."""
        return self.tmux("display-message", "-p", f"#{{{variable}}}").strip()

    def keys(self, *names: str) -> None:
        """Keys by tmux's names: "j", "Enter", "Escape", "Up", "C-z"."""
        self.tmux("send-keys", "--", *names)

    def type(self, text: str) -> None:
        self.tmux("send-keys", "-H", *(f"{byte:x}" for byte in text.encode()))

    def mouse(self, *reports: tuple[int, int, int, str]) -> None:
        """Each report is xterm's button code, a column, a row, and "M", or "m" for a release."""
        self.type("".join(f"\x1b[<{code};{x + 1};{y + 1}{end}" for code, x, y, end in reports))

    def click(self, x: int, y: int, button: int = 0) -> None:
        self.mouse((button, x, y, "M"), (button, x, y, "m"))

    def hover(self, x: int, y: int) -> None:
        self.mouse((35, x, y, "M"))

    def wheel(self, x: int, y: int, steps: int) -> None:
        """Negative steps go up."""
        self.mouse(*[(64 if steps < 0 else 65, x, y, "M")] * abs(steps))

    def drag(self, start: tuple[int, int], end: tuple[int, int]) -> None:
        self.mouse((0, *start, "M"), (32, *end, "M"), (0, *end, "m"))

    def resize(self, width: int, height: int) -> None:
        self.size = (width, height)
        self.tmux("resize-window", "-x", width, "-y", height)

    def screen(self) -> Screen:
        return Screen(self.tmux("capture-pane", "-p", "-e", "-N"), self.size[0])

    def until(self, condition: Callable[[Screen], object], what: str = "a change") -> Screen:
        """The first screen that meets CONDITION twice running, so that it is not half drawn."""
        deadline = time.monotonic() + PATIENCE
        held = False
        while True:
            screen = self.screen()
            if screen.has(re.compile("Sanitizer|runtime error:")) or time.monotonic() > deadline:
                raise AssertionError(f"waited in vain for {what} in\n{screen.text}")
            holds = bool(condition(screen))
            if held and holds:
                return screen
            held = holds
            time.sleep(0 if holds else 0.01)

    def expect(self, *texts: Text, without: Text | Sequence[Text] = ()) -> Screen:
        """Wait for a screen with each of TEXTS, which may be compiled patterns, and not WITHOUT."""
        absent = [without] if isinstance(without, (str, re.Pattern)) else without
        return self.until(
            lambda screen: all(map(screen.has, texts)) and not any(map(screen.has, absent)),
            f"{texts} without {absent}")

    def quit(self, status: int = 0) -> Screen:
        self.keys("q")
        return self.expect(f"[status {status}]")
