#!/usr/bin/env python3
"""Print `perf script` text for the importer's benchmark in wick.json: the same bytes every time."""

import random
import sys

SAMPLES, FUNCTIONS, DEEPEST = 60_000, 20_000, 60
MODULES = ["/usr/bin/compiler", "/usr/lib/libfrontend.so.1", "/usr/lib/libc.so.6"]


def frame(function, offset):
    name = (f"pass_{function}" if function % 3 else
            f"tree::node<unsigned long, {function}>::visit(char const*, int)")
    return (f"\t{0x400000 + function * 256 + offset:16x} {name}+{offset:#x} "
            f"({MODULES[function % 7 % len(MODULES)]})\n")


def main():
    # Of this generator, only random() is promised to stay the same in every Python.
    chance = random.Random(1).random
    stack = [frame(0, 16)]
    for sample in range(SAMPLES):
        del stack[max(1, len(stack) - int(chance() ** 3 * 20)):]
        for _ in range(min(1 + int(chance() ** 3 * 18), DEEPEST - len(stack))):
            stack.append(frame(int(chance() ** 4 * FUNCTIONS), 4 * int(chance() * 8)))
        sys.stdout.write(f"compiler {4000 + sample // 5000} {100 + sample / 1000:.6f}:    1001001 "
                         f"cpu-clock: \n{''.join(reversed(stack))}\n")


if __name__ == "__main__":
    main()
