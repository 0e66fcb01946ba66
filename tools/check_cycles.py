#!/usr/bin/env python3
"""Check that no files call each other in a circle. A call through a table is not followed."""

import re
import sys
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

NOT_CODE = re.compile(r"""/\*.*?\*/|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'""", re.S)
# As clang-format lays a function out: its head starts a line, and so does its opening brace.
DEFINITION = re.compile(r"^(?=\w)(static\b)?[^;{}()#]*?\b(\w+)\([^;{}]*\)\n\{", re.M)
CALL = re.compile(r"(?<![\w.])(?<!->)(\w+)\(")


def calls_between(paths: list[Path]) -> dict[Path, dict[Path, str]]:
    """For each file, the files that it calls, with one function of each."""
    code = {path: NOT_CODE.sub("", path.read_text()) for path in paths}
    defined = {path: DEFINITION.findall(text) for path, text in code.items()}
    owners = {name: path for path in paths for static, name in defined[path] if not static}
    calls = {}
    for path in paths:
        foreign = set(CALL.findall(code[path])) - {name for _, name in defined[path]}
        calls[path] = {owners[name]: name for name in sorted(foreign) if name in owners}
    return calls


def main() -> int:
    calls = calls_between(sorted(Path(sys.argv[1]).rglob("*.c")))
    circles = 0
    while True:
        try:
            TopologicalSorter(calls).prepare()
            return 1 if circles else 0
        except CycleError as error:
            circle = error.args[1][::-1]
        circles += 1
        print("these files call each other in a circle:")
        for caller, callee in zip(circle, circle[1:]):
            print(f"  {caller} calls {calls[caller][callee]} in {callee}")
        del calls[circle[0]][circle[1]]


if __name__ == "__main__":
    sys.exit(main())
