#!/usr/bin/env python3
"""Run each bench_NAME.py in this folder whose name holds one of the given words."""

import importlib
import sys
import tempfile
import unittest
from pathlib import Path

HERE = Path(__file__).resolve().parent
sys.path.insert(0, str(HERE.parent / "support"))


def main(words):
    for path in sorted(HERE.glob("bench_*.py")):
        if words and not any(word in path.stem for word in words):
            continue
        module = importlib.import_module(path.stem)
        print(f"\n{module.__doc__.splitlines()[0]}", flush=True)
        with tempfile.TemporaryDirectory(prefix="wick-bench-") as scratch:
            try:
                module.run(Path(scratch))
            except unittest.SkipTest as reason:
                print(f"  skipped: {reason}")


if __name__ == "__main__":
    main(sys.argv[1:])
