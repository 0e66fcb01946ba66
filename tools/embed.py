#!/usr/bin/env python3
"""Write a file's bytes as the items of a C array, for `#include "NAME.inc"`."""

import sys
from pathlib import Path


def main(source: str, destination: str) -> None:
    data = Path(source).read_bytes()
    rows = (",".join(map(str, data[at:at + 32])) for at in range(0, len(data), 32))
    Path(destination).write_text("".join(row + ",\n" for row in rows))


if __name__ == "__main__":
    main(*sys.argv[1:])
