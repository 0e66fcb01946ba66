"""Checks of recordings of tests/programs/bare_shapes.c, and of programs without unwind tables."""

import subprocess
from pathlib import Path

from harness import share_of, weight_of

NO_TABLES = ("-fno-asynchronous-unwind-tables", "-fno-unwind-tables")
DEEP_THREADS = "-Wl,-z,stack-size=1048576"  # musl gives a thread 128 KB
SHAPES = [
    ("main", "in_switch", "with_nine", "spin"),
    ("main", "only_tail_called", "spin"),
    ("main", "with_cold_part", "seldom", "spin"),
    ("main", "old_stack_in_frame", "spin"),
    ("main", "old_stack_in_register", "spin"),
    ("main", "before_leaving", "leaves", "spin"),
]
BUSYBOX_WORK = {
    "awk": ("awk", 'BEGIN { for (i = 0; i < ROUNDS; i++) { a[i % 99] = sprintf("%x", i); '
                   'n += sub(/1+/, "", a[i % 99]) } }'),
    "sh": ("sh", "-c", "f() { case $1 in *1) x=a$1;; *) x=${1#1};; esac; }; i=0; "
                       "while [ $i -lt ROUNDS ]; do f $i; i=$((i + 1)); done"),
    "bzip2": ("sh", "-c", "seq ROUNDS0 | bzip2 >/dev/null"),
}


def busybox_arguments(applet, rounds):
    return [word.replace("ROUNDS", str(rounds)) for word in BUSYBOX_WORK[applet]]


def with_names(stacks, stripped, original):
    """STACKS of a stripped program, with each frame that is named by a function's start renamed."""
    names = {}
    for line in subprocess.check_output(["nm", "--defined-only", original], text=True).splitlines():
        address, kind, name = line.split()
        if kind in "tTW" and not name.startswith("$"):
            names.setdefault(f"{Path(stripped).name}+{int(address, 16):#x}", name)
    renamed = {}
    for stack, weight in stacks.items():
        stack = tuple(names.get(frame, frame) for frame in stack)
        renamed[stack] = renamed.get(stack, 0) + weight
    return renamed


def check_shapes(case, stacks):
    """Each shape has its share by its exact path, and nothing else lies between main and spin."""
    found = {}
    for stack, weight in stacks.items():
        if "spin" in stack:
            case.assertIn("main", stack)
            case.assertNotIn("[truncated]", stack)
            own = stack[stack.index("main"):stack.index("spin") + 1]
            path = tuple(frame.split(".cold")[0].split(" ")[0] for frame in own)
            found[path] = found.get(path, 0) + weight
    case.assertEqual(set(found), set(SHAPES))
    case.assertGreater(min(found.values()), weight_of(stacks) / len(SHAPES) / 3, found)


def check_misled(case, stacks):
    """The row in `misleads` is wrong, and finds a real return address. The stack is cut there."""
    case.assertGreater(share_of(stacks, lambda stack: "spin" in stack), 0.5)
    case.assertEqual({stack[1:4] for stack in stacks if "spin" in stack},
                     {("[truncated]", "misleads", "spin")})
