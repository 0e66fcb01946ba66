#!/usr/bin/env python3
"""Check that a folder of src includes only those above it, and that only cli prints or exits."""

import re
import sys
from pathlib import Path
from typing import Iterator

FOLDERS = ["base", "machine", "model", "object", "unwind", "runtime", "symbol", "ingest", "capture",
           "query", "format", "render", "engine", "agent", "annotate", "term", "tui", "bench",
           "compat", "cli"]
INCLUDE = re.compile(r'\s*#\s*include\s*"([^"/]+)/')
PRINTS = re.compile(r"(?<![\w.>])(exit|printf|puts|perror)\(|[(,] ?std(err|out)[,)]")


def faults(path: Path) -> Iterator[str]:
    folder = path.parts[1]
    if folder not in FOLDERS:
        yield f"{path}: add the folder {folder} to {__file__} and to docs/architecture.md"
        return
    allowed = FOLDERS[:FOLDERS.index(folder) + 1]
    for number, line in enumerate(path.read_text().split("\n"), 1):
        included = INCLUDE.match(line)
        if included and included[1] not in allowed:
            yield f"{path}:{number}: {folder} may include only {', '.join(allowed)}"
        if folder != "cli" and PRINTS.search(line) and not line.lstrip().startswith(("*", "/*")):
            yield f"{path}:{number}: only cli prints or exits; return an error instead"


def main() -> int:
    found = [fault for name in sys.argv[1:] for fault in faults(Path(name))]
    for fault in found:
        print(fault)
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
