#!/usr/bin/env python3
"""Record a real program, open the viewer in tmux, and save its screen as docs/viewer*.svg."""

from __future__ import annotations

import itertools
import shlex
import subprocess
import tempfile
from html import escape
from pathlib import Path
from typing import Iterator

from tmux import Cell, Color, Screen, Terminal

ROOT = Path(__file__).resolve().parents[1]
WICK = ROOT / "build/wick"
SIZE = (116, 32)
WIDTH, HEIGHT, MARGIN = 8, 17, 12
FILES = {"dark": "viewer.svg", "light": "viewer-light.svg"}
THEMES = {"dark": ("#dfe2e8", "#16181d"), "light": ("#1f2328", "#ffffff")}  # text, background
XTERM = ["000000", "cd0000", "00cd00", "cdcd00", "0000ee", "cd00cd", "00cdcd", "e5e5e5",
         "7f7f7f", "ff0000", "00ff00", "ffff00", "5c5cff", "ff00ff", "00ffff", "ffffff"]
# Terminals draw blocks and lines themselves, whatever the font: left, top, right, bottom, opacity.
SHAPES = {
    **{block: (0.0, 0.0, (n + 1) / 8, 1.0, 1.0) for n, block in enumerate("▏▎▍▌▋▊▉")},
    **{block: (0.0, (7 - n) / 8, 1.0, 1.0, 1.0) for n, block in enumerate("▁▂▃▄▅▆▇█")},
    **{block: (0.0, 0.0, 1.0, 1.0, (n + 1) / 4) for n, block in enumerate("░▒▓")},
    "▕": (7 / 8, 0.0, 1.0, 1.0, 1.0), "─": (0.0, 8 / 17, 1.0, 9 / 17, 1.0),
    "━": (0.0, 7 / 17, 1.0, 10 / 17, 1.0),
}


def css(color: Color, default: str) -> str:
    if color is None:
        return default
    if isinstance(color, int):
        if color < 16:
            return "#" + XTERM[color]
        if color >= 232:
            return "#" + f"{8 + 10 * (color - 232):02x}" * 3
        steps = ((color - 16) // 36, (color - 16) // 6 % 6, (color - 16) % 6)
        return "#" + "".join(f"{step and 55 + 40 * step:02x}" for step in steps)
    return "#" + "".join(f"{channel:02x}" for channel in color)


def colors(cell: Cell, theme: str) -> tuple[str, str]:
    ink, paper = css(cell.foreground, THEMES[theme][0]), css(cell.background, THEMES[theme][1])
    return (paper, ink) if "reverse" in cell.attributes else (ink, paper)


def rectangle(left: float, top: float, right: float, bottom: float, paint: str) -> str:
    return (f'<rect x="{left * WIDTH:g}" y="{top * HEIGHT:.4g}" width="{(right - left) * WIDTH:g}" '
            f'height="{(bottom - top) * HEIGHT:.4g}" {paint}/>')


def draw_row(row: list[Cell], y: int, theme: str) -> Iterator[str]:
    for paper, run in itertools.groupby(enumerate(row), lambda item: colors(item[1], theme)[1]):
        columns = [x for x, _ in run]
        if paper != THEMES[theme][1]:
            yield rectangle(columns[0], y, columns[-1] + 1, y + 1, f'fill="{paper}"')
    for x, cell in enumerate(row):
        if cell.text in SHAPES:
            left, top, right, bottom, opacity = SHAPES[cell.text]
            paint = f'fill="{colors(cell, theme)[0]}"' + f' opacity="{opacity}"' * (opacity < 1)
            yield rectangle(x + left, y + top, x + right, y + bottom, paint)
    letters = [(x, cell) for x, cell in enumerate(row)
               if cell.text.strip() and cell.text not in SHAPES]
    for (ink, attributes), group in itertools.groupby(
            letters, lambda item: (colors(item[1], theme)[0], item[1].attributes)):
        word = list(group)
        places = " ".join(str(x * WIDTH) for x, _ in word)
        style = (' font-weight="bold"' * ("bold" in attributes)
                 + ' text-decoration="underline"' * ("underline" in attributes))
        yield (f'<text x="{places}" y="{y * HEIGHT + 13}" fill="{ink}"{style}>'
               f'{escape("".join(cell.text for _, cell in word))}</text>')


def picture(screen: Screen, theme: str) -> str:
    width = len(screen.cells[0]) * WIDTH + 2 * MARGIN
    height = len(screen.cells) * HEIGHT + 2 * MARGIN
    rows = ("".join(draw_row(row, y, theme)) for y, row in enumerate(screen.cells))
    return "\n".join([
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
        f'viewBox="0 0 {width} {height}" font-size="13" '
        'font-family="DejaVu Sans Mono, Menlo, Consolas, monospace">',
        "<title>wick's viewer in a terminal</title>",
        f'<rect x="0.5" y="0.5" width="{width - 1}" height="{height - 1}" rx="8" '
        f'fill="{THEMES[theme][1]}" stroke="#8888"/>',
        f'<g transform="translate({MARGIN} {MARGIN})" shape-rendering="crispEdges">',
        *rows, "</g></svg>", ""])


def record(folder: Path) -> None:
    """The program of `./dev demo`, built under a path that says nothing of this machine."""
    subprocess.run(["cc", "-O2", "-g", f"-fdebug-prefix-map={ROOT}=.", "examples/demo/word_count.c",
                    "-lz", "-o", str(folder / "word_count")], cwd=ROOT, check=True)
    subprocess.run([str(WICK), "record", "-o", "word_count.wick", "./word_count"], cwd=folder,
                   stdout=subprocess.DEVNULL, check=True)


def capture(folder: Path, theme: str) -> Screen:
    terminal = Terminal(folder, f"{shlex.quote(str(WICK))} --theme {theme} word_count.wick", SIZE)
    try:
        terminal.expect("q quit")
        terminal.type("/^rank_words$\rn")
        terminal.expect("match 1 of")
        terminal.keys("Escape")
        return terminal.expect("q quit", without="/^rank")
    finally:
        terminal.close()


def main() -> None:
    with tempfile.TemporaryDirectory(prefix="wick-screenshot-") as scratch:
        record(Path(scratch))
        for theme, name in FILES.items():
            (ROOT / "docs" / name).write_text(picture(capture(Path(scratch), theme), theme))


if __name__ == "__main__":
    main()
