#!/usr/bin/env python3
"""Check that the code behind libwick names none of the command line's flags, nor sudo.

Such a remedy is a cause in src/base/cause.h, with its words in src/cli/remedies.c. Another
program's flag that wick has too goes between backticks, as in `perf record -m 16M`.
"""

import re
import sys
from pathlib import Path
from typing import Iterator

from check_includes import FOLDERS

LIBRARY = FOLDERS[:FOLDERS.index("engine") + 1]
LITERAL = r'"(?:\\.|[^"\\\n])*"'
# Comments and characters are matched only so that no string is seen inside them.
TOKEN = re.compile(rf"/\*.*?\*/|'(?:\\.|[^'\\])+'|({LITERAL}(?:[\s\\]*{LITERAL})*)", re.DOTALL)
OPTION_ROW = re.compile(r'''\{"([a-z][a-z-]+)", (?:0|'(\w)'),''')
QUOTED = re.compile(r"`(wick |sudo )?[^`]*`")
WORD = re.compile(r"(?<![\w/%=-])(--?[A-Za-z][\w-]*|sudo\b)")


def forbidden_words() -> set[str]:
    words = {"sudo"}
    for path in Path("src/cli").rglob("*.c"):
        if "stand_ins" not in path.parts:
            for name, letter in OPTION_ROW.findall(path.read_text()):
                words |= {f"--{name}", f"-{letter}"}
    return words


def faults(path: Path, forbidden: set[str]) -> Iterator[str]:
    source = path.read_text()
    for token in TOKEN.finditer(source):
        text = "".join(part[1:-1] for part in re.findall(LITERAL, token[1] or ""))
        # A letter by itself is an argument to or of some other program.
        if " " not in text and not text.startswith("--"):
            continue
        text = QUOTED.sub(lambda quoted: quoted[0] if quoted[1] else "", text)
        for word in forbidden.intersection(WORD.findall(text)):
            line = source.count("\n", 0, token.start()) + 1
            yield (f"{path}:{line}: {word} means nothing to libwick's callers; "
                   "name a cause of base/cause.h instead")


def main() -> int:
    forbidden = forbidden_words()
    paths = [Path(name) for name in sys.argv[1:]]
    found = [fault for path in paths if path.parts[1] in LIBRARY
             for fault in faults(path, forbidden)]
    for fault in found:
        print(fault)
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
