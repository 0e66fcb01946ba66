"""Checks of recordings of tests/programs/known_shares.c and hard_places.c, and of stacks' roots.

Each takes a unittest case and folded stacks, exported with --no-inline and grouped by task name.
"""

import re
import struct
from pathlib import Path

from harness import share_of, weight_of

# Whatever glibc calls the function in which a thread starts, and the loader's entry code.
THREAD_ROOT = re.compile(r"(__GI_)?_*clone3?|thread_start|_start|_dl_start_user")

KNOWN_SHARES = {
    ("main", "parse", "spin"): 0.10,
    ("main", "parse", "lex", "spin"): 0.25,
    ("main", "render", "spin"): 0.35,
    ("worker", *["recurse"] * 500, "spin"): 0.30,
}

DEEP = (*["deep"] * 1100, "spin")
DEEP_PLACES = [("main", *DEEP), ("in_thread", *DEEP)]
# At this rate the ring holds all deep stacks of `hard_places 40`, however late wick reads them.
ROOMY_RATE = 499
SHALLOW_PLACES = [
    ("main", "through_plt"),
    ("main", "in_vdso"),
    ("main", "with_alignment", "with_alloca", "spin"),
    ("main", "through_libc", "compare", "spin"),
    ("main", "with_signals", "interrupted", "outer_handler", "inner_handler", "spin"),
    ("main", "in_child", "never_returns", "spin"),
    ("main", "after_exec", "spin"),
]
KERNEL_PLACE = ("main", "in_kernel")
# These call into the C library, whose frames lie between theirs and the next of the program's.
CALLED_BY_LIBC = {"main", "worker", "in_thread", "compare", "outer_handler", "inner_handler"}


def entry_frame(program):
    """The name of a stripped program's first frame, from its ELF header."""
    path = Path(program).resolve()
    with open(path, "rb") as file:
        entry, = struct.unpack_from("<Q", file.read(32), 24)
    return f"{path.name}+{entry:#x}"


def user_stacks(annotated):
    """Of stacks exported with --annotate, those that have user frames, without their task."""
    stacks = {}
    for stack, weight in annotated.items():
        frames = tuple(frame for frame in stack[1:] if not frame.endswith("_[k]"))
        if frames:
            stacks[frames] = stacks.get(frames, 0) + weight
    return stacks


def check_roots(case, annotated, least, is_root=lambda frame: False):
    """At least this share of the stacks with user frames starts where a thread does."""
    stacks = user_stacks(annotated)

    def is_whole(stack):
        return THREAD_ROOT.fullmatch(stack[0]) or is_root(stack[0])

    case.assertGreater(weight_of(stacks), 100)
    cut = sorted(((weight, stack[:3]) for stack, weight in stacks.items() if not is_whole(stack)),
                 reverse=True)
    case.assertGreaterEqual(share_of(stacks, is_whole), least, cut[:10])


def own_paths(case, stacks, paths):
    """Weights by the program's own frames, once each stack is seen to lie along one of PATHS."""
    names = {name for path in paths for name in path}
    found = {}
    for stack, weight in stacks.items():
        places = [i for i, frame in enumerate(stack) if i and frame in names]
        own = tuple(stack[i] for i in places)
        if not own or stack[1] == "[truncated]":
            continue
        case.assertTrue(THREAD_ROOT.fullmatch(stack[1]), stack[:8])
        case.assertTrue(any(path[:len(own)] == own for path in paths), stack)
        for before, place in zip(places, places[1:]):
            case.assertTrue(place == before + 1 or stack[place] in CALLED_BY_LIBC, stack)
        found[own] = found.get(own, 0) + weight
    return found


def check_known_shares(case, stacks):
    found = own_paths(case, stacks, KNOWN_SHARES)
    for path, share in KNOWN_SHARES.items():
        case.assertAlmostEqual(found.get(path, 0) / weight_of(stacks), share, delta=0.03,
                               msg=path[:4])


def check_hard_places(case, stacks, plugins=(), privileged=True):
    """Every place has its share, by its exact path. Without PRIVILEGED, deep ones may be cut."""
    places = SHALLOW_PLACES + [("main", "with_plugin", plugin) for plugin in plugins]
    only_privileged = [*DEEP_PLACES, KERNEL_PLACE]
    found = own_paths(case, stacks, places + only_privileged)
    fair = weight_of(stacks) / len(places + only_privileged)
    for path in places + only_privileged * privileged:
        case.assertGreater(found.get(path, 0), fair / 3, path[:7])
    cut = {stack: weight for stack, weight in stacks.items()
           if "[truncated]" in stack and (privileged or "deep" not in stack)}
    case.assertLessEqual(weight_of(cut), 0.01 * weight_of(stacks), [stack[:8] for stack in cut])


def check_disarmed_stack(case, stacks):
    """Of other_stacks.c with SS_AUTODISARM: stacks are cut only until wick has seen one."""
    check_other_stacks(case, stacks)
    handlers = {stack: weight for stack, weight in stacks.items() if "on_signal_stack" in stack}
    case.assertGreater(share_of(handlers, lambda stack: stack[1] == "_start"), 0.3, handlers)


def check_other_stacks(case, stacks):
    """Of other_stacks.c: neither a signal stack nor a fibre gives a wrong caller."""
    for place in ("on_signal_stack", "on_fibre"):
        case.assertGreater(share_of(stacks, lambda stack: place in stack), 0.3)
    for stack in stacks:
        if "on_signal_stack" in stack:
            case.assertTrue(stack[1] == "[truncated]" or "interrupted" in stack, stack)
        if "on_fibre" in stack:
            case.assertEqual(stack[2], "on_fibre")
            case.assertIn("context", stack[1])
